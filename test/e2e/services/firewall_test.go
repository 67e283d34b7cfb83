package services

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestSecurityGroupIDFollowsNodes(t *testing.T) {
	t.Parallel()
	harness.OnBothClouds(t, groupFollowsNodes)
}

func groupFollowsNodes(t *testing.T, c *harness.Cluster) {
	group, err := c.Cloud.AddSecurityGroup("nodes")
	require.NoError(t, err)
	stock := c.Cloud.DefaultSecurityGroupID()
	has := func(name string, want ...string) {
		t.Helper()
		poll.Until(t, "the groups of "+name, func() error {
			servers := c.Cloud.State().Servers
			got := servers[slices.IndexFunc(servers, func(s sim.Server) bool { return s.Name == name })].NICs[0].SecurityGroupIDs
			if !slices.Equal(got, want) {
				return fmt.Errorf("they are %q, not %q", got, want)
			}
			return nil
		})
	}
	leave := func(name string) {
		t.Helper()
		require.NoError(t, c.Nodes[name].Stop(t.Context()))
		c.Run(t, "delete", "node", name)
	}

	c.Restart(t, func() {
		c.Controller.Options.ConfigLines = []string{"[Vpc]", "security-group-id=" + group.ID}
		// Each drift check lists the group, and the listings are counted below.
		c.Controller.Options.Args = append(c.Controller.Options.Args, "--drift-check-period=1h")
	})
	for name := range c.Nodes {
		has(name, stock, group.ID)
	}

	c.Restart(t, c.Cloud.ResetCalls)
	allow := c.Cloud.Deny(map[sim.Profile]string{sim.HuaweiCloud: "AddSecurityGroups", sim.OTC: "BindSecurityGroup"}[c.Cloud.Profile()])
	late := c.Join(t, sandbox.NodeOptions{Name: "late"})
	c.Event(t, "default", "late", "SecurityGroupFailed", "security-group-id")
	allow()
	has("late", stock, group.ID)
	listings := 0
	for _, call := range c.Cloud.Calls() {
		if call.Operation == "ListPorts" && !call.Query.Has("marker") {
			listings++
		} else if call.Write || call.Operation == "ShowPort" {
			require.Contains(t, call.Path+call.Body, late.Server.NICs[0].ID, "Nodes that have the group cost no call of their own")
		}
	}
	require.Equal(t, 1, listings)

	require.NoError(t, c.Cloud.DeleteServer(c.Nodes["node-2"].Server.ID, sim.Gone))
	c.Run(t, "delete", "node", "node-2", "--ignore-not-found")
	leave("node-1")
	has("node-1", stock)

	body := fmt.Sprintf(`{"port":{"security_groups":[%q]}}`, group.ID)
	require.NoError(t, c.Cloud.Console("PUT", "vpc", "/v2.0/ports/"+late.Server.NICs[0].ID, body, nil))
	require.NoError(t, late.Stop(t.Context()))
	c.Run(t, "delete", "node", "late")
	c.Event(t, "default", "late", "SecurityGroupFailed", "only security group")
	has("late", group.ID)
	require.NotContains(t, c.Run(t, "get", "events", "--field-selector=involvedObject.name=node-2"), "SecurityGroupFailed")
}
