// Package poll lets a test wait for a condition. It only sleeps between checks, so it works in a [testing/synctest]
// bubble too, where the waiting takes no real time.
package poll

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// DefaultTimeout is generous, because only a failing test waits that long.
const DefaultTimeout = time.Minute

// Options say how to wait. The zero value gives the defaults.
type Options struct {
	// Timeout is DefaultTimeout if it is zero.
	Timeout time.Duration
	// Interval is the time between two checks. If it is zero, that time grows from 1 ms to 100 ms.
	Interval time.Duration
	// Context, if set, fails the wait when it is done.
	Context context.Context
}

// Until waits until check returns nil, and otherwise fails the test with its last error.
// The check runs on the caller's goroutine, so it may fail the test at once.
func Until(t testing.TB, what string, check func() error) {
	t.Helper()
	Options{}.Until(t, what, check)
}

// UntilTrue is [Until] for a condition that has no error to report.
func UntilTrue(t testing.TB, what string, condition func() bool) {
	t.Helper()
	Options{}.UntilTrue(t, what, condition)
}

// UntilAsserted repeats check until all the assertions that it makes on its argument hold.
func UntilAsserted(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, DefaultTimeout, 50*time.Millisecond)
}

// Until is the function [Until] with these options.
func (o Options) Until(t testing.TB, what string, check func() error) {
	t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		waited := time.Since(began)
		if waited > cmp.Or(o.Timeout, DefaultTimeout) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		if o.Context != nil && o.Context.Err() != nil {
			t.Fatalf("waiting for %s: %v: %v", what, o.Context.Err(), err)
		}
		growing := min(max(time.Millisecond, waited/10), 100*time.Millisecond)
		time.Sleep(cmp.Or(o.Interval, growing))
	}
}

// UntilTrue is the function [UntilTrue] with these options.
func (o Options) UntilTrue(t testing.TB, what string, condition func() bool) {
	t.Helper()
	o.Until(t, what, func() error {
		if !condition() {
			return errors.New("it has not happened")
		}
		return nil
	})
}
