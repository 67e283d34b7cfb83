package orphans_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/fakecluster"
	"hawser.io/hawser/test/rig"
)

const (
	newEIP      = "elb.eip-auto-create-option"
	manageGroup = "hawser.io/manage-security-group"
)

// furnish gives the cluster one of everything, and a load balancer that two Services share.
func (a huaweiAccount) furnish() {
	a.addCertificate("shop")
	web := a.Service("web", newEIP, rig.PublicIP, "hawser.io/tls-secret", "shop", manageGroup, "true")
	web.Spec.LoadBalancerSourceRanges = []string{"198.51.100.0/24"}
	web.Converge()
	host := a.Service("host", newEIP, rig.PublicIP)
	host.Converge()
	sharer := a.Service("guest", "elb.id", host.Balancer().ID)
	sharer.Spec.Ports[0].Port = 81
	// The sharer sorts after the owner of its load balancer.
	sharer.UID = "ffffffff-ffff-4fff-8fff-ffffffffffff"
	sharer.Converge()
	a.forwarded().Converge()
	a.routeNode("node-1", "172.16.0.0/24", true)
	a.routeNode("node-2", "172.16.1.0/24", true)
}

func furnishOCI(a *account, r *rig.OCI) {
	a.Service("web").Converge()
	group, err := r.Cloud.AddSecurityGroup("nodes")
	require.NoError(a.t, err)
	for _, node := range a.Nodes {
		require.NoError(a.t, r.Cloud.SetInstanceGroups(a.server(node.Name), group.ID))
	}
	const oracle = "oci.oraclecloud.com/"
	a.Service("grouped", oracle+"load-balancer-type", "nlb", oracle+"security-rule-management-mode", "NSG",
		oracle+"oci-backend-network-security-group", group.ID).Converge()
}

func TestADestroyedClusterIsListedAndDeleted(t *testing.T) {
	onBothProfiles(t, func(t *testing.T, a huaweiAccount) {
		a.furnish()
		a.addRoute(a.table(), "172.17.0.0/24", a.addServer("stranger"), "hawser/v1 cluster=other node=stranger")
		a.stop(a.server("node-1"))
		a.destroyNodes("node-1")
		_, report := a.destroyed()
		for _, kind := range []string{"load balancer", "EIP", "certificate", "IP group", "DNAT rule", "security group", "route", "address pair"} {
			require.Regexp(t, `(?m)^ *`+kind+` [0-9a-f]{8}-`, text(report))
		}
		require.Contains(t, text(report), "Stopped: server node-1")
		a.requireCleaned()
		require.Equal(t, []string{"172.17.0.0/24"}, a.destinations())
		require.Equal(t, []string{"10.9.9.9"}, a.pairs("node-1"))
		require.Contains(t, text(a.clean()), "other: 1 resources")
		require.Empty(t, a.Writes())
	})
	t.Run("oci", func(t *testing.T) {
		onOCI(t, func(t *testing.T, a *account, r *rig.OCI) {
			furnishOCI(a, r)
			a.addServer("stranger")
			a.destroyNodes()
			_, report := a.destroyed()
			for _, kind := range []string{"load balancer", "network load balancer", "security rules", "network security group"} {
				require.Contains(t, text(report), "  "+kind+" ocid1.")
			}
			a.requireCleaned()
		})
	})
}

// failEachWrite lets the writes of a deletion fail from the first on, then from the second, and so on.
func failEachWrite(t *testing.T, on func(*testing.T, func(*account))) {
	for failed, allowed := true, 0; failed; allowed++ {
		on(t, func(a *account) {
			a.addServer("stranger")
			a.stop(a.server("node-1"))
			a.destroyNodes("node-1")
			d, report := a.destroyed()
			mend := func() {}
			breakCloud := func() { mend = a.Simulator.Inject(calls.Fault{Status: http.StatusBadRequest}) }
			var writes atomic.Int64
			if allowed == 0 {
				breakCloud()
			}
			unhook := a.Simulator.OnWrite(func(calls.Call) {
				if writes.Add(1) == int64(allowed) {
					breakCloud()
				}
			})
			d.Delete(a.context(), report, silently)
			unhook()
			mend()
			failed = report.Failed()
			time.Sleep(time.Minute)
			report = a.clean()
			require.Empty(a.t, a.Simulator.Leftovers(), "after %d writes:\n%s", allowed, text(report))
			_, report = a.destroyed()
			require.Empty(a.t, report.Leftovers)
		})
	}
}

