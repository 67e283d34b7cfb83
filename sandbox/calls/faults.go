package calls

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/time/rate"
)

// Fault disturbs the signed calls that meet all of Service, Operation and Match. Those left empty match every call.
type Fault struct {
	Service, Operation string
	// Match sees the call before it has a status. It may use the cloud.
	Match func(Call) bool
	// Skip lets that many matching calls pass first.
	Skip int
	// Times is how many calls are disturbed. Zero means all, until the fault is removed.
	Times int

	// Status is 500 unless set. Code and Message default to what the cloud says with that status.
	Status        int
	Code, Message string
	// Hang holds the call until the client gives up, or until the fault is removed and the call goes on.
	Hang bool
	// LoseReply carries out the call, then drops the connection, or answers with Status if that is set.
	LoseReply bool
}

type armedFault struct {
	Fault
	seen    int
	removed chan struct{}
}

// Inject arms a fault. It panics on a service or operation that does not exist, since that fault could never strike.
func (w *Recorder) Inject(fault Fault) (remove func()) {
	if fault.Service != "" && !slices.Contains(w.opts.Services, fault.Service) {
		panic(fmt.Sprintf("no service %q: use one of %v", fault.Service, w.opts.Services))
	}
	if fault.Operation != "" && !slices.Contains(w.opts.Operations, fault.Operation) {
		panic(fmt.Sprintf("no operation %q: use one of %v", fault.Operation, w.opts.Operations))
	}
	armed := &armedFault{Fault: fault, removed: make(chan struct{})}
	delist := enlist(&w.mu, &w.faults, armed)
	return sync.OnceFunc(func() {
		delist()
		close(armed.removed)
	})
}

// Deny refuses a service ("elb") or an operation ("CreateListener"), as if the IAM policy lacked the action. Huawei
// Cloud then answers 403, and OCI 404.
func (w *Recorder) Deny(serviceOrOperation string) (allow func()) {
	if slices.Contains(w.opts.Services, serviceOrOperation) {
		return w.Inject(Fault{Service: serviceOrOperation, Status: w.opts.Denied})
	}
	return w.Inject(Fault{Operation: serviceOrOperation, Status: w.opts.Denied})
}

// SetRateLimit answers 429 to calls beyond the given number in a real second. Zero lifts the limit.
func (w *Recorder) SetRateLimit(perSecond int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limiter = nil
	if perSecond > 0 {
		w.limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
}

// faultFor returns the fault that strikes the call, or nil.
func (w *Recorder) faultFor(call Call) *armedFault {
	w.mu.Lock()
	faults, limiter := w.faults, w.limiter
	w.mu.Unlock()
	if limiter != nil && !limiter.Allow() {
		return &armedFault{Fault: Fault{Status: http.StatusTooManyRequests}}
	}
	for _, fault := range faults {
		if fault.matches(call) && w.claim(fault) {
			return fault
		}
	}
	return nil
}

func (w *Recorder) claim(fault *armedFault) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	fault.seen++
	return fault.seen > fault.Skip && (fault.Times == 0 || fault.seen <= fault.Skip+fault.Times)
}

func (f Fault) matches(call Call) bool {
	return (f.Service == "" || f.Service == call.Service) &&
		(f.Operation == "" || f.Operation == call.Operation) &&
		(f.Match == nil || f.Match(call))
}
