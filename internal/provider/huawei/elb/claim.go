package elb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file asks the core about other Services' load balancers, and plans a Service that gains, loses or waits for one.

// claims is the core's decision about all of a Service's candidates.
type claims struct {
	claimant cloud.Claimant
	have     *state.Observed
	granted  *state.Grant
	// refused ones are waited for. lost ones were the Service's. The others have only its name or an address of its status.
	refused, lost, unrelated []state.Candidate
	problems                 []cloud.Problem
	// unfound is set if transfer-from names nothing.
	unfound bool
	// kept is what transfer-from names, if that has outlived its Service.
	kept *cloud.OwnedResource
}

func (e *ELB) claim(ctx context.Context, s observe.Service) (*claims, error) {
	s.Granted = nil
	c := &claims{have: e.Project.Observe(s)}
	c.claimant = cloud.Claimant{Snapshot: s.Snapshot, Asked: s.Spec.Transfer, Served: c.have.HasBalancerOrListener(), OutsideUser: e.inventory.OutsideUser}
	if !s.Spec.Balancer.ID.Given {
		c.claimant.Named = []string{s.Spec.Address.EIPID.V, s.Spec.Address.CustomEIPID.V}
	}
	from := cloud.CanonicalReference(s.Spec.Transfer.From.V)
	c.unfound = from != "" && !e.Project.HasNamed(c.have, from)
	for _, candidate := range e.Project.Candidates(s, c.claimant.Pointers()) {
		r := e.withoutRepeatedAddress(ctx, s, candidate)
		claim, err := c.claimant.Claim(ctx, r, candidate.Members)
		if err != nil {
			return nil, err
		}
		c.unfound = c.unfound && !slices.Contains(r.Names(), from)
		c.add(candidate, claim)
	}
	if c.unfound && !s.Release {
		c.kept, c.unfound = e.keptToTransfer(s, from)
	}
	if c.unfound && !s.Release {
		c.problems = append(c.problems, c.claimant.TransferUnfound())
	}
	return c, nil
}

func (c *claims) add(candidate state.Candidate, claim cloud.Claim) {
	c.problems = append(c.problems, claim.Problems...)
	switch claim.Outcome {
	case cloud.ClaimGranted:
		c.grant(candidate, claim.Reason)
	case cloud.ClaimRefused:
		c.refused = append(c.refused, candidate)
	case cloud.ClaimLost:
		c.lost = append(c.lost, candidate)
	case cloud.ClaimUnrelated:
		c.unrelated = append(c.unrelated, candidate)
	}
}

// grant takes the first candidate. Those that the Service points at come before those that only have its name.
func (c *claims) grant(candidate state.Candidate, reason string) {
	me, r, adopt := c.claimant.Owner, candidate.Summary, c.claimant.Adopt
	byID := adopt.Names(r, me) && adopt.ID != ""
	switch {
	case byID && (c.granted == nil || !adopt.Names(c.granted.Summary, me)):
	case c.granted != nil, c.have.Transfer().CameFrom(r.Owner):
		return
	case adopt.Names(r, me) && c.have.Transfer().From != "":
		// Otherwise a repeated command would swap the one that it has just adopted for a second of that name.
		c.problems = append(c.problems, cloud.Warning(cloud.ReasonResourceKept,
			"the %s %s is left alone, since the Service has a transferred load balancer already; to swap them, run `%s`", r.Kind, r.ID, cloud.AdoptCommand(me, r.ID)))
		return
	case !adopt.Names(r, me) && !r.Transfer.OfferedTo(me) && len(c.refused)+len(c.lost) > 0:
		// The Service points at another one, and a namesake's address would be the wrong one.
		return
	}
	c.granted = &state.Grant{Candidate: candidate, Reason: reason}
}

// withoutRepeatedAddress drops a private address that is no evidence: it repeats between VPCs, and is reused once free.
func (e *ELB) withoutRepeatedAddress(ctx context.Context, s observe.Service, c state.Candidate) cloud.OwnedResource {
	r, lb := c.Summary, c.Balancer
	private := func(a netip.Addr) bool { return a == model.Addr(lb.Address) || a.IsPrivate() }
	typed := []netip.Addr{model.Addr(s.Spec.Transfer.From.V), s.Spec.Address.LoadBalancerIP}
	if s.Adopt != nil {
		typed = append(typed, model.Addr(s.Adopt.ID))
	}
	among := func(addresses []netip.Addr) bool {
		return slices.ContainsFunc(r.Addresses, func(a netip.Addr) bool { return private(a) && slices.Contains(addresses, a) })
	}
	switch inStatus := among(s.Published()); {
	case lb.ID == s.Spec.Balancer.ID.V, !among(typed) && !inStatus:
		return r
	case !among(typed) && r.Owner.InCluster(s.Owner.Cluster):
		return r
	case (among(typed) || r.Owner.HasNameOf(s.Owner) || r.Owner.Unknown()) && e.reaches(ctx, s, lb.VPCID):
		return r
	}
	r.Addresses = slices.DeleteFunc(slices.Clone(r.Addresses), private)
	return r
}

