package compat

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/test/poll"
)

// TestOCIPeerServesAndCleansUp gives oracle/oci-cloud-controller-manager one Service at a time, so that every write
// belongs to that one.
func TestOCIPeerServesAndCleansUp(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		node, err := s.Client.CoreV1().Nodes().Get(t.Context(), "node-2", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, s.OCI.CompartmentID(), node.Annotations[ociCommon+"compartment-id"])
		require.Equal(t, s.OCI.Zones()[1], node.Labels[corev1.LabelTopologyZone])
		for _, sc := range ociScenarios {
			s.OCI.ResetCalls()
			a := s.newApps(sc)[0]
			s.launch(a)
			if *update {
				s.record(a)
			}
			s.remove(a)
			require.Empty(t, s.OCI.Leftovers(), sc.name)
			for _, call := range s.OCI.Calls() {
				require.Less(t, call.Status, http.StatusBadRequest, "%s: %s", sc.name, call)
			}
		}
	})
}

func TestOCIPeerAddsANewNodeToEveryService(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		s.launch(s.newApps(ociScenarios...)...)
		s.join("node-4", s.OCI.Zones()[0])
		// It may have looked at the Node before that had an address, and only a restart makes it look again.
		s.swapTo(s.incumbent)
		for _, a := range s.apps {
			poll.Until(t, "a fourth backend for "+a.name, func() error {
				for _, set := range s.balancer(a).BackendSets {
					if len(set.Backends) != 4 {
						return fmt.Errorf("%s has %d", set.Name, len(set.Backends))
					}
				}
				return nil
			})
			s.requireServes(a)
		}
	})
}
