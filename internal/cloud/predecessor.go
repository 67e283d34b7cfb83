package cloud

import (
	"net/netip"
	"slices"
	"strings"
)

// Predecessor is for a Service that has no load balancer, and is about to get one. It reports whether h is the one
// that the Service had before it was restored from a backup, under another UID or in another cluster.
// DNS may point there, so the Service must then create nothing, and must keep its status.
func (s *Snapshot) Predecessor(h OwnedResource) (Problem, bool) {
	if h.Owner.UID == s.Owner.UID || h.Owner.UID == "" || s.CleaningUp != nil && s.CleaningUp(h.Owner.UID) {
		return Problem{}, false
	}
	here := h.Owner.Cluster == s.Owner.Cluster || h.Owner.Digest == DigestOf(s.Owner.Cluster)
	namesake := here && h.Owner.Namespace == s.Owner.Namespace && h.Owner.Name == s.Owner.Name
	published := h.answersFor(s.Service) && slices.ContainsFunc(s.Published(), func(a netip.Addr) bool { return slices.Contains(h.Addresses, a) })
	// The cloud may have given the address of a deleted load balancer to a Service that lives.
	if !namesake && (!published || s.NameOf != nil && s.NameOf(h.Owner.UID) != "") {
		return Problem{}, false
	}
	what := h.Kind + " " + h.ID
	if len(h.Addresses) > 0 {
		what += " (" + strings.Join(h.addresses(), ", ") + ")"
	}
	if here {
		earlier := "with UID " + h.Owner.UID
		if h.Owner.Name != "" {
			earlier = h.Owner.String() + ", " + earlier
		}
		return Blocker(ReasonPredecessor, "the %s belongs to an earlier Service %s, as after a restore from a backup. "+
			"Its backends are not updated, and no second one is created. To replace it, run `hawser orphans --delete --id %s`. "+
			"To keep an EIP or a reserved IP, first name it in spec.loadBalancerIP; an ephemeral address cannot be kept", what, earlier, h.ID), true
	}
	whose := "the Service " + h.Owner.String()
	if h.Owner.Cluster != "" {
		whose += " of the cluster " + h.Owner.Cluster
	}
	return Blocker(ReasonPredecessor, "the status has the address of the %s, which belongs to %s, as after a restore into another cluster. "+
		"No second one is created. To get a new address, delete this Service and create it without its status", what, whose), true
}
