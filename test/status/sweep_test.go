package status

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/controller/service"
)

// sweeps covers several searches for orphans, and the deletions that follow.
const sweeps = 40 * time.Minute

func sweeping(minAge time.Duration) func(*service.Options) {
	return func(o *service.Options) { o.DeleteOrphans, o.OrphanMinAge = true, minAge }
}

// orphan removes a Service while no controller runs, and leaves the controller stopped.
func (f *fixture) orphan(name string) *corev1.Service {
	f.stop()
	return f.vanish(name)
}

func TestSweepAfterRestore(t *testing.T) {
	// The other Services get no load balancer, so that the count shows what the sweep did.
	other := func(s *corev1.Service, change func(s *corev1.Service, address string)) *corev1.Service {
		address := s.Status.LoadBalancer.Ingress[0].IP
		s = restored(s, false)
		s.Name, s.Spec.LoadBalancerClass = "other", new(foreignClass)
		change(s, address)
		return s
	}
	for name, restore := range map[string]func(*corev1.Service) *corev1.Service{
		"namesake": func(s *corev1.Service) *corev1.Service { return restored(s, false) },
		"loadBalancerIP": func(s *corev1.Service) *corev1.Service {
			return other(s, func(s *corev1.Service, address string) { s.Spec.LoadBalancerIP = address })
		},
		"annotation": func(s *corev1.Service) *corev1.Service {
			return other(s, func(s *corev1.Service, address string) {
				s.Annotations = map[string]string{"example.com/targets": `["` + address + `"]`}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(t *testing.T, f *fixture) {
				before := f.Simulator.Leftovers()
				f.serve("web", f.public...)
				served, earlier := f.Simulator.Leftovers(), f.orphan("web")
				user := restore(earlier)
				f.put(user)
				f.restartWith(sweeping(0))
				f.pass(sweeps)
				if user.Name == earlier.Name {
					// The same resources are there, with the new Service's mark.
					for i := range served {
						served[i] = strings.ReplaceAll(served[i], string(earlier.UID), string(user.UID))
					}
				}
				require.Subset(t, f.Simulator.Leftovers(), served)

				f.vanish(user.Name)
				f.pass(sweeps)
				require.ElementsMatch(t, before, f.Simulator.Leftovers(), "nothing names it any more")
			})
		})
	}
}

func TestAnOrphansAgeCountsFromWhenItWasFound(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		f.orphan("web")
		f.pass(time.Hour)
		f.restartWith(sweeping(20 * time.Minute))
		f.pass(20 * time.Minute)
		require.Equal(t, 1, f.balancers())
		f.pass(20 * time.Minute)
		require.Zero(t, f.balancers())
	})
}

func TestSweepUnguarded(t *testing.T) {
	withAGivenID := func(o *service.Options) { sweeping(0)(o); o.ClusterIDGiven = true }
	t.Run("nothing here has the id", func(t *testing.T) {
		onEveryCloud(t, func(t *testing.T, f *fixture) {
			f.serve("theirs")
			f.orphan("theirs")
			f.restartWith(withAGivenID)
			f.pass(sweeps)
			require.Equal(t, 1, f.balancers())
		})
	})
	t.Run("it forwards to servers of another cluster", func(t *testing.T) {
		onEveryCloud(t, func(t *testing.T, f *fixture) {
			f.serve("theirs")
			f.orphan("theirs")
			for _, node := range f.Nodes {
				require.NoError(t, f.client.CoreV1().Nodes().Delete(t.Context(), node.Name, metav1.DeleteOptions{}))
			}
			f.join("our-node")
			f.restartWith(withAGivenID)
			f.serve("ours")
			f.pass(sweeps)
			require.Equal(t, 2, f.balancers())
		})
	})
}
