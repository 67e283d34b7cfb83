package huawei

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

func publishELB(under func(service, prefix string) api, t traits) {
	v3, v2 := under(serviceELB, "/v3/{p}/elb"), under(serviceELB, "/v2/{p}/elb")
	if t.neutronPaths {
		v2 = under(serviceELB, "/v2.0/lbaas")
	}
	const created = http.StatusCreated
	for a, createBalancer := range map[api]handler{v3: (*Cloud).createDedicated, v2: (*Cloud).createShared} {
		a.collection("/loadbalancers", "LoadBalancer", created,
			createBalancer, (*Cloud).listBalancers, (*Cloud).showBalancer, (*Cloud).updateBalancer, (*Cloud).deleteBalancer)
		a.collection("/listeners", "Listener", created,
			(*Cloud).createListener, (*Cloud).listListeners, (*Cloud).showListener, (*Cloud).updateListener, (*Cloud).deleteListener)
		a.collection("/pools", "Pool", created,
			(*Cloud).createPool, (*Cloud).listPools, (*Cloud).showPool, (*Cloud).updatePool, (*Cloud).deletePool)
		a.collection("/pools/{pool}/members", "Member", created,
			(*Cloud).createMember, (*Cloud).listMembers, (*Cloud).showMember, (*Cloud).updateMember, (*Cloud).deleteMember)
		a.collection("/healthmonitors", "HealthMonitor", created,
			(*Cloud).createMonitor, (*Cloud).listMonitors, (*Cloud).showMonitor, (*Cloud).updateMonitor, (*Cloud).deleteMonitor)
	}
	v3.collection("/ipgroups", "IpGroup", created,
		(*Cloud).createIPGroup, (*Cloud).listIPGroups, (*Cloud).showIPGroup, (*Cloud).updateIPGroup, (*Cloud).deleteIPGroup)
	v3.collection("/certificates", "Certificate", created,
		(*Cloud).createCertificate, (*Cloud).listCertificates, (*Cloud).showCertificate, (*Cloud).updateCertificate, (*Cloud).deleteCertificate)
	v3.post("/security-policies", created, "CreateSecurityPolicy", (*Cloud).createSecurityPolicy)
	v3.get("/security-policies/{id}", "ShowSecurityPolicy", (*Cloud).showSecurityPolicy)
	v3.get("/members", "ListAllMembers", (*Cloud).listAllMembers)
	v3.get("/availability-zones", "ListAvailabilityZones", (*Cloud).listZones)
	v3.get("/flavors", "ListFlavors", (*Cloud).listFlavors)
	v3.get("/flavors/{id}", "ShowFlavor", (*Cloud).showFlavor)
	v3.get("/quotas", "ShowQuota", (*Cloud).showQuota)
	v3.get("/quotas/details", "ListQuotaDetails", (*Cloud).listQuotaDetails)
	v3.delete("/loadbalancers/{id}/force-elb", "DeleteLoadBalancerForce", (*Cloud).forceDeleteBalancer)
	v3.delete("/listeners/{id}/force", "DeleteListenerForce", (*Cloud).forceDeleteListener)
	if t.sdkOnlyAPIs {
		v3.post("/loadbalancers/{id}/delete-cascade", http.StatusNoContent, "DeleteLoadBalancerCascade", (*Cloud).cascadeDeleteBalancer)
		v3.post("/loadbalancers/{id}/availability-zone/batch-add", http.StatusOK, "BatchAddAvailableZones", (*Cloud).addZones)
		v3.delete("/pools/{id}/delete-cascade", "DeletePoolCascade", (*Cloud).cascadeDeletePool)
		v3.post("/pools/{pool}/members/batch-add", created, "BatchCreateMembers", (*Cloud).batchCreateMembers)
		v3.post("/pools/{pool}/members/batch-update", http.StatusOK, "BatchUpdateMembers", (*Cloud).batchUpdateMembers)
		v3.post("/pools/{pool}/members/batch-delete", created, "BatchDeleteMembers", (*Cloud).batchDeleteMembers)
	}
}

