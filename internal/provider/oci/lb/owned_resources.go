package lb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// ExtendScope implements [cloud.ScopeExtender]. Annotations can put a balancer or its rules outside the cloud-config's compartment.
func (b *Balancers) ExtendScope(ctx context.Context, services []*corev1.Service, notBefore time.Time) error {
	var subnets []string
	for _, service := range services {
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer || !spec.Handles(service, b.config.LoadBalancer) {
			continue
		}
		p := &planner{Balancers: b, spec: b.parse(service)}
		if err := p.findNamed(ctx); err != nil {
			return err
		}
		in := p.wantedScope()
		if existing, known := b.cache.One(p.spec.Balancer.Existing.V); known {
			in = scopeOf(existing)
		}
		if _, err := b.cache.Sync(ctx, in, notBefore); err != nil {
			return err
		}
		subnets = append(subnets, p.namedSubnets()...)
	}
	_, err := b.knownSubnets(ctx, slices.Compact(slices.Sorted(slices.Values(subnets)))...)
	return err
}

// OwnedResources lists the resources that carry the mark of a Service of that cluster.
func (b *Balancers) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, _ error) {
	scopes, compartments := b.cache.Scopes(), []string{b.config.Compartment}
	for _, kind := range api.Kinds {
		scopes = append(scopes, scope{kind, b.config.Compartment})
	}
	for _, s := range scopes {
		// A key that may not list one kind of balancer cannot have made any.
		if _, err := b.cache.Sync(ctx, s, notBefore); err != nil {
			return nil, err
		}
		compartments = append(compartments, s.compartment)
	}
	var owners []cloud.Owner
	b.cache.Each(func(balancer api.Balancer) {
		for _, h := range resourcesOf(balancer, cluster) {
			all, owners = append(all, h), append(owners, h.Owner)
		}
	})
	subnets, err := b.knownSubnets(ctx, b.config.LoadBalancer.Subnet1, b.config.LoadBalancer.Subnet2)
	if err != nil {
		return nil, err
	}
	for _, subnet := range subnets {
		compartments = append(compartments, subnet.Compartment)
	}
	rules, err := b.firewall.OwnedResources(ctx, cluster, compartments, owners, notBefore)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(slices.Concat(all, rules, b.knownByName(rules)), func(h cloud.OwnedResource) bool {
		_, taken := b.markedElsewhere(h.Owner.UID, cluster)
		return taken
	})
	return all, nil
}

// knownByName returns the unmarked balancers that would be deleted together with those rules, because of their names.
func (b *Balancers) knownByName(rules []cloud.OwnedResource) (all []cloud.OwnedResource) {
	seen := map[string]bool{}
	for _, h := range rules {
		for _, balancer := range b.cache.Find(mirror.Owned(h.Owner.UID)) {
			_, marked := ownerOf(balancer)
			if !marked && !deleting(balancer) && !seen[balancer.ID] && b.hasOracleName(balancer, h.Owner) {
				all, seen[balancer.ID] = append(all, balancerResource(balancer, h.Owner)), true
			}
		}
	}
	return all
}

// markedElsewhere finds a Service's balancer that another cluster or a later release has taken over.
// The Service's rules still have the old mark, and must stay for that balancer.
func (b *Balancers) markedElsewhere(uid, cluster string) (api.Balancer, bool) {
	for _, balancer := range b.cache.Find(mirror.Owned(uid)) {
		owner, _ := ownerOf(balancer)
		if owner.Unknown() || owner.UID == uid && owner.Cluster != cluster {
			return balancer, true
		}
	}
	return api.Balancer{}, false
}

func resourcesOf(b api.Balancer, cluster string) []cloud.OwnedResource {
	owner, _ := ownerOf(b)
	if deleting(b) || owner.Unknown() {
		return nil
	}
	if owner.Cluster == cluster {
		return append(childResources(b, cluster), balancerResource(b, owner))
	}
	return childResources(b, cluster)
}

func childResources(existing api.Balancer, cluster string) (all []cloud.OwnedResource) {
	for name := range existing.Listeners {
		if h, marked := listenerResource(existing, name); marked && h.Owner.Digest == cloud.DigestOf(cluster) {
			all = append(all, h)
		}
	}
	owner, _ := ownerOf(existing)
	for name := range existing.Certificates {
		match := markedChild.FindStringSubmatch(name)
		if match != nil && match[1] != cmp.Or(owner.UID, uidInName(existing)) && match[2] == cloud.DigestOf(cluster) {
			all = append(all, cloud.OwnedResource{Owner: cloud.Owner{UID: match[1], Digest: match[2]}, Kind: "certificate", ID: existing.ID + "/" + name})
		}
	}
	return all
}