func TestAnInterruptedDeletionIsFinishedByTheNext(t *testing.T) {
	t.Run("huawei", func(t *testing.T) {
		failEachWrite(t, func(t *testing.T, test func(*account)) {
			onHuawei(t, func(_ *testing.T, a huaweiAccount) { a.furnish(); test(a.account) })
		})
	})
	t.Run("oci", func(t *testing.T) {
		failEachWrite(t, func(t *testing.T, test func(*account)) {
			onOCI(t, func(_ *testing.T, a *account, r *rig.OCI) { furnishOCI(a, r); test(a) })
		})
	})
}

func TestWhatAServiceAskedToKeepOutlivesItsCluster(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.Service("retained", "elb.instance-reclaim-policy", "retain").Converge()
		a.rig.SetDefaults(`{"keep-eip":true}`)
		web := a.Service("web", newEIP, rig.PublicIP)
		web.Converge()
		a.destroyNodes()
		a.clean()
		state := a.rig.Cloud.State()
		require.Len(t, state.LoadBalancers, 1)
		require.Contains(t, state.LoadBalancers[0].Description, "Kept when the Service shop/retained")
		require.Len(t, state.EIPs, 1)
		require.Equal(t, web.Address(), state.EIPs[0].Address)
		require.Empty(t, a.clean().Orphans)
	})
}

func TestARunningMemberStopsTheDeletion(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, a *account) {
		a.Service("web").Converge()
		a.destroyNodes("node-2")
		a.requireRefused("Running: server node-2")
		a.stop(a.server("node-2"))
		a.requireCleaned()
	})
}

func TestEveryKindOfRunningServerStopsTheDeletion(t *testing.T) {
	for role, prepare := range map[string]func(huaweiAccount){
		"is the next hop":            func(a huaweiAccount) { a.routeNode("node-1", "172.16.0.0/24", true) },
		"is the target of DNAT rule": func(a huaweiAccount) { a.forwarded().Converge() },
		"is in security group hawser-": func(a huaweiAccount) {
			a.Service("web", manageGroup, "true").Converge()
			for _, m := range a.rig.Cloud.State().Members {
				a.rig.Console(http.MethodDelete, "/v3/{p}/elb/pools/"+m.PoolID+"/members/"+m.ID, "", "")
			}
		},
	} {
		t.Run(role, func(t *testing.T) {
			onHuawei(t, func(_ *testing.T, a huaweiAccount) {
				prepare(a)
				a.destroyNodes("node-1")
				a.requireRefused(role, ignoring(a.server("node-1")))
			})
		})
	}
}

func TestAServerInTheNodesGroupStopsTheDeletionAndKeepsTheGroup(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.rig.Configure("[Vpc]", "security-group-id="+a.rig.Cloud.DefaultSecurityGroupID())
		a.Service("web").Converge()
		other := a.addServer("control-plane")
		a.destroyNodes()
		a.requireRefused("--ignore-server=" + other)
		require.Contains(t, text(a.clean(ignoring(other))), "nothing records that Hawser attached it")
		require.Empty(t, a.Simulator.Leftovers())
		require.Equal(t, []string{a.rig.Cloud.DefaultSecurityGroupID()}, a.port(other).SecurityGroupIDs)
	})
}

func TestPodMembersStopTheDeletion(t *testing.T) {
	onHuawei(t, func(_ *testing.T, a huaweiAccount) {
		s := a.Service("web", "elb.enable-cross-vpc", "true").AddPod("a", "node-1", "172.16.0.1")
		s.Spec.AllocateLoadBalancerNodePorts = new(false)
		s.Converge()
		a.destroyNodes("node-1")
		a.requireRefused("passes its health check", ignoring(a.server("node-1")))
		a.Silence(netip.MustParseAddrPort("172.16.0.1:8080"))
		time.Sleep(healthSettles)
		a.requireRefused("Running: server node-1")
		a.destroy(a.server("node-1"))
		a.requireCleaned()
	})
}

