package compat

import (
	"net/netip"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
)

const mainLease = "cloud-controller-manager"

// stop ends the controller, and deletes the leases that it leaves behind, which would take up to a minute to lapse.
func (s *testEnv) stop() {
	s.t.Helper()
	leases := []string{mainLease}
	if s.Controller.Options.Binary == s.hawser.Binary {
		_, err := s.Controller.Stop(background)
		require.NoError(s.t, err)
	} else {
		// Huawei's controller outlives SIGTERM, so the kubelet kills it too.
		s.Controller.Kill()
		leases = s.leases
	}
	for _, lease := range leases {
		if err := s.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(background, lease, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			require.NoError(s.t, err)
		}
	}
}

// swapTo changes the image. The calls to the cloud and the events on Services are then all the next controller's.
func (s *testEnv) swapTo(next sandbox.ControllerOptions) {
	s.t.Helper()
	s.stop()
	for _, a := range s.apps {
		require.NoError(s.t, s.Client.CoreV1().Events(a.namespace()).DeleteCollection(background, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	s.Simulator.ResetCalls()
	require.NoError(s.t, s.Controller.Swap(s.t.Context(), next))
}

// handOver swaps, waits until the next controller has synced each Service, and checks that it has replaced no resource
// and changed no address.
func (s *testEnv) handOver(next sandbox.ControllerOptions, awaitSync func(*app)) {
	s.t.Helper()
	before, addresses := s.stableResources(), map[*app][]netip.AddrPort{}
	for _, a := range s.apps {
		addresses[a] = s.addresses(a)
	}
	s.swapTo(next)
	for _, a := range s.apps {
		awaitSync(a)
	}
	require.Equal(s.t, before, s.stableResources())
	for _, a := range s.apps {
		require.Equal(s.t, addresses[a], s.addresses(a), a.name)
		s.client(a.at.Addr()).Answer(a.protocols[0], a.at)
	}
}

func (s *testEnv) adopt() {
	s.t.Helper()
	s.handOver(s.hawser, s.awaitReady)
}

func (s *testEnv) rollBack(awaitSync func(*app)) {
	s.t.Helper()
	s.handOver(s.incumbent, awaitSync)
}

// awaitReady waits until Hawser reports the Service as ready.
func (s *testEnv) awaitReady(a *app) {
	s.t.Helper()
	s.awaitStatus(a, "Hawser's condition", func(status corev1.ServiceStatus) bool {
		return meta.IsStatusConditionTrue(status.Conditions, "LoadBalancerReady")
	})
}

// awaitEnsured waits for the event with which an incumbent reports that it has synced the Service.
func (s *testEnv) awaitEnsured(a *app) {
	s.t.Helper()
	s.event(a, "EnsuredLoadBalancer", "")
}

// restoreWithoutStatus gives each Service a new UID.
func (s *testEnv) restoreWithoutStatus() {
	for _, a := range s.apps {
		old := s.service(a)
		s.patch(a, `[{"op":"remove","path":"/metadata/finalizers"}]`)
		require.NoError(s.t, s.services(a).Delete(background, harness.Name, metav1.DeleteOptions{}))
		backup := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: old.Name, Annotations: old.Annotations}, Spec: old.Spec}
		_, err := s.services(a).Create(background, backup, metav1.CreateOptions{})
		require.NoError(s.t, err)
	}
}