// reaches reports whether the Service's own load balancer would be in that VPC. In doubt it is true, so that none is created.
func (e *ELB) reaches(ctx context.Context, s observe.Service, vpcID string) bool {
	home, err := e.builder.HomeSubnet(ctx, s)
	return err != nil || home == nil || home.VPCID == vpcID
}

// stops reports whether the Service must create nothing.
func (c *claims) stops() bool {
	return !c.claimant.Served && c.granted == nil && (c.unfound || len(c.refused)+len(c.lost) > 0)
}

// waits reports whether the Service waits for someone's consent, or for `hawser adopt`.
func (c *claims) waits() bool {
	return c.granted == nil && (len(c.refused) > 0 || len(c.lost) > 0 && c.claimant.Asked.From.Given && len(c.problems) > 0)
}

// stillServes reports whether a load balancer that the Service has lost may still send traffic to its backends.
func (c *claims) stillServes() bool {
	return slices.ContainsFunc(c.lost, func(lost state.Candidate) bool {
		return slices.ContainsFunc(lost.Pools, func(pool state.ObservedPool) bool {
			return mark.OnPool(pool.Pool).Of(c.claimant.Owner) || cloud.ParseTransfer(pool.Description).CameFrom(c.claimant.Owner)
		})
	})
}

// draftClaimed plans a Service that stays.
func (e *ELB) draftClaimed(ctx context.Context, s observe.Service) (*draft, error) {
	if err := e.awaitPointers(ctx, s); err != nil {
		return nil, err
	}
	c, err := e.claim(ctx, s)
	if err != nil {
		return nil, err
	}
	s.Granted = nil
	if c.granted != nil {
		d, err := e.draftGranted(ctx, s, c)
		if d != nil || err != nil {
			return d, err
		}
	}
	d := &draft{have: c.have, service: s}
	if !c.stops() {
		if d, err = e.draftOwn(ctx, s); err != nil {
			return nil, err
		}
	}
	if c.kept != nil {
		d = e.awaitKept(s, c, d)
	}
	// They come first, since they explain the other problems.
	d.Problems = append(c.problems, d.Problems...)
	d.Recheck = d.Recheck || c.waits()
	d.claims = c
	return d, nil
}

// draftGranted returns nil if the Service may not have the load balancer after all, and adds the reason to the claims.
func (e *ELB) draftGranted(ctx context.Context, s observe.Service, c *claims) (*draft, error) {
	// A further transfer would lose what an earlier one has left in a listing that is missing.
	if err := e.await(ctx, s, e.Project.Listings.Optional()...); err != nil {
		return nil, err
	}
	s.Granted = c.granted
	d, err := e.draftOwn(ctx, s)
	if err != nil {
		return nil, err
	}
	d.claims = c
	why := cmp.Or(d.built.WhyNotTaken(s.Spec), d.built.WhyNotUsed(c.granted.Candidate))
	if why == "" {
		return d, nil
	}
	e.Quota.Cancel(s.Owner.UID)
	r := c.granted.Summary
	c.problems = append(c.problems, cloud.Blocker(cloud.ReasonPredecessor, "the Service does not take the %s %s yet, because %s", r.Kind, r.ID, why))
	c.problems = append(c.problems, d.Problems...)
	c.refused, c.granted = append(c.refused, c.granted.Candidate), nil
	return nil, nil
}

// awaitPointers waits for the listing of EIPs if the Service may point at a load balancer by one.
func (e *ELB) awaitPointers(ctx context.Context, s observe.Service) error {
	a := s.Spec.Address
	points := s.Spec.Transfer.From.Given || s.Adopt != nil || len(s.Published()) > 0 || a.EIPID.Given || a.CustomEIPID.Given || a.LoadBalancerIP.IsValid()
	if !points || s.Adopt == nil && e.Project.Observe(s).HasBalancerOrListener() {
		return nil
	}
	if s.Spec.Balancer.ID.Given && s.Adopt == nil && !s.Spec.Transfer.From.Given {
		return nil
	}
	return e.await(ctx, s, e.Project.Listings.EIPs)
}

