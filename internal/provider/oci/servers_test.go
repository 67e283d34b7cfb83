package oci_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

func TestANodeIsMatchedWithoutAProviderID(t *testing.T) {
	r := rig.NewOCI(t)
	ten := r.AddNode(sim.InstanceSpec{Name: "Instance 10", VNICSpec: sim.VNICSpec{HostnameLabel: "worker-10", PublicIP: true, IPv6: true}})
	one := r.AddNode(sim.InstanceSpec{Name: "Instance 1", VNICSpec: sim.VNICSpec{HostnameLabel: "worker-1"}})
	for name, want := range map[string]string{
		"node-2": r.Cloud.State().Instances[1].ID, "worker-1": one.ID, "worker-10.subnet.vcn.example": ten.ID,
		one.Address.String(): one.ID, ten.PublicAddress.String(): ten.ID, strings.ReplaceAll(ten.IPv6Address.String(), ":", "-"): ten.ID,
	} {
		server, err := r.Provider.Inventory.Identify(t.Context(), cloud.Node{Name: name})
		require.NoError(t, err, name)
		require.Equal(t, want, server.ID, name)
	}
	_, err := r.Provider.Inventory.Identify(t.Context(), cloud.Node{Name: "worker-100"})
	require.ErrorIs(t, err, inventory.ErrNoServer, "a label is no prefix")
}

func TestAPrivateSubnetIsReadInBulk(t *testing.T) {
	r := rig.NewOCI(t)
	subnet := addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{Private: true, IPv6CIDR: netip.MustParsePrefix("fd00:64::/64")})
	nic := sim.VNICSpec{SubnetID: subnet.ID, IPv6: true, SecondaryIPs: 2}
	for i := range 10 {
		r.AddNode(sim.InstanceSpec{Name: fmt.Sprint("private-", i), VNICSpec: nic})
	}
	twice := r.AddNode(sim.InstanceSpec{Name: "twice", VNICSpec: nic, SecondaryVNICs: []sim.VNICSpec{{SubnetID: subnet.ID}}})
	describe := func() (servers []*cloud.Server, vnicReads int) {
		r.Restart()
		r.Cloud.ResetCalls()
		found, err := r.Provider.Inventory.Lookup(t.Context(), r.Nodes)
		require.NoError(t, err)
		for _, result := range found {
			servers = append(servers, result.Server)
		}
		return servers, len(slices.DeleteFunc(r.Cloud.Calls(), func(call sim.Call) bool { return call.Operation != "GetVnic" }))
	}
	listed, reads := describe()
	require.Equal(t, 3+2, reads, "only the public subnet's and those of an instance with several")
	require.Equal(t, []netip.Addr{twice.Address, twice.IPv6Address}, listed[len(listed)-1].NICs[0].Fixed)
	r.Cloud.Deny("ListPrivateIps")
	read, reads := describe()
	require.Equal(t, 15, reads)
	require.Equal(t, listed, read)
}

func TestAnInstanceIsGoneOnlyOnProof(t *testing.T) {
	const annotation = "oci.oraclecloud.com/compartment-id"
	type scenario struct {
		*rig.OCI
		id          string
		annotations map[string]string
	}
	vanish := func(w *scenario) { require.NoError(w.T, w.Cloud.RemoveInstance(w.id)) }
	for name, c := range map[string]struct {
		happen  func(*scenario)
		wantErr string
	}{
		"terminated":              {func(w *scenario) { require.NoError(w.T, w.Cloud.SetInstanceState(w.id, sim.Terminated)) }, ""},
		"vanished":                {vanish, ""},
		"unreadable, but listed":  {func(w *scenario) { w.Cloud.Deny("GetInstance") }, "still lists it"},
		"hidden by the policy":    {func(w *scenario) { w.Cloud.Deny("iaas") }, "cannot be listed"},
		"of no known compartment": {func(w *scenario) { vanish(w); w.annotations = nil }, "does not say which compartment"},
		"in a compartment that looks empty": {func(w *scenario) {
			vanish(w)
			w.annotations[annotation] = w.Cloud.AddCompartment()
		}, "no instance of that region"},
		"of another region": {func(w *scenario) { w.id = "ocid1.instance.oc1.elsewhere-1.abc" }, "no instance of that region"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewOCI(t)
			w := &scenario{r, r.Cloud.State().Instances[0].ID, map[string]string{annotation: r.Cloud.CompartmentID()}}
			c.happen(w)
			for _, prefix := range []string{"", "oci://"} {
				asked, err := r.Provider.Inventory.ConfirmGone(t.Context(), prefix+w.id, w.annotations)
				if require.True(t, asked); c.wantErr == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, c.wantErr)
				}
			}
		})
	}
}
