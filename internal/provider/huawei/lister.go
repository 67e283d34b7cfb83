package huawei

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb"
)

// Lister implements [cloud.Lister]. It remembers what it reads, and so serves one run of a command.
type Lister struct {
	*elb.Lister
	balancers *Balancers
}

// NewLister makes no call to the cloud.
func NewLister(balancers *Balancers) *Lister {
	return &Lister{Lister: balancers.elb.NewLister(), balancers: balancers}
}

// Marks goes on without a kind that cannot be listed. A key may rightly allow only ELB or only NAT.
func (l *Lister) Marks(ctx context.Context, _ []*corev1.Service) ([]cloud.Marked, []cloud.Unlisted, error) {
	var notes cloud.OrphanScan
	project := l.balancers.elb.Project
	err := project.Listings.AwaitCore(ctx, time.Time{})
	if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
		return nil, nil, err
	}
	notes.NoteRefusal("load balancers", err)
	if refusal, _, err := project.Listings.EIPs.Get(ctx, time.Time{}); err != nil {
		notes.NoteFailure("EIPs", err)
	} else {
		notes.NoteRefusal("EIPs", refusal)
	}
	// A refusal is not worth a note here, since the usual IAM policy has no right to NAT.
	rules, err := l.balancers.dnat.Marks(ctx)
	if cloud.Ignore(err, cloud.Forbidden, cloud.NotOffered) != nil {
		notes.NoteFailure("DNAT rules", err)
	}
	return append(project.Marks(), rules...), notes.Unlisted, nil
}

// Describe finds the Service's load balancer or its DNAT rules.
func (l *Lister) Describe(ctx context.Context, snapshot *cloud.Snapshot) (cloud.Description, error) {
	s := l.balancers.parse(snapshot.Service, snapshot)
	snapshot = l.balancers.coverEnterpriseProject(snapshot, s)
	rules, err := l.balancers.classify(ctx, snapshot, s)
	switch {
	case err != nil:
		return cloud.Description{}, err
	case rules:
		return l.balancers.dnat.Describe(ctx, snapshot)
	}
	return l.DescribeBalancer(ctx, snapshot, s)
}
