package services

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

func TestDNATFailsOverWhenItsNodeStops(t *testing.T) {
	t.Parallel()
	harness.OnBothClouds(t, dnatFailsOver)
}

func dnatFailsOver(t *testing.T, c *harness.Cluster) {
	gateway, err := c.Cloud.AddNATGateway("nat", "")
	require.NoError(t, err)
	eip, err := c.Cloud.AddEIP(sim.EIPSpec{})
	require.NoError(t, err)
	a := c.App(t)
	a.Deploy(1)
	a.Pods()
	a.Expose(harness.Annotate("elb.class", "dnat", "natgateway.id", gateway.ID), func(s *corev1.Service) { s.Spec.LoadBalancerIP = eip.Address.String() })
	at := a.Ready(80)
	require.Equal(t, eip.Address, at.Addr())
	a.InternetClient(t).Reaches(traffic.HTTP, at, a.Pods()...)

	// A load balancer's listings are how the harness sees a drift check go by.
	a.Run(t, "create", "service", "loadbalancer", "witness", "--tcp=80", "-n", a.Namespace)

	before := c.Cloud.State().DNATRules[0]
	for _, server := range c.Cloud.State().Servers {
		if server.NICs[0].Address == before.Target {
			require.NoError(t, c.Nodes[server.Name].Stop(t.Context()))
		}
	}
	a.Event("UpdatedLoadBalancer", map[sim.Profile]string{sim.HuaweiCloud: "update", sim.OTC: "delete"}[c.Cloud.Profile()]+" DNAT rule TCP:80")
	a.Run(t, "delete", "pods", "--all", "--force", "-n", a.Namespace)
	a.InternetClient(t).Reaches(traffic.HTTP, at, a.Pods()...)
	after := c.Cloud.State().DNATRules[0]
	require.Equal(t, c.Cloud.Profile() == sim.HuaweiCloud, before.ID == after.ID, "only one cloud can update a rule")
	require.NotEqual(t, before.Target, after.Target)
	a.Run(t, "wait", "-n", a.Namespace, "--for=condition=LoadBalancerReady", "--timeout=60s", "service/witness")
}
