package lb

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// A listing without the Service's balancer looks the same whether that has been deleted, or the controller looks in
// the wrong region or compartment. So absence alone lets no finalizer go, and no second balancer be made.

// instancesTried bounds the reads in search of one of the cluster's instances.
const instancesTried = 3

// confirmGone is for a Service that has had a balancer, when none is found. It sets p.unfound unless the balancer is
// known to be gone. It may also find it after all.
func (p *planner) confirmGone(ctx context.Context) error {
	deleted := locked(p.ledger, func() bool { return p.ledger.deleted[p.snapshot.Owner.UID] })
	if deleted || len(p.withPublishedAddress()) > 0 {
		return nil
	}
	compartments, err := p.clusterCompartments(ctx)
	if err != nil {
		return err
	}
	if len(compartments) == 0 {
		p.unfound = "the Service's load balancer is not found, and neither are the cluster's instances; check the region and the tenancy in the cloud-config, and the IAM policy"
		return nil
	}
	address, ip, err := p.assignedIP(ctx)
	if err != nil {
		return err
	}
	for _, compartment := range append(compartments, ip.Compartment) {
		for _, kind := range api.Kinds {
			in := scope{kind, compartment}
			if compartment == "" || slices.Contains(p.scopes(), in) {
				continue
			}
			if _, err := p.census.Sync(ctx, in, p.fresh()); err != nil {
				return err
			}
		}
	}
	if address.IsValid() && len(p.candidates())+len(p.withPublishedAddress()) == 0 {
		p.unfound = fmt.Sprintf("the Service's load balancer is not found, but its address %s is still assigned; check the compartment in the cloud-config, and the IAM policy", address)
		// The cloud may take a moment to free a reserved IP.
		p.plan.Watching = address == p.spec.Address.Reserved
	}
	return nil
}

// clusterCompartments returns where the cluster's instances and subnets are. It is empty if the credentials show none of its instances.
// Subnets stand in only for a cluster without instances, since a cloud-config for another region names subnets there.
func (p *planner) clusterCompartments(ctx context.Context) (compartments []string, _ error) {
	var ids []string
	for _, node := range p.snapshot.Nodes.All {
		id, named := p.instanceID(node.ProviderID)
		switch {
		case p.inventory.Named(node.ProviderID) != nil:
			ids = slices.Insert(ids[:min(len(ids), instancesTried)], 0, id)
		case named:
			ids = append(ids, id)
		}
	}
	for _, id := range ids[:min(len(ids), instancesTried)] {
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
	return slices.DeleteFunc(named, func(id string) bool { return id == "" })
}

// assignedIP returns a public IPv4 address of the status that something still has.
func (p *planner) assignedIP(ctx context.Context) (netip.Addr, api.PublicIP, error) {
	for _, address := range p.snapshot.Published() {
		if !address.Is4() || address.IsPrivate() {
			continue
		}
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

// withPublishedAddress returns the balancers, whoever's they are, that have an address of the status.
// A private address beside a public one does not count, since another VCN may have it too.
func (p *planner) withPublishedAddress() (found []api.Balancer) {
	addresses := p.snapshot.Published()
	if public := slices.DeleteFunc(slices.Clone(addresses), netip.Addr.IsPrivate); len(public) > 0 {
		addresses = public
	}
	for _, address := range addresses {
		found = append(found, p.census.Find(addressKey(address))...)
	}
	return found
}
