package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestServicesThatRaceForRoomLeaveNothingUnused(t *testing.T) {
	for name, test := range map[string]struct {
		quotas sim.Quotas
		manage string
	}{
		"rules":          {sim.LiftedQuotas, "true"},
		"load balancers": {sim.Quotas{EIPs: 100}, ""},
		"listeners":      {sim.Quotas{LoadBalancers: 100, EIPs: 100, Listeners: 50}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				for i := range 100 {
					s := f.Service(fmt.Sprint("web-", i), "elb.eip-auto-create-option", rig.PublicIP, "hawser.io/manage-security-group", test.manage)
					s.Spec.Ports[0].NodePort = int32(30000 + i)
					f.create(s)
				}
				f.pass(2 * driftPeriod)
				ready := 0
				for i := range 100 {
					condition := f.condition(fmt.Sprint("web-", i))
					if condition.Status == metav1.ConditionTrue {
						ready++
					} else {
						require.Equal(t, string(cloud.ReasonQuota), condition.Reason, condition.Message)
					}
				}
				created := map[string]int{}
				for _, call := range r.Cloud.Writes() {
					created[call.Operation]++
				}
				require.Equal(t, 50, ready)
				require.Subset(t, created, map[string]int{"CreateLoadBalancer": 50, "CreatePublicip": 50, "CreateListener": 50})
			}, rig.ClosedSecurityGroup, func(o *sim.Options) { o.Quotas, o.CarriesTraffic = test.quotas, func(string) bool { return false } })
		})
	}
}

func TestHungReadsOfSecurityGroupsHoldUpNoMemberAndChangeNoVerdict(t *testing.T) {
	for _, operation := range []string{"ListPorts", "ListSecurityGroups", "ShowSecurityGroup"} {
		t.Run(operation, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				f.serve("web")
				f.withdrawals()
				r.Cloud.ResetCalls()
				release := r.Cloud.Inject(sim.Fault{Operation: operation, Hang: true})
				remove := func(node string, left int) {
					require.NoError(t, f.client.CoreV1().Nodes().Delete(t.Context(), node, metav1.DeleteOptions{}))
					f.pass(2 * time.Second)
					require.Len(t, r.Cloud.State().LoadBalancers[0].Listeners[0].Pool.Members, left)
				}
				f.pass(2 * driftPeriod)
				remove("node-3", 2)
				f.stop()
				f.start()
				remove("node-2", 1)
				release()
				f.pass(longEnough)
				require.Zero(t, f.withdrawals())
				require.False(t, slices.ContainsFunc(r.Cloud.Writes(), func(c sim.Call) bool { return c.Service == "vpc" }))
			}, rig.ClosedSecurityGroup)
		})
	}
}
