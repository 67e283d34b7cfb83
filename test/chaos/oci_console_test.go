package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
)

func (w *oci) changes(h *history, s *service) (changes []change) {
	mine := func(id string) bool { return w.cloudState.entries[id].owner == s }
	for _, b := range w.state.Balancers {
		// An NLB stays FAILED after a work request that failed, and serves all the same.
		if len(b.Addresses) == 0 || b.State == sim.Deleting {
			continue
		}
		if mine(b.ID) {
			changes = append(changes, w.balancerChanges(s, b)...)
		}
		for _, name := range slices.Sorted(maps.Keys(b.Listeners)) {
			if mine(listenerID(b, name)) {
				changes = append(changes, w.listenerChanges(h, b, b.Listeners[name])...)
			}
		}
	}
	for _, l := range w.state.SecurityLists {
		for _, rules := range [][]sim.SecurityRule{l.Ingress, l.Egress} {
			if own := where(rules, func(r sim.SecurityRule) bool { return mine(listRuleID(l, r)) }); len(own) > 0 {
				r := pick(h, own...)
				i := slices.Index(rules, r)
				changes = append(changes, change{fmt.Sprint("delete the rule ", ruleOf(l.Meta, r)), func() {
					w.editList(l.ID, r.Direction, func(all []json.RawMessage) []json.RawMessage { return slices.Delete(all, i, i+1) })
				}})
			}
		}
	}
	for _, g := range w.state.SecurityGroups {
		if rules := where(g.Rules, func(r sim.SecurityRule) bool { return mine(r.ID) }); len(rules) > 0 {
			r := pick(h, rules...)
			changes = append(changes, change{fmt.Sprint("delete the rule ", ruleOf(g.Meta, r)), func() {
				w.removeGroupRule(g.ID, r.ID)
			}})
		}
	}
	return changes
}

func (w *oci) edit(b sim.Balancer, method, below, format string, args ...any) {
	w.rig.Console(method, string(b.Kind), collectionOf(b.Kind)+"/"+b.ID+below, format, args...)
}

func (w *oci) deleteBalancer(s *service, b sim.Balancer) {
	w.edit(b, http.MethodDelete, "", "")
	// A reserved IP outlives its balancer, and must come back.
	s.mayMove = s.mayMove || !s.named || s.everIPv6

	// Only the balancer's tag says whose rules the Service inherits. Those that have not moved yet are an orphan's again, and a sweep's to delete.
	giveBack := func(id, mark string) {
		old, marked := first(w.services, func(old *service) bool { return old.orphaned && strings.Contains(mark, string(old.UID)) })
		if e := w.cloudState.entries[id]; marked && e.owner == s {
			e.owner = old
			w.cloudState.entries[id] = e
		}
	}
	for _, l := range w.state.SecurityLists {
		for _, r := range slices.Concat(l.Ingress, l.Egress) {
			giveBack(listRuleID(l, r), r.Description)
		}
	}
	for _, g := range w.state.SecurityGroups {
		giveBack(g.ID, g.Name)
		for _, r := range g.Rules {
			giveBack(r.ID, r.Description)
		}
	}
}

func (w *oci) balancerChanges(s *service, b sim.Balancer) []change {
	changes := []change{{"delete the balancer", func() { w.deleteBalancer(s, b) }}}
	if b.Tags[markTag] != "" {
		changes = append(changes, change{"rename the balancer", func() { w.edit(b, http.MethodPut, "", `{"displayName":"renamed"}`) }})
	}
	if name, _ := w.names(s, s.ports[0]); b.Name == name {
		changes = append(changes, change{"replace the balancer's tags", func() { w.edit(b, http.MethodPut, "", `{"freeformTags":{"desk":"ops"}}`) }})
	}
	if len(b.NSGIDs) > 0 && !s.ownRules {
		leave := func() { w.edit(b, http.MethodPut, "/networkSecurityGroups", `{"networkSecurityGroupIds":[]}`) }
		changes = append(changes, change{"take the balancer out of its NSG", leave}, change{"delete the NSG", func() {
			leave()
			w.rig.Console(http.MethodDelete, "iaas", "/networkSecurityGroups/"+b.NSGIDs[0], "")
		}})
	}
	return changes
}

func (w *oci) listenerChanges(h *history, b sim.Balancer, l sim.Listener) []change {
	set, below := b.BackendSets[l.BackendSet], "/backendSets/"+l.BackendSet
	erase := func() { w.edit(b, http.MethodDelete, "/listeners/"+l.Name, "") }
	changes := []change{
		{"delete a listener", erase},
		{"delete a listener and its set", func() { erase(); w.edit(b, http.MethodDelete, below, "") }},
		{"change a health check", func() { w.edit(b, http.MethodPut, below+"/healthChecker", `{"protocol":"TCP","port":22}`) }},
	}
	// The cloud refuses changes to the backends of a set while the instance of one is gone.
	if slices.ContainsFunc(set.Backends, func(m sim.Backend) bool {
		return m.TargetID != "" && !slices.ContainsFunc(w.state.Instances, func(i sim.Instance) bool { return i.ID == m.TargetID })
	}) {
		return changes
	}
	changes = append(changes, change{"add a backend", func() {
		address := w.Nodes[0].InternalIPs[0]
		if b.Kind == sim.NLB && l.IPVersion == "IPV6" {
			address = w.Nodes[0].InternalIPs[1]
		}
		w.Cloud.SetLimit(map[sim.Kind]sim.Limit{sim.LB: sim.LBBackends, sim.NLB: sim.NLBBackends}[b.Kind], roomy)
		w.edit(b, http.MethodPost, below+"/backends", `{"ipAddress":%q,"port":%d}`, address, w.newPort(0).nodePort)
	}})
	if len(set.Backends) > 0 {
		backend := below + "/backends/" + pick(h, set.Backends...).Name
		drained := map[sim.Kind]string{sim.LB: `{"weight":1,"backup":false,"offline":false,"drain":true}`, sim.NLB: `{"isDrain":true}`}[b.Kind]
		changes = append(changes,
			change{"delete a backend", func() { w.edit(b, http.MethodDelete, backend, "") }},
			change{"drain a backend", func() { w.edit(b, http.MethodPut, backend, "%s", drained) }},
		)
	}
	return changes
}

