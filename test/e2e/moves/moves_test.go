// Package moves restores clusters and moves addresses between them, on real control planes and under load.
package moves

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
)

var previous = os.Getenv("HAWSER_PREVIOUS")

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestAddressesLast(t *testing.T) {
	if previous == "" {
		t.Skip("run make test-moves, which builds the earlier version")
	}
	harness.OnEveryCloud(t, func(t *testing.T, first *harness.Cluster) {
		a := openShop(t, first)
		a.create()
		a.await("EnsuredLoadBalancer")
		original := a.addresses()
		a.settle(original)
		a.requireServes(original)

		a.underLoad("a restore with status", original, func() { a.restore(true); a.settle(original) })
		a.underLoad("a restore without status", original, func() { a.restore(false); a.settle(original) })
		a.underLoad("a rollback after a take-over", original, func() { a.rollBackAndUpgrade(original) })

		b := openShop(t, first.AddCluster(t, "--cluster-id=second"))
		b.Controller.Options.Env = []string{"HAWSER_CLUSTER_ID=second"}
		a.underLoad("a hand-over between two clusters", original, func() { handOver(a, b, original) })

		b.destroy()
		a.adoptFromLostCluster("second", original)
		a.underLoad("a rollback after an adoption", original, func() { a.rollBackAndUpgrade(original) })

		a.deleteAll()
		out, code := a.Hawser(t, "orphans", "--cluster-id=second", "--delete", "--confirm=second")
		require.Zero(t, code, out)
		require.Empty(t, a.Simulator.Leftovers())
	}, harness.AsInstalled, func(o *harness.Options) {
		// For a while, the rebuilt cluster's new load balancers stand beside the old ones.
		o.Cloud.Quotas = sim.Quotas{EIPs: 2 * services}
		o.Controller.Args = append(o.Controller.Args, "--drift-check-period=2s")
	})
}

// handOver follows the guide: the new Services ask, and the old ones consent with the command that the new ones give.
func handOver(from, to *shop, original addresses) {
	to.create(func(s *corev1.Service) { harness.Annotate("hawser.io/transfer-from", original[s.Name][0])(s) })
	to.awaitEndpoints()
	for _, message := range to.await("EarlierLoadBalancerExists") {
		command := regexp.MustCompile("`kubectl (annotate [^`]+)`").FindStringSubmatch(message)
		require.NotNil(to.t, command, message)
		from.Run(from.t, strings.Fields(command[1])...)
	}
	to.settle(original)
	from.await("Transferred")
	to.requireServes(original)
	from.deleteAll()
	to.settle(original)
}

// destroy ends a cluster without a chance to clean up.
func (s *shop) destroy() {
	s.Controller.Kill()
	for _, node := range s.Nodes {
		require.NoError(s.t, node.Stop(s.t.Context()))
		if s.OCI != nil {
			require.NoError(s.t, s.OCI.SetInstanceState(node.Instance.ID, oci.Terminated))
		} else {
			require.NoError(s.t, s.Cloud.DeleteServer(node.Server.ID, sim.Gone))
		}
	}
}

// adoptFromLostCluster plays a rebuilt cluster, whose Services have got new addresses before anyone thinks of the old ones.
func (s *shop) adoptFromLostCluster(id string, original addresses) {
	s.create()
	s.await("EnsuredLoadBalancer")
	require.NotEqual(s.t, original, s.addresses())

	out, code := s.Hawser(s.t, "adopt", "--from-cluster", id)
	require.Equal(s.t, 1, code, out)
	require.Contains(s.t, out, "To adopt: 20.")
	require.Contains(s.t, out, "nothing was changed")
	out, code = s.Hawser(s.t, "adopt", "--from-cluster", id, "--yes")
	require.Zero(s.t, code, out)
	require.Contains(s.t, out, "Adopted: 20.")
	s.settle(original)
	s.requireServes(original)

	out, code = s.Hawser(s.t, "adopt", "--from-cluster", id, "--yes")
	require.Zero(s.t, code, out)
	require.Contains(s.t, out, "To adopt: 0. Already adopted: 20.")
	require.Contains(s.t, out, "Nothing is left of the cluster")
}

// rollBackAndUpgrade lets the earlier version check every Service, and then returns to this one.
func (s *shop) rollBackAndUpgrade(original addresses) {
	s.Restart(s.t, func() { s.Controller.Options.Binary = previous })
	s.AwaitDriftCheck(s.t)
	s.AwaitDriftCheck(s.t)
	s.await("EnsuredLoadBalancer")
	require.Equal(s.t, original, s.addresses())
	s.Restart(s.t, func() { s.Controller.Options.Binary = harness.Binary })
	s.settle(original)
}
