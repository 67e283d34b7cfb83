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

// huaweiStage starts under Huawei's controller.
type huaweiStage struct{ *stage }

func newHuaweiStage(t *testing.T, clusterName string) huaweiStage {
	t.Helper()
	s := huaweiStage{newStage(t)}
	s.leases, s.skeleton = append(s.leases, "endpoint-slice-listener"), func() map[string]string { return skeleton(s.Cloud) }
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

func (s huaweiStage) refusals() (calls []string) {
	for _, call := range s.Cloud.Calls() {
		if call.Status >= 400 {
			calls = append(calls, call.String())
		}
	}
	slices.Sort(calls)
	return slices.Compact(calls)
}

// cast makes what the scenarios need, and returns them as apps that have yet to be launched.
func (s huaweiStage) cast(scenarios ...scenario) (apps []*app) {
	s.t.Helper()
	for _, sc := range scenarios {
		n := sc.prepare(s.t, s.Cloud, s.certificates[0])
		apps = append(apps, &app{name: sc.name, given: n, manifest: sc.service(s.t, n), protocols: []traffic.Protocol{sc.protocol}, tlsPods: sc.tlsPods})
	}
	return apps
}
