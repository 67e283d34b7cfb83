package build

import (
	"context"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file keeps a Service that has nothing yet from getting a second load balancer, as after a restore from a backup.

// checkAddressHolder freezes a Service whose published address is on a load balancer without an owner.
// One that has an owner is left to checkPredecessor.
func (b *builder) checkAddressHolder() {
	if !b.isNew() || b.spec.Balancer.ID.Given {
		return
	}
	for _, earlier := range b.have.Earlier.Balancers {
		lb := earlier.Object
		ownerless := !mark.OnBalancer(lb).Present || mark.OwnerGone(lb.Description)
		if ownerless && sets.New(earlier.Summary.Addresses...).HasAny(b.snapshot.Published()...) {
			b.freeze(cloud.ReasonUnproven, "the Service's address is on load balancer %s (%s), which Hawser cannot prove to be this Service's, "+
				"and a new one would change the address; to go on using it set kubernetes.io/elb.id: %[1]s, or to start afresh create the Service again",
				lb.ID, lb.Name)
		}
	}
}

// checkPredecessor freezes the Service while an earlier one with another UID still has resources.
func (b *builder) checkPredecessor(context.Context) error {
	left := append(b.earlierBalancers(), b.earlierListeners()...)
	if b.isNew() {
		left = append(left, b.have.Earlier.EIPs...)
	}
	for _, resource := range left {
		if ownerExists := b.snapshot.NameOf != nil && b.snapshot.NameOf(resource.Owner.UID) != ""; ownerExists {
			continue
		}
		if problem, found := b.snapshot.Predecessor(resource); found {
			// It comes first, since it explains the other problems, such as a port that is taken.
			b.Problems = slices.Insert(b.Problems, 0, problem)
			b.frozen, b.Reread, b.restored = true, true, true
			break
		}
	}
	return nil
}

func (b *builder) earlierBalancers() (found []cloud.OwnedResource) {
	me := b.snapshot.Owner
	for _, earlier := range b.have.Earlier.Balancers {
		lb, r := earlier.Object, earlier.Summary
		if r.Owner.UID == "" || mark.OwnerGone(lb.Description) {
			continue
		}
		sameCluster := r.Owner.Cluster == me.Cluster
		sameName := r.Owner.Namespace == me.Namespace && r.Owner.Name == me.Name
		sameVPC := b.network.home == nil || b.network.home.VPCID == lb.VPCID
		switch {
		case sameCluster && sameName:
		case lb.ID == b.spec.Balancer.ID.V:
			// The Service shares this address with the owner.
			continue
		case sameCluster, sameVPC && (sameName || r.Owner.Unknown()):
		default:
			// A private address is no evidence: it repeats between VPCs, and is reused once free.
			r.Addresses = slices.DeleteFunc(slices.Clone(r.Addresses), func(a netip.Addr) bool { return a == model.Addr(lb.Address) || a.IsPrivate() })
		}
		found = append(found, r)
	}
	return found
}

func (b *builder) earlierListeners() (found []cloud.OwnedResource) {
	for _, earlier := range b.have.Earlier.Listeners {
		l := earlier.Object
		// A Service of the same name in another cluster may use other ports of the same load balancer.
		inTheWay := b.lb.ID == model.First(l.Balancers) && b.anyPort(func(p *port) bool { return p.HeldBy(l) })
		if inTheWay || earlier.Summary.Owner.Cluster == b.snapshot.Owner.Cluster {
			found = append(found, earlier.Summary)
		}
	}
	return found
}
