package cloud

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/setting"
)

// This file decides whether a Service may have a load balancer that carries another Service's mark.
// The providers find such load balancers, and move the marks.

// Adoption is the request of `hawser adopt`, whose user has the cloud's credentials. One field is set.
type Adoption struct {
	// ID is the id or an address of the resource, in the form of [CanonicalReference].
	ID string
	// Cluster asks for the resource that a Service of the same namespace and name has in that cluster.
	Cluster string
}

// Names reports whether the adoption, which may be nil, gives the resource to that Service.
func (a *Adoption) Names(r OwnedResource, service Owner) bool {
	if a == nil {
		return false
	}
	if a.ID != "" {
		return slices.Contains(r.Names(), a.ID)
	}
	return r.Owner.InCluster(a.Cluster) && r.Owner.HasNameOf(service)
}

// CanonicalReference spells an id or address as [OwnedResource.Names] does.
func CanonicalReference(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}

// Outcome is the answer to a [Claimant.Claim].
type Outcome int

const (
	// ClaimUnrelated means that the resource has nothing to do with the Service.
	ClaimUnrelated Outcome = iota
	// ClaimRefused means that the Service may not have it yet. It must create nothing in its place, and keep its status.
	ClaimRefused
	// ClaimGranted means that the Service moves the mark to itself.
	ClaimGranted
	// ClaimLost means that it was the Service's. The Service must not write to it, or to anything of it that still has its mark.
	ClaimLost
)

// Claim is the decision about one resource.
type Claim struct {
	Outcome Outcome
	// Reason is for the step that moves the mark, if the claim is granted.
	Reason string
	// Problems tell the user why it is not.
	Problems []Problem
}

// Claimant is a Service that may have a right to another Service's load balancer.
type Claimant struct {
	*Snapshot
	Asked setting.Transfer
	// Named holds the ids and addresses by which the provider's settings ask for an address.
	Named []string
	// Served is set if the Service has a load balancer, or listeners on an existing one.
	Served bool
	// OutsideUser is the method of that name of the inventory of servers.
	OutsideUser func(ctx context.Context, s *Snapshot, members []Link) (string, error)
}

// Pointers returns the ids and addresses under which to look for resources to claim.
// A provider also looks under the Service's namespace and name, and for [Transfer.CameFrom] the Service.
func (c Claimant) Pointers() []string {
	pointers := c.settingsPointers()
	if !c.Served {
		pointers = append(pointers, c.statusPointers()...)
	}
	if c.Adopt != nil && c.Adopt.ID != "" {
		pointers = append(pointers, c.Adopt.ID)
	}
	return pointers
}

// settingsPointers counts only the annotation for a served Service. An edit of another setting never swaps its load balancer.
func (c Claimant) settingsPointers() (pointers []string) {
	texts := []string{c.Asked.From.V}
	if !c.Served {
		texts = append(append(texts, c.Named...), c.Service.Spec.LoadBalancerIP)
	}
	for _, text := range texts {
		if text != "" {
			pointers = append(pointers, CanonicalReference(text))
		}
	}
	return pointers
}

func (c Claimant) statusPointers() (pointers []string) {
	for _, address := range c.Published() {
		pointers = append(pointers, address.String())
	}
	return pointers
}

// pointsAt returns the id or address by which the Service's settings or status ask for the resource, or "".
func (c Claimant) pointsAt(r OwnedResource) (bySetting, byStatus string) {
	if !r.couldServe(c.Service) {
		return "", ""
	}
	among := func(pointers []string) string {
		if i := slices.IndexFunc(pointers, func(p string) bool { return slices.Contains(r.Names(), p) }); i >= 0 {
			return pointers[i]
		}
		return ""
	}
	if c.Served {
		return among(c.settingsPointers()), ""
	}
	return among(c.settingsPointers()), among(c.statusPointers())
}

// Claim decides about a resource. members has a link for each of its members; see [MemberLink].
// The caller leaves out of r.Addresses a private address of another network, since those repeat.
func (c Claimant) Claim(ctx context.Context, r OwnedResource, members []Link) (Claim, error) {
	if r.Owner.UID == c.Owner.UID || r.Owner.UID == "" {
		return Claim{}, nil
	}
	bySetting, byStatus := c.pointsAt(r)
	pointed := bySetting != "" || byStatus != ""
	namesake := !c.Served && r.Owner.InCluster(c.Owner.Cluster) && r.Owner.HasNameOf(c.Owner)
	movable := !c.Release && !r.Owner.Unknown()
	adopted := movable && c.Adopt.Names(r, c.Owner)
	offered := movable && r.Transfer.OfferedTo(c.Owner) && (pointed || namesake)
	switch {
	case (adopted || offered) && c.Consent() == TransferDigest(r.Owner.UID):
		// The owner would take it again at once, and the two might never stop.
		return c.wouldGiveBack(r), nil
	case adopted:
		return granted("adopted from the Service " + r.Owner.describe()), nil
	case offered:
		return granted("handed over by the Service " + r.Owner.describe()), nil
	case r.Transfer.CameFrom(c.Owner):
		// This comes before a take-over, or two live clusters with one id would take the load balancer back and forth.
		return c.lost(r, bySetting != ""), nil
	case c.Release, c.CleaningUp != nil && c.CleaningUp(r.Owner.UID):
		return Claim{}, nil
	}
	ownerExists := c.NameOf != nil && c.NameOf(r.Owner.UID) != ""
	switch {
	case namesake && !ownerExists:
		return c.takeOver(ctx, r, members)
	case bySetting != "":
		return c.refused(r, "this Service asks for "+bySetting, "remove that setting"), nil
	// The cloud may have given a deleted load balancer's address to another Service of this cluster.
	case byStatus != "" && !ownerExists:
		return c.refused(r, "the status has its address, as after a restore from a backup", "delete this Service and create it without its status"), nil
	}
	return Claim{}, nil
}

func granted(reason string) Claim { return Claim{Outcome: ClaimGranted, Reason: reason} }

// takeOver gives a restored Service its load balancer back, unless this cluster may be a clone of one that still uses it.
func (c Claimant) takeOver(ctx context.Context, r OwnedResource, members []Link) (Claim, error) {
	user, err := c.OutsideUser(ctx, c.Snapshot, members)
	switch {
	case err != nil:
		return Claim{}, err
	case user != "":
		const otherwise = "give this cluster an id of its own, and create the Service without its status"
		return c.refused(r, "another cluster with the same id may be using it: "+user, otherwise), nil
	}
	return granted("taken over from the earlier Service with UID " + r.Owner.UID), nil
}
