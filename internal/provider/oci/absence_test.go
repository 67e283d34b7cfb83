package oci_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// forbid answers the matching calls as the cloud does where the policy does not allow them.
func forbid(r *rig.OCI, match func(sim.Call) bool) (allow func()) {
	return r.Cloud.Inject(sim.Fault{Status: http.StatusNotFound, Code: "NotAuthorizedOrNotFound", Match: match})
}

func TestABalancerThatIsHiddenWithItsSubnetIsNotTakenForDeleted(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				s.Converge()
				defer r.Cloud.HideBalancer(r.Balancer(s).ID)()
				defer forbid(r, func(call sim.Call) bool { return strings.HasSuffix(call.Path, r.Cloud.BalancerSubnet().ID) })()
				if restart {
					r.Restart()
				} else {
					repair(s)
				}
				requireDeletionRefused(t, r, s, "subnet "+r.Cloud.BalancerSubnet().ID)
				r.Restart()
			})
		})
	}
}

// Oracle's controller records no placement.
func TestABalancerInACompartmentThatCannotBeListedIsNotTakenForDeleted(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		old.Converge()
		s := restore(r, old, true)
		s.UID, r.Config.Compartment = old.UID, r.Cloud.AddCompartment()
		r.Restart()
		defer forbid(r, func(call sim.Call) bool {
			return strings.HasSuffix(call.Operation, "LoadBalancers") && call.Query.Get("compartmentId") == r.Cloud.CompartmentID()
		})()
		requireNeitherReplacedNorReleased(t, r, s)
	})
}

func TestAPrivateAddressInAnotherRegionProvesNothing(t *testing.T) {
	r, elsewhere := rig.NewOCI(t), rig.NewOCI(t, func(o *sim.Options) { o.Region = "sandbox-2" })
	elsewhere.ClusterID = "cluster-2"
	s, other := r.Service("web", lb+"internal", "true"), elsewhere.Service("other", lb+"internal", "true")
	s.Converge()
	other.Converge()
	require.Equal(t, other.Address(), s.Address())
	r.Balancers = elsewhere.Balancers
	requireDeletionRefused(t, r, s, "region")
	r.Restart()
}

func TestARestoredServiceSurvivesAFailedReadOfItsExistingLB(t *testing.T) {
	inVirtualTime(t, "lb", func(t *testing.T, r *rig.OCI) {
		s := restore(r, bringUp(t, r.Service("web", existingLBKey, addExistingLB(r, "lb", "terraform").ID)), false)
		keepSyncing(s, 3*time.Second)
		r.Cloud.Inject(sim.Fault{Operation: "GetLoadBalancer", Status: http.StatusBadRequest, Times: 1})
		keepSyncing(s, 3*time.Second)
		require.Contains(t, rig.Messages(s.Plan()), string(cloud.ReasonPredecessor))
	})
}

func TestABalancerThatIsListedAsDeletedNeedsNoSubnet(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		edit(r, r.Balancer(s), http.MethodDelete, "", "")
		defer forbid(r, func(call sim.Call) bool { return strings.HasSuffix(call.Path, r.Cloud.BalancerSubnet().ID) })()
		r.Restart()
		s.Delete()
		require.Empty(t, r.Cloud.Leftovers())
	})
}
