package compat

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestPeerSwapsToHawserAndBackUnderLoad(t *testing.T) {
	withPeer(t, huaweis, func() {
		s := newHuaweiEnv(t, "kubernetes")
		s.launch(s.newApps(slices.DeleteFunc(slices.Clone(scenarios), func(sc scenario) bool { return sc.twins })...)...)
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
		s.launch(s.newApps(born...)...)
		stopAll := s.load()
		s.rollBack(s.awaitIncumbent)
		s.requireNoRefusal()
		stop()
		stopAll()
	})
}

func TestPeerTwinsKeepTheirAddress(t *testing.T) {
	withPeer(t, huaweis, func() {
		s := newHuaweiEnv(t, "prod")
		a := s.newApps(scenarios[slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.twins })])[0]
		s.launch(a)
		s.addPod(a, "node-3")
		poll.Until(t, "the twin", func() error {
			twin := s.Cloud.State().LoadBalancer("k8s_service_kubernetes_" + a.namespace() + "_" + harness.Name)
			if twin == nil || twin.EIP == nil || len(twin.Pools[0].Members) < 3 {
				return errors.New("it is not complete")
			}
			return nil
		})
		s.record()
		stop := s.load()
		s.adopt()
		s.rollBack(s.awaitIncumbent)
		s.requireNoRefusal()
		stop()
	})
}

// portTaken is the cloud's answer whenever the incumbent syncs a dedicated TLS listener again, even one of its own.
// It looks for TERMINATED_HTTPS, which the cloud stores as HTTPS, and so tries to create the listener once more.
const portTaken = "ELB.6200"

func (s huaweiEnv) requireNoRefusal() {
	s.t.Helper()
	for _, call := range s.Cloud.Calls() {
		if call.Code != portTaken || !strings.Contains(call.Body, `"name":"web_TCP_80"`) || !strings.Contains(call.Body, "TERMINATED_HTTPS") {
			require.Less(s.t, call.Status, 400, call)
		}
	}
}

func (s huaweiEnv) awaitIncumbent(a *app) {
	s.t.Helper()
	if strings.HasSuffix(a.name, "dedicated-tls") {
		s.event(a, "SyncLoadBalancerFailed", portTaken)
		return
	}
	if a.manifest.Spec.LoadBalancerClass == nil {
		s.awaitEnsured(a)
		return
	}
	// For a Service with a class it reports no success, but it drops the member of the node without a pod.
	poll.Until(s.t, "the incumbent to sync "+a.name, func() error {
		members := s.Cloud.State().LoadBalancer(a.at.Addr().String()).Pools[0].Members
		if slices.ContainsFunc(members, func(m sim.Member) bool { return m.Address.String() == a.given["node-3.address"] }) {
			return errors.New("node-3 is still a member")
		}
		return nil
	})
}
