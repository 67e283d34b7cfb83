package huawei

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/sandbox/texttree"
)

type branch = texttree.Branch

// Tree draws the cloud's resources.
func (c *Cloud) Tree(w io.Writer) {
	s := c.State()
	root := branch{Text: fmt.Sprintf("%s, region %s", c.opts.Profile, c.opts.Region)}
	root.Children = slices.Concat(
		leaves(s.Servers), mapped(s.LoadBalancers, balancerBranch),
		mapped(slices.DeleteFunc(s.Pools, func(p Pool) bool { return p.LoadBalancerID != "" }), poolBranch),
		leaves(s.EIPs), leaves(s.IPGroups), leaves(s.Certificates), leaves(s.NATGateways), leaves(s.DNATRules),
		mapped(s.SecurityGroups, func(g SecurityGroup) branch {
			return branch{Text: g.label(), Children: leaves(slices.DeleteFunc(g.Rules, func(r SecurityGroupRule) bool { return r.Direction == egress }))}
		}),
	)
	root.Draw(w)
}

func leaves[T labelled](rows []T) []branch {
	return mapped(rows, func(row T) branch { return branch{Text: row.label()} })
}

func balancerBranch(lb LoadBalancer) branch {
	b := branch{Text: lb.label()}
	for _, l := range lb.Listeners {
		child := branch{Text: l.label()}
		if l.IPGroup != nil && l.AccessList.Enabled {
			child.Children = append(child.Children, branch{Text: l.AccessList.Type + " list: " + l.IPGroup.label()})
		}
		if l.Pool != nil {
			child.Children = append(child.Children, poolBranch(*l.Pool))
		}
		b.Children = append(b.Children, child)
	}
	for _, pool := range lb.Pools {
		if !slices.ContainsFunc(lb.Listeners, func(l Listener) bool { return l.PoolID == pool.ID }) {
			b.Children = append(b.Children, poolBranch(pool))
		}
	}
	return b
}

func poolBranch(pool Pool) branch {
	b := branch{Text: pool.label(), Children: leaves(pool.Members)}
	if pool.Monitor != nil {
		b.Children = slices.Insert(b.Children, 0, branch{Text: pool.Monitor.label()})
	}
	return b
}

func (s Server) label() string {
	return texttree.Join("server", s.Name, s.Status, s.Zone, texttree.Addresses(s.Address, s.IPv6Address, s.PublicAddress))
}

func (lb LoadBalancer) label() string {
	kind, public := "shared", netip.Addr{}
	if lb.Dedicated {
		kind = "dedicated"
	}
	if lb.EIP != nil {
		public = lb.EIP.Address
	}
	return texttree.Join("load balancer", lb.Name, kind, texttree.Addresses(lb.VIP, lb.IPv6VIP, public))
}

func (l Listener) label() string {
	return texttree.Join("listener", fmt.Sprintf("%s:%d", l.Protocol, l.Port), l.Name)
}

func (p Pool) label() string { return texttree.Join("pool", p.Name, p.Algorithm) }

func (m Member) label() string {
	return texttree.Join("member", m.addrPort().String(), fmt.Sprintf("weight %d", m.Weight), m.Health)
}

func (m Member) addrPort() netip.AddrPort { return netip.AddrPortFrom(m.Address, uint16(m.Port)) }

func (m Monitor) label() string {
	return texttree.Join("monitor", m.Type, m.Path, fmt.Sprintf("every %ds", m.Delay))
}

func (g IPGroup) label() string {
	return texttree.Join("IP group", g.Name, strings.Join(g.IPs(), ", "))
}

func (cert Certificate) label() string {
	return texttree.Join("certificate", cert.Name, cert.Type, cert.Domain)
}

func (e EIP) label() string { return texttree.Join("EIP", e.Address.String(), e.Alias, e.Status) }

func (g NATGateway) label() string { return texttree.Join("NAT gateway", g.Name, g.Status) }

func (rule DNATRule) label() string {
	return fmt.Sprintf("DNAT rule %s %s:%d to %s:%d", rule.Protocol, rule.PublicAddress, rule.ExternalPort, rule.Target, rule.InternalPort)
}

func (g SecurityGroup) label() string { return "security group " + g.Name }

func (rule SecurityGroupRule) label() string {
	remote := cmp.Or(rule.RemotePrefix, "anywhere")
	if rule.RemoteGroupID != "" {
		remote = "group " + rule.RemoteGroupID
	}
	return texttree.Join("security group rule", rule.Action, rule.Direction, rule.EtherType, rule.Protocol, rule.Ports, "with", remote)
}
