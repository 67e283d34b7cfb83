package lb

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/oci/api"
)

func (p *planner) wantedScope() scope {
	return scope{p.spec.Kind, cmp.Or(p.spec.Balancer.Compartment.V, p.config.Compartment)}
}

// scopes lists where the Service may have a balancer. It may have been made under other annotations, so both kinds count.
func (p *planner) scopes() (scopes []scope) {
	add := func(s scope) {
		if !slices.Contains(scopes, s) {
			scopes = append(scopes, s)
		}
	}
	for _, kind := range api.Kinds {
		add(scope{kind, p.wantedScope().compartment})
		add(scope{kind, p.config.Compartment})
	}
	if placed, ok := parsePlacement(p.snapshot.Placement); ok {
		add(placed)
	}
	for _, b := range p.candidates() {
		add(scopeOf(b))
	}
	return scopes
}

// candidates are the balancers that are the Service's, hold an object of it, or are named by it.
func (p *planner) candidates() (found []api.Balancer) {
	uid := p.owner.UID
	all := slices.Concat(p.cache.Find(mirror.Owned(uid)), p.cache.Find(mirror.Owned(cloud.DigestOf(uid))))
	if named, ok := p.cache.One(p.spec.Balancer.Existing.V); ok {
		all = append(all, named)
	}
	for _, b := range all {
		relevant := p.owns(b) || p.hasObjectsOn(b) || b.ID == p.spec.Balancer.Existing.V
		if relevant && b.State != api.Deleted && !containsID(found, b.ID) {
			found = append(found, b)
		}
	}
	return found
}

// owns checks the mark, or else the UID in the name that Oracle's controller gave. With an unexpected name prefix it
// could be a person's copy, so it must also have the Service's address.
func (p *planner) owns(b api.Balancer) bool {
	if owner, marked := ownerOf(b); marked {
		return owner.UID == p.owner.UID
	}
	return uidInName(b) == p.owner.UID && (p.hasOracleName(b, p.owner) || p.isPublished(b))
}

func (p *planner) hasObjectsOn(b api.Balancer) bool {
	held := childrenOf(b, naming{owner: p.owner, onExistingLB: true})
	return len(held.listeners)+len(held.sets)+len(held.certificates) > 0
}

func (p *planner) isPublished(b api.Balancer) bool {
	return slices.ContainsFunc(addressesOf(b), func(a netip.Addr) bool { return slices.Contains(p.snapshot.Published(), a) })
}

// hadBalancer includes an attempted create.
func (p *planner) hadBalancer() bool {
	return p.snapshot.Placement != "" || len(p.snapshot.Published()) > 0
}

// observe finds the Service's balancers and their pending work requests.
func (p *planner) observe(ctx context.Context) (err error) {
	if err := p.findNamed(ctx); err != nil {
		return err
	}
	if err := p.list(ctx); err != nil {
		return err
	}
	if err := p.cache.Store.Confirm(ctx, mirror.Owned(p.owner.UID)); err != nil {
		return err
	}
	p.plan.Waiting, err = p.poll(ctx, p.owner.UID, p.wantedScope())
	if err != nil {
		return err
	}
	if err := p.awaitFormerBalancer(ctx); err != nil {
		return err
	}
	if err := p.observeTransfers(ctx); err != nil {
		return err
	}
	if len(p.candidates()) == 0 && p.plan.Waiting == nil {
		if err := p.confirmNone(ctx); err != nil {
			return err
		}
	}
	for _, b := range p.candidates() {
		if p.plan.Waiting != nil {
			break
		}
		p.plan.Waiting, err = p.waitUntilIdle(ctx, b)
		if err != nil {
			return err
		}
	}
	p.found = p.candidates()
	return nil
}

// awaitFormerBalancer waits for the Service's first write to an existing LB that it no longer names. Until that write
// ends, a cleanup would find nothing there.
func (p *planner) awaitFormerBalancer(ctx context.Context) error {
	_, id, _ := strings.Cut(p.snapshot.Placement, existingSeparator)
	existing, known := p.cache.One(id)
	if !known || id == p.spec.Balancer.Existing.V || existing.State == api.Deleted || p.plan.Waiting != nil {
		return nil
	}
	err := p.refreshBalancer(ctx, existing, false)
	if err == nil {
		p.plan.Waiting, err = p.waitUntilIdle(ctx, existing)
	}
	return err
}

// findNamed reads the balancer that the Service names, which may be in any compartment.
func (p *planner) findNamed(ctx context.Context) error {
	id := p.spec.Balancer.Existing.V
	if _, known := p.cache.One(id); known || id == "" {
		return nil
	}
	_, _, err := p.cache.Reread(ctx, id)
	return cloud.Ignore(err, cloud.Forbidden)
}

