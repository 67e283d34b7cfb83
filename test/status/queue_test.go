package status

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/test/rig"
)

func (f *fixture) exclude(name string) {
	node, err := f.client.CoreV1().Nodes().Get(f.t.Context(), name, metav1.GetOptions{})
	require.NoError(f.t, err)
	node.Labels[corev1.LabelNodeExcludeBalancers] = "true"
	_, err = f.client.CoreV1().Nodes().Update(f.t.Context(), node, metav1.UpdateOptions{})
	require.NoError(f.t, err)
}

// requireFollows excludes a Node, and requires the write that takes it out of a pool or backend set within two seconds.
func (f *fixture) requireFollows(node string) {
	f.t.Helper()
	f.Writes()
	f.exclude(node)
	f.pass(2 * time.Second)
	require.True(f.t, slices.ContainsFunc(f.Simulator.Writes(), func(c calls.Call) bool {
		return c.Status/100 == 2 && (strings.Contains(c.Operation, "Member") || strings.Contains(c.Operation, "Backend"))
	}), "no member was changed")
}

func (f *fixture) restartWith(tune func(*service.Options)) {
	f.stop()
	f.tune = tune
	f.start()
}

func TestHungCreates(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			onEveryCloud(t, func(_ *testing.T, f *fixture) {
				f.serve("web")
				defer f.Simulator.Inject(calls.Fault{Operation: "CreateLoadBalancer", Hang: true})()
				for i := range 40 {
					f.create(f.Service(fmt.Sprint("new-", i)))
				}
				f.pass(5 * time.Second)
				if restart {
					f.restartWith(nil)
				}
				f.requireFollows("node-3")
			})
		})
	}
}

func TestHungDeletesHoldUpNoEdit(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		const leaving = 6
		for i := range leaving {
			f.create(f.Service(fmt.Sprint("old-", i)))
		}
		f.serve("web")
		defer f.Simulator.Inject(calls.Fault{Match: func(c calls.Call) bool { return c.Method == http.MethodDelete }, Hang: true})()
		for i := range leaving {
			f.edit(fmt.Sprint("old-", i), func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) })
		}
		f.pass(time.Second)
		f.Writes()
		f.restrict("web", office)
		f.pass(10 * time.Second)
		require.True(t, slices.ContainsFunc(f.Simulator.Writes(), func(c calls.Call) bool { return strings.Contains(c.Body, office) }))
	})
}

func TestADriftCheckThatHangsMakesWay(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, f *fixture) {
		f.serve("web")
		defer f.Simulator.Inject(calls.Fault{Operation: "ListLoadBalancers", Hang: true})()
		f.pass(driftPeriod + time.Second)
		f.requireFollows("node-3")
	})
}

func TestBackOffReset(t *testing.T) {
	for name, disturb := range map[string]func(f *fixture, i int){
		"annotation": func(f *fixture, i int) { f.annotate("web", "example.com/last-seen", fmt.Sprint(i)) },
		"selector": func(f *fixture, i int) {
			f.edit("web", func(s *corev1.Service) { s.Spec.Selector = map[string]string{"version": fmt.Sprint(i)} })
		},
		"nodes": func(f *fixture, i int) { f.join(fmt.Sprint("new-", i)) },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(t *testing.T, f *fixture) {
				f.Simulator.Inject(calls.Fault{Operation: "CreateLoadBalancer", Status: http.StatusBadRequest})
				f.create(f.Service("web"))
				f.pass(2 * time.Minute)
				creates := func() int {
					return len(slices.DeleteFunc(f.Writes(), func(operation string) bool { return operation != "CreateLoadBalancer" }))
				}
				creates()
				for i := range 25 {
					disturb(f, i)
					f.pass(200 * time.Millisecond)
				}
				require.LessOrEqual(t, creates(), 2)

				f.restrict("web", office)
				f.pass(500 * time.Millisecond)
				require.NotZero(t, creates(), "an edit is tried at once")
			})
		})
	}
}

func TestEventPerRetry(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
		f.Simulator.Inject(calls.Fault{Operation: "CreateListener", Status: http.StatusBadRequest})
		f.create(f.Service("web").AddPort(corev1.ProtocolTCP, 443))
		f.pass(time.Minute)
		require.NotEmpty(t, f.events(cloud.ReasonSyncFailed))
		f.client.ClearActions()
		f.pass(longEnough)
		require.Empty(t, f.events(cloud.ReasonSyncFailed))
		for _, action := range f.client.Actions() {
			require.False(t, action.Matches("patch", "services"), "the status is written again")
		}
	})
}

func TestAFailedEditIsNotSentAgainWhileBackendsFollow(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, _ *rig.Rig) {
		f.serve("web")
		mend := f.Simulator.Inject(calls.Fault{Operation: "CreateListener", Status: http.StatusBadRequest})
		f.edit("web", func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "second", Protocol: corev1.ProtocolTCP, Port: 81, NodePort: 30081})
		})
		f.pass(longEnough)
		_, before := f.holds()
		f.Writes()
		const joining = 10
		for i := range joining {
			f.join(fmt.Sprint("new-", i))
			f.pass(2 * time.Second)
		}
		_, after := f.holds()
		require.GreaterOrEqual(t, after, before+joining)
		tries := slices.DeleteFunc(f.Writes(), func(operation string) bool { return operation != "CreateListener" })
		require.LessOrEqual(t, len(tries), 2)
		f.requireNotReady("web", cloud.ReasonSyncFailed, "listener")

		mend()
		f.pass(longEnough)
		f.requireReady("web")
	})
}
