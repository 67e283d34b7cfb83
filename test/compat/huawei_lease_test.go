package compat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

const oldPod = "master-1_0b9f2c"

// renewAsOldPod writes the second lease as the incumbent does, whoever holds it.
func renewAsOldPod(t *testing.T, c *harness.Cluster, namespace string, seconds int32, at time.Time) {
	t.Helper()
	leases := c.Client.CoordinationV1().Leases(namespace)
	spec := coordinationv1.LeaseSpec{HolderIdentity: ptr.To(oldPod), LeaseDurationSeconds: &seconds, RenewTime: &metav1.MicroTime{Time: at}}
	require.NoError(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := leases.Get(t.Context(), handover.LeaseName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: handover.LeaseName}, Spec: spec}, metav1.CreateOptions{})
		} else if err == nil {
			lease.Spec = spec
			_, err = leases.Update(t.Context(), lease, metav1.UpdateOptions{})
		}
		return err
	}))
}

func awaitHawserHolds(t *testing.T, c *harness.Cluster, namespace string) {
	t.Helper()
	poll.Until(t, "Hawser to hold the second lease", func() error {
		lease, err := c.Client.CoordinationV1().Leases(namespace).Get(t.Context(), handover.LeaseName, metav1.GetOptions{})
		if err == nil && !strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), handover.HolderPrefix) {
			return fmt.Errorf("its record is %v", &lease.Spec)
		}
		return err
	})
}

func TestSecondLease(t *testing.T) {
	c := harness.Start(t)
	c.Run(t, "create", "namespace", "huawei-cloud-provider")
	for _, namespace := range []string{"kube-system", "huawei-cloud-provider"} {
		t.Run("nothing is written while an old pod holds it in "+namespace, func(t *testing.T) {
			app := c.App(t)
			awaitHawserHolds(t, c, namespace)
			c.Restart(t, func() {
				require.Empty(t, c.Run(t, "get", "lease", "-n", namespace, handover.LeaseName, "-o=jsonpath={.spec.holderIdentity}"), "SIGTERM gives the lease up")
				renewAsOldPod(t, c, namespace, 3600, time.Now())
				c.Cloud.ResetCalls()
				app.Expose(harness.PublicIP)
			})
			message := c.Event(t, namespace, handover.LeaseName, handover.ReasonWaiting, oldPod)
			log, err := c.Controller.Log()
			require.NoError(t, err)
			require.Contains(t, log, message)
			c.Join(t, sandbox.NodeOptions{Name: "joins-" + namespace})
			require.Empty(t, c.Cloud.Writes())
			require.Empty(t, app.Service().Finalizers)

			// With a renew time in the future, Hawser can tell that the lease has expired only from the record not changing.
			renewAsOldPod(t, c, namespace, 1, time.Now().Add(time.Hour))
			app.Ready(80)
			awaitHawserHolds(t, c, namespace)
		})
	}
	t.Run("Hawser ends on losing it, and takes a lease that lapsed long ago", func(t *testing.T) {
		renewAsOldPod(t, c, "kube-system", 3600, time.Now())
		poll.Until(t, "Hawser to end", func() error {
			if err := c.Controller.Err(); err == nil || !strings.Contains(err.Error(), "has gone to "+oldPod) {
				return fmt.Errorf("its state is: %w", err)
			}
			return nil
		})
		renewAsOldPod(t, c, "kube-system", 3600, time.Now().Add(-2*time.Hour))
		require.NoError(t, c.Controller.Start(t.Context()))
		awaitHawserHolds(t, c, "kube-system")
	})
}
