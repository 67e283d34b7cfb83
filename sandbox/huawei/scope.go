package huawei

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// This file decides what a key may see and do: by its policy, and by its enterprise projects.

const (
	projectFilter  = "enterprise_project_id"
	allGranted     = "all_granted_eps"
	defaultProject = "0"
)

// scopingFilters names the filter that a listing must have when its key is granted per enterprise project. The default
// is projectFilter. The SDK documents this for subnets. It is silent on the others, which have no projectFilter.
var scopingFilters = map[string]string{"ListSubnets": "vpc_id", "ListRouteTables": "vpc_id", "ListDnatRules": "nat_gateway_id"}

// regionalListings hold nothing that belongs to an enterprise project.
var regionalListings = strings.Fields("ListProjects ListFlavors ListAvailabilityZones ListQuotas ListQuotaDetails")

// createsWithProject are the create operations whose body names an enterprise project.
var createsWithProject = strings.Fields("CreateLoadBalancer CreatePublicip CreateIpGroup CreateCertificate CreateSecurityGroup")

func (c *Cloud) keyOf(access string) Key {
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	if key := c.keys.keys[access]; key != nil {
		return key.Key
	}
	return Key{}
}

func (k Key) grants(project string) bool {
	return len(k.EnterpriseProjects) == 0 || slices.Contains(k.EnterpriseProjects, project)
}

func (r *request) listsResources() bool {
	return strings.HasPrefix(r.route.operation, "List") && !slices.Contains(regionalListings, r.route.operation)
}

// lacksScope tells whether a listing lacks the filter that its key needs.
func (r *request) lacksScope() bool {
	if len(r.key.EnterpriseProjects) == 0 || !r.listsResources() || r.id() != "" {
		return false
	}
	if r.route.operation == "ListPorts" && r.version() != "v1" {
		// The Neutron path has no enterprise projects. On a cloud that has no other path, it is assumed to serve every key.
		return r.traits.sdkOnlyAPIs
	}
	return !r.query.Has(cmp.Or(scopingFilters[r.route.operation], projectFilter))
}

// checkKey refuses a call that its key may not make. VPC and EIP answer such a listing with 200 and no items
// ("Precautions for API Permissions" in their references).
func (c *Cloud) checkKey(r *request) error {
	code := ""
	switch {
	case r.denial != nil, !c.inScope(r):
	case !r.lacksScope():
		return nil
	case r.route.service == serviceELB:
		code = "ELB.9801"
	}
	if r.route.service == serviceVPC && r.listsResources() {
		r.emptyListing = true
		return nil
	}
	return cmp.Or(r.denial, faultRefusal(Fault{Status: http.StatusForbidden, Code: code}, Call{Service: r.route.service, Operation: r.route.operation}))
}

// inScope tells whether the resource that a call creates or addresses is in an enterprise project of its key.
func (c *Cloud) inScope(r *request) bool {
	if len(r.key.EnterpriseProjects) == 0 {
		return true
	}
	if slices.Contains(createsWithProject, r.route.operation) {
		return r.key.grants(cmp.Or(projectIn(r.body), defaultProject))
	}
	if lb, ok := c.db.balancers.get(r.id()); ok {
		return r.key.grants(lb.EnterpriseProjectID)
	}
	if eip, ok := c.db.eips.get(r.id()); ok {
		return r.key.grants(eip.EnterpriseProjectID)
	}
	_, isServer := c.db.servers.get(r.id())
	return !isServer || r.key.grants(c.opts.EnterpriseProjectID)
}

// projectIn finds the enterprise project in a body, which holds it beside or inside its object.
func projectIn(body []byte) (project string) {
	var object fields
	if json.Unmarshal(body, &object) != nil || json.Unmarshal(object[projectFilter], &project) == nil {
		return project
	}
	for _, inner := range object {
		project = cmp.Or(project, projectIn(inner))
	}
	return project
}

// shows tells whether a listing holds a row, as far as its key and the filter on enterprise projects decide.
func (c *Cloud) shows(r *request, row any) bool {
	if !r.listsResources() {
		return true
	}
	project, wanted := c.projectOf(row), r.query[projectFilter]
	switch {
	case r.emptyListing, !r.key.grants(project):
		return false
	case len(wanted) > 0:
		return slices.Contains(wanted, allGranted) || slices.Contains(wanted, project)
	}
	return project == defaultProject || !c.traits.listsDefaultProject || r.route.service != serviceELB || !r.signed
}

// projectOf returns a resource's enterprise project. Listeners, pools, members and monitors have their load balancer's.
func (c *Cloud) projectOf(row any) string {
	ofBalancer := func(id string) string { return cmp.Or(c.db.balancers.at(id).EnterpriseProjectID, defaultProject) }
	switch row := row.(type) {
	case *LoadBalancer:
		return row.EnterpriseProjectID
	case *Listener:
		return ofBalancer(row.LoadBalancerID)
	case *Pool:
		return ofBalancer(row.LoadBalancerID)
	case *Member:
		return ofBalancer(c.db.pools.at(row.PoolID).LoadBalancerID)
	case *Monitor:
		return ofBalancer(c.balancerOfMonitor(*row))
	case *EIP:
		return row.EnterpriseProjectID
	case *IPGroup:
		return row.EnterpriseProjectID
	case *Certificate:
		return row.EnterpriseProjectID
	case *SecurityGroup:
		return cmp.Or(row.EnterpriseProjectID, c.opts.EnterpriseProjectID)
	}
	return c.opts.EnterpriseProjectID
}
