package api

import (
	"context"
	"net/http"
	"net/url"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// trialReads stand for Hawser's two jobs, Nodes and load balancers.
var trialReads = []rotation.Read[*Client]{
	{Permission: "ecs:cloudServers:list", Call: tryServers},
	{Permission: "elb:loadbalancers:list", Call: tryBalancers},
}

// NewValidator returns the trial of other credentials. Once they pass, they sign all further calls.
func (c *Client) NewValidator(credentials config.Credentials) rotation.Validator {
	keys := c.keys.Candidate(credentials)
	return func(ctx context.Context) error {
		// What a client learns of enterprise projects depends on the key's permissions, which may be granted between trials.
		candidate := &Client{config: c.config, transport: c.transport, keys: keys, clock: c.clock}
		candidate.project = cache.New(func(ctx context.Context) (string, error) { return c.projectFor(ctx, candidate) })
		if c.scope.inUse() {
			candidate.scope.start()
		}
		err := rotation.Validate(ctx, candidate, c, trialReads)
		if err == nil {
			c.keys.Adopt(keys)
		}
		return err
	}
}

// projectFor asks the credentials in use first. A key of another account would find a project of its own, and pass in it.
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
	r := call{service: ecs, op: "ListServersDetails", method: http.MethodGet, path: "/v1/{project}/cloudservers/detail", query: url.Values{"limit": {"1"}}}
	servers, err := c.firstPage(ctx, r, "servers")
	if err == nil && len(servers) == 0 {
		// A key of another enterprise project gets an empty list and no error.
		return r.fail(cloud.Forbidden, "the key sees no server")
	}
	return err
}

// tryBalancers leaves out the search for enterprise projects that precedes a full listing, since that reads every page.
func tryBalancers(ctx context.Context, c *Client) error {
	r := c.Balancers().listCall(url.Values{"limit": {"1"}})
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
