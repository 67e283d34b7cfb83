package lb

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// The balancer services tell of no limit of the tenancy until a create exceeds it. This file remembers those answers.

// setback is what the cloud has refused a Service that has no balancer.
type setback struct {
	// balancer is set if the tenancy has no room for it.
	balancer bool
	// rules is the refusal of a rule or a group. It is nil again once they are tried anew.
	rules       error
	first, last time.Time
}

// refusedCreates is ready for use as its zero value.
type refusedCreates struct {
	mu    sync.Mutex
	byUID map[string]setback
	// fixedShape is when the default shape was last refused.
	fixedShape time.Time
}

func (r *refusedCreates) of(uid string) setback {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byUID[uid]
}

func (r *refusedCreates) note(uid string, change func(*setback)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byUID == nil {
		r.byUID = map[string]setback{}
	}
	s, known := r.byUID[uid]
	if !known {
		// Services that were deleted meanwhile leave their entries.
		maps.DeleteFunc(r.byUID, func(_ string, old setback) bool { return time.Since(old.last) > time.Hour })
		s.first = time.Now()
	}
	s.last = time.Now()
	change(&s)
	r.byUID[uid] = s
}

func (r *refusedCreates) forget(uid string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byUID, uid)
}

func (r *refusedCreates) setFixedShape(refused time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fixedShape = refused
}

func (r *refusedCreates) refusesFixedShape() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.fixedShape) < cache.RefusalAge
}

// attempt sends a write, and lets it answer a refusal.
func (p *planner) attempt(ctx context.Context, w *write) error {
	err := p.submit(ctx, w)
	if err == nil || w.refused == nil {
		return err
	}
	return w.refused(ctx, err)
}

// retryCreation asks for a flexible LB in place of the default shape, and notes a limit of the tenancy.
func (p *planner) retryCreation(ctx context.Context, w *write, tree *api.Creation, err error) error {
	asked := p.spec.Balancer
	if p.spec.Kind == api.LB && tree.ShapeName != api.Flexible && api.RefusesShape(err) {
		if !asked.Shape.Given {
			p.refusals.setFixedShape(time.Now())
			tree.Shape = asked.FlexibleDefault()
			// The plan's step shares these changes, so its event names the shape that was sent.
			copy(w.step.Changes, p.describe(*tree))
			err = p.submit(ctx, w)
		} else if cloud.Is(err, cloud.Invalid) {
			return fmt.Errorf("%w; %s", err, spec.UseFlexible)
		}
	}
	if !cloud.Is(err, cloud.QuotaExceeded) {
		return err
	}
	if tree.ShapeName == api.Flexible {
		// Room for either shape will do, so the next attempt asks for both again.
		p.refusals.setFixedShape(time.Time{})
	}
	p.refusals.note(p.snapshot.Owner.UID, func(s *setback) { s.balancer = true })
	return err
}
