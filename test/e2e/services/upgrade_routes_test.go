package services

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func withRoutes(o *harness.Options) {
	o.Controller.Args = append(o.Controller.Args, "--cluster-cidr=172.20.0.0/16,fd00:20::/48", "--route-reconciliation-period=200ms")
	o.Controller.ConfigLines = []string{"[Routes]", "enabled = true"}
}

// upgradeKeepsRoutes lets the earlier Hawser route Nodes that it has matched in different ways.
func upgradeKeepsRoutes(t *testing.T, c *harness.Cluster) {
	for i, options := range []kubelet.Options{{}, {SystemUUID: "board-1"}, {SystemUUID: "board-2", ProviderID: "k3s://routed-2"}} {
		name := fmt.Sprint("routed-", i)
		options.PodRanges = []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("172.20.%d.0/24", i)), netip.MustParsePrefix(fmt.Sprintf("fd00:20:0:%d::/64", i))}
		c.Join(t, sandbox.NodeOptions{Name: name, Server: sim.ServerSpec{IPv6: true}, Kubelet: options})
		c.Run(t, "wait", "node/"+name, "--for=condition=NetworkUnavailable=false", "--timeout=60s")
	}
	conditions := func() string {
		return c.Run(t, "get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="NetworkUnavailable")]}`)
	}
	var before string
	c.Restart(t, func() {
		before = conditions()
		c.Controller.Options.Binary = harness.Binary
		c.Cloud.ResetCalls()
	})
	poll.Until(t, "ten passes", func() error {
		reads := slices.DeleteFunc(c.Cloud.Calls(), func(call sim.Call) bool { return call.Operation != "ShowRouteTable" })
		if len(reads) < 10 {
			return fmt.Errorf("%d have begun", len(reads))
		}
		return nil
	})
	require.Empty(t, c.Cloud.Writes())
	require.Equal(t, before, conditions())
	require.Len(t, c.Cloud.RouteTables()[0].Routes, 6)
}
