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
	"hawser.io/hawser/internal/reconcile"
)

const (
	deleteTimeout = 10 * time.Minute
	// attempts lets a deletion survive a transient fault, or the late failure of an earlier sweep's step.
	attempts = 3
)

// deleter applies plans until nothing of an orphan is left.
type deleter struct {
	plan      func(ctx context.Context, o *Orphan, notBefore time.Time) (*cloud.Plan, error)
	whyWanted func(*Orphan) string
	locker    *reconcile.Locker
}

// Delete deletes an orphan unless it has a KeepReason, and records the outcome in it.
func (s *Sweep) Delete(ctx context.Context, o *Orphan) {
	deleter{plan: s.plan, whyWanted: s.whyWantedNow, locker: s.Locker}.delete(ctx, o)
}

// deleteOrphans deletes load balancers last, since one cannot go while it has another Service's listeners.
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
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	// With the zero time, a provider could give up on a slow listing.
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
			// The cloud may have failed a step after accepting it, so it may be sent again.
			clear(sent)
		}
		if failures == attempts || !sleep(ctx, pause) {
			o.Error = err.Error()
			return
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

// advance applies one plan. It returns a [cloud.Pending] while another must follow.
// sent holds the steps that the cloud has accepted since the last failure.
func (d deleter) advance(ctx context.Context, o *Orphan, notBefore time.Time, sent map[string]bool) error {
	defer d.locker.Unlock()
	result, err := reconcile.Run(ctx, reconcile.Job{
		Locker:     d.locker,
		AlwaysLock: true,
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
		return nil
	}
	if err != nil {
		return err
	}
	for _, step := range result.Done {
		text := step.String()
		if sent[text] {
			return errors.New("the cloud accepted a change but does not show it: " + text)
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
	if result.StepErr == nil && len(result.Done) > 0 {
		// The cloud may still be working on the steps.
		return &cloud.Pending{What: "the deletion to finish"}
	}
	return result.StepErr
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
