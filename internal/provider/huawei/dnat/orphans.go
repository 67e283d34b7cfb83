package dnat

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// OwnedResources lists the rules of the cluster's Services.
func (d *DNAT) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	if _, _, err := d.project.listing.Get(ctx, notBefore); err != nil {
		return nil, err
	}
	var targets []string
	var rules []api.DNATRule
	d.project.rules.Each(func(rule api.DNATRule) { rules = append(rules, rule) })
	for _, rule := range rules {
		resource := resourceOf(rule)
		if next, transferred := d.project.successor(rule); transferred {
			resource.Owner, _ = ownerOf(next.Description)
		}
		if resource.Owner.Cluster == cluster {
			all = append(all, resource)
			targets = append(targets, rule.PortID)
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	addresses, err := d.inventory.AddressesByNIC(ctx)
	for i, nic := range targets {
		all[i].Backends = addresses[nic]
	}
	return all, cloud.Ignore(err, cloud.Forbidden)
}

func resourceOf(rule api.DNATRule) cloud.OwnedResource {
	owner, _ := ownerOf(rule.Description)
	r := cloud.OwnedResource{Owner: owner, Kind: "DNAT rule", ID: rule.ID, Created: rule.Created.Parse(), Transfer: transferOf(rule.Description)}
	port := portOfRule(rule)
	r.Port = cloud.Port{Protocol: corev1.Protocol(port.protocol), Number: int32(port.port)}
	if address, err := netip.ParseAddr(rule.Address); err == nil {
		r.Addresses = []netip.Addr{address}
	}
	return r
}

// Scan adds the owners of all marked rules, and the interfaces that the cluster's rules forward to.
func (d *DNAT) Scan(ctx context.Context, s *cloud.OrphanScan) error {
	refusal, _, err := d.project.listing.Get(ctx, s.NotBefore)
	if err != nil {
		return err
	}
	d.project.rules.Each(func(rule api.DNATRule) {
		owner, marked := ownerOf(rule.Description)
		if !marked {
			return
		}
		s.Owners = append(s.Owners, owner)
		if owner.Cluster == s.Cluster && rule.PortID != "" {
			s.Links = append(s.Links, cloud.Link{Role: "is the target of DNAT rule " + rule.ID, NIC: rule.PortID})
		}
	})
	return refusal
}
