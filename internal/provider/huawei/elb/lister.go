package elb

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Lister describes load balancers and EIPs for `hawser list`, from the listings of the whole project.
type Lister struct {
	elb *ELB
	// flavorNames is keyed by id. It is empty after a failure, so that one Service does not try again after another.
	flavorNames *cache.Value[map[string]string]
}

// NewLister makes no call to the cloud.
func (e *ELB) NewLister() *Lister {
	return &Lister{elb: e, flavorNames: cache.New(func(ctx context.Context) (map[string]string, error) {
		names := map[string]string{}
		for _, layer := range []catalog.Layer{catalog.L4, catalog.L7} {
			flavors, _ := e.catalog.Flavors(ctx, layer)
			for _, f := range flavors {
				names[f.ID] = f.Name
			}
		}
		return names, nil
	})}
}

// DescribeBalancer describes the Service's load balancer. Unlike a plan, it never reads one of its objects again.
func (l *Lister) DescribeBalancer(ctx context.Context, snapshot *cloud.Snapshot, settings *spec.Spec) (cloud.Description, error) {
	project := l.elb.Project
	if err := project.Listings.AwaitCore(ctx, snapshot.NotBefore); err != nil {
		return cloud.Description{}, err
	}
	// Comparing the charge mode would take a call for each EIP.
	settings.Address.Explicit.ChargeMode = ""
	s := observe.Service{Snapshot: snapshot, Spec: settings}
	if !project.Observe(s).HasBalancerOrListener() {
		return cloud.Description{}, nil
	}
	d, err := l.elb.draft(ctx, s)
	if err != nil {
		return cloud.Description{}, err
	}
	described := cloud.Description{Existing: d.have.OnExistingLB(), Health: d.built.Health(), Certificates: d.Certificates}
	described.Frontend = l.ofBalancer(ctx, d.have.Balancer().Balancer)
	return described, d.listingErr
}

// Frontend describes a load balancer or an EIP that has been listed.
func (l *Lister) Frontend(ctx context.Context, id string) *cloud.Frontend {
	if lb, ok := l.elb.Project.Balancers.One(id); ok {
		return l.ofBalancer(ctx, lb)
	}
	if e, ok := l.elb.Project.EIPs.One(id); ok {
		r := observe.SummarizeEIP(e)
		return &cloud.Frontend{Kind: r.Kind, ID: r.ID, Addresses: r.Addresses, Bandwidth: e.Limit()}
	}
	return nil
}

func (l *Lister) ofBalancer(ctx context.Context, lb model.Balancer) *cloud.Frontend {
	f := &cloud.Frontend{Kind: "load balancer", ID: lb.ID, Class: string(spec.Shared)}
	if lb.Dedicated {
		f.Class, f.Zones = string(spec.Dedicated), lb.Zones
		for _, id := range []string{lb.L4FlavorID, lb.L7FlavorID} {
			if id != "" {
				f.Flavors = append(f.Flavors, l.flavorName(ctx, id))
			}
		}
	}
	add := func(address netip.Addr) {
		if address.IsValid() && !slices.Contains(f.Addresses, address) {
			f.Addresses = append(f.Addresses, address)
		}
	}
	for _, bound := range l.elb.Project.EIPsOf(lb) {
		add(model.Addr(bound.Address))
		e, _ := l.elb.Project.EIPs.One(bound.ID)
		f.Bandwidth = cmp.Or(f.Bandwidth, e.Limit())
	}
	add(model.Addr(lb.Address))
	add(model.Addr(lb.AddressV6))
	return f
}

// flavorName falls back on the id, if the flavor is no longer offered or the flavors cannot be listed.
func (l *Lister) flavorName(ctx context.Context, id string) string {
	names, _, _ := l.flavorNames.Get(ctx, time.Time{})
	return cmp.Or(names[id], id)
}
