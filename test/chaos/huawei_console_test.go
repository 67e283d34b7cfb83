package chaos

import (
	"net/http"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
)

func (w *huawei) changes(h *history, s *service) (changes []change) {
	mine := func(id string) bool { return w.cloudState.entries[id].owner == s }
	for _, lb := range w.state.LoadBalancers {
		if lb.Status != "ACTIVE" {
			continue
		}
		if mine(lb.ID) && !s.hosts {
			changes = append(changes, w.balancerChanges(s, lb)...)
		}
		for _, l := range where(lb.Listeners, func(l sim.Listener) bool { return mine(l.ID) }) {
			changes = append(changes, w.listenerChanges(h, s, l)...)
		}
	}
	for _, r := range where(w.state.DNATRules, func(r sim.DNATRule) bool { return mine(r.ID) && r.Status == "ACTIVE" }) {
		changes = append(changes, change{"delete a DNAT rule", func() {
			w.rig.Console(http.MethodDelete, w.path("/v2/{p}/nat_gateways/"+w.gateway+"/dnat_rules/", "/v2.0/dnat_rules/")+r.ID, "", "")
		}})
	}
	for _, g := range w.state.SecurityGroups {
		if rules := where(g.Rules, func(r sim.SecurityGroupRule) bool { return mine(r.ID) }); len(rules) > 0 {
			changes = append(changes, change{"delete a security rule", func() {
				w.rig.Console(http.MethodDelete, "/v1/{p}/security-group-rules/"+pick(h, rules...).ID, "", "")
			}})
		}
	}
	return changes
}

func (w *huawei) erase(collection, id string) {
	w.rig.Console(http.MethodDelete, "/v3/{p}/elb/"+collection+"/"+id, "", "")
}

func (w *huawei) erasePool(pool sim.Pool) {
	for _, m := range pool.Members {
		w.erase("pools/"+pool.ID+"/members", m.ID)
	}
	if pool.Monitor != nil {
		w.erase("healthmonitors", pool.Monitor.ID)
	}
	w.erase("pools", pool.ID)
}

func (w *huawei) balancerChanges(s *service, lb sim.LoadBalancer) []change {
	changes := []change{
		{"rename the load balancer", func() { w.put("loadbalancers", lb.ID, `{"name":"renamed"}`) }},
		{"delete the load balancer", func() {
			for _, pool := range lb.Pools {
				w.erasePool(pool)
			}
			for _, l := range lb.Listeners {
				w.erase("listeners", l.ID)
			}
			w.erase("loadbalancers", lb.ID)
			// An EIP outlives its load balancer, and must come back.
			s.mayMove = s.mayMove || s.published().IsPrivate() || s.everIPv6
		}},
	}
	if lb.Tags[cloud.TagService] != "" {
		changes = append(changes, change{"edit the load balancer's description", func() {
			w.put("loadbalancers", lb.ID, `{"description":"ask ops"}`)
			s.lostTagKeys = true
		}})
	}
	if lb.EIP != nil && lb.EIP.Status != "PENDING_CREATE" {
		changes = append(changes, change{"unbind the EIP", func() {
			w.rig.Console(http.MethodPut, "/v1/{p}/publicips/"+lb.EIP.ID, "publicip", `{"port_id":""}`)
		}})
	}
	return changes
}

func (w *huawei) listenerChanges(h *history, s *service, l sim.Listener) []change {
	var changes []change
	if l.Tags[cloud.TagService] != "" {
		changes = append(changes, change{"edit a listener's description", func() { w.put("listeners", l.ID, `{"description":"ask ops"}`) }})
	}
	if l.IPGroup != nil {
		changes = append(changes,
			change{"switch an access list off", func() {
				w.put("listeners", l.ID, `{"ipgroup":{"ipgroup_id":%q,"enable_ipgroup":false,"type":"white"}}`, l.IPGroup.ID)
				s.opened = true
			}},
			change{"widen an IP group", func() {
				w.put("ipgroups", l.IPGroup.ID, `{"ip_list":[{"ip":"128.0.0.0/1"}]}`)
				s.opened = true
			}},
		)
	}
	pool := l.Pool
	if pool == nil {
		return append(changes, change{"delete a listener", func() { w.erase("listeners", l.ID) }})
	}
	changes = append(changes,
		change{"delete a pool", func() { w.erasePool(*pool) }},
		change{"delete a listener and its pool", func() { w.erasePool(*pool); w.erase("listeners", l.ID) }},
		change{"change an algorithm", func() { w.put("pools", pool.ID, `{"lb_algorithm":"SOURCE_IP"}`) }},
		change{"add a member", func() {
			w.Cloud.SetQuotas(sim.Quotas{Members: roomy})
			w.addMember(pool.ID, w.newPort(0).nodePort)
		}},
	)
	if pool.Monitor != nil {
		changes = append(changes, change{"delete a health check", func() { w.erase("healthmonitors", pool.Monitor.ID) }})
	}
	if len(pool.Members) > 0 {
		members, id := "pools/"+pool.ID+"/members", pick(h, pool.Members...).ID
		changes = append(changes,
			change{"delete a member", func() { w.erase(members, id) }},
			change{"give a member no weight", func() { w.put(members, id, `{"weight":0}`) }},
		)
	}
	return changes
}

func (w *huawei) releaseKept(s *service) {
	for _, e := range where(w.state.EIPs, func(e sim.EIP) bool { return w.cloudState.entries[e.ID].owner == s }) {
		require.NotContains(w.T, e.Alias+e.Bandwidth.Name, string(s.UID), "a kept EIP has lost its mark")
		w.rig.Console(http.MethodDelete, "/v1/{p}/publicips/"+e.ID, "", "")
	}
	w.readCloud(nil)
}

// clearByHand releases an EIP that has no load balancer.
func (w *huawei) clearByHand(s *service) {
	for _, e := range where(w.state.EIPs, func(e sim.EIP) bool { return w.cloudState.entries[e.ID].owner == s && e.PortID == "" }) {
		w.rig.Console(http.MethodDelete, "/v1/{p}/publicips/"+e.ID, "", "")
	}
	w.readCloud(nil)
}

func (w *huawei) hinder(h *history) {
	quota := pick(h,
		func(n int) sim.Quotas { return sim.Quotas{LoadBalancers: n} }, func(n int) sim.Quotas { return sim.Quotas{Listeners: n} },
		func(n int) sim.Quotas { return sim.Quotas{Pools: n} }, func(n int) sim.Quotas { return sim.Quotas{Members: n} },
		func(n int) sim.Quotas { return sim.Quotas{IPGroups: n} }, func(n int) sim.Quotas { return sim.Quotas{Certificates: n} },
		func(n int) sim.Quotas { return sim.Quotas{EIPs: n} }, func(n int) sim.Quotas { return sim.Quotas{SecurityGroups: n} },
		func(n int) sim.Quotas { return sim.Quotas{DNATRulesPerGateway: n} },
	)
	w.note("quota used up: %+v", quota(1))
	w.Cloud.SetQuotas(quota(1))
	w.undoFaults = append(w.undoFaults, func() { w.Cloud.SetQuotas(quota(roomy)) })
}

// mishapOf knows of none: a call that is accepted takes effect, and none has an etag.
func (*huawei) mishapOf(sim.Call) *change { return nil }
