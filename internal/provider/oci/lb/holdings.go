package lb

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Explore implements [cloud.Explorer]. Annotations can put a balancer or its rules outside the cloud-config's compartment.
func (b *Balancers) Explore(ctx context.Context, services []*corev1.Service, notBefore time.Time) error {
	var subnets []string
	for _, service := range services {
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer || !spec.Handles(service, b.config.LoadBalancer) {
			continue
		}
		p := &planner{Balancers: b, spec: spec.Parse(service, b.config.LoadBalancer)}
		if err := p.findNamed(ctx); err != nil {
			return err
		}
		in := p.home()
		if host, known := b.cache.One(p.spec.Balancer.Existing.V); known {
			in = scopeOf(host)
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
		for _, h := range holdingsOf(balancer, cluster) {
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

// knownByName returns the balancers without a mark that would be deleted with the owners of those rules.
func (b *Balancers) knownByName(rules []cloud.OwnedResource) (all []cloud.OwnedResource) {
	seen := map[string]bool{}
	for _, h := range rules {
		for _, balancer := range b.cache.Find(mirror.Owned(h.Owner.UID)) {
			_, marked := ownerOf(balancer)
			if !marked && !going(balancer) && !seen[balancer.ID] && b.hasOracleName(balancer, h.Owner) {
				all, seen[balancer.ID] = append(all, holdingOf(balancer, h.Owner)), true
			}
		}
	}
	return all
}

// markedElsewhere finds a Service's balancer that another cluster or a later release has marked since.
// The Service's rules keep the mark that they were written with, and that balancer still needs them.
func (b *Balancers) markedElsewhere(uid, cluster string) (api.Balancer, bool) {
	for _, balancer := range b.cache.Find(mirror.Owned(uid)) {
		owner, _ := ownerOf(balancer)
		if owner.Unknown() || owner.UID == uid && owner.Cluster != cluster {
			return balancer, true
		}
	}
	return api.Balancer{}, false
}

func holdingsOf(b api.Balancer, cluster string) []cloud.OwnedResource {
	owner, _ := ownerOf(b)
	if going(b) || owner.Unknown() {
		return nil
	}
	if owner.Cluster == cluster {
		return append(guestHoldings(b, cluster), holdingOf(b, owner))
	}
	return guestHoldings(b, cluster)
}

func guestHoldings(host api.Balancer, cluster string) (all []cloud.OwnedResource) {
	for name := range host.Listeners {
		if h, marked := listenerHolding(host, name); marked && h.Owner.Digest == cloud.DigestOf(cluster) {
			all = append(all, h)
		}
	}
	owner, _ := ownerOf(host)
	for name := range host.Certificates {
		match := markedChild.FindStringSubmatch(name)
		if match != nil && match[1] != cmp.Or(owner.UID, uidInName(host)) && match[2] == cloud.DigestOf(cluster) {
			all = append(all, cloud.OwnedResource{Owner: cloud.Owner{UID: match[1], Digest: match[2]}, Kind: "certificate", ID: host.ID + "/" + name})
		}
	}
	return all
}

func holdingOf(b api.Balancer, owner cloud.Owner) cloud.OwnedResource {
	return cloud.OwnedResource{Owner: owner, Kind: b.Kind.Noun(), ID: b.ID, Created: b.Created, Addresses: addressesOf(b), Backends: backendsIn(b, sortedKeys(b.Sets)...)}
}

// listenerHolding describes a listener whose name is a mark. A Service names it by its port, with the OCID or an address of its balancer.
func listenerHolding(host api.Balancer, name string) (_ cloud.OwnedResource, marked bool) {
	match := markedChild.FindStringSubmatch(name)
	if match == nil {
		return cloud.OwnedResource{}, false
	}
	l := host.Listeners[name]
	protocol := corev1.Protocol(cmp.Or(overlap(transportOf(l), spec.TCP), spec.UDP))
	return cloud.OwnedResource{
		Owner: cloud.Owner{UID: match[1], Digest: match[2]}, Kind: "listener", ID: host.ID + "/" + name, Parts: []string{host.ID},
		Addresses: addressesOf(host), Port: cloud.Port{Protocol: protocol, Number: int32(l.Port)}, Backends: backendsIn(host, l.Set),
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
