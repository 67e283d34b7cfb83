package chaos

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

const markTag = "hawser-v1"

var transports = map[string]corev1.Protocol{"6": corev1.ProtocolTCP, "17": corev1.ProtocolUDP}

// rule is a security rule for one port. holder is the name of its list or NSG.
type rule struct {
	holder, direction string
	protocol          corev1.Protocol
	port              int
	peer              string
}

func ruleOf(holder sim.Meta, r sim.SecurityRule) rule {
	is := rule{holder: holder.Name, direction: r.Direction, protocol: transports[r.Protocol], peer: r.Peer()}
	if ports := r.Ports(); ports != nil {
		is.port = ports.Min
	}
	return is
}

// listRuleID makes up for the id that a list's rule lacks.
func listRuleID(l sim.SecurityList, r sim.SecurityRule) string {
	return fmt.Sprint(ruleOf(l.Meta, r), r.Description)
}

func listenerID(b sim.Balancer, name string) string { return b.ID + "/listeners/" + name }

func (w *oci) read(book recordFunc) (balancers []balancer) {
	w.state = w.Cloud.ShallowState()
	for _, b := range w.state.Balancers {
		recordBalancer(b, book)
		balancers = append(balancers, w.describe(b))
	}
	for _, l := range w.state.SecurityLists {
		book(l.ID, "security list", []any{l.Name, l.Tagging}, false)
		copies := map[string]int{}
		for _, r := range slices.Concat(l.Ingress, l.Egress) {
			id := listRuleID(l, r)
			book(id+strings.Repeat("'", copies[id]), "security rule", ruleOf(l.Meta, r), false)
			copies[id]++
		}
	}
	for _, g := range w.state.SecurityGroups {
		book(g.ID, "security group", []any{g.Name, g.Tagging}, false)
		for _, r := range g.Rules {
			book(r.ID, "security rule", ruleOf(g.Meta, r), false)
		}
	}
	for _, ip := range w.state.PublicIPs {
		book(ip.ID, "reserved IP", ip.Name, false)
	}
	return balancers
}

func (w *oci) addresses() (frontends []frontend, _ []netip.Addr) {
	for _, b := range w.state.Balancers {
		for _, name := range slices.Sorted(maps.Keys(b.Listeners)) {
			l := b.Listeners[name]
			protocols := strings.Split(l.Protocol, "_AND_")
			if l.TLS != nil {
				protocols = []string{"HTTPS"}
			}
			for _, a := range where(b.Addresses, func(a sim.Address) bool { return b.Kind == sim.LB || a.IPVersion == l.IPVersion }) {
				for _, protocol := range protocols {
					frontends = append(frontends, frontendsAt(listenerID(b, name), l.Port, protocol, a.IP)...)
				}
			}
		}
	}
	return frontends, nil
}

func recordBalancer(b sim.Balancer, book recordFunc) {
	for name, l := range b.Listeners {
		book(listenerID(b, name), "listener", l, false)
	}
	for name, c := range b.Certificates {
		book(b.ID+"/certificates/"+name, "certificate", c, false)
	}
	for name, set := range b.BackendSets {
		id := b.ID + "/backendSets/" + name
		for _, m := range set.Backends {
			book(id+"/backends/"+m.Name, "member", m.BackendSettings, false)
		}
		set.Backends = nil
		book(id, "pool", set, false)
		book(id+"/healthChecker", "monitor", nil, false)
	}
	kind := "load balancer"
	if len(b.Addresses) == 0 && b.State != sim.Creating {
		kind = "load balancer whose creation failed"
	}
	id := b.ID
	b.Meta, b.Listeners, b.Certificates, b.BackendSets = sim.Meta{Name: b.Name, Tagging: b.Tagging}, nil, nil, nil
	book(id, kind, b, false)
}

func (w *oci) describe(b sim.Balancer) balancer {
	is := balancer{id: b.ID, name: b.Name, mark: b.Tags[markTag], class: class(b.Kind), private: b.PrivateAddress, public: b.PublicAddress}
	if a, ok := first(b.Addresses, func(a sim.Address) bool { return a.IP.Is6() }); ok {
		is.ipv6 = a.IP
	}
	for _, name := range slices.Sorted(maps.Keys(b.Listeners)) {
		l := b.Listeners[name]
		set := b.BackendSets[l.BackendSet]
		one := listener{
			id: listenerID(b, name), mark: name, port: l.Port, protocol: l.Protocol, algorithm: set.Policy, probed: true, admitted: w.admitted(b, l),
		}
		if b.Kind == sim.NLB {
			one.family = corev1.IPFamily(strings.Replace(l.IPVersion, "V", "v", 1))
			one.admitted = inFamilies(one.admitted, one.family)
		}
		if l.TLS != nil {
			one.protocol, one.certificate = "HTTPS", w.servedChain(b, l.TLS)
		}
		for _, m := range set.Backends {
			one.members = append(one.members, member{
				address: m.Address, port: m.Port, active: !m.Drain && !m.Offline && !m.Backup, proven: m.Health == sim.HealthOK,
			})
		}
		is.listeners = append(is.listeners, one)
	}
	return is
}

