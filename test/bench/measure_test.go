package bench

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
)

// result is one verified run of a work.
type result struct {
	began time.Time
	// asked is how long the requests to the API server took, and took how long it was until the end state held.
	asked, took time.Duration
	// calls are in the order in which they began.
	calls       []calls.Call
	connections int
	usage       sandbox.Usage
	// limited is true if the cloud had callLimit.
	limited bool
	// delays are those of single changes, in a work that makes many.
	delays []time.Duration
}

// measure runs ask and waits for the end state, which must still hold when the trailing calls have ended.
func (s *testEnv) measure(ask func()) result {
	s.t.Helper()
	var before sandbox.Usage
	if s.controller.Err() == nil {
		before = s.usage()
	}
	connections := s.CloudProxy.Connections()
	s.Simulator.ResetCalls()
	r := result{began: time.Now()}
	ask()
	r.asked = time.Since(r.began)
	done := s.await("the end state", s.verify)
	r.took = done.Sub(r.began)
	last := s.settle()
	require.NoError(s.t, s.verify(), "the end state did not last")
	require.Empty(s.t, s.CloudProxy.RefusedHosts())

	r.calls = slices.DeleteFunc(s.Simulator.Calls(), func(call calls.Call) bool {
		return call.Time.Before(r.began) || call.Time.After(done) && call.Time.After(last)
	})
	slices.SortStableFunc(r.calls, func(a, b calls.Call) int { return a.Time.Compare(b.Time) })
	r.connections, r.usage = s.CloudProxy.Connections()-connections, s.usage()
	r.usage.CPU -= before.CPU
	return r
}

// usage is zero outside the benchmark, so that the ordinary tests do not need Linux.
func (s *testEnv) usage() sandbox.Usage {
	s.t.Helper()
	if !*measure && !*scale {
		return sandbox.Usage{}
	}
	usage, err := s.controller.Usage()
	require.NoError(s.t, err)
	return usage
}

func count(all []calls.Call, match func(calls.Call) bool) (n int) {
	for _, call := range all {
		if match(call) {
			n++
		}
	}
	return n
}

func throttled(call calls.Call) bool { return call.Status == http.StatusTooManyRequests }

func (r result) writes() int  { return count(r.calls, func(call calls.Call) bool { return call.Write }) }
func (r result) reads() int   { return len(r.calls) - r.writes() }
func (r result) refused() int { return count(r.calls, throttled) }

func (r result) String() string {
	return fmt.Sprintf("%s, %d reads, %d writes, %d of them throttled", seconds(r.took), r.reads(), r.writes(), r.refused())
}
