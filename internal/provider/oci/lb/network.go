package lb

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/setting"
)

type network struct {
	subnets    []api.Subnet
	ipv4, ipv6 bool
}

// first is the zero value if no subnet could be read.
func (n network) first() api.Subnet {
	if len(n.subnets) == 0 {
		return api.Subnet{}
	}
	return n.subnets[0]
}

// holding returns a predicate for the subnet in the balancer's VCN that has the address.
func (n network) holding(address netip.Addr) func(api.Subnet) bool {
	return func(s api.Subnet) bool { return len(n.subnets) > 0 && s.VCN == n.subnets[0].VCN && s.Contains(address) }
}

func (p *planner) resolveNetwork(ctx context.Context) error {
	if !p.exists() {
		return p.chooseNetwork(ctx)
	}
	if err := p.readSubnets(ctx); err != nil {
		return err
	}
	has6 := p.balancer.IPMode == api.IPv6 || p.balancer.IPVersion == api.IPv6 || p.balancer.IPVersion == api.DualStack
	has4, a := p.balancer.IPVersion != api.IPv6, p.spec.Address
	p.network.ipv4, p.network.ipv6 = has4 && a.IPv4, has6 && a.IPv6
	switch gains := a.IPv6 && !has6; {
	case gains && !p.onExistingLB && p.ipv6Prefix().IsValid():
		p.network.ipv6 = true
	case a.PreferDualStack && (p.network.ipv4 || p.network.ipv6), p.readErr != nil:
	case gains && p.hasOnlyGlobalPrefixes():
		p.refuse(cloud.ReasonUnusable, "spec.ipFamilies: %s", needsLocalPrefix)
	case gains, a.IPv4 && !has4:
		p.refuse(cloud.ReasonUnusable, "spec.ipFamilies: the balancer cannot get one of these families; "+
			"give its subnet a range of it, or use ipFamilyPolicy: PreferDualStack")
	}
	return nil
}

func (p *planner) readSubnets(ctx context.Context) error {
	for _, id := range p.balancer.SubnetIDs() {
		subnet, err := p.subnets.Get(ctx, id, p.notBefore)
		switch {
		case err == nil:
			p.network.subnets = append(p.network.subnets, subnet)
		case p.readErr != nil:
			// If only one of two subnets were known, the rules for the other would be mistaken for rules for clients.
			p.network.subnets = nil
			return nil
		case api.Hidden(err) && p.spec.Access.Mode == config.ModeNone:
			// A policy that leaves security rules to others may not show the subnets either.
		default:
			return err
		}
	}
	return nil
}

// chooseNetwork follows Oracle's controller: the annotations replace the cloud-config's subnets one by one, and a regional one is used alone.
func (p *planner) chooseNetwork(ctx context.Context) error {
	asked, cfg, a := p.spec.Balancer, p.config.LoadBalancer, p.spec.Address
	type choice struct {
		id, origin string
		annotated  bool
	}
	pick := func(v setting.Value[string], configured, key string) choice {
		if v.Given {
			return choice{v.V, v.Key, true}
		}
		return choice{configured, "the cloud-config's loadBalancer." + key, false}
	}
	for _, c := range []choice{pick(asked.Subnet1, cfg.Subnet1, "subnet1"), pick(asked.Subnet2, cfg.Subnet2, "subnet2")} {
		hasFirst, regional := len(p.network.subnets) > 0, p.network.first().AvailabilityDomain == ""
		alone := hasFirst && (regional || p.spec.Kind == api.NLB || a.Internal.V)
		if c.id == "" || alone && (!c.annotated || asked.Subnet1.Given && regional) {
			continue
		}
		subnet, err := p.subnets.Get(ctx, c.id, p.notBefore)
		switch {
		case cloud.Is(err, cloud.Forbidden, cloud.Invalid):
			p.refuse(cloud.ReasonUnusable, "%s=%q: %s", c.origin, c.id, cloud.Describe(err))
			p.plan.Recheck = true
			return nil
		case err != nil:
			return err
		case subnet.AvailabilityDomain == "" && (c.annotated || !hasFirst):
			p.network.subnets = []api.Subnet{subnet}
		case !alone:
			p.network.subnets = append(p.network.subnets, subnet)
		}
	}
	if len(p.network.subnets) == 0 {
		p.refuse(cloud.ReasonUnusable, "no subnet is known for the balancer; set %s, or loadBalancer.subnet1 in the cloud-config", asked.Subnet1.Key)
		return nil
	}
	p.chooseFamilies()
	if p.spec.Kind == api.LB {
		var why string
		p.newShape, why = asked.ShapeFrom(api.Shape{})
		if why != "" {
			p.refuse(cloud.ReasonInvalidSetting, "%s", why)
		}
		if _, refused := p.refusals.Get(fixedShapeKey{}); refused && !asked.Shape.Given {
			p.newShape = asked.FlexibleDefault()
		}
	}
	if err := p.findReserved(ctx); err != nil {
		return err
	}
	return p.findReservedInSubnet(ctx)
}

