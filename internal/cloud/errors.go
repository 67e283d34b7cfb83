package cloud

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Kind says what a failed cloud call means for the caller.
type Kind int

const (
	// OutcomeUnknown is a timeout, a broken connection or a server fault: a write may have happened. As the zero value,
	// it is the safe default for an unclassified error.
	OutcomeUnknown Kind = iota
	// NotFound means that the resource's own API says it does not exist. No other 404 counts.
	NotFound
	// NotOffered means that this cloud lacks the route or feature. It says nothing about the resource.
	NotOffered
	// Unauthenticated is a refused key, signature or clock.
	Unauthenticated
	// Forbidden is a missing permission.
	Forbidden
	// Throttled is a rate limit.
	Throttled
	// QuotaExceeded needs action by the account's owner.
	QuotaExceeded
	// Conflict is a resource that is busy or held by something else.
	Conflict
	// Invalid is a request that the cloud will never accept as it stands.
	Invalid
)

func (k Kind) String() string {
	return [...]string{
		"unclear", "not_found", "not_offered", "unauthenticated", "forbidden", "throttled", "quota", "conflict", "invalid",
	}[k]
}

// Error is a failed cloud call. It never holds credentials or signed headers.
type Error struct {
	Kind Kind
	// Op is the service and call, such as "elb CreateListener".
	Op string
	// Status is the HTTP status, or 0 if no reply came.
	Status    int
	Code      string
	Message   string
	RequestID string
	// Remedy, if known, tells the operator what to do.
	Remedy string
	// Err is the cause when no reply came.
	Err error
}

func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(e.Op + ":")
	if e.Status != 0 {
		fmt.Fprintf(&b, " HTTP %d", e.Status)
	}
	if e.Code != "" {
		b.WriteString(" " + e.Code)
	}
	if e.Message != "" {
		b.WriteString(" " + e.Message)
	}
	if e.Err != nil {
		b.WriteString(" " + e.Err.Error())
	}
	if e.RequestID != "" {
		fmt.Fprintf(&b, " (request %s)", e.RequestID)
	}
	if e.Remedy != "" {
		b.WriteString("; " + e.Remedy)
	}
	return b.String()
}

func (e *Error) Unwrap() error { return e.Err }

// Is reports whether err is a cloud error of one of the kinds.
func Is(err error, kinds ...Kind) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(kinds, e.Kind)
}

// Ignore returns nil if err is a cloud error of one of the kinds, else err.
func Ignore(err error, kinds ...Kind) error {
	if Is(err, kinds...) {
		return nil
	}
	return err
}

// perAttempt matches the request id and the local end of the connection.
var perAttempt = regexp.MustCompile(` \(request [^)]*\)|[0-9a-f.:\[\]]+:\d+->`)

// Describe returns an error's text without the parts that change between attempts, so that a repeated fault reads the same.
func Describe(err error) string { return perAttempt.ReplaceAllString(err.Error(), "") }

// Pending is the error for "not yet": nothing failed, and the work is requeued after a delay. A planner that still has
// addresses or problems to report puts it in [Plan.Waiting] instead.
type Pending struct {
	// What completes the sentence "waiting for ...".
	What  string
	After time.Duration
	// Paced is set if After already grows with the wait, so that the core adds no back-off.
	Paced bool
}

func (p *Pending) Error() string { return "waiting for " + p.What }

// IsPending reports whether err wraps a [Pending].
func IsPending(err error) bool {
	_, pending := errors.AsType[*Pending](err)
	return pending
}
