package status

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox/calls"
)

const foreignClass = "example.com/other"

// vanish removes a Service whatever its finalizers, as the fake API server does.
func (f *fixture) vanish(name string) *corev1.Service {
	s := f.get(name)
	require.NoError(f.t, f.client.CoreV1().Services(namespace).Delete(f.t.Context(), name, metav1.DeleteOptions{}))
	synctest.Wait()
	return s
}

// restored is a Service as a backup tool creates it.
func restored(s *corev1.Service, withStatus bool) *corev1.Service {
	s = s.DeepCopy()
	s.UID, s.ResourceVersion, s.DeletionTimestamp, s.Finalizers = types.UID(uuid.NewString()), "", nil, nil
	if !withStatus {
		s.Status = corev1.ServiceStatus{}
	}
	return s
}

func (f *fixture) put(s *corev1.Service) {
	_, err := f.client.CoreV1().Services(namespace).Create(f.t.Context(), s, metav1.CreateOptions{})
	require.NoError(f.t, err)
	synctest.Wait()
}

func (f *fixture) balancers() int {
	n, _ := f.holds()
	return n
}

func (f *fixture) refuseDeletes() (mend func()) {
	return f.Simulator.Inject(calls.Fault{Match: func(c calls.Call) bool { return c.Method == http.MethodDelete }})
}

func TestSuccessorWaits(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		mend := f.refuseDeletes()
		f.edit("web", func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) })
		f.pass(time.Minute)
		f.put(restored(f.vanish("web"), false))
		f.pass(3 * time.Minute)
		f.requireReady("web")
		require.Equal(t, 2, f.balancers())

		mend()
		f.pass(longEnough)
		f.requireReady("web")
		require.Equal(t, 1, f.balancers(), "the earlier one is still cleaned up")
	})
}

func TestADeletionStopsWhenTheServiceComesBackWithItsAddress(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web", f.public...)
		mend := f.Simulator.Inject(calls.Fault{Match: func(c calls.Call) bool { return c.Write }, Status: http.StatusConflict})
		before := f.vanish("web")
		f.pass(time.Minute)
		f.put(restored(before, true))
		f.pass(time.Minute)
		mend()
		f.Writes()
		f.pass(longEnough)
		require.NotContains(t, strings.Join(f.Writes(), " "), "Delete")
		f.requireReady("web")
		require.Equal(t, before.Status.LoadBalancer, f.get("web").Status.LoadBalancer)
	})
}

func TestAServiceThatIsReplacedUnseenLosesNothing(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web", f.public...)
		before, resources := f.get("web").Status.LoadBalancer, len(f.Simulator.Leftovers())
		// An informer that lists a restored cluster reports the new UID as an update.
		f.edit("web", func(s *corev1.Service) { *s = *restored(s, false) })
		f.pass(longEnough)
		f.requireReady("web")
		require.Equal(t, before, f.get("web").Status.LoadBalancer)
		require.Len(t, f.Simulator.Leftovers(), resources)
	})
}

func TestClassHandOver(t *testing.T) {
	theirs := corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "198.51.100.7"}}}
	handOver := func(s *corev1.Service) { s.Spec.LoadBalancerClass, s.Status.LoadBalancer = new(foreignClass), theirs }
	for name, act := range map[string]func(*fixture){
		"while down": func(f *fixture) {
			f.stop()
			f.edit("web", handOver)
			f.start()
		},
		"while deleting": func(f *fixture) {
			f.edit("web", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
			f.edit("web", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeLoadBalancer; handOver(s) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(t *testing.T, f *fixture) {
				before := f.Simulator.Leftovers()
				f.serve("web", f.public...)
				act(f)
				f.pass(longEnough)
				require.ElementsMatch(t, before, f.Simulator.Leftovers())
				s := f.get("web")
				require.Empty(t, s.Finalizers)
				require.Empty(t, s.Status.Conditions)
				require.Equal(t, theirs, s.Status.LoadBalancer, "the address is the other controller's")
			})
		})
	}
}

func TestAnotherControllersServiceIsLeftAlone(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		s := f.Service("web").Service
		s.Spec.LoadBalancerClass, s.Finalizers = new(foreignClass), []string{"service.kubernetes.io/load-balancer-cleanup"}
		s.Status.Conditions = []metav1.Condition{{Type: "LoadBalancerReady", Status: metav1.ConditionTrue, Reason: "Provisioned"}}
		f.put(s)
		f.pass(longEnough)
		require.Equal(t, s.Finalizers, f.get("web").Finalizers)
		require.Equal(t, s.Status, f.get("web").Status)
	})
}

func TestAPauseJustBeforeAServiceGoesIsHonoured(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		// The Service's worker is busy, so no sync sees the pause.
		resume := f.Simulator.Inject(calls.Fault{Match: func(c calls.Call) bool { return c.Write }, Hang: true})
		f.exclude("node-3")
		f.pass(2 * time.Second)
		f.annotate("web", "hawser.io/paused", "true")
		f.vanish("web")
		resume()
		f.pass(longEnough)
		require.Equal(t, 1, f.balancers())
	})
}

func TestADeletionStopsWhenTheServiceComesBackWithItsUID(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		mend := f.Simulator.Inject(calls.Fault{Match: func(c calls.Call) bool { return c.Write }, Status: http.StatusConflict})
		before := f.vanish("web")
		f.pass(time.Minute)
		// The snapshot of etcd is from before the Service had an address.
		before.Status = corev1.ServiceStatus{}
		f.put(before)
		f.pass(time.Minute)
		mend()
		f.Writes()
		f.pass(longEnough)
		require.Empty(t, f.Writes())
		f.requireReady("web")
	})
}
