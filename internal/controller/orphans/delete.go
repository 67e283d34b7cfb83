package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/reconcile"
)

const (
	deleteTimeout = 10 * time.Minute
	// attempts lets a deletion survive a transient fault, or the late failure of an earlier sweep's step.
	attempts = 3
	// workers is how many orphans are deleted at once. Each mostly waits for the cloud.
	workers = 32
)

// deleter applies plans until nothing of an orphan is left.
type deleter struct {
	plan      func(ctx context.Context, o *Orphan, notBefore time.Time) (*cloud.Plan, error)
	whyWanted func(*Orphan) string
	// locks is the controller's, and nil for a command.
	locks *reconcile.Locks
}

// Delete deletes the orphans that have no KeepReason, and records the outcome in each.
// It calls finished for each of those, and never concurrently.
func (s *Sweep) Delete(ctx context.Context, found []Orphan, finished func(*Orphan)) {
	s.deleter().deleteAll(ctx, found, finished)
}

func (s *Sweep) deleter() deleter {
	return deleter{plan: s.plan, whyWanted: s.whyWantedNow, locks: s.Locks}
}

func (d deleter) deleteAll(ctx context.Context, found []Orphan, finished func(*Orphan)) {
	// A command's orphans may still share something that takes one writer, such as a NAT gateway.
	locks := cmp.Or(d.locks, reconcile.NewLocks())
	var reporting sync.Mutex
	for _, round := range deletionOrder(found) {
		var deletions errgroup.Group
		deletions.SetLimit(workers)
		for _, orphans := range round {
			deletions.Go(func() error {
				for _, o := range orphans {
					if err := panics.Catch(ctx, func() error { return d.delete(ctx, o, locks) }); err != nil {
						o.Error = err.Error()
					}
					reporting.Lock()
					finished(o)
					reporting.Unlock()
				}
				return nil
			})
		}
		_ = deletions.Wait()
	}
}

func (d deleter) delete(ctx context.Context, o *Orphan, locks *reconcile.Locks) error {
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("orphan", o.String())), deleteTimeout)
	defer cancel()
	unlocked := make(chan struct{}, 1)
	locker := locks.NewLocker(func() {
		select {
		case unlocked <- struct{}{}:
		default:
		}
	})
	// With the zero time, a provider could give up on a slow listing.
	notBefore := time.Now().Add(-time.Minute)
	sent := map[string]bool{}
	for failures := 0; ; {
		finished, err := d.advance(ctx, o, locker, notBefore, sent)
		if finished {
			return nil
		}
		pending, waits := errors.AsType[*cloud.Pending](err)
		switch {
		case err == nil:
		case errors.Is(err, reconcile.ErrLocked):
			select {
			case <-unlocked:
			case <-ctx.Done():
				return err
			}
		case waits:
			if !sleep(ctx, max(pending.After, 100*time.Millisecond)) {
				return err
			}
		default:
			// The cloud may have failed a step after accepting it, so it may be sent again.
			clear(sent)
			failures++
			if failures == attempts || !sleep(ctx, time.Second) {
				return err
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// advance applies one plan. Only a plan without steps finishes the deletion, since the cloud may still be working on them.
// sent holds the steps that the cloud has accepted since the last failure.
func (d deleter) advance(ctx context.Context, o *Orphan, locker *reconcile.Locker, notBefore time.Time, sent map[string]bool) (finished bool, _ error) {
	defer locker.Unlock()
	// The next plan mostly needs the same lock as the last.
	if !locker.TryLock() {
		return false, reconcile.ErrLocked
	}
	result, err := reconcile.Run(ctx, reconcile.Job{
		Locker: locker,
		// In the controller, a Service may be putting a listener on the orphan's load balancer.
		AlwaysLock: d.locks != nil,
		Plan:       func(ctx context.Context) (*cloud.Plan, error) { return d.plan(ctx, o, notBefore) },
		Approve: func(plan *cloud.Plan) ([]cloud.Step, string, error) {
			if plan.Waiting != nil {
				return nil, "", plan.Waiting
			}
			// The Service may have been restored since the search.
			if why := d.whyWanted(o); why != "" {
				return nil, "", cloud.StillNeeded(why)
			}
			return plan.Steps, "", nil
		},
	})
	if why, needed := errors.AsType[cloud.StillNeeded](err); needed {
		o.KeepReason = string(why)
		return true, nil
	}
	if err != nil {
		return false, err
	}
	for _, step := range result.Done {
		text := step.String()
		if sent[text] {
			return false, errors.New("the cloud accepted a change but does not show it: " + text)
		}
		sent[text] = true
		if !slices.Contains(o.Done, text) {
			o.Done = append(o.Done, text)
		}
	}
	for _, problem := range result.Plan.Problems {
		if problem.Reason == cloud.ReasonResourceKept {
			o.KeepReason = problem.Message
		}
	}
	return result.StepErr == nil && len(result.Done) == 0, result.StepErr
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

// plan asks the provider to release the orphan like a deleted Service.
func (s *Sweep) plan(ctx context.Context, o *Orphan, notBefore time.Time) (*cloud.Plan, error) {
	defaults, why := s.View.Defaults.Current()
	if defaults == nil {
		return nil, fmt.Errorf("the defaults may say to keep it, and they cannot be read: %s", why)
	}
	snapshot := s.View.Outline(o.service())
	snapshot.Defaults, snapshot.Release, snapshot.Orphan, snapshot.NotBefore = defaults, true, true, notBefore
	return s.View.Balancers.Plan(ctx, snapshot)
}

func (o *Orphan) service() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: types.UID(o.UID)}}
}
