package huawei

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	serviceIAM = "iam"
	serviceECS = "ecs"
	serviceVPC = "vpc"
	serviceELB = "elb"
	serviceNAT = "nat"
)

type handler func(*Cloud, *request) (reply, error)

// route is a published call. A segment in braces is a parameter; {p} is the project.
type route struct {
	service, operation, method string
	segments                   []string
	status                     int
	handle                     handler
}

func (r *route) writes() bool {
	return r.method != http.MethodGet && r.service != serviceIAM && !strings.HasPrefix(r.operation, "List")
}

func (r *route) match(segments []string) (map[string]string, bool) {
	if len(segments) != len(r.segments) {
		return nil, false
	}
	params := map[string]string{}
	for i, want := range r.segments {
		if name, ok := strings.CutPrefix(want, "{"); ok && segments[i] != "" {
			params[strings.TrimSuffix(name, "}")] = segments[i]
		} else if want != segments[i] {
			return nil, false
		}
	}
	return params, true
}

func (r *request) path() string {
	return strings.Join(mapped(r.route.segments, func(segment string) string {
		if value, ok := r.params[strings.Trim(segment, "{}")]; ok && strings.HasPrefix(segment, "{") {
			return value
		}
		return segment
	}), "/")
}

func (c *Cloud) route(service, method string, target *url.URL, body []byte) (*request, error) {
	segments := strings.Split(target.Path, "/")
	for i := range c.routes {
		if candidate := &c.routes[i]; candidate.service == service && candidate.method == method {
			if params, ok := candidate.match(segments); ok {
				return &request{route: candidate, traits: &c.traits, params: params, query: target.Query(), body: body}, nil
			}
		}
	}
	return nil, refuse(http.StatusNotFound, codeUnpublished, "The API does not exist or has not been published in the environment")
}

// api adds the routes under one prefix of one service. The first route that matches wins.
type api struct {
	routes          *[]route
	service, prefix string
}

func (a api) add(method, path string, status int, operation string, handle handler) {
	*a.routes = append(*a.routes, route{a.service, operation, method, strings.Split(a.prefix+path, "/"), status, handle})
}

func (a api) get(path, operation string, handle handler) {
	a.add(http.MethodGet, path, http.StatusOK, operation, handle)
}

func (a api) post(path string, status int, operation string, handle handler) {
	a.add(http.MethodPost, path, status, operation, handle)
}

func (a api) put(path, operation string, handle handler) {
	a.add(http.MethodPut, path, http.StatusOK, operation, handle)
}

func (a api) delete(path, operation string, handle handler) {
	a.add(http.MethodDelete, path, http.StatusNoContent, operation, handle)
}

// collection adds the five usual calls. A nil update is not published.
func (a api) collection(path, noun string, created int, create, list, show, update, remove handler) {
	a.post(path, created, "Create"+noun, create)
	a.get(path, "List"+noun+"s", list)
	a.get(path+"/{id}", "Show"+noun, show)
	if update != nil {
		a.put(path+"/{id}", "Update"+noun, update)
	}
	a.delete(path+"/{id}", "Delete"+noun, remove)
}

func publishedRoutes(t traits) []route {
	var routes []route
	under := func(service, prefix string) api { return api{&routes, service, prefix} }
	for _, publish := range []func(func(service, prefix string) api, traits){
		publishIAM, publishECS, publishVPC, publishSecurityGroups, publishEIP, publishELB, publishTags, publishNAT,
		publishRouteTables,
	} {
		publish(under, t)
	}
	return routes
}

var operations = sync.OnceValue(func() []string {
	var names []string
	for _, t := range profiles {
		names = append(names, mapped(publishedRoutes(t), func(r route) string { return r.operation })...)
	}
	slices.Sort(names)
	return slices.Compact(names)
})

// Operations lists the names that Call.Operation can have, over all profiles.
func Operations() []string { return slices.Clone(operations()) }
