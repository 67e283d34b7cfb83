package nodes

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
)

// withAndWithoutUUIDs runs a test on OCI, and on Huawei Cloud with system UUIDs that are the servers' ids and that are not.
func withAndWithoutUUIDs(t *testing.T, test func(*testing.T, *fixture)) {
	onEveryCloud(t, test)
	t.Run("huawei without UUIDs", func(t *testing.T) {
		onHuaweiWithoutUUIDs(t, func(t *testing.T, f *fixture, _ *huawei) { test(t, f) })
	})
}

func onHuaweiWithoutUUIDs(t *testing.T, test func(*testing.T, *fixture, *huawei)) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		f.uuidIsID = false
		test(t, f, h)
	})
}

// subnetOfAnotherNetwork adds a VPC or VCN.
func (f *fixture) subnetOfAnotherNetwork() string {
	whole, part := netip.MustParsePrefix("10.88.0.0/16"), netip.MustParsePrefix("10.88.1.0/24")
	if o, ok := f.platform.(*oci); ok {
		subnet, err := o.Cloud.AddSubnet(ocisim.SubnetSpec{Name: "other", VCNID: o.Cloud.AddVCN("other", whole).ID, CIDR: part})
		require.NoError(f.t, err)
		return subnet.ID
	}
	h := f.platform.(*huawei)
	vpc, err := h.Cloud.AddVPC("other", whole)
	require.NoError(f.t, err)
	subnet, err := h.Cloud.AddSubnet(sim.SubnetSpec{Name: "other", VPCID: vpc.ID, CIDR: part})
	require.NoError(f.t, err)
	return subnet.ID
}

// configureNetwork names the cluster's VPC or VCN in the cloud-config.
func (f *fixture) configureNetwork(id string) {
	switch p := f.platform.(type) {
	case *huawei:
		p.vpcID = id
	case *oci:
		p.Config.VCN = id
	}
}

func (f *fixture) requireIs(name string, m *machine) {
	f.t.Helper()
	require.False(f.t, cloud.Uninitialized(f.node(name)))
	require.Contains(f.t, f.node(name).Spec.ProviderID, m.id)
	require.Equal(f.t, []netip.Addr{m.address}, cloud.NodeOf(f.node(name)).InternalIPs)
}

func (f *fixture) requireWarning(name, reason, text string) {
	f.t.Helper()
	messages := f.events(name, reason)
	require.NotEmpty(f.t, messages, "%v", f.recorder.All())
	require.Contains(f.t, messages[len(messages)-1], text)
}

func TestStrangerByAddress(t *testing.T) {
	for _, alone := range []bool{false, true} {
		t.Run(fmt.Sprint("the only Node=", alone), func(t *testing.T) {
			withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
				database := f.launch(serverSpec{name: "database", subnet: f.subnetOfAnotherNetwork(), public: true})
				f.start()
				if !alone {
					f.addNode("a")
				}
				f.pass(time.Minute)
				f.simulator.ResetCalls()

				f.join(f.outsideMachine("office", database.address), kubelet{nodeIP: database.address})
				f.pass(10 * time.Minute)
				require.Empty(t, f.node("office").Spec.ProviderID)
				require.True(t, cloud.Uninitialized(f.node("office")))
				require.Empty(t, f.simulator.Writes())
				f.requireWarning("office", "ServerMismatch", "kubectl label node office hawser.io/managed=false")
			})
		})
	}
}

func TestStrangerWhileLagging(t *testing.T) {
	for _, first := range []bool{false, true} {
		t.Run(fmt.Sprint("the first Node=", first), func(t *testing.T) {
			withAndWithoutUUIDs(t, func(_ *testing.T, f *fixture) {
				f.launch(serverSpec{name: "worker", subnet: f.subnetOfAnotherNetwork()})
				f.start()
				if !first {
					f.addNode("a")
				}
				f.pass(time.Minute)
				f.simulator.SetListLag(8 * time.Second)
				own := f.addNode("worker")
				f.pass(30 * time.Second)
				f.requireIs("worker", own)
			})
		})
	}
}

