package lb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// A balancer may be missing from a listing because the region or compartment is wrong. So absence alone is no reason to
// remove the finalizer, or to create a second balancer.

// maxInstanceReads bounds the reads in search of one of the cluster's instances.
const maxInstanceReads = 3

// confirmGone searches further for a balancer that the Service has had. It sets p.whyMissing unless it finds the
// balancer or is sure that it is gone.
func (p *planner) confirmGone(ctx context.Context) error {
	// Only a public address is proof here: a balancer in another region may have the same private one.
	if p.tracker.state(p.owner.UID).deleted || len(p.publicAddresses()) > 0 && len(p.withPublishedAddress()) > 0 {
		return nil
	}
	compartments, err := p.clusterCompartments(ctx)
	if err != nil {
		return err
	}
	if len(compartments) == 0 {
		p.whyMissing = "the Service's load balancer is not found, and neither are the cluster's instances; " +
			"check the region and the tenancy in the cloud-config, and the IAM policy"
		return nil
	}
	if len(p.withPublishedAddress()) > 0 {
		return nil
	}
	address, ip, err := p.assignedIP(ctx)
	if err != nil {
		return err
	}
	refused, err := p.searchIn(ctx, append(compartments, ip.Compartment))
	if err != nil || len(p.candidates())+len(p.withPublishedAddress()) > 0 {
		return err
	}
	const checkCompartment = "check the compartment in the cloud-config, and the IAM policy"
	switch {
	case address.IsValid():
		p.whyMissing = fmt.Sprintf("the Service's load balancer is not found, but its address %s is still assigned; %s", address, checkCompartment)
		// The cloud may take a moment to free a reserved IP.
		p.plan.Recheck = address == p.spec.Address.Reserved
	case refused != "" && p.snapshot.Placement == "":
		// With a placement the refusal would not matter: it names the balancer's compartment, which has been listed.
		p.whyMissing = fmt.Sprintf("the Service's load balancer is not found, and those of the cluster's compartment %s cannot be listed; %s",
			refused, checkCompartment)
	default:
		return p.checkSubnetVisible(ctx)
	}
	return nil
}

// searchIn lists further compartments, and returns one where IAM refuses to list the Service's kind of balancer.
func (p *planner) searchIn(ctx context.Context, compartments []string) (refused string, _ error) {
	for _, compartment := range compartments {
		for _, kind := range api.Kinds {
			in := scope{kind, compartment}
			if compartment == "" || slices.Contains(p.scopes(), in) {
				continue
			}
			result, err := p.cache.Sync(ctx, in, p.fresh())
			if err != nil {
				return "", err
			}
			if result.Refusal != nil && kind == p.spec.Kind {
				refused = compartment
			}
		}
	}
	return refused, nil
}

// checkSubnetVisible sets p.whyMissing if the subnet is missing too, since a policy that hides one may hide both.
func (p *planner) checkSubnetVisible(ctx context.Context) error {
	id := cmp.Or(p.spec.Balancer.Subnet1.V, p.config.LoadBalancer.Subnet1)
	if id == "" || p.spec.Balancer.Existing.Given || len(p.snapshot.Published()) == 0 {
		return nil
	}
	_, err := p.subnets.Get(ctx, id, p.fresh())
	if api.Hidden(err) && !p.listedAsDeleted() {
		p.whyMissing = fmt.Sprintf("the Service's load balancer is not found, and neither is its subnet %s; check that OCID, and the IAM policy", id)
	}
	return cloud.Ignore(err, cloud.Forbidden, cloud.Invalid)
}

// listedAsDeleted is true only for a while after a deletion.
func (p *planner) listedAsDeleted() bool {
	return slices.ContainsFunc(p.scopes(), func(s scope) bool {
		return slices.ContainsFunc(p.cache.Find(s.key()), func(b api.Balancer) bool { return b.State == api.Deleted && p.owns(b) })
	})
}

// clusterCompartments returns the compartments of the cluster's instances and subnets. If it has instances and none can be
// read, the result is empty: readable subnets prove nothing, since a cloud-config for another region names subnets there.
func (p *planner) clusterCompartments(ctx context.Context) (compartments []string, _ error) {
	var ids []string
	for _, node := range p.snapshot.Nodes.All {
		id, named := p.instanceID(node.ProviderID)
		switch {
		case node.Machine == cloud.MachineOutside:
		case p.inventory.Named(node.ProviderID) != nil:
			// Try first the instances that a listing has shown.
			ids = slices.Insert(ids[:min(len(ids), maxInstanceReads)], 0, id)
		case named:
			ids = append(ids, id)
		}
	}
	for _, id := range ids[:min(len(ids), maxInstanceReads)] {
		instance, err := p.client.Instance(ctx, id)
		if err == nil {
			compartments = append(compartments, instance.Compartment)
			break
		}
		if !api.Hidden(err) {
			return nil, err
		}
	}
	if len(ids) > 0 && len(compartments) == 0 {
		return nil, nil
	}
	for _, id := range p.namedSubnets() {
		subnet, err := p.subnets.Get(ctx, id, time.Time{})
		if err == nil {
			compartments = append(compartments, subnet.Compartment)
		}
		if cloud.Ignore(err, cloud.Forbidden, cloud.Invalid) != nil {
			return nil, err
		}
	}
	return slices.Compact(compartments), nil
}

func (p *planner) namedSubnets() []string {
	named := []string{p.spec.Balancer.Subnet1.V, p.spec.Balancer.Subnet2.V, p.config.LoadBalancer.Subnet1, p.config.LoadBalancer.Subnet2}
	return except(named, []string{""})
}

// assignedIP returns a public IPv4 address of the status that is still assigned to something.
func (p *planner) assignedIP(ctx context.Context) (netip.Addr, api.PublicIP, error) {
	for _, address := range slices.DeleteFunc(p.publicAddresses(), netip.Addr.Is6) {
		ip, err := p.client.PublicIP(ctx, address)
		if err == nil && ip.State == "ASSIGNED" {
			return address, ip, nil
		}
		if cloud.Ignore(err, cloud.Forbidden) != nil {
			return netip.Addr{}, api.PublicIP{}, err
		}
	}
	return netip.Addr{}, api.PublicIP{}, nil
}

// withPublishedAddress returns the balancers of any owner that have an address of the status.
// Private addresses count only if there is no public one, since another VCN may use them too.
func (p *planner) withPublishedAddress() (found []api.Balancer) {
	addresses := p.snapshot.Published()
	if public := p.publicAddresses(); len(public) > 0 {
		addresses = public
	}
	for _, address := range addresses {
		found = append(found, p.cache.Find(addressKey(address))...)
	}
	return found
}

func (p *planner) publicAddresses() []netip.Addr {
	return slices.DeleteFunc(p.snapshot.Published(), netip.Addr.IsPrivate)
}
