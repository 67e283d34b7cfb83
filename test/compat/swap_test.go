package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/sandbox"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

var background = context.Background()

func TestPeerSwapsToHawserAndBackUnderLoad(t *testing.T) {
	withPeer(t, func() {
		s := newStage(t, "kubernetes")
		s.launch(slices.DeleteFunc(slices.Clone(scenarios), func(sc scenario) bool { return sc.twins })...)
		s.requireNoRefusal()
		s.record()
		stop := s.load()
		s.adopt()

		var born []scenario
		for _, sc := range scenarios {
			if slices.Contains([]string{"shared", "dedicated", "shared-tls", "dedicated-tls", "shared-by-id", "class", "dnat"}, sc.name) {
				sc.name, sc.tlsPods = "hawsers-"+sc.name, false
				born = append(born, sc)
			}
		}
		s.launch(born...)
		stopAll := s.load()
		s.rollBack()
		for _, tally := range []traffic.Tally{stop(), stopAll()} {
			require.Empty(t, tally.Failures)
			require.NotEmpty(t, tally.Answers)
			t.Log("answers:", tally.Answers)
		}
	})
}

func TestPeerTwinsKeepTheirAddress(t *testing.T) {
	withPeer(t, func() {
		s := newStage(t, "prod")
		a := s.launch(scenarios[slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.twins })])[0]
		s.addPod(a, "node-3")
		traffic.Eventually(t, "the twin", func() error {
			twin := s.Cloud.State().LoadBalancer("k8s_service_kubernetes_" + a.namespace() + "_" + harness.Name)
			if twin == nil || twin.EIP == nil || len(twin.Pools[0].Members) < 3 {
				return errors.New("it is not complete")
			}
			return nil
		})
		s.record()
		stop := s.load()
		s.adopt()
		s.rollBack()
		require.Empty(t, stop().Failures)
	})
}

// load asks the Services so far in turn.
func (s *stage) load() (stop func() traffic.Tally) {
	var turn atomic.Int64
	apps := slices.Clone(s.apps)
	return s.Visitor(s.t).Load(func(traffic.Client) (traffic.Reply, error) {
		a := apps[int(turn.Add(1))%len(apps)]
		reply, err := s.ask(a)
		if err != nil {
			err = fmt.Errorf("%s at %s: %w", a.name, time.Now().Format(time.TimeOnly), err)
		}
		return reply, err
	})
}

// ask waits long for a datagram, so that a slow answer does not count as a lost one.
func (s *stage) ask(a *app) (traffic.Reply, error) {
	if a.protocol != traffic.UDP {
		return s.client(a).Ask(a.protocol, a.at)
	}
	conn, err := s.Network.DialUDP(sandbox.Visitor, a.at)
	if err != nil {
		return traffic.Reply{}, err
	}
	defer conn.Close()
	_, sendErr := conn.Write([]byte("who"))
	deadlineErr := conn.SetReadDeadline(time.Now().Add(10 * time.Second))
	_, err = conn.Read(make([]byte, 512))
	return traffic.Reply{Name: "a datagram"}, errors.Join(sendErr, deadlineErr, err)
}

// unchanged checks that a swap replaces no resource and changes no address.
func (s *stage) unchanged(swap func()) {
	s.t.Helper()
	before := skeleton(s.Cloud)
	swap()
	require.Equal(s.t, before, skeleton(s.Cloud))
	for _, a := range s.apps {
		at, err := s.address(a)
		require.NoError(s.t, err, a.name)
		require.Equal(s.t, a.at, at, a.name)
		s.client(a).Answer(a.protocol, at)
	}
}

func (s *stage) adopt() {
	s.t.Helper()
	s.unchanged(func() {
		s.swapTo(s.hawser)
		for _, a := range s.apps {
			traffic.Eventually(s.t, "Hawser to adopt "+a.name, func() error {
				if conditions := s.service(a).Status.Conditions; !meta.IsStatusConditionTrue(conditions, "LoadBalancerReady") {
					return fmt.Errorf("its conditions are %+v", conditions)
				}
				return nil
			})
		}
	})
}

// rollBack returns to the incumbent, and waits until it has synced every Service.
func (s *stage) rollBack() {
	s.t.Helper()
	s.unchanged(func() {
		_, err := s.Controller.Stop(background)
		require.NoError(s.t, err)
		for _, a := range s.apps {
			require.NoError(s.t, s.Client.CoreV1().Events(a.namespace()).DeleteCollection(background, metav1.DeleteOptions{}, metav1.ListOptions{}))
		}
		s.Cloud.ResetCalls()
		s.swapTo(s.incumbent)
		for _, a := range s.apps {
			s.awaitIncumbent(a, s.service(a))
		}
	})
	s.requireNoRefusal()
}

// portTaken is the cloud's answer whenever the incumbent syncs a dedicated TLS listener again, even one of its own.
// It looks for TERMINATED_HTTPS, which the cloud stores as HTTPS, and so tries to create the listener once more.
const portTaken = "ELB.6200"

func (s *stage) requireNoRefusal() {
	s.t.Helper()
	for _, call := range s.Cloud.Calls() {
		if call.Code != portTaken || !strings.Contains(call.Body, `"name":"web_TCP_80"`) || !strings.Contains(call.Body, "TERMINATED_HTTPS") {
			require.Less(s.t, call.Status, 400, call)
		}
	}
}

func (s *stage) awaitIncumbent(a *app, service *corev1.Service) {
	s.t.Helper()
	if strings.HasSuffix(a.name, "dedicated-tls") {
		s.Event(s.t, a.namespace(), harness.Name, "SyncLoadBalancerFailed", portTaken)
		return
	}
	if service.Spec.LoadBalancerClass == nil {
		s.Event(s.t, a.namespace(), harness.Name, "EnsuredLoadBalancer", "")
		return
	}
	// For a Service with a class it reports no success, but it drops the member of the node without a pod.
	traffic.Eventually(s.t, "the incumbent to sync "+a.name, func() error {
		members := s.Cloud.State().LoadBalancer(a.at.Addr().String()).Pools[0].Members
		if slices.ContainsFunc(members, func(m sim.Member) bool { return m.Address.String() == a.given["node-3.address"] }) {
			return errors.New("node-3 is still a member")
		}
		return nil
	})
}