func TestAMembersAddressCountsOnlyInItsVPC(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		s := a.Service("web")
		s.Converge()
		// This ends the fast probe of a new pool, under which a reused address would be healthy after a single pass.
		time.Sleep(healthSettles)
		_, err := s.Repair()
		require.NoError(t, err)
		require.Equal(t, 3, a.rig.Cloud.State().Pools[0].Monitor.MaxRetries)
		a.destroyNodes()
		reuse := func(name, subnet, node string) string {
			nic := sim.NICSpec{SubnetID: subnet, Address: a.Node(node).InternalIPs[0]}
			server, err := a.rig.Cloud.AddServer(sim.ServerSpec{Name: name, NICs: []sim.NICSpec{nic}})
			require.NoError(t, err)
			return server.ID
		}
		vpc, err := a.rig.Cloud.AddVPC("other", a.rig.Cloud.DefaultVPC().CIDR)
		require.NoError(t, err)
		subnet, err := a.rig.Cloud.AddSubnet(sim.SubnetSpec{Name: "other", VPCID: vpc.ID, CIDR: a.rig.Cloud.DefaultSubnet().CIDR})
		require.NoError(t, err)
		reuse("database", subnet.ID, "node-1")
		rebuilt := reuse("rebuilt", "", "node-2")
		a.requireRefused("--ignore-server=" + rebuilt + ".")
		a.requireCleaned(ignoring(rebuilt))
	})
}

func TestAnInstanceInAnotherCompartmentStopsTheDeletion(t *testing.T) {
	onOCI(t, func(_ *testing.T, a *account, r *rig.OCI) {
		r.AddNode(ocisim.InstanceSpec{Name: "elsewhere", CompartmentID: r.Cloud.AddCompartment()})
		a.Service("web").Converge()
		a.destroyNodes("elsewhere")
		a.requireRefused("passes its health check")
	})
}

func TestTheRulesOfABalancerInAnotherCompartmentStay(t *testing.T) {
	onOCI(t, func(_ *testing.T, a *account, r *rig.OCI) {
		a.Service("web", "oci.oraclecloud.com/compartment-id", r.Cloud.AddCompartment()).Converge()
		a.requireRefused("another compartment")
	})
}

func TestNothingIsDeletedIfServersCannotBeListed(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, a *account) {
		a.Service("web").Converge()
		a.destroyNodes()
		operation := "ListServersDetails"
		if _, isOCI := a.Simulator.(*ocisim.Cloud); isOCI {
			operation = "ListInstances"
		}
		a.Simulator.Inject(calls.Fault{Operation: operation, Status: http.StatusForbidden})
		a.requireRefused("it is unknown whether a server of the cluster still runs")
	})
}

func TestAMissingRightToRoutesIsToldAndMattersOnlyWithRoutes(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.Service("web").Converge()
		a.destroyNodes()
		a.rig.Cloud.Deny("ListRouteTables")
		a.rig.Configure("[Routes]", "enabled=true")
		a.requireRefused("vpc:routeTables:list")
		a.rig.Configure()
		report := a.clean()
		require.Contains(t, text(report), "Not searched: route tables")
		require.False(t, report.Incomplete())
		require.Empty(t, a.Simulator.Leftovers())
	})
}

func TestTheClusterAtHandIsNeverTakenForDestroyed(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, a *account) {
		web := a.Service("web")
		web.Converge()
		a.destroyNodes()
		atHand := func(services ...*corev1.Service) func(*orphans.Destroyed) {
			client := fakecluster.New(t)
			for _, s := range services {
				require.NoError(a.t, client.Tracker().Add(s))
			}
			return func(d *orphans.Destroyed) { d.AtHand = client }
		}
		anchor := func(uid string) *corev1.Service {
			return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "kubernetes", UID: types.UID(uid)}}
		}
		a.requireRefused("its Service shop/web shows", atHand(anchor("another"), web.Service))
		a.requireRefused("its Service default/kubernetes shows", atHand(anchor(a.ClusterID)))
		a.requireCleaned(atHand(anchor("another")))
	})
}

