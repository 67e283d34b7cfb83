package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud"
)

// patience bounds the deletion of one orphan, with its waits for the cloud.
const patience = 10 * time.Minute

// attempts lets a deletion outlast a passing fault, or the late news that a step of an earlier sweep has failed.
const attempts = 3

// errLocked is a wait for a Service that writes to the same load balancer.
var errLocked = &cloud.Pending{What: "a Service that writes to the same load balancer", After: time.Second}

// deleter applies plans until nothing of an orphan is left.
type deleter struct {
	plan func(ctx context.Context, o *Orphan, notBefore time.Time) (*cloud.Plan, error)
	// whyWanted and lock are nil without a cluster.
	whyWanted func(*Orphan) string
	lock      func(name string) (unlock func(), ok bool)
}

// Delete deletes an orphan that is not spared, and records the outcome in it.
func (s *Sweep) Delete(ctx context.Context, o *Orphan) {
	deleter{plan: s.plan, whyWanted: s.whyWantedNow, lock: s.Lock}.delete(ctx, o)
}

// deleteOrphans takes those with a load balancer last, since one stays while it has another Service's listeners.
func deleteOrphans(ctx context.Context, found []Orphan, remove func(context.Context, *Orphan)) {
	var owners []*Orphan
	for i, o := range found {
		if slices.ContainsFunc(o.Resources, func(h cloud.OwnedResource) bool { return h.Kind == "load balancer" }) {
			owners = append(owners, &found[i])
		} else {
			remove(ctx, &found[i])
		}
	}
	for _, o := range owners {
		remove(ctx, o)
	}
}

func (d deleter) delete(ctx context.Context, o *Orphan) {
	if o.KeepReason != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Any bound makes a provider wait for its listings, where the zero time lets it give up on a slow one.
	notBefore := time.Now().Add(-time.Minute)
	sent := map[string]bool{}
	for failures := 0; ; {
		err := d.advance(ctx, o, notBefore, sent)
		if err == nil {
			return
		}
		pause := time.Second
		if pending, waits := errors.AsType[*cloud.Pending](err); waits {
			pause = max(pending.After, 100*time.Millisecond)
		} else {
			failures++
			// The cloud may have failed a step after accepting it, which is then rightly sent again.
			clear(sent)
		}
		if failures == attempts || !sleep(ctx, pause) {
			o.Error = err.Error()
			return
		}
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// advance applies one plan. It returns a [cloud.Pending] while another must follow.
// sent holds the steps that the cloud has accepted since the last failure.
func (d deleter) advance(ctx context.Context, o *Orphan, notBefore time.Time, sent map[string]bool) error {
	plan, unlock, err := d.planUnderLock(ctx, o, notBefore)
	if err != nil {
		return err
	}
	defer unlock()
	if plan.Waiting != nil {
		return plan.Waiting
	}
	// A restore may have come since the search.
	if d.whyWanted != nil {
		wanted := d.whyWanted(o)
		if wanted != "" {
			o.KeepReason = wanted
			return nil
		}
	}
	done, err := plan.Apply(ctx)
	for _, step := range done {
		text := step.String()
		if sent[text] {
			return errors.New("the cloud accepted a change but does not show it: " + text)
		}
		sent[text] = true
		if !slices.Contains(o.Done, text) {
			o.Done = append(o.Done, text)
		}
	}
	for _, problem := range plan.Problems {
		if problem.Reason == cloud.ReasonResourceKept {
			o.KeepReason = problem.Message
		}
	}
	if err == nil && len(done) > 0 {
		// The cloud may only have accepted them.
		return &cloud.Pending{What: "the deletion to finish"}
	}
	return err
}

func (s *Sweep) whyWantedNow(o *Orphan) string {
	services := s.View.Services()
	if slices.ContainsFunc(services, func(service *corev1.Service) bool { return string(service.UID) == o.UID }) {
		return "its Service is back"
	}
	if o.Despite != "" {
		return ""
	}
	return indexUsers(services).whyWanted(o)
}

// planUnderLock returns a plan that was made while the lock that it needs was held.
func (d deleter) planUnderLock(ctx context.Context, o *Orphan, notBefore time.Time) (_ *cloud.Plan, unlock func(), _ error) {
	held, unlock := "", func() {}
	for {
		plan, err := d.plan(ctx, o, notBefore)
		if err == nil && (d.lock == nil || plan.Lock == "" || plan.Lock == held) {
			return plan, unlock, nil
		}
		unlock()
		if err != nil {
			return nil, nil, err
		}
		var ok bool
		if unlock, ok = d.lock(plan.Lock); !ok {
			return nil, nil, errLocked
		}
		held = plan.Lock
	}
}

// plan is the deletion of an orphan, by the planner that deletes for a Service.
func (s *Sweep) plan(ctx context.Context, o *Orphan, notBefore time.Time) (*cloud.Plan, error) {
	defaults, why := s.View.Defaults.Current()
	if defaults == nil {
		return nil, fmt.Errorf("the defaults may say to keep it, and they cannot be read: %s", why)
	}
	snapshot := s.View.Outline(o.service())
	snapshot.Defaults, snapshot.Release, snapshot.Orphan, snapshot.NotBefore = defaults, true, true, notBefore
	return s.View.Balancers.Plan(ctx, snapshot)
}

// service is all that is known of the orphan's Service.
func (o *Orphan) service() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: types.UID(o.UID)}}
}
