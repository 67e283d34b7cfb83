package safety

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func holder(t *testing.T, c *harness.Cluster) string {
	lease, err := c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "cloud-controller-manager", metav1.GetOptions{})
	require.NoError(t, err)
	return *lease.Spec.HolderIdentity
}

func awaitSuccessor(t *testing.T, c *harness.Cluster, former string) {
	t.Helper()
	poll.Until(t, "the standby to lead", func() error {
		if now := holder(t, c); now == former || now == "" {
			return fmt.Errorf("the holder is %q", now)
		}
		return nil
	})
}

// The soak freezes leaders on Huawei Cloud too.
func TestDeposedLeaderWrites(t *testing.T) {
	t.Parallel()
	var tap *harness.Tap
	var direct sandbox.ControllerOptions
	c := harness.Start(t, harness.OnOCI, withoutPods, func(o *harness.Options) {
		o.Controller.Args = append(o.Controller.Args, "--leader-elect-lease-duration=7s", "--leader-elect-renew-deadline=6s", "--leader-elect-retry-period=500ms")
		o.Prepare = func(c *harness.Cluster) {
			direct = c.Controller.Options
			tap = harness.NewTap(t, c.Sandbox, direct)
			c.Controller.Options = tap.Options
		}
	})
	a, former, identity := c.App(t), c.Controller, holder(t, c)
	a.Expose()
	a.Ready(80)
	standby, err := c.StartController(t.Context(), direct)
	require.NoError(t, err)

	// The former leader is not to learn of its successor, so that only its own clock can stop it.
	require.NoError(t, former.Freeze())
	tap.HoldLeases.Store(true)
	awaitSuccessor(t, c, identity)
	require.NoError(t, standby.Freeze())
	stopAudit := tap.Audit()
	// This is work for the Service controller and for the framework's node controller.
	a.Edit(harness.Port("TCP", 81))
	_, err = c.AddNode(t.Context(), sandbox.NodeOptions{Name: "late"})
	require.NoError(t, err)
	require.NoError(t, former.Thaw())
	code, err := former.Wait(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, code)
	assert.Empty(t, stopAudit())

	// The standby has been frozen past its own lease by now.
	standby.Kill()
	c.Controller = standby
	standby.Options.Args = append(slices.Clip(direct.Args), "--leader-elect=false")
	require.NoError(t, standby.Start(t.Context()))
	a.Delete()
}

// Huawei Cloud has no idempotency token, so only the hand-over keeps a create from being doubled.
func TestLeaseNotReleased(t *testing.T) {
	t.Parallel()
	// No lease lapses during this test, so only a release lets the standby lead.
	c := harness.Start(t, withoutPods, func(o *harness.Options) {
		o.Controller.Args = append(o.Controller.Args, "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30s", "--leader-elect-retry-period=200ms")
	})
	a, former, identity := c.App(t), c.Controller, holder(t, c)
	standby, err := c.StartController(t.Context(), former.Options)
	require.NoError(t, err)

	t.Log("a standby that stops leaves the lease alone")
	_, err = standby.Stop(t.Context())
	require.NoError(t, err)
	require.Equal(t, identity, holder(t, c))
	require.NoError(t, standby.Start(t.Context()))

	t.Log("the leader is stopped while the cloud works on its create")
	arrived, resume := holdCreate(t, c)
	a.Expose()
	<-arrived
	var stopping sync.WaitGroup
	stopping.Go(func() {
		code, err := former.Stop(t.Context())
		assert.NoError(t, err)
		assert.Zero(t, code)
	})
	poll.Until(t, "the signal to arrive", func() error {
		if _, err := former.Get(t.Context(), "/healthz"); err == nil {
			return errors.New("the leader still serves")
		}
		return nil
	})
	assert.Equal(t, identity, holder(t, c))
	resume()
	stopping.Wait()
	c.Controller = standby
	require.NotEqual(t, identity, holder(t, c))
	a.Ready(80)
	creates := slices.DeleteFunc(c.Simulator.Writes(), func(call calls.Call) bool { return call.Operation != "CreateLoadBalancer" })
	assert.Len(t, creates, 1)
}

// holdCreate keeps the cloud from acting on a CreateLoadBalancer until resume.
func holdCreate(t *testing.T, c *harness.Cluster) (arrived <-chan struct{}, resume func()) {
	held, open := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held) })
	resume = sync.OnceFunc(func() { close(open) })
	t.Cleanup(resume)
	t.Cleanup(c.Simulator.Inject(calls.Fault{Operation: "CreateLoadBalancer", Match: func(calls.Call) bool {
		hold()
		<-open
		return false
	}}))
	return held, resume
}