func balancerResource(b api.Balancer, owner cloud.Owner) cloud.OwnedResource {
	return cloud.OwnedResource{Owner: owner, Kind: b.Kind.Noun(), ID: b.ID, Created: b.Created, Addresses: addressesOf(b), Backends: backendsIn(b, sortedKeys(b.Sets)...)}
}

// listenerResource describes a listener on an existing LB. A Service refers to it by its port, with the LB's OCID or address.
func listenerResource(existing api.Balancer, name string) (_ cloud.OwnedResource, marked bool) {
	match := markedChild.FindStringSubmatch(name)
	if match == nil {
		return cloud.OwnedResource{}, false
	}
	l := existing.Listeners[name]
	protocol := corev1.Protocol(cmp.Or(overlap(transportOf(l), spec.TCP), spec.UDP))
	return cloud.OwnedResource{
		Owner: cloud.Owner{UID: match[1], Digest: match[2]}, Kind: "listener", ID: existing.ID + "/" + name, Parts: []string{existing.ID},
		Addresses: addressesOf(existing), Port: cloud.Port{Protocol: protocol, Number: int32(l.Port)}, Backends: backendsIn(existing, l.Set),
	}, true
}

func backendsIn(b api.Balancer, sets ...string) (addresses []netip.Addr) {
	for _, name := range sets {
		for _, backend := range b.Sets[name].Backends {
			if backend.IP.IsValid() {
				addresses = append(addresses, backend.IP)
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

// Scan implements [cloud.Scanner]. On OCI every resource has a Service, so it adds no leftovers.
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
	err = b.firewall.Scan(ctx, s)
	if err != nil {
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
		sets := setsOfCluster(balancer, s.Cluster)
		anySeen = anySeen || len(sets) > 0 || owner.Cluster == s.Cluster
		if s.Cluster == "" || deleting(balancer) {
			continue
		}
		err = b.addMembers(ctx, s, balancer, sets)
		if err != nil {
			return err
		}
	}
	if anySeen {
		return nil
	}
	return b.addSubnetsWithRules(ctx, s, resources)
}

// setsOfCluster names the backend sets of the cluster's own balancer, or those behind its listeners on another's.
func setsOfCluster(b api.Balancer, cluster string) (sets []string) {
	owner, marked := ownerOf(b)
	if marked && owner.Cluster == cluster {
		return sortedKeys(b.Sets)
	}
	for name, l := range b.Listeners {
		h, marked := listenerResource(b, name)
		if marked && h.Owner.Digest == cloud.DigestOf(cluster) {
			sets = append(sets, l.Set)
		}
	}
	return sets
}

// addMembers also reads the backends' health, since an instance in another compartment is in no listing.
func (b *Balancers) addMembers(ctx context.Context, s *cloud.OrphanScan, balancer api.Balancer, sets []string) error {
	for _, name := range sets {
		backends := balancer.Sets[name].Backends
		if !s.NeedsLinks {
			continue
		}
		network := b.networkOf(ctx, balancer)
		if len(backends) == 0 {
			s.Links = append(s.Links, cloud.Link{Network: network, Empty: true})
			continue
		}
		health, err := b.client.SetHealth(ctx, balancer.ID, name)
		if err != nil {
			return fmt.Errorf("reading the health of backend set %s of %s: %w", name, balancer.ID, err)
		}
		for _, backend := range backends {
			at := netip.AddrPortFrom(backend.IP, uint16(backend.Port))
			link := cloud.MemberLink(nameOf(balancer), at, network, health.Passes(backend))
			// Backends on OCI are always nodes.
			link.Server, link.Pod = backend.Instance, false
			s.Links = append(s.Links, link)
		}
	}
	return nil
}

// networkOf is empty if no subnet can be read, and then a server of any VCN counts.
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
	lists := map[string]bool{}
	for _, h := range resources {
		lists[h.ID] = true
	}
	for _, subnet := range subnets {
		if slices.ContainsFunc(subnet.SecurityLists, func(id string) bool { return lists[id] }) {
			role := "is in a subnet with the cluster's security rules, whose balancers may be in another compartment"
			s.Links = append(s.Links, cloud.Link{Role: role, Subnet: subnet.ID, Guess: true})
		}
	}
	return err
}
