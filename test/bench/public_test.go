package bench

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/e2e/harness"
)

// publicSeries creates Services with one port and an EIP each.
func publicSeries(n size) series {
	services := n.of(200)
	title := fmt.Sprintf("%d public Services with one port", services)
	return series{unprobed, []work{{"public", title, publicServices(services), publicFloor(services)}}, true}
}

// deletionSeries is not compared. The incumbent lists the members to delete through ELB v2, where the simulated cloud
// shows no dedicated load balancer.
func deletionSeries(n size) series {
	services := n.of(200)
	run := func(s *testEnv) result {
		publicServices(services)(s)
		return deleteServices(s)
	}
	return series{unprobed, []work{{"delete", fmt.Sprintf("Deleting those %d", services), run, deletionFloor(services)}}, false}
}

// publicFloor is the time to allocate an EIP and see it ready, the chain of creationFloor, and the wait at the rate
// limit for each Service's listener, pool, health check and members.
func publicFloor(services int) floor {
	return func(cloud timings) time.Duration {
		return cloud.provision + cloud.latency + creationFloor(cloud) + atClientLimit(4*services)
	}
}

// deletionFloor is this chain: read the marks, and delete the pool, the listener, the load balancer and the EIP.
// With many Services, the three deletes that go to ELB wait at the rate limit instead.
func deletionFloor(services int) floor {
	return func(cloud timings) time.Duration {
		return max(5*cloud.latency, 2*cloud.latency+atClientLimit(3*services))
	}
}

func publicServices(n int) func(*testEnv) result {
	return func(s *testEnv) result {
		r := s.measureUntil(func() { s.expose(serviceNames(n), harness.PublicIP, firstPortOnly) }, s.verifyPublic)
		if updates := count(r.calls, func(call calls.Call) bool { return call.Operation == "UpdateHealthMonitor" }); updates > 0 {
			r.remark = fmt.Sprintf("%d calls, or %d without the writes that end the fast first probe.", len(r.calls), len(r.calls)-updates)
		}
		return r
	}
}

func firstPortOnly(service *corev1.Service) { service.Spec.Ports = service.Spec.Ports[:1] }

// verifyPublic also checks that each Service has published an EIP, and that there is no other.
func (s *testEnv) verifyPublic() error {
	if err := s.verify(); err != nil {
		return err
	}
	state := s.Cloud.State()
	for name := range s.backends {
		service, err := s.services.Get(name)
		if err != nil {
			return err
		}
		address := service.Status.LoadBalancer.Ingress[0].IP
		if eip := state.LoadBalancer(address).EIP; eip == nil || eip.Address.String() != address {
			return fmt.Errorf("the address %s of the Service %s is no EIP", address, name)
		}
	}
	if len(state.EIPs) != len(s.backends) {
		return fmt.Errorf("%d Services have %d EIPs", len(s.backends), len(state.EIPs))
	}
	return nil
}

// deleteServices deletes every Service that the works before it have made. It suits either cloud.
func deleteServices(s *testEnv) result {
	names := slices.Sorted(maps.Keys(s.backends))
	clear(s.backends)
	return s.measureUntil(func() {
		inParallel(s, names, func(name string) error {
			return s.Client.CoreV1().Services(namespace).Delete(s.t.Context(), name, metav1.DeleteOptions{})
		})
	}, s.verifyNothingLeft)
}

// verifyNothingLeft checks that no Service of type LoadBalancer exists, and that the cloud has nothing that was made for one.
func (s *testEnv) verifyNothingLeft() error {
	services, err := s.services.List(labels.Everything())
	if err != nil {
		return err
	}
	for _, service := range services {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return fmt.Errorf("the Service %s still exists", service.Name)
		}
	}
	if left := s.Simulator.Leftovers(); len(left) > 0 {
		return fmt.Errorf("the cloud still has %s, and %d more", left[0], len(left)-1)
	}
	return nil
}

func TestPublicServicesAndTheirDeletionTakeFewCalls(t *testing.T) {
	services := tenth.of(200)
	s := newTestEnv(t, tenNodes, hawser(), timings{})
	got := publicServices(services)(s)
	// The seventh write ends the fast first probe.
	require.LessOrEqual(t, got.writes(), 7*services, got.byOperation())
	require.LessOrEqual(t, got.reads()-count(got.calls, s.cloud.refreshes), 30+2*services, got.byOperation())

	got = deleteServices(s)
	require.Equal(t, 4*services, count(got.calls, func(call calls.Call) bool { return call.Method == http.MethodDelete }), got.byOperation())
	require.LessOrEqual(t, got.writes(), 5*services, got.byOperation())
	// On an instant cloud few reads meet, so test/status counts those that are shared.
	require.LessOrEqual(t, got.reads()-count(got.calls, s.cloud.refreshes), 19*services/2, got.byOperation())
}
