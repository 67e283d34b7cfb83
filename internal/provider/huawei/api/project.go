package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// projectID returns the project for a call, or the reason why that call cannot be sent.
func (c *Client) projectID(ctx context.Context, r call) (string, error) {
	if c.config.ProjectID != "" {
		return c.config.ProjectID, nil
	}
	id, _, err := c.project.Get(ctx, time.Time{})
	if err == nil {
		return id, nil
	}
	failure := r.fail(cloud.Unclear, "not sent: looking up the project:")
	failure.Err = err
	if cause, ok := errors.AsType[*cloud.Error](err); ok {
		failure.Remedy = "project-id in the cloud-config spares this look-up"
		// Any other kind would be read as a statement about the call's own resource or route.
		if cloud.Is(cause, cloud.Unauthenticated, cloud.Forbidden, cloud.Throttled) {
			failure.Kind = cause.Kind
		}
	}
	return "", failure
}

func (c *Client) findProject(ctx context.Context) (string, error) {
	type project struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
	region := c.config.Region
	r := call{service: iam, op: "ListProjects", method: http.MethodGet, path: "/v3/projects", query: url.Values{"name": {region}}}
	projects, err := one[[]project](ctx, c, r, "projects", nil)
	if err != nil {
		return "", err
	}
	projects = slices.DeleteFunc(projects, func(p project) bool { return p.Name != region || p.ID == "" })
	if len(projects) != 1 {
		return "", r.fail(cloud.Invalid, "%d projects are named %q", len(projects), region)
	}
	return projects[0].ID, nil
}
