package chaos

import (
	"net/http"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/internal/sandbox/huawei"
)

// change is something that a person could do in the console.
type change struct {
	what string
	do   func()
}

// tamper changes one of a Service's objects. It never removes an object's last mark, which would make it another's.
func (h *history) tamper() {
	s := h.living()
	if s == nil {
		return
	}
	h.takeStock(nil)
	mine := func(id string) bool { return h.ledger.entries[id].owner == s }
	var changes []change
	for _, lb := range h.ledger.LoadBalancers {
		if lb.Status != "ACTIVE" {
			continue
		}
		if mine(lb.ID) {
			changes = append(changes, h.balancerChanges(s, lb)...)
		}
		for _, l := range where(lb.Listeners, func(l sim.Listener) bool { return mine(l.ID) }) {
			changes = append(changes, h.listenerChanges(l)...)
		}
	}
	for _, r := range where(h.ledger.DNATRules, func(r sim.DNATRule) bool { return mine(r.ID) && r.Status == "ACTIVE" }) {
		changes = append(changes, change{"delete a DNAT rule", func() {
			h.Console(http.MethodDelete, h.path("/v2/{p}/nat_gateways/"+h.gateway+"/dnat_rules/", "/v2.0/dnat_rules/")+r.ID, "", "")
		}})
	}
	for _, g := range h.ledger.SecurityGroups {
		if rules := where(g.Rules, func(r sim.SecurityGroupRule) bool { return mine(r.ID) }); len(rules) > 0 {
			changes = append(changes, change{"delete a security rule", func() {
				h.Console(http.MethodDelete, "/v1/{p}/security-group-rules/"+pick(h, rules...).ID, "", "")
			}})
		}
	}
	if len(changes) == 0 {
		return
	}
	c := pick(h, changes...)
	h.note("console, on %s: %s", s.Name, c.what)
	c.do()
	s.tampered = true
	h.takeStock(s)
}

func (h *history) erase(collection, id string) {
	h.Console(http.MethodDelete, "/v3/{p}/elb/"+collection+"/"+id, "", "")
}

func (h *history) erasePool(pool sim.Pool) {
	for _, m := range pool.Members {
		h.erase("pools/"+pool.ID+"/members", m.ID)
	}
	if pool.Monitor != nil {
		h.erase("healthmonitors", pool.Monitor.ID)
	}
	h.erase("pools", pool.ID)
}

func (h *history) balancerChanges(s *service, lb sim.LoadBalancer) []change {
	changes := []change{
		{"rename the load balancer", func() { h.put("loadbalancers", lb.ID, `{"name":"renamed"}`) }},
		{"delete the load balancer", func() {
			for _, pool := range lb.Pools {
				h.erasePool(pool)
			}
			for _, l := range lb.Listeners {
				h.erase("listeners", l.ID)
			}
			h.erase("loadbalancers", lb.ID)
			// An EIP outlives its load balancer, and must come back.
			s.mayMove = s.mayMove || s.published().IsPrivate()
		}},
	}
	if lb.Tags[cloud.TagService] != "" {
		changes = append(changes, change{"edit the load balancer's description", func() { h.put("loadbalancers", lb.ID, `{"description":"ask ops"}`) }})
	}
	if lb.EIP != nil && lb.EIP.Status != "PENDING_CREATE" {
		changes = append(changes, change{"unbind the EIP", func() {
			h.Console(http.MethodPut, "/v1/{p}/publicips/"+lb.EIP.ID, "publicip", `{"port_id":""}`)
		}})
	}
	return changes
}

func (h *history) listenerChanges(l sim.Listener) []change {
	var changes []change
	if l.Tags[cloud.TagService] != "" {
		changes = append(changes, change{"edit a listener's description", func() { h.put("listeners", l.ID, `{"description":"ask ops"}`) }})
	}
	if l.IPGroup != nil {
		changes = append(changes,
			change{"switch an access list off", func() {
				h.put("listeners", l.ID, `{"ipgroup":{"ipgroup_id":%q,"enable_ipgroup":false,"type":"white"}}`, l.IPGroup.ID)
			}},
			change{"widen an IP group", func() { h.put("ipgroups", l.IPGroup.ID, `{"ip_list":[{"ip":"0.0.0.0/1"}]}`) }},
		)
	}
	pool := l.Pool
	if pool == nil {
		return append(changes, change{"delete a listener", func() { h.erase("listeners", l.ID) }})
	}
	changes = append(changes,
		change{"delete a pool", func() { h.erasePool(*pool) }},
		change{"delete a listener and its pool", func() { h.erasePool(*pool); h.erase("listeners", l.ID) }},
		change{"change an algorithm", func() { h.put("pools", pool.ID, `{"lb_algorithm":"SOURCE_IP"}`) }},
		change{"add a member", func() {
			h.Cloud.SetQuotas(sim.Quotas{Members: roomy})
			h.addMember(pool.ID, h.newPort(0).nodePort)
		}},
	)
	if pool.Monitor != nil {
		changes = append(changes, change{"delete a health check", func() { h.erase("healthmonitors", pool.Monitor.ID) }})
	}
	if len(pool.Members) > 0 {
		members, id := "pools/"+pool.ID+"/members", pick(h, pool.Members...).ID
		changes = append(changes,
			change{"delete a member", func() { h.erase(members, id) }},
			change{"give a member no weight", func() { h.put(members, id, `{"weight":0}`) }},
		)
	}
	return changes
}
