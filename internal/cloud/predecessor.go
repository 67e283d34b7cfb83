package cloud

import (
	"net/netip"
	"slices"
	"strings"
)

// Predecessor is called before a Service gets a load balancer. It reports whether the resource is the one that the
// Service had before a restore from a backup, under another UID or in another cluster.
// DNS may still point there, so the Service must then create nothing and keep its status.
func (s *Snapshot) Predecessor(r OwnedResource) (Problem, bool) {
	if r.Owner.UID == s.Owner.UID || r.Owner.UID == "" || s.CleaningUp != nil && s.CleaningUp(r.Owner.UID) {
		return Problem{}, false
	}
	sameCluster := r.Owner.Cluster == s.Owner.Cluster || r.Owner.Digest == DigestOf(s.Owner.Cluster)
	sameName := sameCluster && r.Owner.Namespace == s.Owner.Namespace && r.Owner.Name == s.Owner.Name
	published := r.couldServe(s.Service) && slices.ContainsFunc(s.Published(), func(a netip.Addr) bool { return slices.Contains(r.Addresses, a) })
	// The cloud may have reused a deleted load balancer's address for a Service that still exists.
	if !sameName && (!published || s.NameOf != nil && s.NameOf(r.Owner.UID) != "") {
		return Problem{}, false
	}
	what := r.Kind + " " + r.ID
	if len(r.Addresses) > 0 {
		what += " (" + strings.Join(r.addresses(), ", ") + ")"
	}
	if sameCluster {
		earlier := "with UID " + r.Owner.UID
		if r.Owner.Name != "" {
			earlier = r.Owner.String() + ", " + earlier
		}
		return Blocker(ReasonPredecessor, "the %s belongs to an earlier Service %s, as after a restore from a backup. "+
			"Its backends are not updated, and no second one is created. To replace it, run `hawser orphans --delete --id %s`. "+
			"To keep an EIP or a reserved IP, first name it in spec.loadBalancerIP; an ephemeral address cannot be kept", what, earlier, r.ID), true
	}
	whose := "the Service " + r.Owner.String()
	if r.Owner.Cluster != "" {
		whose += " of the cluster " + r.Owner.Cluster
	}
	return Blocker(ReasonPredecessor, "the status has the address of the %s, which belongs to %s, as after a restore into another cluster. "+
		"No second one is created. To get a new address, delete this Service and create it without its status", what, whose), true
}