// admitted joins the subnet's list and the balancer's NSGs, since any one rule lets a client in.
func (w *oci) admitted(b sim.Balancer, l sim.Listener) (sources []string) {
	rules := w.state.SecurityList("balancers").Ingress
	for _, id := range b.NSGIDs {
		rules = slices.Concat(rules, w.state.SecurityGroup(id).Rules)
	}
	for _, r := range rules {
		ports := r.Ports()
		if r.Direction == sim.Ingress && (r.Protocol == "all" || string(transports[r.Protocol]) == l.Protocol) &&
			(ports == nil || ports.Min <= l.Port && l.Port <= ports.Max) {
			sources = append(sources, r.Source)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(sources)))
}

func (*oci) names(s *service, p port) (balancerName, listenerMark string) {
	balancerName, listenerMark = string(s.UID), fmt.Sprint(p.transport(), "-", s.number(p))
	if s.class == nlb {
		balancerName = "shop/" + s.Name + "/" + balancerName
	}
	if s.class.usesExistingBalancer() {
		listenerMark = "hawser-v1_" + string(s.UID)
	}
	return balancerName, listenerMark
}

func (w *oci) expect(s *service) tally {
	expected, targets := w.requireBalancer(s)
	b := w.state.Balancer(w.balancerOf(s))
	w.requireSizing(s, b)
	for name, l := range b.Listeners {
		if set := b.BackendSets[l.BackendSet]; w.cloudState.entries[listenerID(*b, name)].owner == s {
			require.Equal(w.T, probePort(s), set.HealthChecker.Port)
			require.Equal(w.T, s.keepsSource(), set.PreserveSource)
		}
	}
	var own sim.SecurityGroup
	if s.mode == groupRules {
		require.Len(w.T, b.NSGIDs, 1)
		own, expected["security group"] = *w.state.SecurityGroup(b.NSGIDs[0]), 1
		require.Same(w.T, s, w.cloudState.entries[own.ID].owner)
	} else {
		require.Empty(w.T, b.NSGIDs)
	}
	var has []rule
	for _, e := range w.cloudState.entries {
		if r, ok := e.settings.(rule); ok && e.owner == s {
			has = append(has, r)
		}
	}
	wanted := w.rulesFor(s, own, len(targets) > 0)
	require.ElementsMatch(w.T, wanted, has, "the security rules of %s", s.Name)
	expected["security rule"] = len(wanted)
	return expected
}

func (w *oci) subnet(id string) sim.Subnet {
	subnet, _ := first(w.state.Subnets, func(s sim.Subnet) bool { return s.ID == id })
	return subnet
}

func probePort(s *service) int {
	if s.local {
		return s.healthPort()
	}
	return rig.KubeProxyPort
}

// rulesFor lists exactly the rules that a Service needs. own is its NSG, in the mode that has one.
func (w *oci) rulesFor(s *service, own sim.SecurityGroup, hasBackends bool) (rules []rule) {
	if s.mode == noRules {
		return nil
	}
	front, back := "balancers", "nodes"
	rangesOf := func(subnet sim.Subnet) (ranges []string) {
		for _, prefix := range append([]netip.Prefix{subnet.CIDR, subnet.IPv6CIDR}, subnet.MoreIPv6CIDRs...) {
			ranges = append(ranges, prefix.String())
		}
		return inFamilies(ranges, s.memberFamilies(s.ports[0])...)
	}
	balancers, nodes := rangesOf(w.subnet(w.Cloud.BalancerSubnet().ID)), rangesOf(w.subnet(w.Cloud.NodeSubnet().ID))
	if s.mode == groupRules {
		front, back, balancers, nodes = own.Name, w.state.SecurityGroup(w.nodeGroup).Name, []string{own.ID}, []string{w.nodeGroup}
	}
	admitClients := func(holder string, protocol corev1.Protocol, number int) {
		for _, source := range s.clientsOver(s.families.list()...) {
			rules = append(rules, rule{holder, sim.Ingress, protocol, number, source})
		}
	}
	openPath := func(protocol corev1.Protocol, number int) {
		if w.openNodes && s.mode != groupRules {
			return
		}
		for _, peer := range nodes {
			rules = append(rules, rule{front, sim.Egress, protocol, number, peer})
		}
		for _, peer := range balancers {
			rules = append(rules, rule{back, sim.Ingress, protocol, number, peer})
		}
	}
	if s.mode != backRules {
		for _, p := range s.ports {
			admitClients(front, p.transport(), s.number(p))
		}
	}
	if s.mode == frontRules || !hasBackends {
		return rules
	}
	openPath(corev1.ProtocolTCP, probePort(s))
	for _, p := range s.ports {
		if openPath(p.transport(), p.nodePort); s.keepsSource() {
			admitClients(back, p.transport(), p.nodePort)
		}
	}
	return rules
}