func TestAWrongNetworkInTheConfigurationMatchesNoServerOfTheSameNameThere(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, f *fixture) {
		f.uuidIsID = false
		network, subnet := f.platform.addNetwork("staging")
		f.configureNetwork(network)
		own := f.launch(serverSpec{name: "ecs-7"})
		f.launch(serverSpec{name: "worker", subnet: subnet, address: own.address.Next()})
		f.join(own, kubelet{name: "worker", nodeIP: own.address})
		f.start()
		f.pass(2 * time.Minute)
		require.Empty(t, f.node("worker").Spec.ProviderID)
		f.requireWarning("worker", "ServerUnconfirmed", own.id)

		control := f.launch(serverSpec{name: "control"})
		f.join(control, kubelet{providerID: control.id})
		f.pass(5 * time.Minute)
		f.requireIs("worker", own)
	})
}

// The Node "worker" has a server only in the other network. It is either the Node's own, and the
// configuration is wrong, or its twin in a second cluster, and the Node's own server is gone.
func TestNodesWaitWhileTheyDisagreeWithTheConfiguredNetwork(t *testing.T) {
	for name, c := range map[string]struct{ wrongConfiguration, nodeIP bool }{
		"a twin cluster, by name":             {false, false},
		"a twin cluster, by name and address": {false, true},
		"a wrong network, by name":            {true, false},
		"a wrong network, by both":            {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, func(t *testing.T, f *fixture) {
				f.uuidIsID = false
				network, subnet := f.platform.addNetwork("staging")
				control, worker := f.launch(serverSpec{name: "control"}), f.launch(serverSpec{name: "worker"})
				f.launch(serverSpec{name: "control", subnet: subnet, address: control.address})
				for _, m := range []*machine{control, worker} {
					var k kubelet
					if c.nodeIP {
						k.nodeIP = m.address
					}
					f.join(m, k)
				}
				if c.wrongConfiguration {
					f.configureNetwork(network)
				} else {
					f.launch(serverSpec{name: "worker", subnet: subnet, address: worker.address})
					f.destroy(worker, notFound)
				}
				f.start()
				f.pass(5 * time.Minute)
				require.Empty(t, f.node("control").Spec.ProviderID)
				require.Empty(t, f.node("worker").Spec.ProviderID)
				f.requireWarning("control", "ServerAmbiguous", "hawser.io/server-id=SERVER_ID")

				f.joinMatched(control, control.kubelet)
				f.pass(10 * time.Minute)
				f.requireIs("control", control)
				if c.wrongConfiguration {
					f.requireIs("worker", worker)
				} else {
					require.Empty(t, f.node("worker").Spec.ProviderID)
				}
			})
		})
	}
}

func TestANetworkInTheConfigurationIsTranslatedOrOnlyWarnedOf(t *testing.T) {
	for name, id := range map[string]func(*fixture, *huawei) string{
		"a subnet's id": func(_ *fixture, h *huawei) string { return h.Cloud.DefaultSubnet().ID },
		"another VPC":   func(f *fixture, _ *huawei) string { return f.subnetOfAnotherNetwork() },
		"a typo":        func(*fixture, *huawei) string { return "vpc-default" },
	} {
		t.Run(name, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				f.uuidIsID, h.vpcID = false, id(f, h)
				f.start()
				a := f.addNode("a")
				f.pass(2 * time.Minute)
				f.requireIs("a", a)
				err := f.process.inventory.CheckHomeNetwork()
				if name == "a subnet's id" {
					require.NoError(t, err)
					require.Empty(t, f.events("a", "ServerUnconfirmed"))
				} else {
					require.ErrorContains(t, err, "set it to their network, "+h.Cloud.DefaultVPC().ID)
				}
			})
		})
	}
}

func TestReplacedKeepsOldServer(t *testing.T) {
	for name, end := range map[string]func(*fixture, *machine){
		"stopped":          (*fixture).powerOff,
		"not found":        func(f *fixture, m *machine) { f.destroy(m, notFound) },
		"shown as deleted": func(f *fixture, m *machine) { f.destroy(m, shownAsDeleted) },
		"still running":    (*fixture).silence,
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
				f.start()
				f.addNode("a")
				old := f.addNode("worker")
				f.pass(2 * time.Minute)
				end(f, old)
				successor := f.addNode("worker")
				f.pass(2 * time.Minute)
				f.requireWarning("worker", "ServerMismatch", "kubectl delete node worker")
				if f.uuidIsID {
					require.Equal(t, []netip.Addr{successor.address}, cloud.NodeOf(f.node("worker")).InternalIPs)
				}
				if h, ok := f.platform.(*huawei); ok {
					require.NotEqual(t, old.id, h.nextHops()[f.node("worker").Spec.PodCIDR])
				}

				// The Node outlives a reboot of its new machine, and a restart of Hawser.
				f.powerOff(successor)
				f.start()
				f.pass(5 * time.Minute)
				require.NotNil(t, f.node("worker"))

				f.deleteNode("worker")
				if name == "still running" {
					f.powerOff(old)
				}
				f.powerOn(successor)
				f.pass(time.Minute)
				f.requireIs("worker", successor)
			})
		})
	}
}

