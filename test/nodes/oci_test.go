//go:debug rsa1024min=0

package nodes

import (
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud/inventory"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// oci is Oracle Cloud, where Hawser keeps neither routes nor a group of the Nodes.
type oci struct{ *rig.OCI }

// tinyKey signs much faster than a real one, with which signing would take most of the run.
var tinyKey = sync.OnceValue(func() sim.Key { return sim.NewKeyOf(512) })

func onOCI(t *testing.T, test func(*testing.T, *fixture, *oci), tune ...func(*sim.Options)) {
	synctest.Test(t, func(t *testing.T) {
		f, o := newOCI(t, tune...)
		test(t, f, o)
	})
}

func newOCI(t testing.TB, tune ...func(*sim.Options)) (*fixture, *oci) {
	o := &oci{rig.NewVirtualOCI(t, append(tune, func(o *sim.Options) { o.Key = tinyKey() })...)}
	for _, instance := range o.Cloud.State().Instances {
		o.deleteServer(instance.ID, notFound)
	}
	return newFixture(t, o, o.Cloud), o
}

func (o *oci) connect() *inventory.Inventory {
	o.Restart()
	return o.Provider.Inventory
}

func (*oci) startControllers(*process) {}

func (o *oci) addServer(spec serverSpec) (id string, address, publicAddress netip.Addr) {
	vnic := sim.VNICSpec{SubnetID: spec.subnet, Address: spec.address, PublicIP: spec.public, NSGIDs: spec.groups}
	instance, err := o.Cloud.AddInstance(sim.InstanceSpec{Name: spec.name, VNICSpec: vnic})
	require.NoError(o.T, err)
	return instance.ID, instance.Address, instance.PublicAddress
}

func (o *oci) hideServer(id string) (show func()) { return o.Cloud.HideInstance(id) }

func (o *oci) addNetwork(name string) (id, subnet string) {
	vcn := o.Cloud.AddVCN(name, o.Cloud.DefaultVCN().CIDR)
	added, err := o.Cloud.AddSubnet(sim.SubnetSpec{Name: name, VCNID: vcn.ID, CIDR: o.Cloud.NodeSubnet().CIDR})
	require.NoError(o.T, err)
	return vcn.ID, added.ID
}

func (o *oci) setRunning(id string, running bool) {
	state := sim.Stopped
	if running {
		state = sim.Running
	}
	require.NoError(o.T, o.Cloud.SetInstanceState(id, state))
}

func (o *oci) deleteServer(id string, how deletion) {
	require.NoError(o.T, o.Cloud.SetInstanceState(id, sim.Terminated))
	if how == notFound {
		require.NoError(o.T, o.Cloud.RemoveInstance(id))
	}
}
