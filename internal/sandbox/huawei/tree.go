package huawei

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
)

type branch struct {
	text     string
	children []branch
}

// Tree draws the cloud's resources.
func (c *Cloud) Tree(w io.Writer) {
	s := c.State()
	root := branch{text: fmt.Sprintf("%s, region %s", c.opts.Profile, c.opts.Region)}
	root.children = slices.Concat(
		leaves(s.Servers), mapped(s.LoadBalancers, balancerBranch),
		mapped(slices.DeleteFunc(s.Pools, func(p Pool) bool { return p.LoadBalancerID != "" }), poolBranch),
		leaves(s.EIPs), leaves(s.IPGroups), leaves(s.Certificates), leaves(s.NATGateways), leaves(s.DNATRules),
		mapped(s.SecurityGroups, func(g SecurityGroup) branch {
			return branch{g.label(), leaves(slices.DeleteFunc(g.Rules, func(r SecurityGroupRule) bool { return r.Direction == egress }))}
		}),
	)
	root.draw(w, "", "")
}

func (b branch) draw(w io.Writer, first, rest string) {
	_, _ = fmt.Fprintln(w, first+b.text)
	for i, child := range b.children {
		if i == len(b.children)-1 {
			child.draw(w, rest+"└── ", rest+"    ")
		} else {
			child.draw(w, rest+"├── ", rest+"│   ")
		}
	}
}

func leaves[T labelled](rows []T) []branch {
	return mapped(rows, func(row T) branch { return branch{text: row.label()} })
}

func balancerBranch(lb LoadBalancer) branch {
	b := branch{text: lb.label()}
	for _, l := range lb.Listeners {
		child := branch{text: l.label()}
		if l.IPGroup != nil && l.AccessList.Enabled {
			child.children = append(child.children, branch{text: l.AccessList.Type + " list: " + l.IPGroup.label()})
		}
		if l.Pool != nil {
			child.children = append(child.children, poolBranch(*l.Pool))
		}
		b.children = append(b.children, child)
	}
	for _, pool := range lb.Pools {
		if !slices.ContainsFunc(lb.Listeners, func(l Listener) bool { return l.PoolID == pool.ID }) {
			b.children = append(b.children, poolBranch(pool))
		}
	}
	return b
}

func poolBranch(pool Pool) branch {
	b := branch{pool.label(), leaves(pool.Members)}
	if pool.Monitor != nil {
		b.children = slices.Insert(b.children, 0, branch{text: pool.Monitor.label()})
	}
	return b
}

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func addressText(addresses ...netip.Addr) string {
	return words(mapped(addresses, func(addr netip.Addr) string { return string(addr.AppendTo(nil)) })...)
}

func (s Server) label() string {
	return words("server", s.Name, s.Status, s.Zone, addressText(s.Address, s.IPv6Address, s.PublicAddress))
}

func (lb LoadBalancer) label() string {
	kind, public := "shared", netip.Addr{}
	if lb.Dedicated {
		kind = "dedicated"
	}
	if lb.EIP != nil {
		public = lb.EIP.Address
	}
	return words("load balancer", lb.Name, kind, addressText(lb.VIP, lb.IPv6VIP, public))
}

func (l Listener) label() string {
	return words("listener", fmt.Sprintf("%s:%d", l.Protocol, l.Port), l.Name)
}

func (p Pool) label() string { return words("pool", p.Name, p.Algorithm) }

func (m Member) label() string {
	return words("member", m.addrPort().String(), fmt.Sprintf("weight %d", m.Weight), m.Health)
}

func (m Member) addrPort() netip.AddrPort { return netip.AddrPortFrom(m.Address, uint16(m.Port)) }

func (m Monitor) label() string {
	return words("monitor", m.Type, m.Path, fmt.Sprintf("every %ds", m.Delay))
}

func (g IPGroup) label() string { return words("IP group", g.Name, strings.Join(g.IPs(), ", ")) }

func (cert Certificate) label() string {
	return words("certificate", cert.Name, cert.Type, cert.Domain)
}

func (e EIP) label() string { return words("EIP", e.Address.String(), e.Alias, e.Status) }

func (g NATGateway) label() string { return words("NAT gateway", g.Name, g.Status) }

func (rule DNATRule) label() string {
	return fmt.Sprintf("DNAT rule %s %s:%d to %s:%d", rule.Protocol, rule.PublicAddress, rule.ExternalPort, rule.Target, rule.InternalPort)
}

func (g SecurityGroup) label() string { return "security group " + g.Name }

func (rule SecurityGroupRule) label() string {
	remote := cmp.Or(rule.RemotePrefix, "anywhere")
	if rule.RemoteGroupID != "" {
		remote = "group " + rule.RemoteGroupID
	}
	return words("security group rule", rule.Action, rule.Direction, rule.EtherType, rule.Protocol, rule.Ports, "with", remote)
}
