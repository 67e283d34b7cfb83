package orphans

import (
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// batch is orphans that are deleted one after another.
type batch []*Orphan

// deletionOrder returns the orphans without a KeepReason in two rounds. The batches of a round may run side by side.
// Load balancers go in the second, since one cannot go while it has another Service's listeners.
func deletionOrder(found []Orphan) [2][]batch {
	var others, owners []*Orphan
	for i, o := range found {
		switch {
		case o.KeepReason != "":
		case slices.ContainsFunc(o.Resources, func(r cloud.OwnedResource) bool { return r.Kind == "load balancer" }):
			owners = append(owners, &found[i])
		default:
			others = append(others, &found[i])
		}
	}
	return [2][]batch{byExistingLB(others), byExistingLB(owners)}
}

// byExistingLB puts the orphans with listeners on the same load balancer into one batch, and each other into its own.
// A load balancer takes one change at a time, so side by side they would only use up each other's timeouts.
func byExistingLB(orphans []*Orphan) (batches []batch) {
	batchAt := map[netip.Addr]int{}
	for _, o := range orphans {
		address, shares := o.existingLB()
		if i, known := batchAt[address]; shares && known {
			batches[i] = append(batches[i], o)
			continue
		}
		batchAt[address] = len(batches)
		batches = append(batches, batch{o})
	}
	return batches
}

// existingLB returns an address of the load balancer on which the orphan has listeners, if that is not its own.
func (o *Orphan) existingLB() (netip.Addr, bool) {
	for _, r := range o.Resources {
		if r.Kind == "listener" && len(r.Addresses) > 0 {
			return r.Addresses[0], true
		}
	}
	return netip.Addr{}, false
}
