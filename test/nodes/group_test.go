package nodes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
)

// groupRetry is the longest wait before a failed change of a group is tried again.
const groupRetry = 5*time.Minute + time.Second

// onGroups runs a test without pod routes, on a cluster where Hawser has attached the group to the server m of the Node "a".
func onGroups(t *testing.T, test func(t *testing.T, f *fixture, h *huawei, m *machine), tune ...func(*sim.Options)) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		h.routesEnabled = false
		m := f.addNode("a")
		f.start()
		f.pass(30 * time.Second)
		require.True(t, h.hasGroup(m))
		h.Cloud.ResetCalls()
		test(t, f, h, m)
	}, tune...)
}

// setGroups changes a server's groups as a person does in the console.
func (h *huawei) setGroups(m *machine, ids ...string) {
	list, err := json.Marshal(ids)
	require.NoError(h.T, err)
	h.Console(http.MethodPut, "/v2.0/ports/"+h.port(m).ID, "port", fmt.Sprintf(`{"security_groups":%s}`, list))
}

// joinWithGroup adds a Node whose server has the group from the start.
func (h *huawei) joinWithGroup(f *fixture, name string) *machine {
	m := f.launch(serverSpec{name: name})
	h.setGroups(m, h.Cloud.DefaultSecurityGroupID(), h.groupID)
	f.join(m, kubelet{})
	f.pass(30 * time.Second)
	return m
}

// retire deletes a Node and leaves its server running.
func (f *fixture) retire(m *machine, node string) {
	f.silence(m)
	f.deleteNode(node)
}

func (h *huawei) otherGroup() string {
	group, err := h.Cloud.AddSecurityGroup("other")
	require.NoError(h.T, err)
	return group.ID
}

func TestNodeGroupNotRepaired(t *testing.T) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		on := func(o *sim.Options) { o.Profile = profile }
		t.Run(fmt.Sprint(profile, "/taken off in the console"), func(t *testing.T) {
			onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
				h.setGroups(m, h.Cloud.DefaultSecurityGroupID())
				f.pass(time.Minute)
				require.True(t, h.hasGroup(m))
				require.Len(t, f.events("a", "DriftRepaired"), 1)
				require.Contains(t, f.events("a", "DriftRepaired")[0], h.groupID)

				f.retire(m, "a")
				f.pass(5 * time.Second)
				require.False(t, h.hasGroup(m))
			}, on)
		})
		t.Run(fmt.Sprint(profile, "/launched with the group"), func(t *testing.T) {
			onGroups(t, func(t *testing.T, f *fixture, h *huawei, _ *machine) {
				m := h.joinWithGroup(f, "b")
				f.retire(m, "b")
				f.pass(groupRetry)
				require.True(t, h.hasGroup(m))
				require.Empty(t, h.Writes())
			}, on)
		})
	}
}

func TestARepairDoesNotMakeTheGroupHawsers(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, _ *machine) {
		m := h.joinWithGroup(f, "b")
		f.stop()
		h.setGroups(m, h.Cloud.DefaultSecurityGroupID())
		f.start()
		f.pass(5 * time.Second)
		require.True(t, h.hasGroup(m))
		f.retire(m, "b")
		f.pass(groupRetry)
		require.True(t, h.hasGroup(m))
	})
}

func TestAGroupThatAnEarlierControllerAttachedStays(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		f.stop()
		clear(f.leases)
		f.start()
		f.pass(time.Minute)
		f.retire(m, "a")
		f.pass(groupRetry)
		require.True(t, h.hasGroup(m))
		require.Empty(t, h.Writes())
	})
}

func TestACopyOfTheRecordProvesNothing(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		f.stop()
		f.retire(m, "a")
		for _, lease := range f.leases {
			lease.UID = "restored-into-another-cluster"
		}
		f.start()
		f.pass(groupRetry)
		require.True(t, h.hasGroup(m))
	})
}

func TestTheGroupGoesWithANodeDeletedWhileHawserIsDown(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		f.stop()
		f.retire(m, "a")
		f.start()
		f.pass(5 * time.Second)
		require.False(t, h.hasGroup(m))
		require.Contains(t, f.events("a", "SecurityGroupDetached")[0], "the Node is gone")
	})
}

