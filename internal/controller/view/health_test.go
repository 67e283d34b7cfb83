package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/fakecluster"
)

func TestStuckButHealthy(t *testing.T) {
	const onLease, onService = "Warning PermissionMissing on Lease", "Warning PermissionMissing on Service"
	for _, resource := range []string{"endpointslices", "nodes", "services", "configmaps"} {
		for verbs, right := range map[string]string{"list watch": "may not list " + resource, "watch": "may not watch " + resource} {
			inCluster(t, right, func(t *testing.T, c *cluster) {
				internal := fakecluster.Service(web.Namespace, "internal")
				internal.Spec.Type = corev1.ServiceTypeClusterIP
				c.client.Add(fakecluster.Service(web.Namespace, "web"), internal)
				allow := c.forbid(resource, verbs)
				c.start()
				require.ErrorContains(t, c.options.Health.Check(nil), right)

				c.client.Add(fakecluster.Service(web.Namespace, "later"))
				fakecluster.Advance(5 * time.Minute)
				want := []string{onLease, onService, onService}
				if right == "may not list services" {
					want = want[:1]
				}
				require.Equal(t, want, c.events(right))

				allow()
				require.NoError(t, c.options.Health.Check(nil))
				require.NotNil(t, c.view.Load())
				require.Empty(t, c.events(""))
			})
		}
	}
}

func TestAnOptionalRightCountsOnceItIsGranted(t *testing.T) {
	inCluster(t, "endpointslices", func(t *testing.T, c *cluster) {
		c.options.Traits.EndpointsOptional = true
		allow := c.forbid("endpointslices", "list watch")
		c.start()
		unknown := func() bool {
			snapshot, err := c.view.Load().Snapshot(t.Context(), fakecluster.Service(web.Namespace, "web"), false)
			require.NoError(t, err)
			return snapshot.EndpointsUnknown
		}
		require.True(t, unknown())
		require.NoError(t, c.options.Health.Check(nil))
		require.Equal(t, []string{"Normal PermissionMissing on Lease"}, c.events("may not list endpointslices"))

		before := c.resyncs.Load()
		allow()
		require.False(t, unknown())
		require.Greater(t, c.resyncs.Load(), before)
	})
	inCluster(t, "pods", func(t *testing.T, c *cluster) {
		c.client.Add(fakecluster.Service(web.Namespace, "web"), gatedPod("new"))
		allow := c.forbid("pods", "list watch")
		c.start()
		require.NoError(t, c.options.Health.Check(nil))
		require.Equal(t, []string{"Normal PermissionMissing on Lease"}, c.events("may not list pods"))
		allow()
		require.Equal(t, map[string]bool{"new": true}, c.view.Load().Gates.Pods(web))
	})
}
