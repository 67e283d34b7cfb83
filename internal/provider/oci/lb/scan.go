package lb

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/parallel"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Scan implements [cloud.Scanner]. OCI has no leftovers: every resource has a Service.
func (b *Balancers) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	// This also lists all known compartments into the cache.
	resources, err := b.OwnedResources(ctx, s.Cluster, s.NotBefore)
	if err != nil {
		return err
	}
	for _, kind := range api.Kinds {
		result, err := b.cache.Sync(ctx, scope{kind, b.config.Compartment}, s.NotBefore)
		if err != nil {
			return err
		}
		s.NoteRefusal(kind.Noun()+"s", result.Refusal)
	}
	// Without a cluster there are no Services to name other compartments.
	if s.NodeOf == nil {
		s.Unlisted = append(s.Unlisted, cloud.Unlisted{
			Kind:  "compartments other than " + b.config.Compartment,
			Error: "if an annotation put load balancers in another, run the command with a copy of the cloud-config that names it",
		})
	}
	if err := b.firewall.Scan(ctx, s); err != nil {
		return err
	}
	var balancers []api.Balancer
	b.cache.Each(func(balancer api.Balancer) { balancers = append(balancers, balancer) })
	anySeen := false
	for _, balancer := range balancers {
		owner, marked := ownerOf(balancer)
		if marked && !deleting(balancer) {
			s.Owners = append(s.Owners, owner)
		}
		anySeen = anySeen || len(setsOfCluster(balancer, s.Cluster)) > 0 || owner.Cluster == s.Cluster
	}
	if s.Cluster != "" && s.NeedsLinks {
		links, err := parallel.Map(ctx, slices.DeleteFunc(balancers, deleting), func(balancer api.Balancer) ([]cloud.Link, error) {
			return b.memberLinks(ctx, balancer, setsOfCluster(balancer, s.Cluster))
		})
		if err != nil {
			return err
		}
		s.Links = append(s.Links, slices.Concat(links...)...)
	}
	if anySeen {
		return nil
	}
	return b.addSubnetsWithRules(ctx, s, resources)
}

// setsOfCluster names the backend sets of the cluster's own balancer, or those behind its listeners on another's.
func setsOfCluster(b api.Balancer, cluster string) (sets []string) {
	if owner, marked := ownerOf(b); marked && owner.Cluster == cluster {
		return sortedKeys(b.Sets)
	}
	for name, l := range b.Listeners {
		if childOwner(name).Digest == cloud.DigestOf(cluster) {
			sets = append(sets, l.BackendSet)
		}
	}
	return sets
}

// memberLinks also reads the backends' health, since an instance in another compartment is in no listing.
func (b *Balancers) memberLinks(ctx context.Context, balancer api.Balancer, sets []string) (links []cloud.Link, _ error) {
	for _, name := range sets {
		backends, network := balancer.Sets[name].Backends, b.networkOf(ctx, balancer)
		if len(backends) == 0 {
			links = append(links, cloud.Link{Network: network, Empty: true})
			continue
		}
		health, err := b.client.SetHealth(ctx, balancer.ID, name)
		if err != nil {
			return nil, fmt.Errorf("reading the health of backend set %s of %s: %w", name, balancer.ID, err)
		}
		for _, backend := range backends {
			at := netip.AddrPortFrom(backend.IP, uint16(backend.Port))
			link := cloud.MemberLink(nameOf(balancer), at, network, health.Passes(backend))
			// Backends on OCI are always nodes.
			link.Server, link.Pod = backend.Instance, false
			links = append(links, link)
		}
	}
	return links, nil
}

// networkOf returns the balancer's VCN, or "" (any VCN) if no subnet can be read.
func (b *Balancers) networkOf(ctx context.Context, balancer api.Balancer) string {
	for _, id := range balancer.SubnetIDs() {
		subnet, err := b.subnets.Get(ctx, id, time.Time{})
		if err == nil {
			return subnet.VCN
		}
	}
	return ""
}

// addSubnetsWithRules is for a cluster of which only rules are seen. Its balancers may be serving in another compartment.
func (b *Balancers) addSubnetsWithRules(ctx context.Context, s *cloud.OrphanScan, resources []cloud.OwnedResource) error {
	subnets, err := b.knownSubnets(ctx)
	for _, subnet := range subnets {
		if slices.ContainsFunc(resources, func(r cloud.OwnedResource) bool { return slices.Contains(subnet.SecurityLists, r.ID) }) {
			role := "is in a subnet with the cluster's security rules, whose balancers may be in another compartment"
			s.Links = append(s.Links, cloud.Link{Role: role, Subnet: subnet.ID, Guess: true})
		}
	}
	return err
}
