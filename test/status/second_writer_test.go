package status

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/test/rig"
)

func TestTwoClustersFromOneSnapshotReportEachOtherAndDoNotFight(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, original *balancer) {
		original.answerOnAllNodes()
		original.open()
		original.withSecondCluster(original.ClusterID, []string{"twin-1", "twin-2"}, func(twin *fixture) {
			twin.answerOnAllNodes()
			twin.insert(original.get("web"))
			original.pass(2 * longEnough)
			for _, f := range []*fixture{original.fixture, twin} {
				f.requireNotReady("web", cloud.ReasonSecondWriter, "a cluster from the same etcd snapshot")
				require.NotEmpty(t, f.events(cloud.ReasonSecondWriter))
			}
			require.Len(t, original.targets(), 5, "the members of both clusters")
			original.Writes()
			original.pass(4 * driftPeriod)
			require.Empty(t, original.Writes())
			original.requireQuietRestart()

			twin.beginDeletion("web")
			original.pass(2 * driftPeriod)
			twin.requireNotReady("web", cloud.ReasonSecondWriter, "the load balancer is not deleted")
			require.Empty(t, original.Writes(), "the original still serves from the load balancer")

			twin.stop()
			for _, node := range twin.Nodes {
				original.power(twin.serverOf(node.Name), false)
			}
			original.pass(longEnough)
			original.requireReady("web")
			original.requireMembers("node-1", "node-2", "node-3")
		})
	})
}

func TestAMemberThatThisClusterAddsAgainIsNoSecondWriters(t *testing.T) {
	onEveryBalancer(t, func(t *testing.T, b *balancer) {
		b.answerOnAllNodes()
		b.open()
		for range 2 {
			require.NoError(t, b.client.CoreV1().Nodes().Delete(t.Context(), "node-3", metav1.DeleteOptions{}))
			b.pass(3 * driftPeriod)
			b.requireMembers("node-1", "node-2")
			b.register(*b.Node("node-3"))
			b.pass(3 * driftPeriod)
			b.requireMembers("node-1", "node-2", "node-3")
		}
		require.Empty(t, b.events(cloud.ReasonSecondWriter))
	})
}

func TestTheServicesOwnPodsDoNotHoldItsDeletionAfterASecondWriter(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r, "elb.enable-cross-vpc", "true", "elb.health-check-flag", "off")
		f.setPods(false, 1, 2)
		b.open(func(s *rig.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) })
		require.Len(t, b.targets(), 2)
		f.stop()
		f.edit("web", func(s *corev1.Service) {
			meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{
				Type: service.ConditionReady, Status: metav1.ConditionFalse, Reason: string(cloud.ReasonSecondWriter),
			})
		})
		f.beginDeletion("web")
		f.start()
		f.pass(2 * driftPeriod)
		require.Zero(t, f.balancers())
	})
}

func TestARolloutBesideASecondWriterLeavesNoDeadMembers(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		b := huaweiBalancer(f, r, "elb.enable-cross-vpc", "true", "elb.health-check-flag", "off")
		f.setPods(false, 1)
		b.open(func(s *rig.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) })
		f.withSecondCluster(f.ClusterID, otherNodes, func(twin *fixture) {
			twin.setPods(false, 2)
			twin.insert(f.get("web"))
			f.pass(2 * longEnough)
			f.requireNotReady("web", cloud.ReasonSecondWriter, "172.16.0.2")
			twin.stop()

			f.setPods(false, 3)
			f.pass(longEnough)
			require.ElementsMatch(t, []netip.Addr{netip.MustParseAddr("172.16.0.2"), netip.MustParseAddr("172.16.0.3")}, b.targets())
		})
	})
}
