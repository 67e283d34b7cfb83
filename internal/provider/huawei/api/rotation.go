package api

import (
	"context"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/provider/huawei/config"
)

var validationReads = []rotation.Read[*Client]{
	{Permission: "ecs:cloudServers:list", Call: tryServers},
	{Permission: "elb:loadbalancers:list", Call: tryBalancers},
}

// NewValidator returns a check of new credentials. If they pass, the Client switches to them.
func (c *Client) NewValidator(credentials config.Credentials) rotation.Validator {
	keys := c.keys.Candidate(credentials)
	return func(ctx context.Context) error {
		// Use a new client for each attempt, since permissions may be granted in between.
		candidate := &Client{config: c.config, transport: c.transport, keys: keys, clock: c.clock}
		candidate.project = cache.New(func(ctx context.Context) (string, error) { return c.projectFor(ctx, candidate) })
		if c.scope.inUse() {
			candidate.scope.start()
		}
		err := rotation.Validate(ctx, candidate, c, validationReads)
		if err == nil {
			c.keys.Adopt(keys)
		}
		return err
	}
}

// projectFor prefers the current credentials' project. A key of another account would find its own project, and pass there.
func (c *Client) projectFor(ctx context.Context, candidate *Client) (string, error) {
	id, _, known := c.project.Peek()
	if known {
		return id, nil
	}
	id, err := c.FindProject(ctx)
	if err != nil {
		return candidate.FindProject(ctx)
	}
	return id, nil
}

func tryServers(ctx context.Context, c *Client) error {
	r := listServers.filtered("limit", "1")
	servers, err := c.firstPage(ctx, r, "servers")
	if err == nil && len(servers) == 0 {
		// A key of another enterprise project gets an empty list and no error.
		return r.fail(cloud.Forbidden, "the key sees no server")
	}
	return err
}

// tryBalancers skips probeProjects, which would read every page.
func tryBalancers(ctx context.Context, c *Client) error {
	r := c.Balancers().listCall().filtered("limit", "1")
	err := c.do(ctx, r, nil, nil)
	if !cloud.Is(err, cloud.Forbidden) {
		return err
	}
	scopedErr := c.do(ctx, r.filtered(projectFilter, allProjects), nil, nil)
	if refused(scopedErr) {
		return err
	}
	return scopedErr
}
