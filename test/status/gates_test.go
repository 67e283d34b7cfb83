package status

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/provider/huawei/spec"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/rig"
)

const webGate = corev1.PodConditionType(spec.GatePrefix + "web")

// withPodMembers runs a test on the Service web, whose members are pods that pass their check within a second after they answer.
func withPodMembers(t *testing.T, test func(*testing.T, *probed, *rig.Rig)) {
	probedOnHuawei(t, sim.HuaweiCloud, "dedicated", func(t *testing.T, p *probed, r *rig.Rig) {
		p.rarelyCheckDrift()
		p.open(annotated("elb.enable-cross-vpc", "true", "elb.health-check-option", `{"delay":1,"max_retries":1}`),
			func(s *rig.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) })
		p.Simulator.ResetCalls()
		test(t, p, r)
	})
}

// addGatedPod creates a running pod whose gate is closed. It is no endpoint yet, and does not answer.
func (f *fixture) addGatedPod(number int) {
	_, err := f.client.CoreV1().Pods(namespace).Create(f.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", number)},
		Spec:       corev1.PodSpec{ReadinessGates: []corev1.PodReadinessGate{{ConditionType: webGate}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		}},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

func (f *fixture) gateIsOpen(number int) bool {
	pod, err := f.client.CoreV1().Pods(namespace).Get(f.t.Context(), fmt.Sprint("pod-", number), metav1.GetOptions{})
	require.NoError(f.t, err)
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == webGate && c.Status == corev1.ConditionTrue })
}

func TestAGateOpensSoonAfterItsMemberIsHealthy(t *testing.T) {
	const step = 100 * time.Millisecond
	withPodMembers(t, func(t *testing.T, p *probed, r *rig.Rig) {
		for i, wait := range []time.Duration{time.Second, 4 * time.Second, 8 * time.Second, 14 * time.Second, 50 * time.Second} {
			number := i + 1
			p.addGatedPod(number)
			p.setPods(false, number)
			p.pass(wait)
			require.False(t, p.gateIsOpen(number))

			address := netip.AddrFrom4([4]byte{172, 16, 0, byte(number)})
			program, err := workload.Start(p.Simulator.Network(), workload.Config{TCP: []netip.AddrPort{netip.AddrPortFrom(address, rig.PodPort)}})
			require.NoError(t, err)
			t.Cleanup(program.Kill)
			healthy := func(m sim.Member) bool { return m.Address == address && m.Health == sim.HealthOnline }
			for deadline := time.Now().Add(probeTime); !slices.ContainsFunc(r.Cloud.State().Members, healthy); p.pass(step) {
				require.True(t, time.Now().Before(deadline), "the member turns healthy")
			}
			p.pass(time.Second + step)
			require.True(t, p.gateIsOpen(number), "the gate of a pod that answered after %s", wait)
		}
	})
}

func TestGatesThatStayClosedCostFewReads(t *testing.T) {
	withPodMembers(t, func(t *testing.T, p *probed, _ *rig.Rig) {
		var numbers []int
		for number := 1; number <= 40; number++ {
			numbers = append(numbers, number)
			p.addGatedPod(number)
			p.setPods(false, numbers...)
			p.pass(50 * time.Millisecond)
		}
		require.LessOrEqual(t, p.callsOf("ListMembers"), 10, "four a second, however many pods arrive")

		p.Simulator.ResetCalls()
		p.pass(time.Minute)
		require.LessOrEqual(t, p.callsOf("ListMembers"), 70, "one a second, and the readings for LoadBalancerHealthy")

		p.pass(10 * time.Second)
		p.Simulator.ResetCalls()
		p.pass(time.Minute)
		require.LessOrEqual(t, p.callsOf("ListMembers"), 12)
		require.False(t, p.gateIsOpen(1))
	})
}
