package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// ProjectID is the project that all calls go to.
func (c *Client) ProjectID(ctx context.Context) (string, error) {
	return c.projectID(ctx, call{service: iam, op: "ListProjects"})
}

// projectID returns the project for a call, or the reason why that call cannot be sent.
func (c *Client) projectID(ctx context.Context, r call) (string, error) {
	if c.config.ProjectID != "" {
		return c.config.ProjectID, nil
	}
	id, _, err := c.project.Get(ctx, time.Time{})
	if err == nil {
		return id, nil
	}
	failure := r.notSent("not sent: looking up the project:", err)
	// Credentials that do not work would fail the call itself too.
	if failure.Kind != cloud.Unauthenticated && ctx.Err() == nil {
		failure.Remedy = "project-id in the cloud-config spares this look-up"
	}
	return "", failure
}

// FindProject asks the cloud for the project of the configured name, whatever project-id says.
func (c *Client) FindProject(ctx context.Context) (string, error) {
	type project struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
	if key, err := c.keys.Key(ctx); err != nil || key.ProjectID != "" {
		return key.ProjectID, err
	}
	name := c.projectName()
	r := call{service: iam, op: "ListProjects", method: http.MethodGet, path: "/v3/projects", query: url.Values{"name": {name}}}
	projects, err := one[[]project](ctx, c, r, "projects", nil)
	if err != nil {
		return "", err
	}
	projects = slices.DeleteFunc(projects, func(p project) bool { return p.Name != name || p.ID == "" })
	if len(projects) != 1 {
		return "", r.fail(cloud.Invalid, "%d projects are named %q", len(projects), name)
	}
	return projects[0].ID, nil
}
