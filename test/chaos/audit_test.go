package chaos

import (
	"fmt"
	"net/netip"
	"path"
	"reflect"
	"slices"
	"strings"

	sim "hawser.io/hawser/internal/sandbox/huawei"
)

// entry is one cloud object. Its owner is whoever was acting when it appeared, so no mark is trusted.
type entry struct {
	kind string
	// settings points to the object without its children, and without what changes by itself.
	settings any
	owner    *service
	// common is set for the cluster's security group, and the rules in it that no one Service holds.
	common bool
}

// ledger is the cloud at one moment.
type ledger struct {
	sim.State
	entries map[string]entry
}

func (l ledger) ownedBy(s *service) (kinds []string) {
	for _, e := range l.entries {
		if e.owner == s {
			kinds = append(kinds, e.kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

// takeStock reads the cloud. What has appeared is the owner's, or with nil a stranger's.
func (w *world) takeStock(owner *service) (before ledger) {
	before, w.ledger = w.ledger, ledger{State: w.Cloud.State(), entries: make(map[string]entry, len(w.ledger.entries))}
	state := w.ledger.State
	book := func(id, kind string, settings any, common bool) {
		e, known := before.entries[id]
		if !known && common {
			e.common = true
		} else if !known {
			e.owner = owner
		}
		e.kind, e.settings = kind, settings
		w.ledger.entries[id] = e
	}
	for _, lb := range state.LoadBalancers {
		lb.Listeners, lb.Pools, lb.Status = nil, nil, ""
		if lb.EIP != nil {
			lb.EIP = &sim.EIP{Address: lb.EIP.Address}
		}
		book(lb.ID, "load balancer", &lb, false)
	}
	for _, l := range state.Listeners {
		l.Pool, l.IPGroup = nil, nil
		book(l.ID, "listener", &l, false)
	}
	for i, p := range state.Pools {
		book(p.ID, "pool", &state.Pools[i].PoolSettings, false)
	}
	for _, m := range state.Members {
		book(m.ID, "member", m.Weight, false)
	}
	for i, m := range state.Monitors {
		book(m.ID, "monitor", &state.Monitors[i], false)
	}
	for i, g := range state.IPGroups {
		book(g.ID, "IP group", &state.IPGroups[i], false)
	}
	for i, c := range state.Certificates {
		book(c.ID, "certificate", &state.Certificates[i], false)
	}
	for i, r := range state.DNATRules {
		book(r.ID, "DNAT rule", &state.DNATRules[i].DNATSettings, false)
	}
	w.bookNetwork(owner, book)
	return before
}

func (w *world) bookNetwork(owner *service, book func(id, kind string, settings any, common bool)) {
	for _, e := range w.ledger.EIPs {
		if slices.ContainsFunc(w.lent[:], func(lent sim.EIP) bool { return lent.ID == e.ID }) {
			// The user lends it to be bound.
			e.PortID = ""
		}
		book(e.ID, "EIP", [...]string{e.Alias, e.Bandwidth.Name, e.PortID}, false)
	}
	for _, g := range w.ledger.SecurityGroups {
		book(g.ID, "security group", [...]string{g.Name, g.Description}, g.ByAPI)
		for _, r := range g.Rules {
			book(r.ID, "security rule", nil, g.ByAPI && (owner == nil || !strings.Contains(r.Description, string(owner.UID))))
		}
	}
	for _, server := range w.ledger.Servers {
		for _, nic := range server.NICs {
			book(nic.ID, "interface", where(nic.SecurityGroupIDs, func(id string) bool { return !w.ledger.entries[id].common }), false)
		}
	}
}

func (w *world) violate(format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
}

// audit holds one cloud write to the promises.
func (w *world) audit(call sim.Call) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.acting
	w.note("    %s %s", call.Operation, path.Base(call.Path))
	before := w.takeStock(s)
	for id, was := range before.entries {
		if is, exists := w.ledger.entries[id]; was.owner != s && !was.common && (!exists || !reflect.DeepEqual(was.settings, is.settings)) {
			w.violate("%s for %s touched another's %s", call.Operation, s.Name, was.kind)
		}
	}
	for _, l := range w.ledger.Listeners {
		if w.ledger.entries[l.ID].owner == s {
			w.auditAccess(s, before, l)
		}
	}
	if s.deleted {
		return
	}
	if address := s.published(); answers(before.State, address) && !answers(w.ledger.State, address) {
		w.violate("%s took the published address of %s away", call.Operation, s.Name)
	}
	for _, was := range before.Listeners {
		if before.entries[was.ID].owner == s {
			w.auditPort(s, was)
		}
	}
}

func answers(state sim.State, address netip.Addr) bool {
	return address.IsValid() && slices.ContainsFunc(state.LoadBalancers, func(lb sim.LoadBalancer) bool {
		return lb.VIP == address || lb.EIP != nil && lb.EIP.Address == address
	})
}

// admitted returns the only ranges that a listener lets in, or nil if it is open.
func admitted(l sim.Listener) []string {
	if !l.AccessList.Enabled || l.AccessList.Type != "white" || l.IPGroup == nil {
		return nil
	}
	return slices.Sorted(slices.Values(l.IPGroup.IPs()))
}

// auditAccess lets a restricted listener appear, or change whom it admits, only to the Service's ranges.
func (w *world) auditAccess(s *service, before ledger, l sim.Listener) {
	was, existed := first(before.Listeners, func(was sim.Listener) bool { return was.ID == l.ID })
	if is := admitted(l); len(s.ranges) > 0 && !slices.Equal(is, s.ranges) && (!existed || !slices.Equal(is, admitted(was))) {
		w.violate("port %d of %s admits %q (none is everyone), not %q", l.Port, s.Name, is, s.ranges)
	}
}

func takesTraffic(l sim.Listener) bool {
	return l.Pool != nil && slices.ContainsFunc(l.Pool.Members, func(m sim.Member) bool { return m.Weight > 0 })
}

// auditPort requires that a port which is still wanted keeps a member. Only a change of protocol needs a gap.
func (w *world) auditPort(s *service, was sim.Listener) {
	p, wanted := s.portAt(was.Port)
	serving, _ := w.backends(s)
	if !wanted || s.protocol(p) != protocolOf(was) || !takesTraffic(was) || len(serving) == 0 || s.tampered {
		return
	}
	if is, _ := first(w.ledger.Listeners, func(l sim.Listener) bool { return l.ID == was.ID }); !takesTraffic(is) {
		w.violate("port %d of %s lost its last member although a backend is eligible", was.Port, s.Name)
	}
}

func protocolOf(l sim.Listener) string { return strings.TrimPrefix(l.Protocol, "TERMINATED_") }