func (p *planner) chooseFamilies() {
	a, subnet := p.spec.Address, p.network.subnets[0]
	p.network.ipv4, p.network.ipv6 = a.IPv4 && len(subnet.Ranges(false)) > 0, a.IPv6 && p.ipv6Prefix().IsValid()
	lacks := p.network.ipv4 != a.IPv4 || p.network.ipv6 != a.IPv6
	acceptable := a.PreferDualStack && (p.network.ipv4 || p.network.ipv6 && p.spec.Kind == api.NLB)
	switch {
	case p.exposes(a.Private6.V), a.Private6.Given && p.hasOnlyGlobalPrefixes():
		p.refuse(cloud.ReasonUnusable, "%s=%q: %s", a.Private6.Key, a.Private6.Text, wouldExpose)
	case !lacks, acceptable:
	case a.IPv6 && p.hasOnlyGlobalPrefixes():
		p.refuse(cloud.ReasonUnusable, "spec.ipFamilies: %s", needsLocalPrefix)
	default:
		p.refuse(cloud.ReasonUnusable, "spec.ipFamilies: subnet %s lacks one of these families; "+
			"give it a range of it, name another subnet, or use ipFamilyPolicy: PreferDualStack", subnet.ID)
	}
	if subnet.NoPublicIPs && !a.Internal.V {
		p.refuse(cloud.ReasonUnusable, "subnet %s is private, so it cannot hold a public balancer; set %s: \"true\", or name another subnet",
			subnet.ID, a.Internal.Key)
	}
}

func (p *planner) findReserved(ctx context.Context) error {
	address, key := p.spec.Address.Reserved, p.spec.Address.ReservedKey
	if !address.IsValid() || p.frozen || p.plan.Waiting != nil {
		return nil
	}
	ip, err := p.client.PublicIP(ctx, address)
	switch {
	case api.Hidden(err):
		p.refuse(cloud.ReasonUnusable, "%s=%q: no public IP has this address, or the IAM policy hides it; reserve it first", key, address)
	case err != nil:
		return err
	case ip.Lifetime != "RESERVED":
		p.refuse(cloud.ReasonUnusable, "%s=%q: this public IP is not a reserved one; reserve one, and name that", key, address)
	case ip.State != "AVAILABLE" && len(p.found) == 0:
		p.refuse(cloud.ReasonUnusable, "%s=%q: this reserved IP is %s; free it, or name another", key, address, ip.State)
	default:
		if holder := p.holderOfReserved(address); holder != "" {
			p.refuse(cloud.ReasonUnusable, "%s=%q: this is the address of the Service %s; free it, or name another", key, address, holder)
		}
	}
	p.reservedIPs, p.plan.Recheck = []api.Reference{{ID: ip.ID}}, p.frozen
	return nil
}

// holderOfReserved names another Service that has the address and asks for it. The cloud shows it as free while that
// Service's balancer is rebuilt.
func (p *planner) holderOfReserved(address netip.Addr) string {
	if slices.Contains(p.snapshot.Published(), address) {
		return ""
	}
	isAddress := func(ingress corev1.LoadBalancerIngress) bool { return ingress.IP == address.String() }
	names := func(v setting.Value[netip.Addr]) bool { return v.V == address }
	for _, other := range p.others() {
		if slices.ContainsFunc(other.Status.LoadBalancer.Ingress, isAddress) && slices.ContainsFunc(p.parse(other).Address.Named(), names) {
			return other.Namespace + "/" + other.Name
		}
	}
	return ""
}

// knownSubnets returns the readable subnets among those named and those of the instances.
func (b *Balancers) knownSubnets(ctx context.Context, named ...string) (subnets []api.Subnet, _ error) {
	// The listing of instances reads their subnets.
	if _, err := b.inventory.Lookup(ctx, nil); cloud.Ignore(err, cloud.Forbidden) != nil {
		return nil, err
	}
	for _, id := range except(named, []string{""}) {
		if _, err := b.subnets.Get(ctx, id, time.Time{}); cloud.Ignore(err, cloud.Forbidden, cloud.Invalid) != nil {
			return nil, err
		}
	}
	for _, id := range slices.Sorted(slices.Values(b.subnets.Keys())) {
		if subnet, _, known := b.subnets.Of(id).Peek(); known {
			subnets = append(subnets, subnet)
		}
	}
	return subnets, nil
}
