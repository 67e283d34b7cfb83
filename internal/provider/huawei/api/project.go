package api

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

var listProjects = iam.get("ListProjects", "/v3/projects")

// ProjectID is the project that all calls go to.
func (c *Client) ProjectID(ctx context.Context) (string, error) {
	return c.projectID(ctx, listProjects)
}

func (c *Client) projectID(ctx context.Context, r call) (string, error) {
	if c.config.ProjectID != "" {
		return c.config.ProjectID, nil
	}
	id, _, err := c.project.Get(ctx, time.Time{})
	if err == nil {
		return id, nil
	}
	failure := r.notSent("not sent: looking up the project:", err)
	// Setting project-id would not help if the credentials are wrong.
	if failure.Kind != cloud.Unauthenticated && ctx.Err() == nil {
		failure.Remedy = "project-id in the cloud-config spares this look-up"
	}
	return "", failure
}

// FindProject looks the project up by its configured name, ignoring project-id.
func (c *Client) FindProject(ctx context.Context) (string, error) {
	if key, err := c.keys.Key(ctx); err != nil || key.ProjectID != "" {
		return key.ProjectID, err
	}
	name := c.projectName()
	r := listProjects.filtered("name", name)
	projects, err := one[[]iamRef](ctx, c, r, "projects", nil)
	if err != nil {
		return "", err
	}
	projects = slices.DeleteFunc(projects, func(p iamRef) bool { return p.Name != name || p.ID == "" })
	if len(projects) != 1 {
		return "", r.fail(cloud.Invalid, "%d projects are named %q", len(projects), name)
	}
	return projects[0].ID, nil
}