// visible tells whether the request's API sees a load balancer and its children: v2 sees only shared ones.
func (c *Cloud) visible(r *request, balancerID string) bool {
	return r.v3() || !c.db.balancers.at(balancerID).Dedicated
}

// needELB returns an ELB resource that the request may see. For a write, its load balancer must be provisioned.
func needELB[T resource](c *Cloud, r *request, t *table[T], kind, id string, balancerOf func(T) string) (T, error) {
	row, ok := t.get(id)
	if !ok || !c.visible(r, balancerOf(row)) {
		code := codeELBMissing
		if !r.v3() {
			code = "ELB.1002"
		}
		return row, notFound(code, kind, id)
	}
	if lb := c.db.balancers.at(balancerOf(row)); r.route.writes() && c.pending(lb.Meta) {
		return row, conflict(codeELBConflict, "Invalid state %s of loadbalancer %s.", statusPending, lb.ID)
	}
	return row, nil
}

func checkELBQuota(kind string, quota, wanted int) error {
	return checkQuota(codeELBQuota, kind, quota, wanted)
}

func (p Protection) checkProtection() error {
	return cmp.Or(oneOf("protection_status", p.ProtectionStatus, "", "nonProtection", "consoleProtection"),
		maxLength("protection_reason", p.ProtectionReason, 255))
}

func checkAdminState(up bool) error { return check(up, "Parameter admin_state_up can only be true.") }

func (c *Cloud) checkZones(zones []string) error {
	fits := slices.ContainsFunc(c.zoneSets, func(set []string) bool {
		return !slices.ContainsFunc(zones, func(zone string) bool { return !slices.Contains(set, zone) })
	})
	distinct := slices.Compact(slices.Sorted(slices.Values(zones)))
	return check(fits && len(zones) > 0 && len(distinct) == len(zones),
		"Parameter availability_zone_list is %q, but must name distinct zones from one of the sets %q.", zones, c.zoneSets)
}

type zoneView struct {
	Code        string   `json:"code"`
	State       string   `json:"state"`
	Protocol    []string `json:"protocol"`
	BorderGroup string   `json:"public_border_group"`
}

func (c *Cloud) listZones(r *request) (reply, error) {
	_, err := r.filters("public_border_group", "loadbalancer_id")
	return reply{"availability_zones": mapped(c.zoneSets, func(set []string) []zoneView {
		return mapped(set, func(zone string) zoneView { return zoneView{zone, statusActive, []string{"L4", "L7"}, "center"} })
	})}, err
}

func (c *Cloud) makeFlavors() []Flavor {
	var flavors []Flavor
	for _, layer := range []string{"L4", "L7"} {
		for _, size := range []string{"s1.small", "s2.medium", "s2.large"} {
			flavors = append(flavors, Flavor{c.newMeta(false), layer + "_flavor.elb." + size, layer, size == "s2.large"})
		}
		flavors = append(flavors, Flavor{c.newMeta(false), layer + "_flavor.elb.pro.max", layer + "_elastic_max", false})
	}
	return flavors
}

// Flavors are the sizes of dedicated load balancers: for each layer small, medium, large (sold out) and elastic.
func (c *Cloud) Flavors() []Flavor { return slices.Clone(c.flavors) }

// FlavorID returns the id of the first flavor of a type, such as L4 or L7_elastic_max, or "".
func (c *Cloud) FlavorID(flavorType string) string {
	if i := slices.IndexFunc(c.flavors, func(f Flavor) bool { return f.Type == flavorType }); i >= 0 {
		return c.flavors[i].ID
	}
	return ""
}

func (c *Cloud) needFlavor(id string) (Flavor, error) {
	if i := slices.Index(idsOf(c.flavors), id); i >= 0 {
		return c.flavors[i], nil
	}
	return Flavor{}, notFound(codeELBMissing, "Flavor", id)
}

