package build

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file keeps a Service from using, or exposing, what belongs to another namespace or cluster.

// checkTenancy refuses the resources that the namespace may not name, unless they are in use already.
func (b *builder) checkTenancy(ctx context.Context) error {
	if b.markedByLaterRelease() {
		b.freeze(cloud.ReasonUnproven, "a later release of Hawser has marked load balancer %s, so this one leaves it alone; run that release again", b.lb.ID)
	}
	// All are forbidden at first, in case a look-up fails.
	for _, named := range b.spec.Restricted {
		b.forbidden.Insert(named.ID)
	}
	for _, named := range b.spec.Restricted {
		used, err := b.uses(ctx, named)
		switch {
		case err != nil:
			return err
		case used:
			b.forbidden.Delete(named.ID)
			b.Warn(cloud.ReasonResourceKept, "%s; it stays only because it is in use already", named.Finding)
		default:
			b.freeze(cloud.ReasonInvalidSetting, "%s", named.Finding)
		}
	}
	return nil
}

func (b *builder) uses(ctx context.Context, named spec.Reference) (bool, error) {
	if b.isNew() {
		return false, nil
	}
	ids := sets.New(b.lb.BackendNetworkIDs...).Insert(b.lb.SubnetID, b.lb.NetworkIDV6, b.lb.EnterpriseProjectID)
	// The bandwidth is applied only together with the IPv6 address, so naming one later changes nothing.
	if b.lb.AddressV6 != "" {
		ids.Insert(b.spec.Balancer.BandwidthV6.V)
	}
	if b.lb.EIP != nil {
		ids.Insert(b.lb.EIP.BandwidthID)
	}
	for _, l := range b.lb.OwnListeners {
		ids.Insert(l.ClientCAID).Insert(strings.Split(l.Access.GroupID, ",")...)
	}
	if !named.Subnet {
		return ids.Has(named.ID), nil
	}
	subnet, err := b.Lookups.Subnet(ctx, named.ID)
	if subnet == nil {
		return false, err
	}
	hasMembers := slices.ContainsFunc(b.have.Pools, func(pool state.ObservedPool) bool {
		return slices.ContainsFunc(pool.Members, func(m model.Member) bool { return subnet.CIDR.Contains(m.At().Addr()) })
	})
	return ids.HasAny(subnet.NetworkID, subnet.IPv4SubnetID) || hasMembers && subnet.VPCID == b.lb.VPCID, nil
}

func (in *input) otherTenant(owner cloud.Owner) bool {
	return owner.Namespace != in.snapshot.Owner.Namespace || owner.Cluster != in.snapshot.Owner.Cluster
}

// ownedByOtherTenant reports whether the load balancer belongs to another namespace or cluster.
func (in *input) ownedByOtherTenant() bool {
	m := mark.OnBalancer(in.lb.Balancer)
	return m.Present && !in.lb.Owned && !in.spec.Trusted && in.otherTenant(m.Owner) && !in.markedByLaterRelease()
}

// markedByLaterRelease reports whether the Service uses a load balancer that it does not name, and whose mark has an
// unknown format.
func (in *input) markedByLaterRelease() bool {
	return !in.spec.Balancer.ID.Given && mark.OnBalancer(in.lb.Balancer).Unknown()
}

// whyNotPublic says why the load balancer may not get a public address, or is empty.
func (in *input) whyNotPublic() string {
	var ports []string
	for _, l := range in.lb.OtherListeners {
		if in.otherTenant(mark.OnListener(l).Owner) {
			ports = append(ports, l.Label())
		}
	}
	if len(ports) == 0 || in.spec.Trusted {
		return ""
	}
	return fmt.Sprintf("load balancer %s has listeners that are not of namespace %s (%s), and a public address exposes them too; "+
		"use another load balancer, or have the namespace added to existing-resource-namespaces in the ConfigMap",
		in.lb.ID, in.snapshot.Owner.Namespace, cloud.Summarize(model.Distinct(ports)))
}

// checkExposure drops an EIP that would make other tenants' listeners public.
func (b *builder) checkExposure() {
	switch why, bound := b.whyNotPublic(), b.lb.EIP; {
	case why == "" || b.eip == nil:
	case bound != nil:
		if !b.lb.Owned && b.have.OwnsEIP(bound) {
			b.Warn(cloud.ReasonResourceKept, "EIP %s stays only because it is bound already: %s", bound.Address, why)
		}
	case b.lb.Owned && b.published(b.eip.Address):
		// Somebody has unbound the owner's published address, and it goes back.
	default:
		b.eip = nil
		b.frozen = len(b.lb.OwnListeners) == 0
		b.block(cloud.ReasonUnusable, "%s asks for an EIP, which is refused: %s", b.eipSetting(), why)
	}
}

func (in *input) eipSetting() string {
	switch a := in.spec.Address; {
	case a.CustomEIPID.Given:
		return a.CustomEIPID.Key
	case a.EIPID.Given:
		return a.EIPID.Key
	case a.Create.Given:
		return a.Create.Key
	}
	return loadBalancerIP
}
