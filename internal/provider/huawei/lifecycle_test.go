package huawei_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const newEIP = "elb.eip-auto-create-option"

var allNodes = []string{"node-1", "node-2", "node-3"}

// bothKinds runs a scenario with each kind of load balancer as the cluster's default.
func bothKinds(t *testing.T, scenario func(t *testing.T, r *rig.Rig, class string), tune ...func(*sim.Options)) {
	t.Helper()
	for _, class := range []string{"dedicated", "shared"} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, tune...)
			r.SetDefaults(fmt.Sprintf(`{"class":%q}`, class))
			scenario(t, r, class)
		})
	}
}

func TestAServiceWithoutSettingsIsPrivateAndNearItsNodes(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	lb := s.Balancer()
	require.True(t, lb.Dedicated)
	require.Nil(t, lb.EIP)
	require.Equal(t, r.Cloud.DefaultSubnet().IPv4SubnetID, lb.SubnetID)
	require.ElementsMatch(t, r.Cloud.Zones()[:2], lb.Zones)
	require.Equal(t, "ROUND_ROBIN", s.Listener(80).Pool.Algorithm)
	s.Serves(allNodes...)
}

func TestNamesAreTheIncumbentsAndMarksAreInTheFirstWrite(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, class string) {
		r.ClusterName = "prod"
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		for _, call := range r.Cloud.Writes() {
			if slices.Contains([]string{"CreateLoadBalancer", "CreateListener", "CreatePool", "CreatePublicip"}, call.Operation) {
				require.Contains(t, call.Body, string(s.UID), call.Operation)
			}
		}
		lb, listener := s.Balancer(), s.Listener(80)
		require.Equal(t, "hawser/v1 cluster=cluster-1 uid="+string(s.UID)+" service=shop/web", lb.Description)
		require.Equal(t, sim.Tags{"hawser-v1-service": string(s.UID), "hawser-v1-cluster": "cluster-1"}, lb.Tags)
		pool := map[string]string{"dedicated": "pl_web_TCP_80", "shared": "sg_web_TCP_80"}[class]
		require.Equal(t, []string{"k8s_service_prod_shop_web", "web_TCP_80", pool, "shop_web"}, []string{lb.Name, listener.Name, listener.Pool.Name, lb.EIP.Bandwidth.Name})
	})
}

func TestPortsChangeInPlace(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", newEIP, rig.PublicIP)
		s.Converge()
		address, listener := s.Address(), s.Listener(80).ID

		s.AddPort(corev1.ProtocolUDP, 80).AddPort(corev1.ProtocolTCP, 81).Converge()
		r.InternetClient().Reaches(traffic.UDP, s.At(80), allNodes...)
		r.InternetClient().Reaches(traffic.HTTP, s.At(81), allNodes...)

		s.Spec.Ports = s.Spec.Ports[:1]
		s.Spec.Ports[0].NodePort = 32000
		s.Converge()
		require.Len(t, r.Cloud.State().Pools, 1)
		require.Equal(t, listener, s.Listener(80).ID)
		require.Equal(t, address, s.Address())
		for _, m := range s.Listener(80).Pool.Members {
			require.Equal(t, 32000, m.Port)
		}
		s.Serves(allNodes...)
	}, func(o *sim.Options) { o.ProvisionTime, o.MaxPageSize = 30*time.Millisecond, 2 })
}

func TestAChangeOfMembersReadsNoLoadBalancer(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	r.Cloud.ResetCalls()
	s.Converge()
	require.Empty(t, r.Cloud.Calls())

	r.AddNode(sim.ServerSpec{Name: "node-4"})
	s.Converge()
	calls := slices.DeleteFunc(r.Cloud.Calls(), func(c sim.Call) bool { return c.Service == "ecs" })
	require.Len(t, calls, 1)
	s.Serves("node-1", "node-2", "node-3", "node-4")
}

func TestOldMembersStayUntilANewOneIsHealthy(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web")
		s.Converge()
		s.Serves(allNodes...)
		r.Cloud.OnWrite(func(call sim.Call) {
			if pools := r.Cloud.State().Pools; strings.Contains(call.Operation, "Member") && !s.Snapshot().Release {
				require.True(t, slices.ContainsFunc(pools[0].Members, func(m sim.Member) bool { return m.Health == sim.HealthOnline }), call.Operation)
			}
		})
		r.Nodes = nil
		r.AddNode(sim.ServerSpec{Name: "successor"})
		s.Converge()
		s.Serves("successor")
	})
}

func TestHealthChecksTakeADeadNodeOut(t *testing.T) {
	bothKinds(t, func(_ *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web")
		s.Converge()
		r.Silence(nodePortOf(r, s, "node-2"))
		s.Serves("node-1", "node-3")
	})
}

func TestEmptyPoolReportedReady(t *testing.T) {
	r := rig.New(t)
	for i := range r.Nodes {
		r.Nodes[i].ProviderID, r.Nodes[i].Excluded = "", cloud.ExcludedByLabel
	}
	s := r.Service("web")
	plan := s.Settle()
	require.Contains(t, rig.Messages(plan), "UnAvailableLoadBalancer: port TCP:80 has no backends: no node is eligible: 3 of 3 carry the label")
	require.True(t, plan.Problems[0].Blocking)

	r.Node("node-2").Excluded = ""
	s.Converge()
	s.Serves("node-2")
}

