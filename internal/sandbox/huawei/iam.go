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
}

func (c *Cloud) listProjects(r *request) (reply, error) {
	const account = "5a4db0c5a4db0c5a4db0c5a4db0cacc7"
	query, err := r.filters("name", "enabled", "domain_id")
	projects := []projectView{}
	if !query.Has("name") || query.Get("name") == c.opts.Region {
		projects = append(projects, projectView{c.opts.ProjectID, c.opts.Region, account, account, true})
	}
	return reply{"projects": projects}, err
}
