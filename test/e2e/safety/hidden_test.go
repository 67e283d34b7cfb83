package safety

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestHiddenServerLosesNode(t *testing.T) {
	onHuaweiAndOCI(t, func(t *testing.T, cloud func(*harness.Options)) {
		c := harness.Start(t, cloud, withoutPods, func(o *harness.Options) {
			o.Controller.Args = append(o.Controller.Args, "--node-monitor-period=200ms", "--node-status-update-frequency=200ms")
		})
		// To the controller, a server that is hidden and one that is removed differ only in their kubelets.
		remove := func(name string) {
			if c.OCI != nil {
				require.NoError(t, c.OCI.RemoveInstance(c.Nodes[name].Instance.ID))
				return
			}
			require.NoError(t, c.Cloud.DeleteServer(c.Nodes[name].Server.ID, sim.Gone))
		}
		heartbeat := func() time.Time {
			lease, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), "node-2", metav1.GetOptions{})
			require.NoError(t, err)
			return lease.Spec.RenewTime.Time
		}

		remove("node-2")
		c.Event(t, "", "node-2", "ServerNotFound", "does not exist")
		last := heartbeat()
		poll.Until(t, "a heartbeat", func() error {
			if heartbeat().Equal(last) {
				return errors.New("there was none")
			}
			return nil
		})
		c.Restart(t, func() {
			require.NoError(t, c.Nodes["node-2"].Stop(t.Context()))
			require.NoError(t, c.Nodes["node-3"].Stop(t.Context()))
			remove("node-3")
		})
		awaitNodes(t, c, "node-1", "node-2")
		c.Event(t, "", "node-2", "ServerHidden", "kubectl delete node node-2")
	})
}

func onHuaweiAndOCI(t *testing.T, test func(t *testing.T, cloud func(*harness.Options))) {
	t.Parallel()
	for name, cloud := range map[string]func(*harness.Options){"huawei": func(*harness.Options) {}, "oci": harness.OnOCI} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cloud)
		})
	}
}