func TestAnUnknownIDShowsTheIDsInUse(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, a *account) {
		a.Service("web").Converge()
		a.destroyNodes()
		for _, id := range []string{"", "cluster-l"} {
			report := a.clean(func(d *orphans.Destroyed) { d.ClusterID = id })
			require.Regexp(t, `cluster-1: \d+ resources, Services shop/web`, text(report))
			require.Empty(t, a.Writes())
		}
	})
}

func TestAPairStaysUnlessItIsRecordedAndUnused(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		for i, node := range a.Nodes {
			a.routeNode(node.Name, fmt.Sprintf("172.16.%d.0/24", i), node.Name != "node-1")
			a.stop(a.server(node.Name))
		}
		a.addRoute(a.table(), "192.168.0.0/24", a.server("node-2"), "VPN")
		allow := a.rig.Cloud.Deny("UpdatePort")
		report := a.clean()
		require.Contains(t, text(report), "no route records that Hawser added it")
		require.Contains(t, text(report), "1 routes that are not this cluster's lead to the server")
		require.ElementsMatch(t, []string{"192.168.0.0/24", "172.16.2.0/24"}, a.destinations(), "the record outlasts the pair")
		allow()
		a.requireCleaned()
		require.Equal(t, []string{"192.168.0.0/24"}, a.destinations())
		require.Equal(t, [3]int{2, 2, 1}, [3]int{len(a.pairs("node-1")), len(a.pairs("node-2")), len(a.pairs("node-3"))})
	})
}

func TestAGroupWithoutServicesGoesUnlessItHasAPersonsRule(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		group := a.rig.Console(http.MethodPost, "/v3/{p}/vpc/security-groups", "security_group",
			`{"name":"hawser-cluster-1","description":"hawser/v1 cluster=cluster-1 shared"}`)
		rule := a.rig.Console(http.MethodPost, "/v3/{p}/vpc/security-group-rules", "security_group_rule",
			fmt.Sprintf(`{"security_group_id":%q,"direction":"ingress","ethertype":"IPv4","protocol":"tcp","multiport":"22"}`, group))
		require.Contains(t, text(a.clean()), "it holds rules that Hawser did not make")
		require.Empty(t, a.Writes())
		a.rig.Console(http.MethodDelete, "/v3/{p}/vpc/security-group-rules/"+rule, "", "")
		a.clean()
		require.Equal(t, []string{"DeleteSecurityGroup"}, a.Writes())
	})
}

func TestAPersonsBalancerLosesOnlyTheClustersListener(t *testing.T) {
	onOCI(t, func(t *testing.T, a *account, r *rig.OCI) {
		r.Console(http.MethodPost, "lb", "/loadBalancers", `{"compartmentId":%q,"displayName":"by-hand","shapeName":"100Mbps","subnetIds":[%q]}`,
			r.Cloud.CompartmentID(), r.Cloud.BalancerSubnet().ID)
		time.Sleep(time.Minute)
		a.Service("guest", "hawser.io/load-balancer-id", r.Cloud.State().Balancers[0].ID).Converge()
		a.destroyNodes("node-1")
		a.requireRefused("Running: server node-1")
		a.destroy(a.server("node-1"))
		time.Sleep(healthSettles)
		a.clean()
		host := r.Cloud.State().Balancers[0]
		require.Equal(t, "ACTIVE", host.State)
		require.Empty(t, host.Listeners)
		require.Empty(t, host.BackendSets)
	})
}

func TestAnEmptyPoolDoesNotShowThatTheClusterIsGone(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, a *account) {
		idle := a.Service("idle")
		idle.Converge()
		nodes := a.Nodes
		a.Nodes = nil
		idle.Settle()
		a.Nodes = nodes
		a.destroyNodes("node-1")
		a.requireRefused("--ignore-server=" + a.server("node-1"))
		a.requireCleaned(ignoring(a.server("node-1")))
	})
}

