package status

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const office, partner = "198.51.100.0/24", "192.0.2.0/24"

func isWrite(call calls.Call) bool { return call.Method != http.MethodGet }

func TestUnappliedEditReady(t *testing.T) {
	for name, c := range map[string]struct {
		fault   calls.Fault
		restart bool
	}{
		"writes are forbidden":               {fault: calls.Fault{Match: isWrite, Status: http.StatusForbidden}},
		"everything is forbidden":            {fault: calls.Fault{Status: http.StatusForbidden}},
		"the cloud is down":                  {fault: calls.Fault{Status: http.StatusServiceUnavailable}},
		"the cloud hangs":                    {fault: calls.Fault{Hang: true}},
		"the cloud and the controller, both": {fault: calls.Fault{Status: http.StatusServiceUnavailable}, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(t *testing.T, f *fixture) {
				f.serve("web", corev1.AnnotationLoadBalancerSourceRangesKey, office+","+partner)
				mend := f.Simulator.Inject(c.fault)
				defer mend()
				if c.restart {
					f.stop()
				}
				f.restrict("web", office)
				if c.restart {
					f.start()
				}
				require.Equal(t, metav1.ConditionFalse, f.condition("web").Status, "at once")
				f.pass(longEnough)
				require.Equal(t, metav1.ConditionFalse, f.condition("web").Status)
				require.Contains(t, f.condition("web").Message, "in force")
				mend()
				f.pass(longEnough)
				f.requireReady("web")
			})
		})
	}
}

func TestAnOutageWithNoEditPendingLeavesAServiceReady(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		f.withdrawals()
		mend := f.Simulator.Inject(calls.Fault{Status: http.StatusServiceUnavailable})
		f.pass(longEnough)
		f.join("node-4")
		f.annotate("web", "external-dns.alpha.kubernetes.io/ttl", "60")
		f.edit("web", func(s *corev1.Service) { s.Spec.Selector = map[string]string{"track": "green"} })
		f.pass(longEnough)
		f.stop()
		f.start()
		f.pass(longEnough)
		require.NotEmpty(t, f.events(cloud.ReasonSyncFailed))
		mend()
		f.pass(longEnough)
		require.Zero(t, f.withdrawals())
	})
}

func TestMembersThatFollowNodesDoNotMakeReadyFlap(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		f.serve("with-rules", "hawser.io/manage-security-group", "true")
		f.withdrawals()
		f.join("node-4")
		f.pass(longEnough)
		require.NoError(t, f.client.CoreV1().Nodes().Delete(t.Context(), "node-1", metav1.DeleteOptions{}))
		f.pass(longEnough)
		require.GreaterOrEqual(t, len(f.events(cloud.ReasonUpdated)), 4)
		require.Zero(t, f.withdrawals())
	})
}

func TestMembersThatTheCloudRefusesMakeAServiceNotReady(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, f *fixture) {
		f.serve("web")
		defer f.Simulator.Inject(calls.Fault{Match: isWrite, Status: http.StatusForbidden})()
		f.join("node-4")
		f.pass(longEnough)
		f.requireNotReady("web", cloud.ReasonPermission, "node-4")
	})
}

func TestAnEditOfAPausedServiceIsNotInForce(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, f *fixture) {
		f.serve("web")
		f.annotate("web", setting.PausedKey, "true")
		f.pass(longEnough)
		f.requireReady("web")
		f.restrict("web", office)
		f.pass(longEnough)
		f.requireNotReady("web", cloud.ReasonPaused, "remove "+setting.PausedKey)
		f.annotate("web", setting.PausedKey, "false")
		f.pass(longEnough)
		f.requireReady("web")
	})
}

func (f *fixture) breakDefaults() { f.createDefaults("{") }

func (f *fixture) createDefaults(document string) {
	_, err := f.client.CoreV1().ConfigMaps(defaultsName.Namespace).Create(f.t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: defaultsName.Name}, Data: map[string]string{"loadBalancerOption": document},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

func TestAnEditThatWaitsForTheDefaultsIsNotInForce(t *testing.T) {
	onHuawei(t, func(_ *testing.T, f *fixture, _ *rig.Rig) {
		f.serve("web")
		f.stop()
		f.breakDefaults()
		f.start()
		f.pass(longEnough)
		f.requireReady("web")
		f.annotate("web", "kubernetes.io/elb.lb-algorithm", "LEAST_CONNECTIONS")
		f.pass(longEnough)
		f.requireNotReady("web", cloud.ReasonInvalidDefaults, "invalid JSON")
	})
}

func TestAConditionThatNamesNoRevisionStaysTrue(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.serve("web")
		f.stop()
		f.edit("web", func(s *corev1.Service) {
			ready := meta.FindStatusCondition(s.Status.Conditions, service.ConditionReady)
			ready.Message = "The load balancer is as the Service asks, and every port has backends."
		})
		f.withdrawals()
		f.Writes()
		mend := f.Simulator.Inject(calls.Fault{Status: http.StatusServiceUnavailable})
		f.start()
		f.pass(longEnough)
		mend()
		f.pass(longEnough)
		require.Zero(t, f.withdrawals())
		require.Empty(t, f.Writes())
		require.Contains(t, f.condition("web").Message, "Revision: ")
	})
}

func TestFalseDrift(t *testing.T) {
	t.Run("Services share out the quota of members", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			for i := range 9 {
				f.join(fmt.Sprint("more-", i))
			}
			for _, name := range []string{"a", "b", "c"} {
				f.create(f.Service(name))
				f.pass(longEnough)
			}
			require.NoError(t, f.client.CoreV1().Services(namespace).Delete(t.Context(), "c", metav1.DeleteOptions{}))
			f.pass(longEnough)
			f.requireReady("a")
			require.Empty(t, f.events(cloud.ReasonDriftRepaired))

			monitor := r.Cloud.State().Monitors[0]
			require.NoError(t, r.Cloud.Console(http.MethodDelete, "elb", "/v3/{p}/elb/healthmonitors/"+monitor.ID, nil, nil))
			f.pass(longEnough)
			require.Len(t, f.events(cloud.ReasonDriftRepaired), 1, "real drift is still told")
		}, func(o *sim.Options) { o.Quotas.Members = 20 })
	})
	t.Run("an address that was waited for", func(t *testing.T) {
		onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
			eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
			require.NoError(t, err)
			f.serve("old", "elb.eip-id", eip.ID)
			f.create(f.Service("web", "elb.eip-id", eip.ID))
			f.pass(longEnough)
			require.Equal(t, metav1.ConditionFalse, f.condition("web").Status)
			require.NoError(t, f.client.CoreV1().Services(namespace).Delete(t.Context(), "old", metav1.DeleteOptions{}))
			f.pass(longEnough + time.Minute)
			f.requireReady("web")
			require.Empty(t, f.events(cloud.ReasonDriftRepaired))
		})
	})
}
