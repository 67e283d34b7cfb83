package huawei_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const elbPath = "/v3/{p}/elb/"

func removeMembers(r *rig.Rig, pool *sim.Pool) {
	for _, m := range pool.Members {
		r.Console(http.MethodDelete, elbPath+"pools/"+pool.ID+"/members/"+m.ID, "", "")
	}
}

// repair runs one drift check, which must be enough.
func repair(t *testing.T, s *rig.Service) {
	t.Helper()
	plan, err := s.Repair()
	require.NoError(t, err)
	require.Empty(t, rig.Texts(plan.Steps))
	require.Empty(t, rig.Messages(plan))
}

func TestConsoleEditsArePutBack(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", newEIP, rig.PublicIP, corev1.AnnotationLoadBalancerSourceRangesKey, traffic.Internet)
		s.Converge()
		lb, l := s.Balancer(), s.Listener(80)
		put := func(path, key, body string) { r.Console(http.MethodPut, elbPath+path, key, body) }
		put("loadbalancers/"+lb.ID, "loadbalancer", `{"name":"renamed","description":"mine now"}`)
		put("listeners/"+l.ID, "listener", `{"description":"","keepalive_timeout":11,"ipgroup":{"enable_ipgroup":false}}`)
		put("pools/"+l.Pool.ID, "pool", `{"lb_algorithm":"SOURCE_IP"}`)
		put("healthmonitors/"+l.Pool.Monitor.ID, "healthmonitor", `{"monitor_port":9,"delay":50}`)
		put("pools/"+l.Pool.ID+"/members/"+l.Pool.Members[0].ID, "member", `{"weight":0}`)
		put("ipgroups/"+l.IPGroup.ID, "ipgroup", `{"description":"x","ip_list":[{"ip":"0.0.0.0/0"}]}`)
		require.NoError(t, r.Cloud.UnbindEIP(lb.EIP.ID))
		r.Restart()
		repair(t, s)

		now, after := s.Balancer(), s.Listener(80)
		require.Equal(t,
			[]any{lb.LoadBalancerSettings, lb.EIP.ID, l.ListenerSettings, l.Pool.PoolSettings, l.Pool.Monitor.MonitorSettings, l.IPGroup.Entries},
			[]any{now.LoadBalancerSettings, now.EIP.ID, after.ListenerSettings, after.Pool.PoolSettings, after.Pool.Monitor.MonitorSettings, after.IPGroup.Entries})
		s.Serves(allNodes...)
	})
}

func TestAnAccessListAddedByHandStays(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	r.Console(http.MethodPut, elbPath+"listeners/"+s.Listener(80).ID, "listener", fmt.Sprintf(`{"ipgroup":{"ipgroup_id":%q}}`, addIPGroup(r, officeRange)))
	r.Writes()
	repair(t, s)
	require.Empty(t, r.Writes())
}

func TestMembersVanish(t *testing.T) {
	r := rig.New(t)
	id := r.Console(http.MethodPost, "/v2/{p}/elb/loadbalancers", "loadbalancer", fmt.Sprintf(`{"vip_subnet_id":%q}`, r.Cloud.DefaultSubnet().IPv4SubnetID))
	s := r.Service("ingress", "elb.class", "shared", "elb.id", id, "elb.lb-algorithm", "LEAST_CONNECTIONS").AddPort(corev1.ProtocolTCP, 443).AddPod("a", "node-1", "172.16.0.1")
	s.Converge()
	r.Writes()
	s.Endpoints = nil
	s.Converge()
	s.AddPod("b", "node-2", "172.16.0.2").Converge()
	require.Empty(t, r.Writes(), "pod restarts change no member")

	removeMembers(r, s.Listener(443).Pool)
	repair(t, s)
	require.Len(t, s.Listener(443).Pool.Members, 3)

	r.Node("node-3").Excluded = cloud.ExcludedDeleting
	// A member stays for as long as no other has passed its health check.
	s.Serves(allNodes...)
	require.Contains(t, rig.Texts(s.Plan().Steps), "remove members of TCP:80 (node-3): they are being deleted")
	s.Converge()
}

func TestADeletedLoadBalancerIsRebuiltOnItsAddress(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		for _, s := range []*rig.Service{r.Service("public", newEIP, rig.PublicIP), r.Service("private")} {
			s.Converge()
			address, old := s.Address(), s.Balancer().ID
			r.Console(http.MethodDelete, elbPath+"loadbalancers/"+old+"/force-elb", "", "")
			repair(t, s)
			require.Equal(t, address, s.Address())
			require.NotEqual(t, old, s.Balancer().ID)
			s.Serves(allNodes...)
		}
	})
}

func TestLBAlreadyGone(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web", newEIP, rig.PublicIP, corev1.AnnotationLoadBalancerSourceRangesKey, officeRange)
		s.Converge()
		r.Console(http.MethodDelete, elbPath+"loadbalancers/"+s.Balancer().ID+"/force-elb", "", "")
		s.Delete()
		require.Empty(t, r.Cloud.Leftovers())
	})
}

func TestADriftCheckCostsTheSameForManyServices(t *testing.T) {
	r := rig.New(t)
	var services []*rig.Service
	reads := func(more int) int {
		for range more {
			s := r.Service(fmt.Sprint("web-", len(services)), newEIP, rig.PublicIP)
			s.Converge()
			services = append(services, s)
		}
		r.Cloud.ResetCalls()
		now := time.Now()
		for _, s := range services {
			snapshot := s.Snapshot()
			snapshot.NotBefore = now
			plan, err := r.Balancers.Plan(t.Context(), snapshot)
			require.NoError(t, err)
			require.Empty(t, plan.Steps)
		}
		return len(r.Cloud.Calls())
	}
	few := reads(1)
	require.LessOrEqual(t, few, 12)
	require.Equal(t, few, reads(15))
}

func TestAPausedServiceIsLeftAlone(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Converge()
	removeMembers(r, s.Listener(80).Pool)
	r.Restart()
	refused(r, s.Annotate("hawser.io/paused", "true", "elb.lb-algorithm", "SOURCE_IP"), "Paused: ")
	s.Unannotate("hawser.io/paused").Converge()
	require.Len(t, s.Listener(80).Pool.Members, 3)
}

func TestServicesSyncAtOnce(t *testing.T) {
	r := rig.New(t)
	var services []*rig.Service
	for i := range 8 {
		services = append(services, r.Service(fmt.Sprint("web-", i), newEIP, rig.PublicIP, corev1.AnnotationLoadBalancerSourceRangesKey, traffic.Internet))
	}
	var syncs errgroup.Group
	for _, s := range services {
		snapshot := s.Snapshot()
		syncs.Go(func() error {
			// Each sync lists the project while the others write to it.
			for range 3 {
				snapshot.NotBefore = time.Now()
				plan, err := r.Balancers.Plan(t.Context(), snapshot)
				if err != nil {
					return err
				}
				if _, err := plan.Apply(t.Context()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, syncs.Wait())
	state := r.Cloud.State()
	require.Equal(t, []int{8, 8, 8, 8, 24}, []int{len(state.LoadBalancers), len(state.EIPs), len(state.IPGroups), len(state.Pools), len(state.Members)})
	for _, s := range services {
		s.Converge()
	}
}
