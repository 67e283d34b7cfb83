package lb

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Marks implements [cloud.Lister]. It covers the cloud-config's compartment, and those that the Services name.
func (b *Balancers) Marks(ctx context.Context, services []*corev1.Service) (all []cloud.Marked, _ []cloud.Unlisted, _ error) {
	if _, err := b.listNamedScopes(ctx, services, time.Time{}); err != nil {
		return nil, nil, err
	}
	var notes cloud.OrphanScan
	for _, kind := range api.Kinds {
		result, err := b.cache.Sync(ctx, scope{kind, b.config.Compartment}, time.Time{})
		if err != nil {
			return nil, nil, err
		}
		notes.NoteRefusal(kind.Noun()+"s", result.Refusal)
	}
	b.cache.Each(func(balancer api.Balancer) {
		if deleting(balancer) {
			return
		}
		owner, _ := ownerOf(balancer)
		all = append(all, cloud.Marked{OwnedResource: balancerResource(balancer, owner)})
		for name := range balancer.Listeners {
			if childOwner(name).UID != "" {
				all = append(all, cloud.Marked{OwnedResource: listenerResource(balancer, name), On: balancer.ID})
			}
		}
	})
	return cloud.OfServices(all), notes.Unlisted, nil
}

// Frontend implements [cloud.Lister].
func (b *Balancers) Frontend(ctx context.Context, id string) *cloud.Frontend {
	balancer, known := b.cache.One(id)
	if !known {
		return nil
	}
	f := &cloud.Frontend{Kind: balancer.Kind.Noun(), ID: id, Class: string(balancer.Kind), Shape: balancer.ShapeName, Bandwidth: bandwidthOf(balancer.Shape)}
	var private []netip.Addr
	for _, address := range balancer.Addresses {
		switch {
		case !address.IP.IsValid():
		case address.Public:
			f.Addresses = append(f.Addresses, address.IP)
		default:
			private = append(private, address.IP)
		}
	}
	f.Addresses = slices.Concat(f.Addresses, private)
	for _, id := range balancer.SubnetIDs() {
		// A policy that leaves security rules to others may not show the subnets.
		if subnet, err := b.subnets.Get(ctx, id, time.Time{}); err == nil {
			f.Zones = append(f.Zones, zoneOf(subnet))
		}
	}
	return f
}

// zoneOf spells an availability domain as a Node's zone label does. For a regional subnet, the cloud does not tell which it chose.
func zoneOf(subnet api.Subnet) string {
	domain := subnet.AvailabilityDomain
	if domain == "" {
		return "regional"
	}
	return domain[strings.Index(domain, ":")+1:]
}

// bandwidthOf reads that of a fixed shape from its name, such as 100Mbps. An NLB has no shape.
func bandwidthOf(shape api.Shape) cloud.Bandwidth {
	if shape.Bandwidth != nil {
		return cloud.Bandwidth{Min: shape.Bandwidth.Min, Max: shape.Bandwidth.Max}
	}
	var mbps int
	if _, err := fmt.Sscanf(shape.ShapeName, "%dMbps", &mbps); err != nil {
		return cloud.Bandwidth{}
	}
	return cloud.Bandwidth{Min: mbps, Max: mbps}
}

// Describe implements [cloud.Lister]. Unlike a plan, it reads no work requests, instances or security rules.
func (b *Balancers) Describe(ctx context.Context, snapshot *cloud.Snapshot) (cloud.Description, error) {
	p := &planner{Balancers: b, snapshot: snapshot, naming: naming{owner: snapshot.Owner}, spec: b.parse(snapshot.Service), notBefore: snapshot.NotBefore}
	if err := p.findNamed(ctx); err != nil {
		return cloud.Description{}, err
	}
	if err := p.list(ctx); err != nil {
		return cloud.Description{}, err
	}
	p.found = p.candidates()
	p.chooseBalancer()
	if !p.exists() || p.onExistingLB && !p.hasObjectsOn(p.balancer) {
		return cloud.Description{}, nil
	}
	err := p.resolveNetwork(ctx)
	if err == nil {
		err = p.resolvePorts(ctx)
	}
	if err == nil {
		p.countHealth(ctx)
	}
	p.listServed(ctx)
	return cloud.Description{
		Frontend: b.Frontend(ctx, p.balancer.ID), Existing: p.onExistingLB, Health: p.plan.Health, Certificates: p.plan.Certificates,
	}, err
}
