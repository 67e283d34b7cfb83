package routes

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/e2e/harness"
)

func TestEachSwitchEndsTheTaintAndTheCommandsShowWhatIsMissing(t *testing.T) {
	on := []string{"[Routes]", "enabled = true"}
	c := harness.Start(t, func(o *harness.Options) {
		o.Controller.Args = append(o.Controller.Args, "--cluster-cidr=10.244.0.0/16", "--route-reconciliation-period=200ms")
		o.Controller.ConfigLines = on
	})
	output, code := c.Hawser(t, "doctor")
	require.Equal(t, 2, code, output)
	require.Contains(t, output, "Node node-1: the Node has no pod CIDR")
	for i := 1; i <= len(c.Nodes); i++ {
		c.Run(t, "patch", fmt.Sprint("node/node-", i), "-p", fmt.Sprintf(`{"spec":{"podCIDR":"10.244.%d.0/24"}}`, i))
	}
	c.Run(t, "wait", "node", "--all", "--for=condition=NetworkUnavailable=false")
	output, code = c.Hawser(t, "doctor")
	require.Zero(t, code, output)
	require.Contains(t, output, "3 of 3 Nodes have theirs")
	require.Contains(t, output, "holds 3 of 200")

	c.Cloud.Deny("UpdateRouteTable")
	join(t, c, "a", "10.244.200.0/24")
	c.Run(t, "wait", "node/a", "--for=condition=NetworkUnavailable=true")
	output, code = c.Hawser(t, "doctor")
	require.Equal(t, 2, code, output)
	require.Contains(t, output, "create route 10.244.200.0/24")

	output, code = c.Hawser(t, "plan", "--exit-code")
	require.Equal(t, 2, code, output)
	require.Contains(t, output, "+ create route 10.244.200.0/24")
	require.Contains(t, output, "+ add address pair")

	args := slices.Clip(c.Controller.Options.Args)
	for name, off := range map[string]struct{ args, config []string }{
		"the cloud-config":         {args, nil},
		"--configure-cloud-routes": {append(args, "--configure-cloud-routes=false"), on},
		"--controllers":            {append(args, "--controllers=*,-route"), on},
	} {
		t.Run(name, func(t *testing.T) {
			c.Restart(t, func() {
				c.Run(t, "patch", "node/a", "--subresource=status", "-p",
					`{"status":{"conditions":[{"type":"NetworkUnavailable","status":"True","reason":"NoRouteCreated"}]}}`)
				c.Controller.Options.Args, c.Controller.Options.ConfigLines = off.args, off.config
			})
			c.Run(t, "wait", "node/a", "--for=condition=NetworkUnavailable=false")
		})
	}
}
