package calls

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/time/rate"
)

// Fault is injected into the signed calls that match all of Service, Operation and Match. An empty one matches every call.
type Fault struct {
	Service, Operation string
	// Match sees the call before it has a status. It may use the cloud.
	Match func(Call) bool
	// Skip lets that many matching calls pass first.
	Skip int
	// Times is how many calls get the fault. Zero means all, until the fault is removed.
	Times int

	// Status is 500 unless set. Code and Message default to what the cloud says with that status.
	Status        int
	Code, Message string
	// Hang holds the call until the client gives up, or until the fault is removed and the call goes on.
	Hang bool
	// LoseReply carries out the call, then drops the connection, or answers with Status if that is set.
	LoseReply bool
}

type activeFault struct {
	Fault
	seen    int
	removed chan struct{}
}

// Inject activates a fault. It panics on a service or operation that does not exist, since that fault would match no call.
func (r *Recorder) Inject(fault Fault) (remove func()) {
	if fault.Service != "" && !slices.Contains(r.opts.Services, fault.Service) {
		panic(fmt.Sprintf("no service %q: use one of %v", fault.Service, r.opts.Services))
	}
	if fault.Operation != "" && !slices.Contains(r.opts.Operations, fault.Operation) {
		panic(fmt.Sprintf("no operation %q: use one of %v", fault.Operation, r.opts.Operations))
	}
	active := &activeFault{Fault: fault, removed: make(chan struct{})}
	unregister := register(&r.mu, &r.faults, active)
	return sync.OnceFunc(func() {
		unregister()
		close(active.removed)
	})
}

// Deny refuses a service ("elb") or an operation ("CreateListener"), as if the IAM policy lacked the action. Huawei
// Cloud then answers 403, and OCI 404.
func (r *Recorder) Deny(serviceOrOperation string) (allow func()) {
	if slices.Contains(r.opts.Services, serviceOrOperation) {
		return r.Inject(Fault{Service: serviceOrOperation, Status: r.opts.Denied})
	}
	return r.Inject(Fault{Operation: serviceOrOperation, Status: r.opts.Denied})
}

// SetRateLimit answers 429 to calls beyond the given number in a real second. Zero lifts the limit.
func (r *Recorder) SetRateLimit(perSecond int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limiter = nil
	if perSecond > 0 {
		r.limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
}

// faultFor returns the fault to apply to the call, or nil.
func (r *Recorder) faultFor(call Call) *activeFault {
	r.mu.Lock()
	faults, limiter := r.faults, r.limiter
	r.mu.Unlock()
	if limiter != nil && !limiter.Allow() {
		return &activeFault{Fault: Fault{Status: http.StatusTooManyRequests}}
	}
	for _, fault := range faults {
		if fault.matches(call) && r.countMatch(fault) {
			return fault
		}
	}
	return nil
}

func (r *Recorder) countMatch(fault *activeFault) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	fault.seen++
	return fault.seen > fault.Skip && (fault.Times == 0 || fault.seen <= fault.Skip+fault.Times)
}

func (f Fault) matches(call Call) bool {
	return (f.Service == "" || f.Service == call.Service) &&
		(f.Operation == "" || f.Operation == call.Operation) &&
		(f.Match == nil || f.Match(call))
}
