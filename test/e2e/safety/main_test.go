// Package safety tests what the process as a whole must never do: write after it has stopped leading,
// empty a cluster, or give away a secret.
package safety

import (
	"os"
	"testing"

	"hawser.io/hawser/test/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// start returns a cluster that runs no pods, with a lease that a busy machine does not lose by accident.
func start(t *testing.T, args []string, configLines ...string) *harness.Cluster {
	t.Helper()
	return harness.Start(t, withoutPods, func(o *harness.Options) {
		o.Controller.ConfigLines = configLines
		o.Controller.Args = append(o.Controller.Args, "--leader-elect-lease-duration=7s", "--leader-elect-renew-deadline=6s")
		o.Controller.Args = append(o.Controller.Args, args...)
	})
}

func withoutPods(o *harness.Options) {
	o.Cluster.ControlPlane.NoControllerManager, o.Cluster.ControlPlane.NoScheduler = true, true
}
