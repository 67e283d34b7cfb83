package chaos

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/internal/sandbox/huawei"
)

// requireServed compares the cloud with the wish. It asks the provider nothing.
func (w *world) requireServed(s *service) {
	owned := map[string]int{}
	for _, kind := range w.ledger.ownedBy(s) {
		owned[kind]++
	}
	var expected map[string]int
	var targets []netip.Addr
	if s.class == dnat {
		expected, targets = w.requireRules(s)
	} else {
		expected, targets = w.requireBalancer(s, owned["IP group"])
	}
	w.requireFirewall(s, targets)
	delete(owned, "security rule")
	for kind, n := range expected {
		require.Equal(w.T, n, owned[kind], "%s has so many of the kind %s", s.Name, kind)
		delete(owned, kind)
	}
	require.Empty(w.T, owned, "%s has nothing else", s.Name)
}

func (w *world) requireBalancer(s *service, groups int) (expected map[string]int, targets []netip.Addr) {
	lb := w.ledger.LoadBalancer(s.published().String())
	require.NotNil(w.T, lb, "a load balancer answers on the address of %s", s.Name)
	// The cloud cannot detach an IP group, so one may stay, switched off.
	expected = map[string]int{"listener": len(s.ports), "pool": len(s.ports), "IP group": min(1, groups+len(s.ranges))}
	if s.class == guest {
		require.Equal(w.T, w.host, lb.ID)
	} else {
		expected["load balancer"] = 1
		require.Same(w.T, s, w.ledger.entries[lb.ID].owner)
		require.Equal(w.T, s.class == dedicated, lb.Dedicated)
		require.Contains(w.T, lb.Description, "uid="+s.UID)
		require.Equal(w.T, "k8s_service_kubernetes_shop_"+s.Name, lb.Name)
		require.Equal(w.T, s.public || s.named, lb.EIP != nil, "%s is public", s.Name)
	}
	if lb.EIP != nil {
		require.Equal(w.T, lb.EIP.Address, s.published())
	}
	if s.named {
		require.Equal(w.T, w.lent[s.slot].Address, s.published())
	} else if s.public {
		expected["EIP"] = 1
	}
	if !s.unprobed {
		expected["monitor"] = len(s.ports)
	}
	if s.endsTLS() {
		expected["certificate"] = 1
	}
	for _, p := range s.ports {
		l, ok := first(lb.Listeners, func(l sim.Listener) bool { return l.Port == s.number(p) })
		require.True(w.T, ok, "%s has a listener on port %d", s.Name, s.number(p))
		w.requireListener(s, p, l)
		targets = w.requireMembers(s, p, l.Pool.Members)
		expected["member"] += len(l.Pool.Members)
	}
	return expected, targets
}

func (w *world) requireListener(s *service, p port, l sim.Listener) {
	require.Equal(w.T, s.protocol(p), protocolOf(l))
	require.Equal(w.T, s.ranges, admitted(l))
	require.Contains(w.T, l.Description, "uid="+s.UID)
	if s.protocol(p) == "HTTPS" {
		c, _ := first(w.ledger.Certificates, func(c sim.Certificate) bool { return c.ID == l.CertificateID })
		require.Equal(w.T, strings.TrimSpace(string(w.certificate(s).Chain)), strings.TrimSpace(c.PEM))
	}
	require.NotNil(w.T, l.Pool)
	require.Equal(w.T, s.algorithm(), l.Pool.Algorithm)
	require.Equal(w.T, !s.unprobed, l.Pool.Monitor != nil && l.Pool.Monitor.AdminStateUp, "port %d of %s is probed", l.Port, s.Name)
}

func (w *world) requireMembers(s *service, p port, members []sim.Member) (targets []netip.Addr) {
	serving, leaving := w.backends(s)
	var active []netip.Addr
	for _, m := range members {
		require.Equal(w.T, p.nodePort, m.Port)
		// A node whose pods terminate may stay, and takes new traffic only while no other can.
		if !slices.Contains(addressesOf(leaving), m.Address) || len(serving) > 0 && m.Weight > 0 {
			require.Positive(w.T, m.Weight)
			active = append(active, m.Address)
		}
	}
	require.ElementsMatch(w.T, addressesOf(serving), active, "the members of port %d of %s", s.number(p), s.Name)
	return active
}

func addressesOf(nodes []cloud.Node) (addresses []netip.Addr) {
	for _, n := range nodes {
		addresses = append(addresses, n.InternalIPs[0])
	}
	return addresses
}

func (w *world) requireRules(s *service) (expected map[string]int, targets []netip.Addr) {
	rules := where(w.ledger.DNATRules, func(r sim.DNATRule) bool { return w.ledger.entries[r.ID].owner == s })
	serving, _ := w.backends(s)
	if !slices.ContainsFunc(serving, func(n cloud.Node) bool { return n.Ready }) {
		// With nowhere to go, rules stay as they are.
		require.LessOrEqual(w.T, len(rules), len(s.ports))
		return map[string]int{"DNAT rule": len(rules)}, nil
	}
	require.Equal(w.T, w.natEIP.Address, s.published())
	for _, p := range s.ports {
		r, ok := first(rules, func(r sim.DNATRule) bool { return r.ExternalPort == s.number(p) })
		require.True(w.T, ok, "%s has a rule for port %d", s.Name, s.number(p))
		require.Equal(w.T, fmt.Sprint(p.transport(), p.nodePort), fmt.Sprint(strings.ToUpper(r.Protocol), r.InternalPort))
		require.Contains(w.T, addressesOf(serving), r.Target)
		targets = append(targets, r.Target)
	}
	return map[string]int{"DNAT rule": len(s.ports)}, targets
}

// requireFirewall checks the rows of the table in docs/security-groups.md that hold for every load balancer.
func (w *world) requireFirewall(s *service, targets []netip.Addr) {
	groups := where(w.ledger.SecurityGroups, func(g sim.SecurityGroup) bool { return g.ByAPI })
	require.LessOrEqual(w.T, len(groups), 1, "the cluster has one security group")
	if !s.managed {
		require.NotContains(w.T, w.ledger.ownedBy(s), "security rule")
		return
	}
	if len(targets) == 0 {
		return
	}
	for _, p := range s.ports {
		protocol := strings.ToLower(string(p.transport()))
		if s.class != dnat && s.protocol(p) != "HTTPS" && (s.local || s.unprobed) {
			// No probe goes to the node port, and clients may need no rule.
			continue
		}
		require.Len(w.T, groups, 1)
		rules := where(groups[0].Rules, func(r sim.SecurityGroupRule) bool {
			return r.Protocol == protocol && r.Ports == strconv.Itoa(p.nodePort)
		})
		require.Len(w.T, rules, 1, "one rule admits node port %d of %s", p.nodePort, s.Name)
		for _, server := range where(w.ledger.Servers, func(server sim.Server) bool { return slices.Contains(targets, server.Address) }) {
			require.Contains(w.T, server.NICs[0].SecurityGroupIDs, groups[0].ID, "%s has the group", server.Name)
		}
	}
}
