package chaos

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
)

func (w *huawei) read(book recordFunc) (balancers []balancer) {
	w.state = w.Cloud.State()
	state := w.state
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
	w.recordNetwork(book)
	for _, lb := range state.LoadBalancers {
		balancers = append(balancers, w.describe(lb))
	}
	return balancers
}

func (w *huawei) addresses() (frontends []frontend, eips []netip.Addr) {
	for _, lb := range w.state.LoadBalancers {
		addresses := []netip.Addr{lb.VIP, lb.IPv6VIP}
		if lb.EIP != nil {
			addresses = append(addresses, lb.EIP.Address)
		}
		for _, l := range lb.Listeners {
			frontends = append(frontends, frontendsAt(l.ID, l.Port, strings.TrimPrefix(l.Protocol, "TERMINATED_"), addresses...)...)
		}
	}
	for _, r := range w.state.DNATRules {
		for _, e := range frontendsAt(r.ID, r.ExternalPort, strings.ToUpper(r.Protocol), r.PublicAddress) {
			e.target = r.Target
			frontends = append(frontends, e)
		}
	}
	for _, e := range w.state.EIPs {
		eips = append(eips, e.Address)
	}
	return frontends, eips
}

func (w *huawei) recordNetwork(book recordFunc) {
	for _, e := range w.state.EIPs {
		if slices.Contains(w.lent[:], e.Address) {
			// The user lends it to be bound.
			e.PortID = ""
		}
		book(e.ID, "EIP", [...]string{e.Alias, e.Bandwidth.Name, e.PortID}, false)
	}
	made := map[string]bool{}
	for _, g := range w.state.SecurityGroups {
		made[g.ID] = g.ByAPI
		book(g.ID, "security group", [...]string{g.Name, g.Description}, g.ByAPI && strings.HasSuffix(g.Description, " shared"))
		for _, r := range g.Rules {
			// The cloud puts rules without a description into a new group.
			isShared := r.Description == "" || strings.Contains(r.Description, " shared")
			book(r.ID, "security rule", r.RuleSettings, g.ByAPI && isShared)
		}
	}
	for _, server := range w.state.Servers {
		for _, nic := range server.NICs {
			book(nic.ID, "interface", where(nic.SecurityGroupIDs, func(id string) bool { return !made[id] }), false)
		}
	}
}

func (w *huawei) describe(lb sim.LoadBalancer) balancer {
	b := balancer{id: lb.ID, name: lb.Name, mark: lb.Description, class: shared, private: lb.VIP, ipv6: lb.IPv6VIP}
	if lb.Dedicated {
		b.class = dedicated
	}
	if lb.EIP != nil {
		b.public = lb.EIP.Address
	}
	for _, l := range lb.Listeners {
		b.listeners = append(b.listeners, w.describeListener(l))
	}
	return b
}

func (w *huawei) describeListener(l sim.Listener) listener {
	c, _ := first(w.state.Certificates, func(c sim.Certificate) bool { return c.ID == l.CertificateID })
	is := listener{
		id: l.ID, mark: l.Description, port: l.Port, protocol: strings.TrimPrefix(l.Protocol, "TERMINATED_"),
		certificate: c.PEM, admitted: []string{everyone},
	}
	if l.AccessList.Enabled && l.AccessList.Type == "white" && l.IPGroup != nil {
		is.admitted = slices.Sorted(slices.Values(l.IPGroup.IPs()))
	}
	if pool := l.Pool; pool != nil {
		is.algorithm, is.probed = pool.Algorithm, pool.Monitor != nil && pool.Monitor.AdminStateUp
		is.probedFast = is.probed && pool.Monitor.Delay == 1
		for _, m := range pool.Members {
			is.members = append(is.members, member{address: m.Address, port: m.Port, active: m.Weight > 0, proven: m.Health == sim.HealthOnline})
		}
	}
	return is
}

func (*huawei) names(s *service, _ port) (balancerName, listenerMark string) {
	return incumbentName(s), "uid=" + string(s.UID)
}

func (w *huawei) expect(s *service) tally {
	var expected tally
	var targets []netip.Addr
	if s.class == dnat {
		expected, targets = w.requireRules(s)
	} else {
		expected, targets = w.requireBalancer(s)
		w.requireSizing(s)
		w.requireEncryption(s)
		// The cloud cannot detach an IP group, so one that was needed may stay, switched off.
		if len(s.ranges) > 0 || s.everRanged && w.cloudState.ownedBy(s)["IP group"] > 0 {
			expected["IP group"] = 1
		}
		// A private Service may have kept the one that it had.
		if s.public && !s.named || s.internal && s.everKept && w.cloudState.ownedBy(s)["EIP"] > 0 {
			expected["EIP"] = 1
		}
	}
	w.requireFirewall(s, targets, expected)
	return expected
}

func (w *huawei) requireRules(s *service) (expected tally, targets []netip.Addr) {
	rules := where(w.state.DNATRules, func(r sim.DNATRule) bool { return w.cloudState.entries[r.ID].owner == s })
	serving, _ := w.backends(s)
	if !slices.ContainsFunc(serving, func(n cloud.Node) bool { return n.Ready }) {
		// With nowhere to go, rules stay as they are.
		require.LessOrEqual(w.T, len(rules), len(s.ports))
		return tally{"DNAT rule": len(rules)}, nil
	}
	require.Equal(w.T, w.natEIP.Address, s.published())
	for _, p := range s.ports {
		r, ok := first(rules, func(r sim.DNATRule) bool { return r.ExternalPort == s.number(p) })
		require.True(w.T, ok, "%s has a rule for port %d", s.Name, s.number(p))
		require.Equal(w.T, fmt.Sprint(p.transport(), p.nodePort), fmt.Sprint(strings.ToUpper(r.Protocol), r.InternalPort))
		require.Contains(w.T, addressesOf(serving), r.Target)
		targets = append(targets, r.Target)
	}
	return tally{"DNAT rule": len(s.ports)}, targets
}
