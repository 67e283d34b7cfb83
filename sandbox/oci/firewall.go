package oci

import (
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/sandbox/datapath"
)

// clientPorts are those from which the virtual network dials.
var clientPorts = PortRange{32768, 65535}

var (
	anywhere      = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	protocolNames = map[string]string{"all": "", "6": "tcp", "17": "udp"}
)

// firewall translates security rules for the data path. VNICs in the same subnet and NSGs share the result.
type firewall struct {
	cloud *Cloud
	hosts datapath.Hosts
	known map[string]datapath.Host
}

func (c *Cloud) newFirewall() firewall {
	return firewall{c, datapath.Hosts{}, map[string]datapath.Host{}}
}

// enforceRules makes a change of security rules take effect.
func (c *Cloud) enforceRules() {
	f := c.newFirewall()
	for _, i := range c.instances.rows {
		// The addresses of a terminated instance may belong to another one by now.
		if i.State != Terminated {
			f.addInstance(i)
		}
	}
	for _, lb := range c.balancers.rows {
		f.addBalancer(lb)
	}
	c.plane.SetHosts(f.hosts)
}

func (c *Cloud) enforceRulesOn(i Instance) {
	f := c.newFirewall()
	f.addInstance(i)
	c.plane.SetHosts(f.hosts)
}

func (f firewall) addInstance(i Instance) {
	for _, vnic := range i.VNICs {
		f.add(vnic, i.State != Running, vnic.addresses())
	}
}

func (f firewall) addBalancer(lb Balancer) {
	f.add(lb.vnic(), false, where([]netip.Addr{lb.PrivateAddress, lb.PublicAddress, lb.IPv6Address}, netip.Addr.IsValid))
}

func (f firewall) add(vnic VNIC, down bool, addresses []netip.Addr) {
	key := vnic.SubnetID + strings.Join(vnic.NSGIDs, "")
	host, ok := f.known[key]
	if !ok {
		rules := f.cloud.rulesFor(vnic)
		host = datapath.Host{Groups: vnic.NSGIDs, Rules: ruleConfigs(rules, Ingress), Egress: ruleConfigs(rules, Egress), FiltersEgress: true}
		f.known[key] = host
	}
	host.Down = down
	for _, addr := range addresses {
		f.hosts[addr] = host
	}
}

// rulesFor is the union of the subnet's lists and the VNIC's groups.
func (c *Cloud) rulesFor(vnic VNIC) (rules []SecurityRule) {
	for _, id := range c.subnets.rows[vnic.SubnetID].SecurityListIDs {
		rules = slices.Concat(rules, c.lists.rows[id].Ingress, c.lists.rows[id].Egress)
	}
	for _, id := range vnic.NSGIDs {
		rules = append(rules, c.groups.rows[id].Rules...)
	}
	return rules
}

func ruleConfigs(rules []SecurityRule, direction string) (paths []datapath.Rule) {
	for _, rule := range rules {
		protocol, carried := protocolNames[rule.Protocol]
		if rule.Direction != direction || !carried || rule.peerType() == ServiceBlock || !rule.options().Source.covers(clientPorts) ||
			rule.Stateless && !slices.ContainsFunc(rules, rule.answeredBy) {
			continue
		}
		path := datapath.Rule{Protocol: protocol, Peers: anywhere, PeerGroup: rule.Peer()}
		if rule.peerType() == CIDRBlock {
			path.Peers, path.PeerGroup = []netip.Prefix{netip.MustParsePrefix(rule.Peer())}, ""
		}
		if ports := rule.Ports(); ports != nil {
			path.Ports = datapath.Spans{{Low: ports.Min, High: ports.Max}}
		}
		paths = append(paths, path)
	}
	return paths
}

func (r *PortRange) covers(other PortRange) bool {
	return r == nil || r.Min <= other.Min && other.Max <= r.Max
}

// answeredBy tells whether other lets the replies to a stateless rule's traffic through. It does not compare peers.
func (r SecurityRule) answeredBy(other SecurityRule) bool {
	return other.Stateless && other.Direction != r.Direction && (other.Protocol == "all" || other.Protocol == r.Protocol) && other.Ports().covers(clientPorts)
}