func TestWhatAServiceOfTheClusterAtHandNamesStays(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		web := a.Service("web", newEIP, rig.PublicIP)
		web.Converge()
		a.Service("ingress").Converge()
		a.destroyNodes()
		restored := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "restored", UID: "restored"},
			Spec:       corev1.ServiceSpec{LoadBalancerIP: web.Address().String()},
		}
		namesake := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "ingress", UID: "namesake"}}
		atHand := func(d *orphans.Destroyed) { d.AtHand = fakecluster.New(t, restored, namesake) }
		require.Contains(t, text(a.clean(atHand)), "the Service shop/restored names its")
		require.Len(t, a.rig.Cloud.State().EIPs, 1)
		require.Len(t, a.rig.Cloud.State().LoadBalancers, 1)
		a.requireCleaned(atHand, func(d *orphans.Destroyed) { d.IDs = []string{string(web.UID)} })
	})
}

func TestARouteThatWasPointedElsewhereLeavesThePairOfItsFirstServer(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.routeNode("node-1", "172.16.0.0/24", true)
		mark := a.rig.Cloud.RouteTables()[0].Routes[0].Description
		a.rig.Console(http.MethodPut, "/v1/{p}/routetables/"+a.table(), "routetable", fmt.Sprintf(
			`{"routes":{"mod":[{"type":"ecs","destination":"172.16.0.0/24","nexthop":%q,"description":%q}]}}`, a.server("node-2"), mark))
		a.addRoute(a.table(), "192.168.0.0/24", a.server("node-1"), "VPN")
		a.destroyNodes("node-1")
		report := a.clean()
		require.Equal(t, []string{"192.168.0.0/24"}, a.destinations())
		require.Len(t, a.pairs("node-1"), 2)
		require.Contains(t, text(report), "address pair "+a.port(a.server("node-1")).ID)
	})
}

func TestADeletionEndsWithWhatIsLeft(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		a.Service("web").Converge()
		a.routeNode("node-1", "172.16.0.0/24", false)
		a.stop(a.server("node-1"))
		a.destroyNodes("node-1")
		_, listed := a.destroyed()
		require.NotContains(t, text(listed), "Cleaned up")
		require.Contains(t, text(a.clean()), "Cleaned up: 2. Spared or failed, for the reasons above: 1.")
	})
}

func TestTheCompartmentThatWasSearchedIsNamed(t *testing.T) {
	onOCI(t, func(t *testing.T, a *account, r *rig.OCI) {
		a.Service("web", "oci.oraclecloud.com/compartment-id", r.Cloud.AddCompartment()).Converge()
		a.destroyNodes()
		report := a.clean()
		require.NotEmpty(t, a.Simulator.Leftovers())
		require.Contains(t, text(report), "Not searched: compartments other than "+r.Cloud.CompartmentID())
		require.False(t, report.Incomplete())
	})
}

func TestAnIDInAnotherCaseIsAnError(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, a *account) {
		a.Service("web").Converge()
		provider, _ := a.connect()
		d := &orphans.Destroyed{Cloud: provider, ClusterID: "Cluster-1"}
		_, err := d.Search(a.context())
		require.ErrorContains(t, err, "--cluster-id=cluster-1")
	})
}

func TestAnEIPThatIsLeftAloneShowsWithoutAnID(t *testing.T) {
	onHuawei(t, func(t *testing.T, a huaweiAccount) {
		web := a.Service("web", newEIP, rig.PublicIP)
		web.Converge()
		withoutID := func(d *orphans.Destroyed) { d.ClusterID = "" }
		require.NotContains(t, text(a.clean(withoutID)), "such as EIPs")
		a.rig.Console(http.MethodDelete, "/v3/{p}/elb/loadbalancers/"+web.Balancer().ID+"/force-elb", "", "")
		time.Sleep(time.Minute)
		require.Contains(t, text(a.clean(withoutID)), "such as EIPs: 1.")
	})
}