func TestADistributionsNodeKeepsItsServerUntilAnotherMachineTakesOver(t *testing.T) {
	withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
		f.start()
		k3s := kubelet{providerID: "k3s://worker"}
		old := f.launch(serverSpec{name: "worker"})
		f.join(old, k3s)
		f.pass(2 * time.Minute)

		f.destroy(old, notFound)
		successor := f.launch(serverSpec{name: "worker"})
		f.pass(5 * time.Minute)
		require.Equal(t, []netip.Addr{old.address}, cloud.NodeOf(f.node("worker")).InternalIPs, "a server of the same name without a kubelet is not the Node")

		f.join(successor, k3s)
		f.pass(3 * time.Minute)
		require.Equal(t, []netip.Addr{successor.address}, cloud.NodeOf(f.node("worker")).InternalIPs)
	})
}

func TestANodeOutsideTheCloudIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		kubelet     kubelet
		initialized bool
		reason      string
	}{
		"the label":           {kubelet{labels: map[string]string{"hawser.io/managed": "false"}}, true, ""},
		"label and their ID":  {kubelet{labels: map[string]string{"hawser.io/managed": "false"}, providerID: "hcloud://42"}, true, ""},
		"another cloud's ID":  {kubelet{providerID: "aws:///eu-west-1a/i-0123"}, false, "OutsideCloud"},
		"a mistyped value":    {kubelet{labels: map[string]string{"hawser.io/managed": "no"}}, false, "InvalidLabel"},
		"a mistyped key":      {kubelet{labels: map[string]string{"hawser.io/manged": "false"}}, false, "InvalidLabel"},
		"the opposite as key": {kubelet{labels: map[string]string{"hawser.io/unmanaged": "true"}}, false, "InvalidLabel"},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutUUIDs(t, func(t *testing.T, f *fixture) {
				sameName := f.launch(serverSpec{name: "office", public: true})
				f.start()
				f.addNode("a")
				f.pass(time.Minute)
				f.simulator.ResetCalls()

				office := f.outsideMachine("office", sameName.address)
				c.kubelet.nodeIP = office.address
				f.join(office, c.kubelet)
				f.pass(2 * time.Minute)
				node := f.node("office")
				require.Equal(t, c.kubelet.providerID, node.Spec.ProviderID)
				require.Equal(t, []corev1.NodeAddress{
					{Type: corev1.NodeInternalIP, Address: office.address.String()}, {Type: corev1.NodeHostName, Address: "office"},
				}, node.Status.Addresses)
				if c.initialized {
					require.Empty(t, node.Spec.Taints)
				} else {
					require.True(t, cloud.Uninitialized(node))
					f.requireWarning("office", c.reason, "hawser.io/managed")
				}

				f.silence(office)
				f.destroy(sameName, shownAsDeleted)
				f.pass(10 * time.Minute)
				require.NotNil(t, f.node("office"))
				require.Empty(t, f.simulator.Writes())
			})
		})
	}
}

func TestTheAnnotationInAWarningInitialisesTheNode(t *testing.T) {
	for reason, launch := range map[string]func(*fixture) *machine{
		"ServerNotFound": func(f *fixture) *machine { return f.launch(serverSpec{name: "ecs-7"}) },
		"ServerAmbiguous": func(f *fixture) *machine {
			f.launch(serverSpec{name: "worker"})
			return f.launch(serverSpec{name: "worker"})
		},
		"ServerMismatch": func(f *fixture) *machine {
			return f.launch(serverSpec{name: "worker", subnet: f.subnetOfAnotherNetwork()})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			onEveryCloud(t, func(_ *testing.T, f *fixture) {
				f.uuidIsID = false
				f.start()
				f.addNode("a")
				f.pass(time.Minute)
				m := launch(f)
				f.join(m, kubelet{name: "worker"})
				f.pass(30 * time.Minute)
				f.requireWarning("worker", reason, "kubectl annotate --overwrite node worker hawser.io/server-id=SERVER_ID")

				f.joinMatched(m, m.kubelet)
				f.requireWarningsEnd("worker")
				f.requireIs("worker", m)
			})
		})
	}
}
