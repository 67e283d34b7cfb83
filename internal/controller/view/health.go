package view

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
)

const (
	healthPeriod = time.Second
	// remindAfter repeats an event before the API server forgets it, which by default takes an hour.
	remindAfter = 30 * time.Minute
)

// Health says whether the View can follow the cluster. It exists before the View does, since Start may be what is stuck.
type Health struct {
	mu  sync.Mutex
	err error
}

// Check is a check for /healthz.
func (h *Health) Check(*http.Request) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

func (h *Health) set(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = err
}

// stuck returns the failures of the listings without which Services cannot be served.
func (v *View) stuck() error {
	failures := []error{v.services.Err(), v.Defaults.Err()}
	if nodes, ok := v.Nodes.(interface{ Err() error }); ok {
		failures = append(failures, nodes.Err())
	}
	if !v.endpointsUnknown() {
		failures = append(failures, v.slices.Err())
	}
	return errors.Join(failures...)
}

// featuresOff describes what is switched off for lack of an optional permission.
func (v *View) featuresOff() (messages []string) {
	if err := v.slices.Err(); err != nil && v.endpointsUnknown() {
		messages = append(messages, fmt.Sprint("Backends are chosen without regard to pods: ", err))
	}
	if err := v.Gates.Err(); err != nil {
		messages = append(messages, fmt.Sprint("Pods with a readiness gate may not turn ready: ", err))
	}
	return messages
}

// notice is a message about a Service, or about the controller if uid is empty.
type notice struct {
	uid     types.UID
	message string
}

// healthReporter sends each notice once, and repeats it while it is true.
type healthReporter struct {
	*View
	log klog.Logger
	// sent holds when each notice of the last round was sent, and current those of this round.
	sent, current map[notice]time.Time
}

// watchHealth reports failing listings until ctx ends. It calls all when endpoints become known or unknown.
func (v *View) watchHealth(ctx context.Context, all func()) {
	r := healthReporter{View: v, log: klog.FromContext(ctx)}
	tick := time.Tick(healthPeriod)
	wasUnknown := v.endpointsUnknown()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		r.report()
		if v.endpointsUnknown() != wasUnknown {
			wasUnknown = !wasUnknown
			all()
		}
	}
}

func (r *healthReporter) report() {
	r.sent, r.current = r.current, map[notice]time.Time{}
	lease := &corev1.ObjectReference{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: r.Lease.Namespace, Name: r.Lease.Name}
	for _, message := range r.featuresOff() {
		if r.due(notice{message: message}) {
			r.log.Info(message)
			r.Recorder.Event(lease, corev1.EventTypeNormal, string(cloud.ReasonPermission), message)
		}
	}
	err := r.stuck()
	if err == nil && r.Health.Check(nil) != nil {
		r.log.Info("Following the cluster again")
	}
	r.Health.set(err)
	if err == nil {
		return
	}
	reason := cloud.ReasonSyncFailed
	if apierrors.IsForbidden(err) {
		reason = cloud.ReasonPermission
	}
	message := fmt.Sprint("Hawser cannot follow the cluster, so load balancers may be missing or out of date: ", err)
	if r.due(notice{message: message}) {
		r.log.Error(err, "Cannot follow the cluster; retrying")
		r.Recorder.Event(lease, corev1.EventTypeWarning, string(reason), message)
	}
	for _, service := range r.Services() {
		if r.whyUnserved(service) == "" && r.due(notice{service.UID, message}) {
			r.Recorder.Event(service, corev1.EventTypeWarning, string(reason), message)
		}
	}
}

// due records that a notice is true, and reports whether to send it now.
func (r *healthReporter) due(n notice) bool {
	if time.Since(r.sent[n]) < remindAfter {
		r.current[n] = r.sent[n]
		return false
	}
	r.current[n] = time.Now()
	return true
}
