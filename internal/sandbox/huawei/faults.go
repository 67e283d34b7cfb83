package huawei

import (
	"cmp"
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
func (c *Cloud) Inject(fault Fault) (remove func()) {
	if _, ok := inputCodes[fault.Service]; !ok && fault.Service != "" {
		panic(fmt.Sprintf("no service %q: use iam, ecs, vpc (also for EIPs), elb or nat", fault.Service))
	}
	if fault.Operation != "" && !slices.Contains(Operations(), fault.Operation) {
		panic(fmt.Sprintf("no operation %q: use one of %v", fault.Operation, Operations()))
	}
	armed := &armedFault{Fault: fault, removed: make(chan struct{})}
	delist := enlist(&c.watch.mu, &c.watch.faults, armed)
	return sync.OnceFunc(func() {
		delist()
		close(armed.removed)
	})
}

// Deny answers 403 to a service ("elb") or an operation ("CreatePublicip"), as if the IAM policy lacked the action.
func (c *Cloud) Deny(serviceOrOperation string) (allow func()) {
	if _, ok := inputCodes[serviceOrOperation]; ok {
		return c.Inject(Fault{Service: serviceOrOperation, Status: http.StatusForbidden})
	}
	return c.Inject(Fault{Operation: serviceOrOperation, Status: http.StatusForbidden})
}

// SetRateLimit answers 429 to calls beyond the given number in a real second. Zero lifts the limit.
func (c *Cloud) SetRateLimit(perSecond int) {
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	c.watch.limiter = nil
	if perSecond > 0 {
		c.watch.limiter = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
}

// faultFor returns the fault that strikes the call, or nil.
func (w *watch) faultFor(call Call) *armedFault {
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

func (w *watch) claim(fault *armedFault) bool {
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

func (f Fault) refusal(call Call) error {
	status := cmp.Or(f.Status, http.StatusInternalServerError)
	code, message := "APIGW.0201", http.StatusText(status)
	switch status {
	case http.StatusBadRequest:
		code = inputCodes[call.Service]
	case http.StatusUnauthorized:
		code = codeAuth
	case http.StatusForbidden:
		code = cmp.Or(map[string]string{serviceELB: "ELB.9802", serviceECS: "Ecs.0003"}[call.Service], "SYS.0403")
		message = fmt.Sprintf("Policy doesn't allow %s:%s to be performed.", call.Service, call.Operation)
	case http.StatusNotFound:
		code = codeUnpublished
	case http.StatusConflict:
		code = cmp.Or(map[string]string{serviceELB: codeELBConflict, serviceNAT: "NAT.0106"}[call.Service], "VPC.0512")
	case http.StatusTooManyRequests:
		code, message = codeThrottled, "The throttling threshold has been reached."
	case http.StatusGatewayTimeout:
		code, message = "APIGW.0203", "Backend timeout."
	}
	return &Error{Status: status, Code: cmp.Or(f.Code, code), Message: cmp.Or(f.Message, message)}
}
