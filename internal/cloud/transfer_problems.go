package cloud

import (
	"fmt"
	"strings"

	"hawser.io/hawser/internal/setting"
)

// AdoptCommand is the command that gives a Service the resource with that id.
func AdoptCommand(service Owner, id string) string {
	return fmt.Sprintf("hawser adopt %s -n %s --id %s", service.Name, service.Namespace, id)
}

// describe completes "the Service ...", and adds its cluster.
func (o Owner) describe() string {
	if o.Cluster == "" {
		return o.String()
	}
	return o.String() + " of the cluster " + o.Cluster
}

// Describe completes "the ...".
func (r OwnedResource) Describe() string {
	if len(r.Addresses) == 0 {
		return r.Kind + " " + r.ID
	}
	return fmt.Sprintf("%s %s (%s)", r.Kind, r.ID, strings.Join(r.addresses(), ", "))
}

// howToMove names both ways to a transfer.
func (c Claimant) howToMove(r OwnedResource) string {
	adopt := "run `" + AdoptCommand(c.Owner, r.ID) + "` with the cloud's credentials"
	switch {
	case r.Owner.Unknown():
		return "run that release again"
	case r.Owner.Name == "":
		return adopt
	}
	return fmt.Sprintf("have its owner run `kubectl annotate service %s -n %s %s=%s`, or %s",
		r.Owner.Name, r.Owner.Namespace, setting.TransferToKey, c.Owner.UID, adopt)
}

func (c Claimant) refused(r OwnedResource, why, otherwise string) Claim {
	problem := Blocker(ReasonPredecessor, "the %s belongs to the Service %s, and %s. No second one is created. To move it here, %s. To do without it, %s",
		r.Describe(), r.Owner.describe(), why, c.howToMove(r), otherwise)
	return Claim{Outcome: ClaimRefused, Problems: []Problem{problem}}
}

func (c Claimant) lost(r OwnedResource, wantsItBack bool) Claim {
	if c.Release || c.Served && !wantsItBack {
		return Claim{Outcome: ClaimLost}
	}
	problem := Blocker(ReasonTransferred, "the %s was transferred to the Service %s, and this Service no longer changes it. "+
		"Once its pods get no more traffic, delete this Service; the load balancer stays. To move it back, %s",
		r.Describe(), r.Owner.describe(), c.howToMove(r))
	return Claim{Outcome: ClaimLost, Problems: []Problem{problem}}
}

// wouldGiveBack is for a Service that may have the resource, but whose transfer-to still names its owner.
func (c Claimant) wouldGiveBack(r OwnedResource) Claim {
	outcome, reason := ClaimRefused, ReasonPredecessor
	if r.Transfer.CameFrom(c.Owner) {
		outcome, reason = ClaimLost, ReasonTransferred
	}
	to := c.Asked.To
	problem := Blocker(reason, "%s=%q: the %s is not taken, since this would offer it to the Service %s again; "+
		"run `kubectl annotate service %s -n %s %s-`", to.Key, to.Text, r.Describe(), r.Owner.describe(), c.Owner.Name, c.Owner.Namespace, to.Key)
	return Claim{Outcome: outcome, Problems: []Problem{problem}}
}

// TransferUnfound is the problem of a Service whose transfer-from names no load balancer. It must create nothing.
func (c Claimant) TransferUnfound() Problem {
	from := c.Asked.From
	return Blocker(ReasonInvalidSetting, "%s=%q: no Service's load balancer has this id or address, so nothing is created; "+
		"correct it from `hawser list --all-clusters`, or remove it to get a new address", from.Key, from.Text)
}

// HeldForTransfer returns the plan that replaces the release of a served Service, while it offers its load balancer.
// Otherwise a deletion right after the consent would lose the address. It is nil if the release may go on.
func (c Claimant) HeldForTransfer() *Plan {
	to := c.Asked.To
	if !c.Release || !c.Served || c.Consent() == "" && !to.Invalid {
		return nil
	}
	problem := Blocker(ReasonTransferPending, "%s=%q: the load balancer is kept until that Service has taken it; to delete it instead, remove the annotation",
		to.Key, to.Text)
	return &Plan{Problems: []Problem{problem}, Waiting: &Pending{What: "the Service with UID " + to.V + " to take the load balancer"}}
}
