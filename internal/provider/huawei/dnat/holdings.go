package dnat

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// OwnedResources lists the rules that carry the mark of a Service of that cluster.
func (d *DNAT) OwnedResources(ctx context.Context, cluster string, notBefore time.Time) (all []cloud.OwnedResource, err error) {
	if _, _, err := d.project.census.Get(ctx, notBefore); err != nil {
		return nil, err
	}
	var targets []string
	d.project.rules.Each(func(rule api.DNATRule) {
		if h := holdingOf(rule); h.Owner.Cluster == cluster {
			all = append(all, h)
			targets = append(targets, rule.PortID)
		}
	})
	if len(all) == 0 {
		return nil, nil
	}
	addresses, err := d.inventory.AddressesByNIC(ctx)
	for i, nic := range targets {
		all[i].Backends = addresses[nic]
	}
	return all, cloud.Ignore(err, cloud.Forbidden)
}

func holdingOf(rule api.DNATRule) cloud.OwnedResource {
	owner, _ := ownerOf(rule.Description)
	s := slotOfRule(rule)
	h := cloud.OwnedResource{Owner: owner, Kind: "DNAT rule", ID: rule.ID, Created: rule.Created.Parse()}
	h.Port = cloud.Port{Protocol: corev1.Protocol(s.protocol), Number: int32(s.port)}
	if address, err := netip.ParseAddr(rule.Address); err == nil {
		h.Addresses = []netip.Addr{address}
	}
	return h
}
