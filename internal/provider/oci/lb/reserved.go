package lb

import (
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// findReservedInSubnet looks up the reserved private IP and the reserved IPv6 of a new balancer.
func (p *planner) findReservedInSubnet(ctx context.Context) error {
	for _, v := range p.spec.Address.InSubnet() {
		if p.frozen || p.plan.Waiting != nil {
			return nil
		}
		if err := p.findInSubnet(ctx, v); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) findInSubnet(ctx context.Context, v setting.Value[netip.Addr]) error {
	subnet := p.network.subnets[0]
	switch {
	case !subnet.Contains(v.V):
		p.refuse(cloud.ReasonUnusable, "%s=%q: %s is not in the balancer's subnet %s; correct it, or name its subnet in %s",
			v.Key, v.Text, v.V, subnet.ID, p.spec.Balancer.Subnet1.Key)
		return nil
	case p.exposes(v.V):
		p.refuse(cloud.ReasonUnusable, "%s=%q: %s", v.Key, v.Text, wouldExpose)
		return nil
	}
	ip, err := p.client.SubnetAddress(ctx, subnet.ID, v.V)
	switch {
	case api.Hidden(err):
		p.refuse(cloud.ReasonUnusable, "%s=%q: %s cannot be looked up, which needs inspect private-ips or read ipv6s: %s", v.Key, v.Text, v.V, cloud.Describe(err))
	case err != nil:
		return err
	case ip.ID == "":
		p.refuse(cloud.ReasonUnusable, "%s=%q: %s is not reserved in subnet %s; correct it, or reserve it first", v.Key, v.Text, v.V, subnet.ID)
	case ip.Lifetime != "RESERVED":
		p.refuse(cloud.ReasonUnusable, "%s=%q: %s is in use, and is not a reserved IP; reserve one, and name that", v.Key, v.Text, v.V)
	case ip.State != "AVAILABLE" && len(p.found) == 0:
		p.refuse(cloud.ReasonUnusable, "%s=%q: the reserved IP %s is %s; free it, or name another", v.Key, v.Text, v.V, ip.State)
	default:
		if holder := p.holderOfReserved(v.V); holder != "" {
			p.refuse(cloud.ReasonUnusable, "%s=%q: %s is the address of the Service %s; free it, or name another", v.Key, v.Text, v.V, holder)
		}
	}
	p.reservedIPs, p.plan.Recheck = append(p.reservedIPs, api.Reference{ID: ip.ID}), p.frozen
	return nil
}

// warnOfEphemeralInSubnet tells a Service that names its balancer's own address as reserved that the address is not.
func (p *planner) warnOfEphemeralInSubnet() {
	for _, v := range p.spec.Address.InSubnet() {
		if slices.ContainsFunc(p.balancer.Addresses, func(a api.Address) bool { return a.IP == v.V && a.Reserved.ID == "" }) {
			p.warn(cloud.ReasonIgnoredSetting, "%s=%q: the balancer did not get %s as a reserved IP, so the address may be lost with it; remove this",
				v.Key, v.Text, v.V)
		}
	}
}
