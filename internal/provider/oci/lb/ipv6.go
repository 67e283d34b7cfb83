package lb

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/setting"
)

// In a public subnet the internet can reach every global IPv6 address, even a private balancer's.

const needsLocalPrefix = "an internal balancer in a public subnet takes no global IPv6 address, since the internet could reach it; " +
	"give the subnet a unique local prefix (fc00::/7), use a private subnet, or use ipFamilyPolicy: PreferDualStack"

const wouldExpose = "the internet could reach an internal balancer at a global address of a public subnet; " +
	"name a unique local address of the subnet, or use a private subnet"

// exposes reports whether an address of the balancer's subnet would put an internal Service on the internet.
func (p *planner) exposes(address netip.Addr) bool {
	return address.Is6() && !address.IsPrivate() && p.private() && len(p.network.subnets) > 0 && !p.network.subnets[0].NoPublicIPs
}

func (p *planner) exposed() bool { return slices.ContainsFunc(addressesOf(p.balancer), p.exposes) }

// ipv6Prefix picks the prefix for the balancer's IPv6 address, or returns the zero value.
func (p *planner) ipv6Prefix() netip.Prefix {
	usable := slices.DeleteFunc(p.network.first().Ranges(true), func(r netip.Prefix) bool { return p.exposes(r.Addr()) })
	if len(usable) == 0 {
		return netip.Prefix{}
	}
	suits := slices.IndexFunc(usable, func(r netip.Prefix) bool { return r.Addr().IsPrivate() == p.private() })
	return usable[max(0, suits)]
}

func (p *planner) hasOnlyGlobalPrefixes() bool {
	return len(p.network.first().Ranges(true)) > 0 && !p.ipv6Prefix().IsValid()
}

// choosePrefix names the prefix for a balancer's first IPv6 address, where the subnet has several.
func (p *planner) choosePrefix(want *api.Attributes) {
	if len(p.network.first().Ranges(true)) < 2 || p.spec.Address.Private6.Given || p.spec.Address.Reserved6.Given {
		return
	}
	if p.spec.Kind == api.LB {
		want.LBPrefix = p.ipv6Prefix()
	} else {
		want.NLBPrefix = p.ipv6Prefix()
	}
}

// checkExposure reports an internal balancer that has a global address. The address stays, since clients may use it.
func (p *planner) checkExposure(ctx context.Context) error {
	ranges := p.spec.Access.Ranges
	everyone := netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	if !p.exposed() || len(ranges) > 0 && !slices.Contains(ranges, everyone) {
		return nil
	}
	// The Service's own rules would admit everyone. If it writes none, the existing rules decide.
	open := p.network.ipv6 && p.spec.Access.AdmitsClients()
	if !open {
		front, err := p.firewall.RulesAt(ctx, p.frontEnd(), p.notBefore)
		if cloud.Ignore(err, cloud.Forbidden) != nil {
			return err
		}
		open = slices.ContainsFunc(p.ports, func(port *portPlan) bool {
			// An LB's listeners answer on IPv6 even if the Service does not ask for it.
			answers := port.hasListener && (p.spec.Kind == api.LB || port.slot.ipv6)
			return answers && slices.ContainsFunc(port.transports(), func(protocol corev1.Protocol) bool {
				return slices.Contains(front.Clients(firewall.Port{Protocol: protocol, Number: port.slot.port, IPv6: true}), everyone.String())
			})
		})
	}
	if open {
		p.block(cloud.ReasonUnenforced, "the internal balancer has a global IPv6 address in a public subnet, which any rule for ::/0 opens to the internet, "+
			"so Hawser's own rules admit only fc00::/7 and that subnet there; set %s to the networks of your clients, "+
			"or create a new Service in a private subnet", setting.SourceRangesField)
	}
	return nil
}
