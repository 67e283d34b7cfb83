package oci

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
	branch{Text: "oci, region " + c.opts.Region, Children: slices.Concat(
		leaves(s.Instances), mapped(s.Balancers, balancerBranch),
		leaves(where(s.PublicIPs, func(ip PublicIP) bool { return ip.Lifetime == reserved })),
		mapped(s.SecurityLists, func(l SecurityList) branch {
			return branch{Text: l.label(), Children: leaves(slices.Concat(l.Ingress, l.Egress))}
		}),
		mapped(s.SecurityGroups, func(g SecurityGroup) branch { return branch{Text: g.label(), Children: leaves(g.Rules)} }),
	)}.Draw(w)
}

func leaves[T interface{ label() string }](rows []T) []branch {
	return mapped(rows, func(row T) branch { return branch{Text: row.label()} })
}

func balancerBranch(lb Balancer) branch {
	return branch{Text: lb.label(), Children: slices.Concat(
		leaves(sorted(lb.Listeners)),
		mapped(sorted(lb.BackendSets), func(set BackendSet) branch {
			return branch{Text: set.label(), Children: append([]branch{{Text: set.HealthChecker.label()}}, leaves(set.Backends)...)}
		}),
		leaves(sorted(lb.Certificates)), leaves(sorted(lb.RuleSets)),
	)}
}

func (i Instance) label() string {
	return texttree.Join("instance", i.Name, i.State, i.AvailabilityDomain, texttree.Addresses(i.Address, i.IPv6Address, i.PublicAddress))
}

func (lb Balancer) label() string {
	noun := "load balancer"
	if lb.Kind == NLB {
		noun = "network " + noun
	}
	return texttree.Join(noun, lb.Name, lb.State, lb.Shape, texttree.Addresses(mapped(lb.Addresses, func(a Address) netip.Addr { return a.IP })...))
}

func (l Listener) label() string {
	text := fmt.Sprintf("listener %s %s:%d to %s", l.Name, l.Protocol, l.Port, l.BackendSet)
	if l.TLS != nil {
		text += " with certificate " + strings.Join(l.TLS.CertificateIDs, ", ") + l.TLS.Certificate
	}
	return text
}

func (s BackendSet) label() string { return texttree.Join("backend set", s.Name, s.Policy) }

func (h HealthChecker) label() string {
	return texttree.Join("health check", fmt.Sprintf("%s:%d", h.Protocol, h.Port), h.Path, fmt.Sprintf("every %dms", h.Interval))
}

func (b Backend) label() string {
	return fmt.Sprintf("backend %s weight %d %s", b.addrPort(), b.Weight, b.Health)
}

func (cert Certificate) label() string { return "certificate " + cert.Name }

func (s RuleSet) label() string { return "rule set " + s.Name }

func (ip PublicIP) label() string { return texttree.Join("reserved IP", ip.Address.String(), ip.State) }

func (l SecurityList) label() string { return "security list " + l.Name }

func (g SecurityGroup) label() string { return "network security group " + g.Name }

func (r SecurityRule) label() string {
	side, ports := "ingress from", ""
	if r.Direction == Egress {
		side = "egress to"
	}
	if p := r.Ports(); p != nil && p.Min == p.Max {
		ports = fmt.Sprint(p.Min)
	} else if p != nil {
		ports = fmt.Sprint(p.Min, "-", p.Max)
	}
	return texttree.Join(side, r.Peer(), cmp.Or(protocolNames[r.Protocol], "protocol "+r.Protocol), ports, r.Description)
}
