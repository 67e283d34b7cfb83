package nodes

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/sandbox/calls"
)

// manyVNICs is a cluster in which OCI's VNICs are not read again for minutes.
const manyVNICs = 200

func (f *fixture) addressesOfType(m *machine, kind corev1.NodeAddressType) (ips []netip.Addr) {
	for _, address := range f.node(m.name).Status.Addresses {
		if address.Type == kind {
			ips = append(ips, netip.MustParseAddr(address.Address))
		}
	}
	return ips
}

// requirePublic checks the ExternalIPs and the label that goes with them.
func (f *fixture) requirePublic(m *machine, want ...netip.Addr) {
	f.t.Helper()
	require.Equal(f.t, want, f.addressesOfType(m, corev1.NodeExternalIP), m.name)
	_, labelled := f.node(m.name).Labels[node.PublicIPLabel]
	require.Equal(f.t, len(want) > 0, labelled, m.name)
}

func (f *fixture) requireInternal(m *machine, want ...netip.Addr) {
	f.t.Helper()
	require.Equal(f.t, want, f.addressesOfType(m, corev1.NodeInternalIP), m.name)
}

// addBystanders launches servers that are no Nodes.
func (f *fixture) addBystanders(count int, public bool) {
	for i := range count {
		f.launch(serverSpec{name: fmt.Sprint("bystander-", i), public: public})
	}
}

func (f *fixture) callsOf(operation string) (count int) {
	for _, call := range f.simulator.Calls() {
		if call.Operation == operation {
			count++
		}
	}
	return count
}

func TestAPublicAddressFollowsWithinAMinute(t *testing.T) {
	onEveryConsole(t, func(_ *testing.T, f *fixture, c console) {
		f.addBystanders(manyVNICs, false)
		plain, withNodeIP, onK3s := f.addNode("plain"), f.launch(serverSpec{name: "with-node-ip"}), f.launch(serverSpec{name: "on-k3s"})
		f.join(withNodeIP, kubelet{nodeIP: withNodeIP.address})
		f.join(onK3s, kubelet{providerID: "k3s://on-k3s"})
		f.start()
		f.pass(time.Minute)
		id, address := c.reserve()
		// The pauses make the changes fall in different phases of the refresh.
		for _, pause := range []time.Duration{time.Second, 9 * time.Second, 11 * time.Second} {
			f.pass(pause)
			for _, holder := range []*machine{plain, withNodeIP, onK3s} {
				c.bind(id, holder)
				f.pass(time.Minute)
				for _, m := range []*machine{plain, withNodeIP, onK3s} {
					if m == holder {
						f.requirePublic(m, address)
					} else {
						f.requirePublic(m)
					}
					f.requireInternal(m, m.address)
				}
			}
			c.unbind(id, onK3s)
			f.pass(time.Minute)
			f.requirePublic(onK3s)
		}
	})
}

func TestAnEphemeralIPFollowsWithinAMinute(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, o *oci) {
		f.addBystanders(manyVNICs, true)
		m := f.addNode("worker")
		f.start()
		f.pass(time.Second)
		f.simulator.ResetCalls()
		address, err := o.Cloud.AssignEphemeralIP(m.id)
		require.NoError(t, err)
		f.pass(time.Minute)
		f.requirePublic(m, address)
		o.unbind("", m)
		f.pass(time.Minute)
		f.requirePublic(m)
		require.Equal(t, 2, f.callsOf("GetVnic"), "only the VNIC that changed is read")
	})
}

func TestReservedIPsOfAnotherCompartmentFollowOnceOneWasSeen(t *testing.T) {
	onOCI(t, func(_ *testing.T, f *fixture, o *oci) {
		f.addBystanders(manyVNICs, false)
		first, second := f.addNode("first"), f.addNode("second")
		id, address := o.reserveIn(o.Cloud.AddCompartment())
		o.bind(id, first)
		f.start()
		f.pass(time.Minute)
		f.requirePublic(first, address)
		o.bind(id, second)
		f.pass(time.Minute)
		f.requirePublic(first)
		f.requirePublic(second, address)
	})
}

func TestReservedIPsThatCannotBeListedCostOneMoreRead(t *testing.T) {
	onOCI(t, func(t *testing.T, f *fixture, o *oci) {
		f.addBystanders(manyVNICs, false)
		m := f.addNode("worker")
		id, address := o.reserveIn(o.Cloud.AddCompartment())
		o.bind(id, m)
		o.Cloud.Deny("GetPublicIpByIpAddress")
		f.start()
		f.pass(time.Second)
		f.simulator.ResetCalls()
		f.pass(3 * time.Minute)
		f.requirePublic(m, address)
		require.Equal(t, 1, f.callsOf("GetVnic"))
	})
}