func TestOneOddNodeBlocksAll(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, class string) {
		r.Node("node-1").ProviderID = ""
		r.Node("node-2").ProviderID = "k3s://node-2"
		gone := r.AddNode(sim.ServerSpec{Name: "gone"})
		require.NoError(t, r.Cloud.DeleteServer(gone.ID, sim.Gone))
		r.Nodes = append(r.Nodes, cloud.Node{Name: "elsewhere", InternalIPs: addresses("192.168.7.7")}, cloud.Node{Name: "new"})

		s := r.Service("web")
		plan := s.Settle()
		require.False(t, slices.ContainsFunc(plan.Problems, func(p cloud.Problem) bool { return p.Blocking }), rig.Messages(plan))
		require.Contains(t, rig.Messages(plan), "BackendSkipped: left out elsewhere,")
		require.Contains(t, rig.Messages(plan), "BackendSkipped: left out new,")
		// A dedicated load balancer takes the address of the deleted server, and its health check keeps it idle.
		require.Equal(t, class == "shared", strings.Contains(rig.Messages(plan), "left out gone, and will try again later: the cloud refused"))
		s.Serves(allNodes...)
		refused(r, s)

		r.Nodes = r.Nodes[:3]
		s.Converge()
	})
}

func TestAMemberIsOnThePrimaryNICWhateverTheNodeIP(t *testing.T) {
	r := rig.New(t)
	r.Nodes = nil
	server := r.AddNode(sim.ServerSpec{Name: "two-nics", NICs: make([]sim.NICSpec, 2)})
	s := r.Service("web")
	s.Converge()
	r.Nodes[0].NodeIPs = addresses("192.168.7.7")
	r.Nodes[0].InternalIPs = slices.Concat(r.Nodes[0].NodeIPs, r.Nodes[0].InternalIPs[1:])
	s.Converge()
	require.Equal(t, server.Address, s.Listener(80).Pool.Members[0].Address)
}

func TestLBLeakedWithoutListener(t *testing.T) {
	for _, operation := range []string{"CreateLoadBalancer", "CreateListener", "CreatePool", "CreateHealthMonitor", "BatchCreateMembers"} {
		t.Run(operation, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
				s := r.Service("web", newEIP, rig.PublicIP)
				remove := r.Cloud.Inject(sim.Fault{Operation: operation, Status: http.StatusInternalServerError})
				_, err := s.Sync()
				require.Error(t, err)
				require.NotEmpty(t, r.Cloud.Leftovers(), "an error deletes nothing")
				remove()
				r.Restart()
				s.Annotate("elb.class", "nonsense", newEIP, "{").Delete()
				require.Empty(t, r.Cloud.Leftovers())
			})
		})
	}
}

func TestALostReplyDoublesNothing(t *testing.T) {
	for _, operation := range []string{"CreatePublicip", "CreateLoadBalancer", "CreateListener", "CreatePool", "CreateHealthMonitor", "BatchCreateMembers"} {
		t.Run(operation, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
				s := r.Service("web", newEIP, rig.PublicIP)
				r.Cloud.Inject(sim.Fault{Operation: operation, LoseReply: true, Times: 1})
				_, err := s.Sync()
				require.Error(t, err)
				s.Converge()
				require.Equal(t, 1, strings.Count(strings.Join(r.Writes(), " ")+" ", operation+" "))
				s.Serves(allNodes...)
			})
		})
	}
}

func TestDeletePrivateLB(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web")
		s.Converge()
		r.Cloud.ResetCalls()
		s.Delete()
		require.NotEmpty(t, r.Cloud.Calls())
		for _, call := range r.Cloud.Calls() {
			require.Equal(t, "elb", call.Service, call)
		}
	})
}

func TestAForeignListenerKeepsTheLoadBalancer(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	foreign := addListener(r, s.Balancer().ID, 22)
	require.Empty(t, s.Plan().Steps)
	require.Contains(t, rig.Messages(s.Delete()), "ResourceKept: load balancer")
	lb := s.Balancer()
	require.Len(t, lb.Listeners, 1)
	require.Equal(t, foreign, lb.Listeners[0].ID)
	r.Kept = 2
}

func TestTheMemberCapFollowsTheQuota(t *testing.T) {
	r := rig.New(t, func(o *sim.Options) { o.Quotas.Members = 12 })
	for i := range 7 {
		r.AddNode(sim.ServerSpec{Name: fmt.Sprint("more-", i)})
	}
	first := r.Service("first").AddPort(corev1.ProtocolTCP, 81)
	require.Contains(t, rig.Messages(first.Settle()), "leaves room for 5 of the 10 eligible nodes")
	require.Len(t, r.Cloud.State().Members, 10)

	second := r.Service("second")
	second.Settle()
	require.NotEmpty(t, second.Listener(80).Pool.Members, "a latecomer gets members at once")
	first.Settle()
	second.Settle()
	for _, pool := range r.Cloud.State().Pools {
		require.Len(t, pool.Members, 3)
	}
}
