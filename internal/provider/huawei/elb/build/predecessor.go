package build

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file keeps a Service that has nothing yet from getting a second load balancer, as after a restore from a backup.

// checkAddressHolder freezes a Service whose published address is on a load balancer without an owner.
// One that has an owner may be transferred, which is decided before the build.
func (b *builder) checkAddressHolder() {
	if !b.isNew() || b.spec.Balancer.ID.Given {
		return
	}
	for _, earlier := range b.have.Earlier {
		lb := earlier.Object
		ownerless := !mark.OnBalancer(lb).Present || mark.OwnerGone(lb.Description)
		if ownerless && sets.New(earlier.Summary.Addresses...).HasAny(b.snapshot.Published()...) {
			b.freeze(cloud.ReasonUnproven, "the Service's address is on load balancer %s (%s), which Hawser cannot prove to be this Service's, "+
				"and a new one would change the address; to go on using it set kubernetes.io/elb.id: %[1]s, or to start afresh create the Service again",
				lb.ID, lb.Name)
		}
	}
}

// HomeSubnet returns the subnet that a new load balancer of the Service would be in, or nil if that is unknown.
func (shared *Builder) HomeSubnet(ctx context.Context, s observe.Service) (*model.Subnet, error) {
	b := shared.start(s, &state.Observed{})
	err := b.resolveSubnets(ctx)
	return b.network.home, err
}
