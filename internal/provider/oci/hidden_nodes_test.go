package oci_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// hideFromPolicy answers 404 to every call that names one of the ids.
func hideFromPolicy(r *rig.OCI, ids ...string) {
	for _, id := range ids {
		r.Cloud.Inject(sim.Fault{Status: http.StatusNotFound, Match: func(call sim.Call) bool {
			return strings.Contains(call.Path+call.Query.Encode(), id)
		}})
	}
}

// addFarNode adds a node in a compartment and a subnet of its own.
func addFarNode(t *testing.T, r *rig.OCI) sim.Instance {
	t.Helper()
	subnet := addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{})
	far := r.AddNode(sim.InstanceSpec{Name: "far", CompartmentID: r.Cloud.AddCompartment(), VNICSpec: sim.VNICSpec{SubnetID: subnet.ID}})
	describeFarNode(t, r)
	return far
}

// describeFarNode reads the instance as the node controller does, which tells the provider of its compartment.
func describeFarNode(t *testing.T, r *rig.OCI) {
	t.Helper()
	// It fails for an instance that is hidden.
	_, _ = r.Provider.Inventory.Describe(t.Context(), *r.Node("far"))
}

func TestHiddenServerLosesRules(t *testing.T) {
	hidden := map[string]func(sim.Instance) []string{
		"instance": func(i sim.Instance) []string { return []string{i.ID, i.CompartmentID} },
		"VNIC":     func(i sim.Instance) []string { return []string{i.VNICs[0].ID} },
		"subnet":   func(i sim.Instance) []string { return []string{i.VNICs[0].SubnetID} },
	}
	modes := map[string]func(*rig.OCI, *rig.Service){
		"in the lists": func(_ *rig.OCI, s *rig.Service) { makeLocal(s).AddPod("pod", "far", "172.16.0.2") },
		"in groups":    func(r *rig.OCI, s *rig.Service) { inOwnGroup(r, s) },
	}
	for what, idsOf := range hidden {
		for mode, choose := range modes {
			t.Run(what+" "+mode, func(t *testing.T) {
				onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
					r.Nodes = nil
					far := addFarNode(t, r)
					choose(r, s)
					s.Converge()
					hideFromPolicy(r, idsOf(far)...)
					r.Restart()
					r.Writes()
					// A subnet that cannot be read is reported as an error.
					_, _ = s.Repair()
					describeFarNode(t, r)
					_, _ = s.Repair()
					require.Empty(t, r.Writes())
					s.Serves("far")
					s.Unsettled = true
				})
			})
		}
	}
}

func TestTheRulesOfAHiddenNodeGoWithIt(t *testing.T) {
	r := rig.NewOCI(t)
	far := addFarNode(t, r)
	s := r.Service("web")
	s.Converge()
	hideFromPolicy(r, far.ID, far.CompartmentID)
	r.Restart()
	s.Converge()
	s.Serves("far", "node-1", "node-2", "node-3")
	require.Contains(t, rig.Messages(s.AddPort("TCP", 81).Settle()), "no subnet that Hawser can see holds the node far")

	r.Nodes = r.Nodes[:3]
	s.Converge()
	ingress, _ := rulesIn(r, "10.0.64.0/24")
	require.Empty(t, ingress)
}
