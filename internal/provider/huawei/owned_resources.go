package huawei

import (
	"context"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
)

type ownerIndex interface {
	OwnedResources(ctx context.Context, cluster string, notBefore time.Time) ([]cloud.OwnedResource, error)
}

// OwnedResources lists the resources of the cluster's Services.
// A key that may not list a kind cannot have created any.
func (b *Balancers) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	for _, part := range []ownerIndex{b.elb.Project, b.dnat, b.firewall} {
		found, err := part.OwnedResources(ctx, cluster, notBefore)
		if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
			return nil, err
		}
		all = slices.Concat(all, found)
	}
	followTransfers(all)
	// After a change of the cluster id, some of a Service's resources still have the old one. They are no orphans of
	// that id: a deletion goes by the UID, and would take the live load balancer with them.
	return slices.DeleteFunc(all, func(r cloud.OwnedResource) bool { return b.elb.Project.MarkedElsewhere(r.Owner.UID, cluster) }), nil
}

// followTransfers lists a former owner's security groups and rules under the Service that has its load balancer, and may rely on them.
func followTransfers(all []cloud.OwnedResource) {
	successors := map[string]cloud.Owner{}
	for _, r := range all {
		if r.Transfer.From != "" {
			successors[r.Transfer.From] = r.Owner
		}
	}
	for i, r := range all {
		if !strings.HasPrefix(r.Kind, "security group") {
			continue
		}
		if next, transferred := successors[cloud.TransferDigest(r.Owner.UID)]; transferred {
			all[i].Owner = next
		}
	}
}

// KeptResources implements [cloud.KeptLister].
func (b *Balancers) KeptResources(ctx context.Context, cluster string, notBefore time.Time) ([]cloud.OwnedResource, error) {
	kept, err := b.elb.Project.KeptResources(ctx, cluster, notBefore)
	return kept, cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered)
}