func TestACrashAroundTheAttachmentLeaksNoGroup(t *testing.T) {
	for name, fault := range map[string]calls.Fault{"before": {Hang: true}, "after": {LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			onGroups(t, func(t *testing.T, f *fixture, h *huawei, _ *machine) {
				reached := make(chan struct{}, 100)
				fault.Operation, fault.Match = "AddSecurityGroups", func(calls.Call) bool { reached <- struct{}{}; return true }
				mend := h.Cloud.Inject(fault)
				m := f.addNode("b")
				<-reached
				f.pass(50 * time.Millisecond)
				f.stop()
				f.pass(time.Second)
				mend()
				require.Equal(t, fault.LoseReply, h.hasGroup(m))

				f.start()
				f.pass(5 * time.Second)
				require.True(t, h.hasGroup(m))
				f.retire(m, "b")
				f.pass(5 * time.Second)
				require.False(t, h.hasGroup(m))
			})
		})
	}
}

func TestAGroupThatAPersonAttachedAfterARefusalStays(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, _ *machine) {
		allow := h.Cloud.Deny("AddSecurityGroups")
		m := f.addNode("b")
		f.pass(10 * time.Minute)
		require.Contains(t, f.events("b", "SecurityGroupFailed")[0], "security-group-id")
		require.Less(t, len(h.Writes()), 12, "the tries back off")
		allow()
		h.setGroups(m, h.Cloud.DefaultSecurityGroupID(), h.groupID)
		f.pass(time.Minute)
		f.retire(m, "b")
		f.pass(groupRetry)
		require.True(t, h.hasGroup(m))
	})
}

func TestAServerKeepsTheGroupUnderANewName(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		f.stop()
		f.retire(m, "a")
		f.join(m, kubelet{name: "renamed"})
		f.start()
		f.pass(time.Minute)
		require.Empty(t, h.Writes())
		f.retire(m, "renamed")
		f.pass(5 * time.Second)
		require.False(t, h.hasGroup(m))
	})
}

func TestTheGroupFollowsTheSetting(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		stock, first := h.Cloud.DefaultSecurityGroupID(), h.groupID
		launched := h.joinWithGroup(f, "b")
		configure := func(id string) {
			h.groupID = id
			f.start()
			f.pass(time.Minute)
		}

		configure("0badc0de-0000-4000-8000-000000000000")
		require.Equal(t, []string{stock, first}, h.port(m).SecurityGroupIDs, "a mistyped id costs no group")
		require.NotEmpty(t, f.events("a", "SecurityGroupFailed"))

		second := h.otherGroup()
		configure(second)
		require.Equal(t, []string{stock, second}, h.port(m).SecurityGroupIDs)
		require.Equal(t, []string{stock, first, second}, h.port(launched).SecurityGroupIDs)

		configure("")
		require.Equal(t, []string{stock}, h.port(m).SecurityGroupIDs)
		require.Equal(t, []string{stock, first}, h.port(launched).SecurityGroupIDs)
	})
}

func TestTheGroupFollowsTheManagedLabel(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		f.editNode("a", func(n *corev1.Node) { n.Labels[cloud.ManagedLabel] = "false" })
		f.pass(5 * time.Second)
		require.False(t, h.hasGroup(m))
		f.editNode("a", func(n *corev1.Node) { delete(n.Labels, cloud.ManagedLabel) })
		f.pass(5 * time.Second)
		require.True(t, h.hasGroup(m))
	})
}

func TestAnInterfacesLastGroupStaysUntilItHasAnother(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		h.setGroups(m, h.groupID)
		f.retire(m, "a")
		f.pass(2 * time.Hour)
		require.Contains(t, f.events("a", "SecurityGroupFailed")[0], "only security group")
		require.Empty(t, h.Writes())
		h.setGroups(m, h.groupID, h.Cloud.DefaultSecurityGroupID())
		f.pass(groupRetry)
		require.False(t, h.hasGroup(m))
	})
}

func TestAFailingListingHoldsUpNoNewNodeAndRemovesNoGroup(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		h.Cloud.Inject(calls.Fault{Operation: "ListPorts"})
		f.start()
		late := f.addNode("b")
		f.pass(2 * time.Minute)
		require.True(t, h.hasGroup(m))
		require.True(t, h.hasGroup(late))
	})
}

