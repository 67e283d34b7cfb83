package bench

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/e2e/harness"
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
	// remark is a further figure that only this work has.
	remark string
}

// measure runs ask, and waits until the cluster and the cloud hold all that has been asked for.
func (s *testEnv) measure(ask func()) result {
	s.t.Helper()
	return s.measureUntil(ask, s.verify)
}

// measureUntil runs ask and waits until check passes. It must still pass when the trailing calls have ended.
func (s *testEnv) measureUntil(ask func(), check func() error) result {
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
	done := s.await("the end state", check)
	r.took = done.Sub(r.began)
	last := s.settle()
	require.NoError(s.t, check(), "the end state did not last")
	require.Empty(s.t, s.CloudProxy.RefusedHosts())

	r.calls = slices.DeleteFunc(s.Simulator.Calls(), func(call calls.Call) bool {
		return call.Time.Before(r.began) || call.Time.After(done) && call.Time.After(last)
	})
	slices.SortStableFunc(r.calls, byTime)
	r.connections, r.usage = s.CloudProxy.Connections()-connections, s.usage()
	r.usage.CPU -= before.CPU
	return r
}

// command measures a whole run of one of Hawser's commands, which must succeed, and returns what it printed.
// The calls include those that the controller makes meanwhile.
func (s *testEnv) command(args ...string) (_ result, output string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), harness.Binary,
		slices.Concat(args[:1], []string{"--cloud-config", s.controller.ConfigFile, "--kubeconfig", s.ControllerKubeconfig}, args[1:])...)
	cmd.Env = s.controller.Env()
	connections := s.CloudProxy.Connections()
	s.Simulator.ResetCalls()
	r := result{began: time.Now()}
	printed, err := cmd.CombinedOutput()
	r.took = time.Since(r.began)
	require.NoError(s.t, err, "hawser %s:\n%s", args[0], printed)
	r.calls, r.connections = s.Simulator.Calls(), s.CloudProxy.Connections()-connections
	slices.SortStableFunc(r.calls, byTime)
	// Linux counts the memory of the parent into a child's peak, so a command's is left out.
	r.usage.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return r, string(printed)
}

func byTime(a, b calls.Call) int { return a.Time.Compare(b.Time) }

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
	return strings.TrimSpace(fmt.Sprintf("%s, %d reads, %d writes, %d of them throttled, CPU %s. %s",
		seconds(r.took), r.reads(), r.writes(), r.refused(), seconds(r.usage.CPU), r.remark))
}
