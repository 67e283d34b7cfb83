package nodes

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud/inventory"
	huaweiconfig "hawser.io/hawser/internal/provider/huawei/config"
	ociconfig "hawser.io/hawser/internal/provider/oci/config"
	huaweisim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
)

// console makes the changes to servers that a person makes in a cloud's console.
type console interface {
	platform
	// reserve returns a public address that no server has.
	reserve() (id string, address netip.Addr)
	// bind takes the address from any server that has it.
	bind(id string, to *machine)
	unbind(id string, from *machine)
	resize(m *machine, instanceType string)
	addSpotServer(name string) string
	// addDualHomed adds a dual-stack server with a second interface at 10.0.9.9, in a new subnet.
	addDualHomed(name string) (id, subnet string, ipv4, ipv6 netip.Addr)
	// applyFilter puts an address filter into the configuration of the latest provider.
	applyFilter(addressFilter)
}

// addressFilter holds the values of the cloud-config's three keys.
type addressFilter struct{ subnets, cidrs, families string }

var secondAddress = netip.MustParseAddr("10.0.9.9")

func onEveryConsole(t *testing.T, test func(*testing.T, *fixture, console)) {
	for _, profile := range []huaweisim.Profile{huaweisim.HuaweiCloud, huaweisim.OTC} {
		t.Run(string(profile), func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, h *huawei) {
				h.groupID, h.routesEnabled = "", false
				test(t, f, h)
			}, func(o *huaweisim.Options) { o.Profile = profile })
		})
	}
	t.Run("oci", func(t *testing.T) { onOCI(t, func(t *testing.T, f *fixture, o *oci) { test(t, f, o) }) })
}

// withFilter is a platform whose providers start with an address filter.
type withFilter struct {
	console
	filter addressFilter
}

func (p withFilter) connect() *inventory.Inventory {
	inv := p.console.connect()
	p.applyFilter(p.filter)
	return inv
}

func (f *fixture) startWithFilter(c console, filter addressFilter) {
	f.platform = withFilter{c, filter}
	f.start()
}

// machineOf makes a machine of a server that the fixture did not launch.
func (f *fixture) machineOf(name, id string) *machine {
	m := f.outsideMachine(name, netip.Addr{})
	m.id = id
	if f.uuidIsID {
		m.uuid = id
	}
	return m
}

func (h *huawei) reserve() (string, netip.Addr) {
	eip, err := h.Cloud.AddEIP(huaweisim.EIPSpec{})
	require.NoError(h.T, err)
	return eip.ID, eip.Address
}

func (h *huawei) bind(id string, to *machine) {
	require.NoError(h.T, h.Cloud.UnbindEIP(id))
	require.NoError(h.T, h.Cloud.BindEIP(id, to.id))
}

func (h *huawei) unbind(id string, _ *machine) { require.NoError(h.T, h.Cloud.UnbindEIP(id)) }

func (h *huawei) resize(m *machine, flavor string) {
	require.NoError(h.T, h.Cloud.ResizeServer(m.id, flavor))
}

func (h *huawei) addSpotServer(name string) string {
	server, err := h.Cloud.AddServer(huaweisim.ServerSpec{Name: name, Spot: true, EIP: true})
	require.NoError(h.T, err)
	return server.ID
}

func (h *huawei) addDualHomed(name string) (id, subnet string, ipv4, ipv6 netip.Addr) {
	second, err := h.Cloud.AddSubnet(huaweisim.SubnetSpec{Name: "second", CIDR: netip.PrefixFrom(secondAddress, 24).Masked()})
	require.NoError(h.T, err)
	server, err := h.Cloud.AddServer(huaweisim.ServerSpec{Name: name, NICs: []huaweisim.NICSpec{{IPv6: true}, {SubnetID: second.ID, Address: secondAddress}}})
	require.NoError(h.T, err)
	return server.ID, second.ID, server.Address, server.IPv6Address
}

func (h *huawei) applyFilter(filter addressFilter) {
	cfg, err := huaweiconfig.Parse(fmt.Appendf(nil, "[Global]\nregion=r\naccess-key=a\nsecret-key=s\n"+
		"[Nodes]\ninternal-ip-subnets=%s\ninternal-ip-cidrs=%s\ninternal-ip-families=%s", filter.subnets, filter.cidrs, filter.families))
	require.NoError(h.T, err)
	h.Config.AddressFilter = cfg.AddressFilter
}

func (o *oci) reserve() (string, netip.Addr) { return o.reserveIn("") }

func (o *oci) reserveIn(compartment string) (string, netip.Addr) {
	ip, err := o.Cloud.AddReservedIP(compartment)
	require.NoError(o.T, err)
	return ip.ID, ip.Address
}

func (o *oci) bind(id string, to *machine) { require.NoError(o.T, o.Cloud.AssignReservedIP(id, to.id)) }

func (o *oci) unbind(_ string, from *machine) {
	require.NoError(o.T, o.Cloud.UnassignPublicIP(from.id))
}

func (o *oci) resize(m *machine, shape string) {
	require.NoError(o.T, o.Cloud.ResizeInstance(m.id, shape))
}

func (o *oci) addSpotServer(name string) string {
	instance, err := o.Cloud.AddInstance(ocisim.InstanceSpec{Name: name, Preemptible: true, VNICSpec: ocisim.VNICSpec{PublicIP: true}})
	require.NoError(o.T, err)
	return instance.ID
}

func (o *oci) addDualHomed(name string) (id, subnet string, ipv4, ipv6 netip.Addr) {
	second, err := o.Cloud.AddSubnet(ocisim.SubnetSpec{Name: "second", CIDR: netip.PrefixFrom(secondAddress, 24).Masked()})
	require.NoError(o.T, err)
	instance, err := o.Cloud.AddInstance(ocisim.InstanceSpec{
		Name: name, VNICSpec: ocisim.VNICSpec{IPv6: true}, SecondaryVNICs: []ocisim.VNICSpec{{SubnetID: second.ID, Address: secondAddress}},
	})
	require.NoError(o.T, err)
	return instance.ID, second.ID, instance.Address, instance.IPv6Address
}

func (o *oci) applyFilter(filter addressFilter) {
	cfg, err := ociconfig.Parse(fmt.Appendf(nil, "useInstancePrincipals: true\n"+
		"nodes: {internalIPSubnets: %q, internalIPCIDRs: %q, internalIPFamilies: %q}", filter.subnets, filter.cidrs, filter.families))
	require.NoError(o.T, err)
	o.Config.AddressFilter = cfg.AddressFilter
}
