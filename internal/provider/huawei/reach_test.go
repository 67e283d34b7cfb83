package huawei_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// becomes runs drift checks until the verdict is as wanted.
func becomes(t *testing.T, s *rig.Service, ready bool) {
	t.Helper()
	poll.Until(t, fmt.Sprint("ready to be ", ready), func() error {
		_, err := s.Repair()
		if err == nil && s.Verdict.Ready != ready {
			return fmt.Errorf("the verdict is %+v", s.Verdict)
		}
		return err
	})
}

func (c *tightCluster) admit(s *rig.Service, source string) {
	c.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule", fmt.Sprintf(
		`{"security_group_id":%q,"direction":"ingress","protocol":"tcp","multiport":"%d","remote_ip_prefix":%q}`, c.tight, s.Spec.Ports[0].NodePort, source))
}

func TestUnreachableReady(t *testing.T) {
	t.Run("load balancers", func(t *testing.T) {
		bothKindsTight(t, func(t *testing.T, c *tightCluster) {
			s := c.Service("web", manageGroup, "false")
			becomes(t, s, false)
			require.Contains(t, s.Verdict.Message, "TCP 30001 from "+c.source)
			require.Contains(t, s.Verdict.Message, manageGroup)
			c.admit(s, c.source)
			becomes(t, s, true)
			c.inside().Reaches(traffic.HTTP, s.At(80), "a-1", "a-2")
		})
	})
	t.Run("DNAT", func(t *testing.T) {
		natOnBothClouds(t, func(t *testing.T, r natRig) {
			c := tighten(r.Rig)
			s := r.forwarded("web").Annotate(manageGroup, "true")
			s.Endpoints[0].Node = "a-1"
			s.Converge()
			notReady(t, s.Unannotate(manageGroup), "TCP 30001 from 0.0.0.0/0")
			c.admit(s, "0.0.0.0/0")
			becomes(t, s, true)
			s.Serves("a-1")
		})
	})
}

func TestMembersThatFailForAnotherCauseCostOneLookAtTheirGroups(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	for _, node := range allNodes {
		r.Silence(nodePortOf(r, s, node))
	}
	s.Converge()
	poll.Until(t, "all members to fail", func() error {
		if n := s.Plan().Health[0].Failing; n != len(allNodes) {
			return fmt.Errorf("%d do", n)
		}
		return nil
	})
	r.Cloud.ResetCalls()
	ready(t, s)
	for _, call := range r.Cloud.Calls() {
		require.NotEqual(t, "ShowPort", call.Operation)
	}
}

func TestAnAddressWithoutAListenerLeavesTheStatus(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	address := s.Address()
	s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP
	notReady(t, s, "SCTP")
	require.Empty(t, s.Status.LoadBalancer.Ingress)
	s.Spec.Ports[0].Protocol = corev1.ProtocolTCP
	s.Converge()
	require.Equal(t, address, s.Address())
}
