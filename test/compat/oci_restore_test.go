package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/test/e2e/harness"
)

// Oracle's controller finds a balancer and its group by the Service's UID, which a restore changes.
func TestOCIPeerFindsWhatHawserHasTakenOver(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		apps := s.newApps(createdByHawser("tls", "nsg", "nlb-local")...)
		s.shareSecret()
		s.swapTo(s.hawser)
		s.launch(apps...)
		for _, a := range apps {
			s.awaitReady(a)
		}
		s.Restart(t, s.restoreWithoutStatus)
		for _, a := range apps {
			s.awaitReady(a)
			require.Equal(t, a.at, s.addresses(a)[0])
		}
		s.rollBack(s.awaitEnsured)

		s.remove(apps...)
		require.Empty(t, s.OCI.Leftovers())
	})
}

// restoreWithoutStatus gives each Service a new UID.
func (s ociEnv) restoreWithoutStatus() {
	for _, a := range s.apps {
		old := s.service(a)
		s.patch(a, `[{"op":"remove","path":"/metadata/finalizers"}]`)
		require.NoError(s.t, s.services(a).Delete(background, harness.Name, metav1.DeleteOptions{}))
		backup := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: old.Name, Annotations: old.Annotations}, Spec: old.Spec}
		_, err := s.services(a).Create(background, backup, metav1.CreateOptions{})
		require.NoError(s.t, err)
	}
}