func (c *Cloud) checkFlavor(layer, id string) error {
	if id == "" {
		return nil
	}
	flavor, err := c.needFlavor(id)
	return cmp.Or(err, check(strings.HasPrefix(flavor.Type, layer), "Flavor %s is not of type %s.", id, layer),
		check(!flavor.SoldOut, "Flavor %s is sold out.", id),
		check(!c.opts.RefusesElasticFlavors || !flavor.elastic(), "Flavor %s is elastic, and needs a minimum flavor.", id))
}

func (f Flavor) elastic() bool { return strings.HasSuffix(f.Type, "_elastic_max") }

// checkFlavorUpdate simulates a refusal that a user of Open Telekom Cloud's Terraform provider has reported.
func (c *Cloud) checkFlavorUpdate(old, lb LoadBalancer) error {
	flavor, _ := c.needFlavor(lb.L7FlavorID)
	return check(c.opts.Profile != OTC || old.L7FlavorID == "" || old.L7FlavorID == lb.L7FlavorID || !flavor.elastic(),
		"Loadbalancer %s cannot get an elastic L7 flavor without a minimum one.", lb.ID)
}

// SetFlavors replaces the flavors that are on offer. Those without an id get one.
func (c *Cloud) SetFlavors(flavors ...Flavor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flavors = mapped(flavors, func(f Flavor) Flavor {
		f.ID = cmp.Or(f.ID, c.newID())
		return f
	})
}

type flavorView struct {
	Flavor
	Shared bool `json:"shared"`
}

func viewFlavor(_ *request, f Flavor) flavorView { return flavorView{f, true} }

func (c *Cloud) listFlavors(r *request) (reply, error) {
	return list(c, r, listing[Flavor]{key: "flavors", fields: "id name type flavor_sold_out shared list_all"}, asEntries(c.flavors), viewFlavor)
}

func (c *Cloud) showFlavor(r *request) (reply, error) {
	flavor, err := c.needFlavor(r.id())
	return reply{"flavor": viewFlavor(r, flavor)}, err
}

type quotaDetail struct {
	Key   string `json:"quota_key"`
	Limit int    `json:"quota_limit"`
	Used  int    `json:"used"`
	Unit  string `json:"unit"`
}

func (c *Cloud) quotaDetails() []quotaDetail {
	q, db := c.quotas, c.db
	detail := func(key string, limit, used int) quotaDetail { return quotaDetail{key, limit, used, "count"} }
	return []quotaDetail{
		detail("loadbalancer", q.LoadBalancers, db.balancers.size()), detail("listener", q.Listeners, db.listeners.size()),
		detail("pool", q.Pools, db.pools.size()), detail("member", q.Members, db.members.size()),
		detail("healthmonitor", q.Monitors, db.monitors.size()), detail("certificate", q.Certificates, db.certificates.size()),
		detail("ipgroup", q.IPGroups, db.ipGroups.size()), detail("members_per_pool", q.MembersPerPool, 0),
		detail("listeners_per_loadbalancer", q.ListenersPerLoadBalancer, 0), detail("ipgroup_max_length", q.IPGroupEntries, 0),
		detail("ipgroup_bindings", q.ListenersPerIPGroup, 0),
	}
}

func (c *Cloud) showQuota(*request) (reply, error) {
	quota := reply{"project_id": c.opts.ProjectID}
	for _, detail := range c.quotaDetails() {
		quota[detail.Key] = detail.Limit
	}
	return reply{"quota": quota}, nil
}

func (c *Cloud) listQuotaDetails(r *request) (reply, error) {
	query, err := r.filters("quota_key")
	return reply{"quotas": slices.DeleteFunc(c.quotaDetails(), func(d quotaDetail) bool {
		return query.Has("quota_key") && !slices.Contains(query["quota_key"], d.Key)
	})}, err
}