func TestAConvergedGroupCostsOneListingForAllNodes(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, _ *machine) {
		const joining = 100
		for i := range joining {
			f.addNode(fmt.Sprint("node-", i))
		}
		count := func() map[string]int {
			counts := map[string]int{}
			for _, call := range h.Cloud.Calls() {
				if call.Service == "vpc" && !call.Query.Has("marker") {
					counts[call.Operation]++
				}
			}
			h.Cloud.ResetCalls()
			return counts
		}
		f.pass(45 * time.Second)
		counts := count()
		require.Equal(t, joining, counts["AddSecurityGroups"])
		require.Equal(t, joining, counts["ShowPort"])

		leaseWrites := f.leaseWrites
		f.pass(10 * 45 * time.Second)
		require.Equal(t, map[string]int{"ListPorts": 10}, count())
		require.Equal(t, leaseWrites, f.leaseWrites)
	})
}

func TestANewInterfaceGetsTheGroup(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		port, err := h.Cloud.AddNIC(m.id, sim.NICSpec{})
		require.NoError(t, err)
		f.pass(time.Minute)
		require.Contains(t, h.Cloud.State().Servers[0].NICs[1].SecurityGroupIDs, h.groupID)
		require.Contains(t, f.events("a", "SecurityGroupAttached")[1], port.ID)
	})
}

func TestAnUnrelatedServerGetsNoGroup(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, _ *machine) {
		vpc, err := h.Cloud.AddVPC("databases", netip.MustParsePrefix("10.9.0.0/16"))
		require.NoError(t, err)
		subnet, err := h.Cloud.AddSubnet(sim.SubnetSpec{Name: "databases", VPCID: vpc.ID, CIDR: netip.MustParsePrefix("10.9.0.0/24")})
		require.NoError(t, err)
		database := f.launch(serverSpec{name: "database", subnet: subnet.ID})
		f.join(f.outsideMachine("office", database.address), kubelet{nodeIP: database.address})
		f.pass(10 * time.Minute)
		require.False(t, h.hasGroup(database))
		require.Empty(t, h.Writes())
	})
}

func TestTheGroupFollowsAReplacedServer(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, old *machine) {
		f.powerOff(old)
		replacement := f.addNode("a")
		f.pass(time.Minute)
		require.True(t, h.hasGroup(replacement))
		require.False(t, h.hasGroup(old))
	})
}

func TestAServerThatTheCloudDoesNotShowKeepsTheGroup(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		h.Cloud.HideServer(m.id)
		f.start()
		f.pass(10 * time.Minute)
		_, err := f.process.inventory.Describe(f.ctx, cloud.NodeOf(f.node("a")))
		require.ErrorIs(t, err, inventory.ErrMayBeHidden)
		require.True(t, h.hasGroup(m))
	})
}

// startWithout replaces the group's controller with one that may not use that verb on Leases.
func (h *huawei) startWithout(f *fixture, verb string) {
	f.stop()
	client := f.client(f.ctx)
	client.PrependReactor(verb, "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(leaseResource, securitygroup.LeaseName, nil)
	})
	options := h.groupOptions(f)
	options.Client, options.Recorder, options.Period = client, f.recorder, driftPeriod
	nodes := node.NewInformer(client)
	go nodes.RunWithContext(f.ctx)
	require.NoError(f.t, securitygroup.Start(f.ctx, nodes, options))
}

func TestTheGroupIsAttachedWithoutTheRightToRecordIt(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		h.setGroups(m, h.Cloud.DefaultSecurityGroupID())
		h.startWithout(f, "*")
		f.pass(10 * time.Minute)
		require.True(t, h.hasGroup(m))
		require.Len(t, f.events("a", "SecurityGroupFailed"), 1)
		require.Contains(t, f.events("a", "SecurityGroupFailed")[0], "allow create, get and update of that Lease")
	})
}

func TestARemovalThatCannotBeRecordedBacksOff(t *testing.T) {
	onGroups(t, func(t *testing.T, f *fixture, h *huawei, m *machine) {
		h.joinWithGroup(f, "b")
		f.stop()
		f.retire(m, "a")
		h.startWithout(f, "update")
		f.pass(10 * time.Minute)
		require.False(t, h.hasGroup(m))
		require.Less(t, len(h.Cloud.Calls()), 50)
	})
}
