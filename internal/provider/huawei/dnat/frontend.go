package dnat

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// frontend is the gateway and the EIP that a Service's rules are on.
type frontend struct {
	gatewayID, vpcID string
	eipID, address   string
	// gatewayErr is set if the gateways could not be listed. The Service is then not known to be ready.
	gatewayErr error
}

// locate finds the gateway and the EIP, and reports whether they can take rules. Existing rules take precedence over the settings.
func (p *planner) locate(ctx context.Context) (bool, error) {
	switch rules := slices.Concat(p.own, p.toRecreate); {
	case len(rules) > 0:
		published := func(r api.DNATRule) bool {
			return slices.ContainsFunc(p.snapshot.Service.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) bool { return i.IP == r.Address })
		}
		existing := rules[max(0, slices.IndexFunc(rules, published))]
		p.frontend = frontend{gatewayID: existing.GatewayID, eipID: existing.EIPID, address: existing.Address}
		p.refuseEdits()
	case p.frozen:
		return false, nil
	default:
		p.frontend = frontend{gatewayID: p.spec.Gateway.V, address: p.spec.Address.LoadBalancerIP.String()}
		if err := p.findEIP(ctx); err != nil {
			return false, err
		}
	}
	p.plan.Lock = p.gatewayID
	err := p.checkGateway(ctx)
	return !p.blocked, err
}

func (p *planner) refuseEdits() {
	refuse := func(when bool, key, value, kept string) {
		if when {
			p.plan.Report(cloud.Blocker(cloud.ReasonImmutableSetting, "%s=%q cannot be applied to existing DNAT rules, so the Service keeps %s; "+
				"undo the edit, or create a new Service", key, value, kept))
		}
	}
	s := p.spec
	refuse(s.Class.V != spec.DNAT && !s.Class.Invalid && (s.Class.Annotated() || !s.Gateway.Given), ClassKey, string(s.Class.V), "class dnat")
	refuse(s.Gateway.Given && s.Gateway.V != p.gatewayID, s.Gateway.Key, s.Gateway.V, "gateway "+p.gatewayID)
	ip := s.Address.LoadBalancerIP
	refuse(ip.IsValid() && ip.String() != p.address, "spec.loadBalancerIP", ip.String(), "address "+p.address)
	for _, v := range []setting.Value[string]{s.Address.EIPID, s.Address.CustomEIPID} {
		refuse(v.Given && v.V != p.eipID, v.Key, v.V, "address "+p.address)
	}
}

func (p *planner) findEIP(ctx context.Context) error {
	eips, _, err := p.project.eips.Get(ctx, p.notBefore)
	if err != nil {
		return fmt.Errorf("listing EIPs: %w", err)
	}
	i := slices.IndexFunc(eips, func(e model.EIP) bool { return e.Address == p.address })
	if i < 0 {
		p.block(cloud.ReasonUnusable, "spec.loadBalancerIP=%q is no EIP of this project; allocate one, and give its address", p.address)
		return nil
	}
	for _, name := range []string{eips[i].Alias, eips[i].BandwidthName} {
		if owner, ok := cloud.OwnerOf(name); ok {
			p.block(cloud.ReasonUnusable, "EIP %s belongs to the Service %s; name another one", p.address, owner)
		}
	}
	p.eipID = eips[i].ID
	for _, rule := range p.project.rules.Find(mirror.Under(p.eipID)) {
		if rule.GatewayID != p.gatewayID {
			p.block(cloud.ReasonUnusable, "EIP %s is used by NAT gateway %s; name that gateway, or another EIP", p.address, rule.GatewayID)
		}
	}
	return p.checkKept(ctx, eips[i])
}

// checkKept refuses a free EIP that is kept for another namespace. Its next Service there counts on it.
func (p *planner) checkKept(ctx context.Context, e model.EIP) error {
	note, isKept := mark.KeptOnEIP(e, p.project.can)
	if !isKept || e.Bound() || p.spec.Trusted || slices.Contains(p.snapshot.Published(), model.Addr(e.Address)) {
		return nil
	}
	foreign, err := note.ForOthers(ctx, p.snapshot)
	if foreign {
		p.block(cloud.ReasonUnproven, "spec.loadBalancerIP=%q: the EIP %s is kept for a Service of another namespace or cluster; "+
			"name another one, or to free it give it another name in the console", p.address, e.ID)
	}
	return err
}

// gateways accepts an old listing for a Service that has rules, so that they can move while the listing fails.
func (p *planner) gateways(ctx context.Context) ([]api.NATGateway, error) {
	listing := p.project.gateways
	_, _, listed := listing.Peek()
	switch {
	case p.mayOnlyMove() && listed:
		return listing.GetOrStale(ctx, p.notBefore)
	case p.mayOnlyMove() && p.snapshot.NotBefore.IsZero():
		gateways, _, err := listing.Within(ctx, p.notBefore, cache.SlowAfter)
		return gateways, err
	}
	gateways, _, err := listing.Get(ctx, p.notBefore)
	return gateways, err
}

func (p *planner) mayOnlyMove() bool { return !p.needsGateway && len(p.own)+len(p.toRecreate) > 0 }

// assumeVPC lets existing rules move while the gateway is unknown. If all Nodes are in one VPC, that must be the gateway's.
func (p *planner) assumeVPC(ctx context.Context, failure error) error {
	if !p.mayOnlyMove() {
		return failure
	}
	results, err := p.inventory.Lookup(ctx, cloud.CopyNodes(p.snapshot.Nodes.All))
	if err != nil {
		return failure
	}
	vpcs := sets.New[string]()
	for _, result := range results {
		if result.Server == nil {
			continue
		}
		for _, nic := range result.Server.NICs {
			vpcs.Insert(nic.Network)
		}
	}
	if vpcs.Len() != 1 {
		return failure
	}
	p.vpcID, p.gatewayErr = vpcs.UnsortedList()[0], failure
	return nil
}

func (p *planner) checkGateway(ctx context.Context) error {
	gateways, err := p.gateways(ctx)
	if err != nil {
		return p.assumeVPC(ctx, fmt.Errorf("listing NAT gateways: %w", err))
	}
	switch i := slices.IndexFunc(gateways, func(g api.NATGateway) bool { return g.ID == p.gatewayID }); {
	case i < 0:
		p.block(cloud.ReasonUnusable, "NAT gateway %s does not exist in this project; correct kubernetes.io/natgateway.id", p.gatewayID)
	case gateways[i].Status != active:
		p.block(cloud.ReasonUnusable, "NAT gateway %s is %s, and takes rules only while it is ACTIVE; check it in the console",
			p.gatewayID, gateways[i].Status)
	default:
		p.vpcID = gateways[i].VPCID
	}
	return nil
}
