package huawei

type projectView struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	DomainID string `json:"domain_id"`
	ParentID string `json:"parent_id"`
	Enabled  bool   `json:"enabled"`
}

func publishIAM(under func(service, prefix string) api, _ traits) {
	under(serviceIAM, "/v3").get("/projects", "ListProjects", (*Cloud).listProjects)
	under(serviceIAM, "/v3").get("/auth/projects", "ListProjects", (*Cloud).listProjects)
	publishLogins(under)
}

func (c *Cloud) listProjects(r *request) (reply, error) {
	query, err := r.filters("name", "enabled", "domain_id")
	projects := []projectView{}
	if !query.Has("name") || query.Get("name") == c.opts.Region {
		projects = append(projects, projectView{c.opts.ProjectID, c.opts.Region, accountID, accountID, true})
	}
	return reply{"projects": projects}, err
}
