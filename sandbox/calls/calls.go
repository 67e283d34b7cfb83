// Package calls records the API calls that reach a simulated cloud and injects faults into them. All clouds share it.
package calls

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxCalls bounds the log of a sandbox that stays up. Beyond it the older half is dropped.
const maxCalls = 500_000

// Call is one request that reached the cloud.
type Call struct {
	Time time.Time
	// Service is iam, ecs, vpc (which also serves EIPs), elb or nat on Huawei Cloud, and iaas, lb, nlb, identity or
	// auth on OCI.
	Service string
	// Operation is a name such as CreateListener, the same for every version of the API. It is empty if the route is
	// not published. Each cloud's Operations lists them.
	Operation    string
	Method, Path string
	Query        url.Values
	Body         string
	// Reply is the answer to a write that took effect.
	Reply string
	// AccessKey is the key that the signature names. On OCI that is a fingerprint, or the subject of a session token.
	AccessKey string
	// Status is zero if no answer was sent.
	Status int
	Code   string
	// Write is true for a call that asks for a change, whether or not it succeeds.
	Write bool
	// Applied is true for a write that took effect.
	Applied bool
}

// String leaves out the body, which may hold a private key.
func (call Call) String() string {
	target := url.URL{Path: call.Path, RawQuery: call.Query.Encode()}
	parts := []string{call.Service, call.Operation, call.Method, target.String(), strconv.Itoa(call.Status), call.Code}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// Recorder logs calls and holds the injected faults. It has its own lock so that its callbacks may read the cloud.
type Recorder struct {
	opts Options

	mu      sync.Mutex
	calls   []Call
	hooks   []*func(Call)
	faults  []*activeFault
	limiter *rate.Limiter
}

// Calls returns the calls that have ended since the last ResetCalls. Console calls are not among them.
func (r *Recorder) Calls() []Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// Writes returns those of Calls that asked for a change, refused ones included.
func (r *Recorder) Writes() []Call {
	return slices.DeleteFunc(r.Calls(), func(call Call) bool { return !call.Write })
}

// ResetCalls empties the log of calls.
func (r *Recorder) ResetCalls() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = nil
}

// OnWrite runs hook after each signed write that took effect, before the caller gets its answer. The hook may use the
// cloud. Hooks of concurrent writes run concurrently.
func (r *Recorder) OnWrite(hook func(Call)) (remove func()) {
	return register(&r.mu, &r.hooks, &hook)
}

// register adds item to a copy-on-write list, so that readers may keep using the list after they have released mu.
func register[T comparable](mu *sync.Mutex, list *[]T, item T) (remove func()) {
	mu.Lock()
	defer mu.Unlock()
	*list = append(slices.Clip(*list), item)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		*list = slices.DeleteFunc(slices.Clone(*list), func(other T) bool { return other == item })
	}
}