// mustList reports whether a refused listing could hide the Service's balancer. A policy may rightly allow only one kind.
func (p *planner) mustList(s scope) bool {
	if slices.ContainsFunc(p.candidates(), func(b api.Balancer) bool { return scopeOf(b) == s }) {
		return true
	}
	if placed, ok := parsePlacement(p.snapshot.Placement); ok && s == placed {
		return true
	}
	return s == p.wantedScope() && len(p.candidates()) == 0 && !p.spec.Balancer.Existing.Given &&
		(!p.snapshot.Release || p.snapshot.Placement == "" && p.hadBalancer())
}

// list refreshes the cache. A Service whose balancer is known waits only for the listing of that kind and compartment.
func (p *planner) list(ctx context.Context) error {
	notBefore := p.snapshot.NotBefore
	if p.snapshot.Release || len(p.snapshot.Published()) == 0 {
		return p.syncListings(ctx, p.scopes(), notBefore)
	}
	var listings panics.Group
	for _, s := range p.scopes() {
		listings.Go(ctx, func() error { return p.cache.SyncWithin(ctx, s, notBefore, cache.SlowAfter) })
	}
	// A failure that matters shows again in the listings below.
	_ = listings.Wait()
	if placed, ok := parsePlacement(p.snapshot.Placement); ok && len(p.servingBalancers()) == 0 {
		if err := p.syncListings(ctx, []scope{placed}, notBefore); err != nil {
			return err
		}
	}
	serving := p.servingBalancers()
	switch {
	case len(serving) == 0:
		return p.syncListings(ctx, p.scopes(), notBefore)
	case notBefore.IsZero():
		return nil
	}
	return p.syncListings(ctx, []scope{scopeOf(serving[0])}, notBefore)
}

// servingBalancers returns the candidates that serve an address in the Service's status.
func (p *planner) servingBalancers() []api.Balancer {
	return slices.DeleteFunc(p.candidates(), func(b api.Balancer) bool { return !p.isPublished(b) || !p.owns(b) && !p.hasObjectsOn(b) })
}

// syncTogether lists the scopes side by side, and returns the refusal of each.
func (p *planner) syncTogether(ctx context.Context, scopes []scope, notBefore time.Time) (refusals []error, _ error) {
	refusals = make([]error, len(scopes))
	var listings panics.Group
	for i, s := range scopes {
		listings.Go(ctx, func() error {
			result, err := p.cache.Sync(ctx, s, notBefore)
			refusals[i] = result.Refusal
			return err
		})
	}
	return refusals, listings.Wait()
}

func (p *planner) syncListings(ctx context.Context, scopes []scope, notBefore time.Time) error {
	refusals, err := p.syncTogether(ctx, scopes, notBefore)
	if err != nil {
		return err
	}
	for i, s := range scopes {
		if refusals[i] != nil && p.mustList(s) {
			// The cached refusal may be outdated.
			result, err := p.cache.Sync(ctx, s, p.fresh())
			if asked := p.spec.Balancer.Compartment; result.Refusal != nil && asked.V == s.compartment {
				return fmt.Errorf("%s=%q: %w", asked.Key, asked.Text, result.Refusal)
			}
			if result.Refusal != nil && p.snapshot.Release {
				return fmt.Errorf("the Service's load balancer may be in compartment %s; check the tenancy in the cloud-config, or %s: %w",
					s.compartment, removeFinalizerHint, result.Refusal)
			}
			if err := cmp.Or(err, result.Refusal); err != nil {
				return err
			}
		}
	}
	return nil
}

// confirmNone makes sure that a Service has no balancer, before it gets one or loses its finalizer.
func (p *planner) confirmNone(ctx context.Context) error {
	horizon, err := p.attempts.Horizon(p.owner.UID)
	if err != nil {
		return err
	}
	if err := p.syncListings(ctx, p.scopes(), horizon); err != nil {
		return err
	}
	if p.snapshot.Placement == "" && (p.hadBalancer() || p.snapshot.Release) {
		// Without a placement, the balancer may be of a kind whose listing has only just been refused.
		for _, s := range p.scopes() {
			if _, err := p.cache.Confirm(ctx, s, horizon); err != nil {
				return err
			}
		}
	}
	// A Service that names a balancer which is not found creates nothing anyway.
	replaces := len(p.snapshot.Published()) > 0 && !p.spec.Balancer.Existing.Given
	if len(p.candidates()) == 0 && (replaces || p.snapshot.Release && p.hadBalancer()) {
		return p.confirmGone(ctx)
	}
	return nil
}
