package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
)

func TestPlanAndDoctorShowWhatANodeLacks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	group, err := c.Cloud.AddSecurityGroup("nodes")
	require.NoError(t, err)
	c.Restart(t, func() { c.Controller.Options.ConfigLines = []string{"[Vpc]", "security-group-id=" + group.ID} })
	server := c.Join(t, sandbox.NodeOptions{Name: "routed"}).Server
	for name := range c.Nodes {
		c.Event(t, "default", name, "SecurityGroupAttached", group.ID)
	}
	out, code := c.Hawser(t, "plan", "--exit-code")
	require.Zero(t, code, out)
	require.Contains(t, out, "Nodes' security group: nothing to do")

	c.Restart(t, func() {
		body := fmt.Sprintf(`{"port":{"security_groups":[%q]}}`, c.Cloud.DefaultSecurityGroupID())
		require.NoError(t, c.Cloud.Console(http.MethodPut, "vpc", "/v2.0/ports/"+server.NICs[0].ID, body, nil))
		c.Run(t, "patch", "node", "routed", "-p", `{"spec":{"podCIDR":"172.20.0.0/24"}}`)
		c.Cloud.ResetCalls()
		diagnoses(t, c, nil, cause{"leader", "no cloud controller is running"}, cause{"routed", "lacks security group " + group.ID})

		out, code = c.Hawser(t, "plan", "--exit-code")
		require.Equal(t, 2, code, out)
		require.Contains(t, out, "+ add security group "+group.ID+" on interface "+server.NICs[0].ID+" of Node routed")
		require.Contains(t, out, "Steps: 1,")

		withRoutes := configWith(t, c, "[Routes]", "enabled=true")
		out, code = c.Hawser(t, append([]string{"plan", "-o", "json", "--cluster-cidr=172.20.0.0/16"}, withRoutes...)...)
		require.Zero(t, code, out)
		var report plan.Report
		require.NoError(t, json.Unmarshal([]byte(out), &report))
		require.Len(t, report.SecurityGroup.Steps, 1)
		require.Contains(t, fmt.Sprint(report.Routes.Steps), "172.20.0.0/24")

		out, code = c.Hawser(t, append([]string{"plan", "-n", "default", "-o", "json", "--exit-code"}, withRoutes...)...)
		require.Zero(t, code, out)
		require.JSONEq(t, `{"services":[]}`, out)
		require.Empty(t, c.Cloud.Writes())
	})
	c.Event(t, "default", "routed", "DriftRepaired", group.ID)
}
