package compat

import (
	"slices"
	"strings"
	"testing"
	"time"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// huaweiEnv starts with Huawei's controller running.
type huaweiEnv struct{ *testEnv }

func newHuaweiEnv(t *testing.T, clusterName string) huaweiEnv {
	t.Helper()
	s := huaweiEnv{newTestEnv(t)}
	s.leases, s.stableResources = append(s.leases, "endpoint-slice-listener"), func() map[string]string { return stableResources(s.Cloud) }
	s.Cluster = harness.Start(t, func(o *harness.Options) {
		// Health checks must not time out on a busy machine.
		o.Cloud.Second = 250 * time.Millisecond
		o.Controller = sandbox.ControllerOptions{Binary: harness.Binary, InCluster: true, ShortLease: true, Args: []string{"--cluster-name=" + clusterName}}
		s.hawser = o.Controller
		o.Controller.Binary = huaweis.binary()
		s.incumbent = o.Controller
	})
	vpc := []string{"[Vpc]", "id=" + s.Cloud.DefaultVPC().ID, "subnet-id=" + s.Cloud.DefaultSubnet().IPv4SubnetID}
	s.incumbent.ConfigLines, s.hawser.ConfigLines = vpc, vpc
	s.swapTo(s.incumbent)
	// For DNAT it needs the subnet's network id, where load balancers need its IPv4 subnet id.
	s.Run(t, "label", "nodes", "--all", "node.kubernetes.io/subnetid="+s.Cloud.DefaultSubnet().ID)
	t.Cleanup(func() {
		if t.Failed() {
			var tree strings.Builder
			s.Cloud.Tree(&tree)
			t.Logf("the cloud:\n%s\nrefused calls:\n%s", &tree, strings.Join(s.refusals(), "\n"))
			out, _ := s.Kubectl(background, "get", "events", "-A", "--field-selector=type=Warning", "-o=custom-columns=:.metadata.namespace,:.reason,:.message")
			t.Log(out)
		}
	})
	return s
}

func (s huaweiEnv) refusals() (calls []string) {
	for _, call := range s.Cloud.Calls() {
		if call.Status >= 400 {
			calls = append(calls, call.String())
		}
	}
	slices.Sort(calls)
	return slices.Compact(calls)
}

// newApps creates the cloud resources that the scenarios need, and returns apps that have yet to be launched.
func (s huaweiEnv) newApps(scenarios ...scenario) (apps []*app) {
	s.t.Helper()
	for _, sc := range scenarios {
		n := sc.prepare(s.t, s.Cloud, s.certificates[0])
		apps = append(apps, &app{name: sc.name, given: n, manifest: sc.service(s.t, n), protocols: []traffic.Protocol{sc.protocol}, tlsPods: sc.tlsPods})
	}
	return apps
}