func TestAPublicIPFollowsLaterWhereItsListingsFail(t *testing.T) {
	for name, fault := range map[string]calls.Fault{
		"forbidden":             {Operation: "ListPublicIps", Status: 404, Code: "NotAuthorizedOrNotFound"},
		"private IPs forbidden": {Operation: "ListPrivateIps", Status: 404, Code: "NotAuthorizedOrNotFound"},
		"failing":               {Operation: "ListPublicIps"},
		"hanging":               {Operation: "ListPublicIps", Hang: true},
	} {
		t.Run(name, func(t *testing.T) {
			onOCI(t, func(t *testing.T, f *fixture, o *oci) {
				const vnics = 60
				f.addBystanders(vnics, true)
				m := f.addNode("worker")
				defer o.Cloud.Inject(fault)()
				f.start()
				f.pass(time.Second)
				id, address := o.reserve()
				o.bind(id, m)
				f.pass(20 * time.Second)
				late := f.addNode("late")
				f.pass(25 * time.Second)
				require.False(t, cloud.Uninitialized(f.node(late.name)))
				f.pass(vnics * time.Second * 3 / 2)
				f.requirePublic(m, address)
			})
		})
	}
}

func TestTheFilterChoosesTheInternalIPs(t *testing.T) {
	onEveryConsole(t, func(_ *testing.T, f *fixture, c console) {
		id, subnet, ipv4, ipv6 := c.addDualHomed("worker")
		m := f.machineOf("worker", id)
		eip, public := c.reserve()
		c.bind(eip, m)
		for _, want := range []struct {
			filter addressFilter
			ips    []netip.Addr
		}{
			{addressFilter{}, []netip.Addr{ipv4, ipv6, secondAddress}},
			{addressFilter{subnets: subnet}, []netip.Addr{secondAddress}},
			{addressFilter{cidrs: ipv4.String() + "/24"}, []netip.Addr{ipv4}},
			{addressFilter{subnets: subnet, cidrs: "::/0"}, []netip.Addr{ipv6, secondAddress}},
			{addressFilter{families: "IPv4"}, []netip.Addr{ipv4, secondAddress}},
			{addressFilter{families: "IPv6"}, []netip.Addr{ipv6}},
			{addressFilter{families: "IPv6,IPv4"}, []netip.Addr{ipv6, ipv4, secondAddress}},
		} {
			f.join(m, kubelet{})
			f.startWithFilter(c, want.filter)
			f.pass(time.Minute)
			f.requireInternal(m, want.ips...)

			f.deleteNode(m.name)
			f.join(m, kubelet{})
			f.pass(20 * time.Second)
			f.requireInternal(m, want.ips...)
			f.requirePublic(m, public)
		}
	})
}

func TestAFilterThatLeavesNothingTakesNothing(t *testing.T) {
	onEveryConsole(t, func(t *testing.T, f *fixture, c console) {
		id, subnet, _, _ := c.addDualHomed("old")
		old := f.machineOf("old", id)
		f.join(old, kubelet{})
		f.startWithFilter(c, addressFilter{subnets: subnet})
		f.pass(time.Minute)

		f.startWithFilter(c, addressFilter{cidrs: "192.168.0.0/24"})
		eip, public := c.reserve()
		c.bind(eip, old)
		joining, withNodeIP := f.addNode("joining"), f.launch(serverSpec{name: "with-node-ip"})
		f.join(withNodeIP, kubelet{nodeIP: withNodeIP.address})
		f.pass(time.Minute)

		f.requireInternal(old, secondAddress)
		f.requirePublic(old, public)
		require.True(t, cloud.Uninitialized(f.node(joining.name)))
		for _, m := range []*machine{old, joining} {
			messages := f.events(m.name, "ServerHasNoAddress")
			require.Len(t, messages, 1)
			require.Regexp(t, `(?i)internal-?ip-?cidrs = 192\.168\.0\.0/24\) allows none of \[10\.0\..*--node-ip`, messages[0])
		}
		require.False(t, cloud.Uninitialized(f.node(withNodeIP.name)))
		f.requireInternal(withNodeIP, withNodeIP.address)
		require.Empty(t, f.events(withNodeIP.name, "ServerHasNoAddress"))
	})
}

func TestAFilterWhoseSubnetsAreUnknownSaysSo(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
		id, subnet, ipv4, _ := h.addDualHomed("worker")
		m := f.machineOf("worker", id)
		f.join(m, kubelet{})
		filter := addressFilter{subnets: subnet, cidrs: ipv4.String() + "/32"}
		f.startWithFilter(h, filter)
		f.pass(time.Minute)

		allow := h.Cloud.Deny("ListSubnets")
		f.startWithFilter(h, filter)
		f.pass(time.Minute)
		f.requireInternal(m, ipv4, secondAddress)
		require.Contains(t, f.events(m.name, "ServerHasNoAddress")[0], "the subnets cannot be read")

		allow()
		f.startWithFilter(h, addressFilter{subnets: h.vpcID})
		f.pass(time.Minute)
		f.requireInternal(m, ipv4, secondAddress)
		require.Contains(t, f.events(m.name, "ServerHasNoAddress")[1], "the project has no subnet "+h.vpcID)
	})
}
