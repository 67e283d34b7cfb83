package bench

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// firstAnswerOn has the floor of a creation, since a cloud could find a member healthy at its first probe.
func firstAnswerOn(on cloud, name, title string, creation floor) func(size) series {
	return func(n size) series {
		return series{setting{cloud: on, nodes: n.of(10)}, []work{{name, title, firstAnswer, creation}}, true}
	}
}

// firstAnswer creates a Service with the default health check, and waits until a pod has answered on each of its ports.
func firstAnswer(s *testEnv) result {
	client := traffic.From(s.t, s.Network, traffic.Internet)
	if s.OCI == nil {
		// The load balancer is private.
		neighbour, err := s.cloud.addServer(s.Sandbox, "client")
		require.NoError(s.t, err)
		client = traffic.From(s.t, s.Network, neighbour.address.String())
	}
	names := serviceNames(1)
	r := s.measureUntil(func() { s.expose(names) }, func() error {
		address, err := s.addressOf(names[0])
		for _, port := range ports {
			if err == nil {
				_, err = client.Ask(traffic.HTTP, netip.AddrPortFrom(address, uint16(port)))
			}
		}
		return err
	})
	s.await("the whole load balancer", s.verify)
	return r
}

func (s *testEnv) addressOf(name string) (netip.Addr, error) {
	service, err := s.services.Get(name)
	if err != nil || len(service.Status.LoadBalancer.Ingress) == 0 {
		return netip.Addr{}, fmt.Errorf("the Service %s has no address", name)
	}
	return netip.ParseAddr(service.Status.LoadBalancer.Ingress[0].IP)
}

// gateSeries is not compared, since the incumbent sets no gates. Its floor is the call that reads a member's health.
func gateSeries(n size) series {
	run := func(s *testEnv) result { return gatesOpen(s, n.of(10)) }
	return series{setting{cloud: huawei{}, nodes: 3}, []work{{"gates", "Healthy member to open gate, longest", run, chainOf(1)}}, false}
}

// gatedPod is one of the pods of a Service whose members are pods.
type gatedPod struct{ service, name string }

func (p gatedPod) gate() corev1.PodConditionType {
	return corev1.PodConditionType("target-health.elb.k8s.cce/" + p.service)
}

// gatesOpen starts that many pods under each of ten Services, whose health checks take from 0 to 18 seconds to pass.
func gatesOpen(s *testEnv, podsEach int) result {
	var pods []gatedPod
	for i, name := range serviceNames(10) {
		check := fmt.Sprintf(`{"delay":2,"max_retries":%d}`, i+1)
		s.expose([]string{name}, harness.Annotate("elb.enable-cross-vpc", "true", "elb.health-check-option", check), func(service *corev1.Service) {
			service.Spec.Selector, service.Spec.AllocateLoadBalancerNodePorts = map[string]string{"app": name}, new(false)
		})
		for n := range podsEach {
			pods = append(pods, gatedPod{name, fmt.Sprint(name, "-", n)})
		}
	}
	for _, name := range serviceNames(10) {
		s.await("the load balancers", func() error { _, err := s.addressOf(name); return err })
	}
	s.settle()
	var delays []time.Duration
	r := s.measureUntil(func() {
		watched := make(chan []time.Duration, 1)
		go func() { watched <- s.watchGates(pods) }()
		inParallel(s, pods, s.addGatedPod)
		s.await("the gates", func() error { return s.verifyGates(pods) })
		delays = <-watched
	}, func() error { return s.verifyGates(pods) })
	r.delays, r.took = delays, slices.Max(delays)
	return r
}

func (s *testEnv) addGatedPod(p gatedPod) error {
	_, err := s.Client.CoreV1().Pods(namespace).Create(s.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: p.name, Labels: map[string]string{"app": p.service}},
		Spec: corev1.PodSpec{
			NodeName: s.servers[0].name, ReadinessGates: []corev1.PodReadinessGate{{ConditionType: p.gate()}},
			Containers: []corev1.Container{{Name: harness.Name, Image: harness.Name, Ports: []corev1.ContainerPort{{ContainerPort: 8080}}}},
		},
	}, metav1.CreateOptions{})
	return err
}

// gateOf returns the pod's address, and whether its gate is open for a healthy member.
func (s *testEnv) gateOf(p gatedPod) (address string, open bool) {
	pod, err := s.pods.Get(p.name)
	if err != nil {
		return "", false
	}
	return pod.Status.PodIP, slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == p.gate() && c.Status == corev1.ConditionTrue && c.Reason == "MemberHealthy"
	})
}

func (s *testEnv) verifyGates(pods []gatedPod) error {
	healthy := s.healthyPorts()
	for _, p := range pods {
		if address, open := s.gateOf(p); !open || healthy[address] != len(ports) {
			return errors.New("the pod " + p.name + " is not a healthy member with an open gate")
		}
	}
	return nil
}

// healthyPorts counts the healthy members by their address.
func (s *testEnv) healthyPorts() map[string]int {
	healthy := map[string]int{}
	for _, m := range s.Cloud.State().Members {
		if m.Health == sim.HealthOnline {
			healthy[m.Address.String()]++
		}
	}
	return healthy
}

// watchGates returns for each pod the time from when it was last seen unhealthy until its gate was seen open, which errs on the long side.
func (s *testEnv) watchGates(pods []gatedPod) (delays []time.Duration) {
	unhealthyAt := map[gatedPod]time.Time{}
	for _, p := range pods {
		unhealthyAt[p] = time.Now()
	}
	for tick := time.Tick(25 * time.Millisecond); len(unhealthyAt) > 0 && s.t.Context().Err() == nil; <-tick {
		looked, healthy := time.Now(), s.healthyPorts()
		for p := range unhealthyAt {
			switch address, open := s.gateOf(p); {
			case open:
				delays = append(delays, time.Since(unhealthyAt[p]))
				delete(unhealthyAt, p)
			case healthy[address] < len(ports):
				unhealthyAt[p] = looked
			}
		}
	}
	return delays
}
