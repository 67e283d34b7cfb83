package oci_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

func TestBackendsServeWhateverTheAddressFilterLeaves(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		r.Config.AddressFilter = cloud.AddressFilter{CIDRs: []netip.Prefix{netip.MustParsePrefix("::/0")}}
		r.Restart()
		var own []netip.Addr
		for i := range r.Nodes {
			own = append(own, r.Nodes[i].InternalIPs[0])
		}
		s.Converge()
		for i := range r.Nodes {
			r.Nodes[i].InternalIPs = r.Nodes[i].InternalIPs[1:]
		}
		// The filter leaves nothing of this one.
		own = append(own, r.AddNode(sim.InstanceSpec{Name: "node-4"}).Address)
		s.Converge()
		require.ElementsMatch(t, own, backendsOf(r, s, "TCP-80"))
		s.Serves("node-1", "node-2", "node-3", "node-4")
	})
}

func TestTheDoctorFindsAWrongSubnetInTheAddressFilter(t *testing.T) {
	r := rig.NewOCI(t)
	r.Config.AddressFilter.Subnets = []string{"ocid1.subnet.oc1.sandbox-1.absent"}
	checks, _ := r.Provider.Account(t.Context())
	require.Contains(t, fmt.Sprint(checks), "correct nodes.internalIPSubnets")
}