// draftHeld returns the plan of a Service whose deletion waits for a transfer, or nil.
// It waits until the new owner's members have taken over, since its node ports go with it.
func (e *ELB) draftHeld(ctx context.Context, s observe.Service) (*draft, error) {
	if !s.Spec.Transfer.To.Given && !s.Spec.Transfer.To.Invalid {
		return nil, nil
	}
	c, err := e.claim(ctx, s)
	if err != nil {
		return nil, err
	}
	c.claimant.Served = c.claimant.Served || c.stillServes()
	held := c.claimant.HeldForTransfer()
	if held == nil {
		return nil, nil
	}
	d := &draft{Draft: state.Draft{Plan: *held}, have: c.have, service: s, claims: c, held: true}
	d.changes = append(diff.Moves(c.have, nil), diff.Consent(c.have, c.claimant.Consent())...)
	d.Steps = e.writer.Steps(s, c.have, d.changes)
	if lb := c.have.Balancer(); lb != nil {
		d.Lock = lb.ID
	}
	return d, nil
}

// draftFromFreshMarks reads the marks again that another process may have changed since the last listing.
func (e *ELB) draftFromFreshMarks(ctx context.Context, s observe.Service) (*draft, error) {
	d, err := e.draft(ctx, s)
	if err != nil || d.claims == nil || d.claims.granted != nil {
		return d, err
	}
	c := d.claims
	watched, read := slices.Clone(c.refused), false
	if c.waits() || d.held {
		watched = append(watched, c.lost...)
	} else if s.NotBefore.IsZero() && len(d.Steps) == 0 {
		// A drift check has fresh listings, and backends must not wait for this.
		read = e.lookForAdoption(ctx, slices.Concat(c.lost, c.unrelated))
	}
	if c.have.Transfer().To != "" {
		// The other Service may take it at any moment, and not even a change of members may follow that.
		watched = append(watched, e.Project.Own(s, c.have.Balancer())...)
	}
	for _, candidate := range watched {
		if err := e.rereadCandidate(ctx, d, candidate); err != nil {
			return nil, fmt.Errorf("reading the %s %s: %w", candidate.Kind, candidate.Summary.ID, err)
		}
	}
	if c.unfound && !s.Release && e.due("listing for "+s.Owner.UID+s.Spec.Transfer.From.V, time.Hour) {
		// Another cluster may have created it since the last listing.
		read, err = true, e.Project.Listings.AwaitAll(ctx, time.Now())
	}
	if err != nil || !read && len(watched) == 0 {
		return d, err
	}
	return e.draft(ctx, s)
}

// lookForAdoption reads the candidates that `hawser adopt` may have given to the Service, and reports whether it read any.
func (e *ELB) lookForAdoption(ctx context.Context, candidates []state.Candidate) (read bool) {
	ctx, cancel := context.WithTimeout(ctx, cache.SlowAfter)
	defer cancel()
	for _, c := range candidates {
		// After a failure, the next drift check finds it.
		if e.due(c.Summary.ID, e.failures.Creates.Settle) && e.Project.RereadMark(ctx, c) == nil {
			read = true
		}
	}
	return read
}

func (e *ELB) rereadCandidate(ctx context.Context, d *draft, c state.Candidate) error {
	if err := e.Project.RereadMark(ctx, c); err != nil {
		return err
	}
	me, owner := d.service.Owner, c.Summary.Owner
	switch {
	case d.held && owner.UID != me.UID:
		return e.Project.RereadPools(ctx, c.Pools)
	case !d.claims.claimant.Served && owner.InCluster(me.Cluster) && owner.HasNameOf(me) && e.due("members "+c.Summary.ID, e.failures.Creates.Settle):
		// Their health tells a clone from a restore.
		return e.Project.RereadMembers(ctx, c.Pools)
	}
	return nil
}

// due reports whether a read has not been made for that long, and counts it as made.
func (e *ELB) due(read string, period time.Duration) bool {
	_, recent := e.recentReads.Get(read)
	if !recent {
		e.recentReads.Set(read, nil, period)
	}
	return !recent
}

// meetsStrangers reports whether a pool has a member that the Service's last plan neither saw nor wanted.
// It may be that of a new owner, whose mark the cache lacks.
func (e *ELB) meetsStrangers(d *draft) bool {
	if d.built == nil {
		e.knownMembers.Delete(d.service.Owner.UID)
		return false
	}
	var present []netip.AddrPort
	for _, pool := range d.have.Pools {
		present = slices.Grow(present, len(pool.Members))
		for _, m := range pool.Members {
			present = append(present, m.At())
		}
	}
	slices.SortFunc(present, netip.AddrPort.Compare)
	known := slices.Clip(present)
	for _, pool := range d.built.Desired.Pools {
		for _, m := range pool.Members {
			if !holds(present, m.At) {
				known = append(known, m.At)
			}
		}
	}
	slices.SortFunc(known, netip.AddrPort.Compare)
	last, planned := e.knownMembers.Swap(d.service.Owner.UID, known)
	return planned && slices.ContainsFunc(present, func(at netip.AddrPort) bool { return !holds(last.([]netip.AddrPort), at) })
}

func holds(sorted []netip.AddrPort, at netip.AddrPort) bool {
	_, found := slices.BinarySearchFunc(sorted, at, netip.AddrPort.Compare)
	return found
}
