// Package election adds three things to the framework's leader election, which offers no hook for them:
// writes stop as soon as the lease is stale, a leader that stops releases its lease, and a standby sees that soon.
// It learns the state of the election from the requests that the framework makes.
package election

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloudapi/transport"
)

// agentSuffix ends the user agent of client-go's leader election.
const agentSuffix = "/leader-election"

// ErrLeaseLost means that another replica may have led since this one did. This one's caches and plans are then stale,
// so it must not lead again.
var ErrLeaseLost = errors.New("this replica has lost its lease")

// Options describe the election.
type Options struct {
	// Namespace and Name are those of the main lease.
	Namespace, Name string
	// These are the flags of the same names. The framework must run with [StandbyPeriod] in place of RetryPeriod.
	RenewDeadline, RetryPeriod time.Duration
	// Cancel ends the context that [Observe] was given.
	Cancel context.CancelCauseFunc
}

// Observer follows this process's part in the election.
type Observer struct {
	// Fence lets writes through while the lease is fresh.
	Fence *transport.Fence

	options Options
	leading context.Context
	// inFlight counts the election's requests, so that none outlasts the release.
	inFlight sync.WaitGroup

	mu sync.Mutex
	// held maps each lease that this process has won to its holder identity. Leader migration uses two leases.
	held     map[string]string
	released bool
}

// Observe returns an Observer for a process that leads until ctx ends, at the latest.
func Observe(ctx context.Context, o Options) *Observer {
	return &Observer{Fence: transport.NewFence(ctx, o.Namespace+"/"+o.Name), options: o, leading: ctx, held: map[string]string{}}
}

// Wrap must wrap every Kubernetes client of the process. It observes the election's requests and fences all others.
func (o *Observer) Wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper{observer: o, next: next, fenced: o.Fence.Wrap(next)}
}

type roundTripper struct {
	observer     *Observer
	next, fenced http.RoundTripper
}

func (r roundTripper) WrappedRoundTripper() http.RoundTripper { return r.next }

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.UserAgent(), agentSuffix) {
		return r.fenced.RoundTrip(request)
	}
	if !r.observer.begin() {
		// The process is about to end. An error would only be logged.
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	renews := request.Method == http.MethodPut && r.observer.holds(path.Base(request.URL.Path))
	response, err := r.observe(request)
	if renews && err == nil && response.StatusCode/100 == 2 {
		r.observer.paceRenewals(request.Context())
	}
	return response, err
}

// observe sends a request of the election, which begin has admitted.
func (r roundTripper) observe(request *http.Request) (*http.Response, error) {
	defer r.observer.inFlight.Done()
	began := time.Now()
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodGet && response.StatusCode == http.StatusNotFound {
		r.observer.onRead(path.Base(request.URL.Path), "")
	}
	if response.StatusCode/100 != 2 {
		return response, nil
	}
	lease, err := leaseIn(response)
	if err != nil {
		return nil, fmt.Errorf("reading the lease: %w", err)
	}
	if request.Method == http.MethodGet {
		r.observer.onRead(lease.Name, Holder(lease))
	} else {
		r.observer.onWrite(lease, began)
	}
	return response, nil
}

// leaseIn leaves the body for the client to read again.
func leaseIn(response *http.Response) (*coordinationv1.Lease, error) {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	lease := &coordinationv1.Lease{}
	return lease, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, lease)
}

// Holder is empty for a lease that is free.
func Holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// Duration is how long a lease lasts without a renewal.
func Duration(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// begin reports whether the election may make another request. During shutdown, a leader
// goes on renewing until it releases the lease, and a standby must not win it.
func (o *Observer) begin() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.released || o.leading.Err() != nil && len(o.held) == 0 {
		return false
	}
	o.inFlight.Add(1)
	return true
}

func (o *Observer) holds(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, held := o.held[name]
	return held
}

// onRead detects a lost lease. The election reads a lease before it takes it back, so this keeps a process from leading
// twice.
func (o *Observer) onRead(name, holder string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	identity, held := o.held[name]
	if held && holder != identity {
		clear(o.held)
		o.options.Cancel(fmt.Errorf("%w: the holder of %s/%s is now %q", ErrLeaseLost, o.options.Namespace, name, holder))
	}
}

func (o *Observer) onWrite(lease *coordinationv1.Lease, began time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held[lease.Name] = Holder(lease)
	o.Fence.Renewed(lease.Namespace+"/"+lease.Name, transport.Renewal{Began: began, Duration: Duration(lease), Deadline: o.options.RenewDeadline})
}

// Release ends the renewals and frees the leases that this process holds. Its writers must have stopped.
func (o *Observer) Release(ctx context.Context, client coordinationclient.LeasesGetter) {
	o.mu.Lock()
	o.released = true
	o.mu.Unlock()
	// The election's own timeout bounds this wait.
	o.inFlight.Wait()
	o.mu.Lock()
	held := maps.Clone(o.held)
	o.mu.Unlock()
	for name, identity := range held {
		Release(ctx, client.Leases(o.options.Namespace), name, identity)
	}
}
