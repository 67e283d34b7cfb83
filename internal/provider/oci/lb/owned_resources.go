package lb

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// ExtendScope implements [cloud.ScopeExtender]. Annotations can put a balancer or its rules outside the cloud-config's compartment.
func (b *Balancers) ExtendScope(ctx context.Context, services []*corev1.Service, notBefore time.Time) error {
	subnets, err := b.listNamedScopes(ctx, services, notBefore)
	if err != nil {
		return err
	}
	subnets = slices.Compact(slices.Sorted(slices.Values(subnets)))
	for _, id := range subnets {
		b.subnets.Of(id).Prefetch(ctx, time.Time{})
	}
	_, err = b.knownSubnets(ctx, subnets...)
	return err
}

// listNamedScopes lists the balancers wherever the Services may have one, and returns the subnets that they name.
func (b *Balancers) listNamedScopes(ctx context.Context, services []*corev1.Service, notBefore time.Time) (subnets []string, _ error) {
	for _, service := range services {
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer || !b.Handles(service, nil) {
			continue
		}
		p := &planner{Balancers: b, spec: b.parse(service)}
		if err := p.findNamed(ctx); err != nil {
			return nil, err
		}
		in := p.wantedScope()
		if existing, known := b.cache.One(p.spec.Balancer.Existing.V); known {
			in = scopeOf(existing)
		}
		if _, err := b.cache.Sync(ctx, in, notBefore); err != nil {
			return nil, err
		}
		subnets = append(subnets, p.namedSubnets()...)
	}
	return subnets, nil
}

// OwnedResources implements [cloud.Balancers].
func (b *Balancers) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, _ error) {
	scopes, compartments := b.cache.Scopes(), []string{b.config.Compartment}
	for _, kind := range api.Kinds {
		scopes = append(scopes, scope{kind, b.config.Compartment})
	}
	// Credentials that may not list one kind of balancer cannot have made any.
	if err := b.cache.SyncEach(ctx, scopes, notBefore); err != nil {
		return nil, err
	}
	for _, s := range scopes {
		compartments = append(compartments, s.compartment)
	}
	b.cache.Each(func(balancer api.Balancer) { all = append(all, resourcesOf(balancer, cluster)...) })
	var owners []cloud.Owner
	for _, r := range all {
		owners = append(owners, r.Owner)
	}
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
	return slices.DeleteFunc(slices.Concat(all, rules, b.knownByName(rules)), func(r cloud.OwnedResource) bool {
		_, taken := b.markedElsewhere(r.Owner.UID, cluster)
		return taken || b.rulesAreMoving(r.Owner.UID)
	}), nil
}

// knownByName returns the unmarked balancers whose names tie them to those rules, and which are deleted with them.
func (b *Balancers) knownByName(rules []cloud.OwnedResource) (all []cloud.OwnedResource) {
	seen := sets.New[string]()
	for _, r := range rules {
		for _, balancer := range b.cache.Find(mirror.Owned(r.Owner.UID)) {
			_, marked := ownerOf(balancer)
			if !marked && !deleting(balancer) && !seen.Has(balancer.ID) && b.hasOracleName(balancer, r.Owner) {
				seen.Insert(balancer.ID)
				all = append(all, balancerResource(balancer, r.Owner))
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

// resourcesOf returns the cluster's listeners and certificates on an existing LB, or its own balancer.
func resourcesOf(b api.Balancer, cluster string) (all []cloud.OwnedResource) {
	owner, _ := ownerOf(b)
	if deleting(b) || owner.Unknown() {
		return nil
	}
	digest := cloud.DigestOf(cluster)
	for name := range b.Listeners {
		if childOwner(name).Digest == digest {
			all = append(all, listenerResource(b, name))
		}
	}
	for name := range b.Certificates {
		if user := childOwner(name); user.Digest == digest && user.UID != cmp.Or(owner.UID, uidInName(b)) && !isInherited(b, name) {
			all = append(all, cloud.OwnedResource{Owner: user, Kind: "certificate", ID: b.ID + "/" + name})
		}
	}
	if owner.Cluster == cluster {
		all = append(all, balancerResource(b, owner))
	}
	return all
}

func balancerResource(b api.Balancer, owner cloud.Owner) cloud.OwnedResource {
	return cloud.OwnedResource{
		Owner: owner, Kind: b.Kind.Noun(), ID: b.ID, Created: b.Created, Addresses: addressesOf(b), Backends: backendsIn(b, sortedKeys(b.Sets)...),
		Transfer: notesOf(b.Tags).Transfer,
	}
}

// listenerResource describes a listener on an existing LB.
func listenerResource(existing api.Balancer, name string) cloud.OwnedResource {
	l := existing.Listeners[name]
	protocol := corev1.Protocol(cmp.Or(overlap(transportOf(l), spec.TCP), spec.UDP))
	return cloud.OwnedResource{
		Owner: childOwner(name), Kind: "listener", ID: existing.ID + "/" + name, Parts: []string{existing.ID},
		Addresses: addressesOf(existing), Port: cloud.Port{Protocol: protocol, Number: int32(l.Port)}, Backends: backendsIn(existing, l.BackendSet),
	}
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