// writeOwnRules makes the user's own NSG admit the Service's clients to its ports and nobody else, and returns its id.
func (w *oci) writeOwnRules(s *service) string {
	if w.ownGroups[s] == "" {
		group, err := w.Cloud.AddSecurityGroup("clients-of-" + s.Name)
		require.NoError(w.T, err)
		w.ownGroups[s] = group.ID
	}
	id, sources := w.ownGroups[s], s.ranges
	if len(sources) == 0 {
		sources = []string{everyone, everyoneIPv6}
	}
	act := func(action string, body object) {
		require.NoError(w.T, w.Cloud.Console(http.MethodPost, "iaas", "/networkSecurityGroups/"+id+"/actions/"+action, body, nil))
	}
	for _, r := range w.Cloud.ShallowState().SecurityGroup(id).Rules {
		act("removeSecurityRules", object{"securityRuleIds": []string{r.ID}})
	}
	var rules []object
	for _, p := range s.ports {
		protocol, options := "6", "tcpOptions"
		if p.transport() == corev1.ProtocolUDP {
			protocol, options = "17", "udpOptions"
		}
		for _, source := range sources {
			ports := object{"destinationPortRange": object{"min": s.number(p), "max": s.number(p)}}
			rules = append(rules, object{"direction": sim.Ingress, "protocol": protocol, "source": source, options: ports})
		}
	}
	w.Cloud.SetLimit(sim.GroupRules, roomy)
	act("addSecurityRules", object{"securityRules": rules})
	w.readCloud(nil)
	return id
}

// releaseKept has nothing to do, since no setting keeps an address that Hawser was given by the cloud.
func (*oci) releaseKept(*service) {}

// clearByHand deletes what has no room for the cluster's id: an NSG, the rules in NSGs, and a set on another's balancer.
func (w *oci) clearByHand(s *service) {
	mine := func(id string) bool { return w.cloudState.entries[id].owner == s }
	for _, g := range w.state.SecurityGroups {
		for _, r := range where(g.Rules, func(r sim.SecurityRule) bool { return mine(r.ID) }) {
			w.removeGroupRule(g.ID, r.ID)
		}
	}
	for _, g := range where(w.state.SecurityGroups, func(g sim.SecurityGroup) bool { return mine(g.ID) }) {
		w.rig.Console(http.MethodDelete, "iaas", "/networkSecurityGroups/"+g.ID, "")
	}
	for _, b := range where(w.state.Balancers, func(b sim.Balancer) bool { return !mine(b.ID) }) {
		for _, name := range slices.Sorted(maps.Keys(b.BackendSets)) {
			if mine(b.ID + "/backendSets/" + name) {
				w.edit(b, http.MethodDelete, "/backendSets/"+name, "")
			}
		}
	}
	w.readCloud(nil)
}

func (w *oci) removeGroupRule(groupID, id string) {
	w.rig.Console(http.MethodPost, "iaas", "/networkSecurityGroups/"+groupID+"/actions/removeSecurityRules", `{"securityRuleIds":[%q]}`, id)
}

func (w *oci) hinder(h *history) {
	if h.oneIn(3) {
		w.note("all work requests fail")
		w.undoFaults = append(w.undoFaults, w.Cloud.FailWork(sim.WorkFault{}))
		return
	}
	limit := pick(h, sim.Count100Mbps, sim.CountNLBs, sim.CountGroups, sim.GroupRules,
		sim.LBListeners, sim.NLBListeners, sim.LBBackendSets, sim.LBBackends, sim.NLBBackends)
	w.note("limit used up: %s", limit)
	w.Cloud.SetLimit(limit, 1)
	w.undoFaults = append(w.undoFaults, func() { w.Cloud.SetLimit(limit, roomy) })
}

func (w *oci) mishapOf(call sim.Call) *change {
	switch {
	case call.Operation == "UpdateSecurityList":
		return &change{"another writes to the list first", func() {
			w.addListRule(path.Base(call.Path), tcpRule(others, w.newPort(0).nodePort, "ops"))
			w.readCloud(nil)
		}}
	case call.Write && call.Service != "iaas":
		return &change{"the work request will fail", func() {
			w.undoFaults = append(w.undoFaults, w.Cloud.FailWork(sim.WorkFault{Operation: call.Operation, Times: 1}))
		}}
	}
	return nil
}
