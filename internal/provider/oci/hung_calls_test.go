package oci_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

// maxBackendDelay is how soon a healthy Service must ask the cloud to follow its backends.
const maxBackendDelay = 2 * time.Second

func inVirtualTime(t *testing.T, name string, test func(*testing.T, *rig.OCI)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := rig.NewVirtualOCI(t, func(o *sim.Options) {
				o.ProvisionTime, o.UpdateTime = 3*time.Second, 3*time.Second
				o.CarriesTraffic = func(string) bool { return false }
			})
			r.OwnPrograms = true
			// A listing that was shared between callers may outlive them.
			defer time.Sleep(10 * time.Minute)
			test(t, r)
		})
	})
}

// keepSyncing makes a pass each second, as the core does for a Service that waits.
func keepSyncing(s *rig.Service, d time.Duration) (longest time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
		started := time.Now()
		// The caller judges by what the cloud has.
		_, _ = s.Sync()
		longest = max(longest, time.Since(started))
	}
	return longest
}

func bringUp(t *testing.T, s *rig.Service) *rig.Service {
	t.Helper()
	keepSyncing(s, 30*time.Second)
	require.True(t, s.Verdict.Ready, s.Verdict.Message)
	return s
}

// requireFollows makes a change of Nodes, and returns once the cloud has carried out the write that follows.
func requireFollows(t *testing.T, r *rig.OCI, s *rig.Service, change func()) {
	t.Helper()
	r.Cloud.ResetCalls()
	change()
	changed := time.Now()
	longest := keepSyncing(s, 10*time.Second)
	writes := slices.DeleteFunc(r.Cloud.Writes(), func(call sim.Call) bool { return call.Operation != "UpdateBackendSet" })
	require.Len(t, writes, 1)
	require.Less(t, writes[0].Time.Sub(changed), maxBackendDelay)
	require.Less(t, longest, maxBackendDelay, "a pass that blocks would hold up the next change")
}

func requireFollowsTwice(t *testing.T, r *rig.OCI, s *rig.Service) {
	t.Helper()
	requireFollows(t, r, s, func() { r.Node("node-3").Excluded = cloud.ExcludedByLabel })
	requireFollows(t, r, s, func() { r.Node("node-3").Excluded = "" })
	require.True(t, s.Verdict.Ready, s.Verdict.Message)
}

func TestHungListing(t *testing.T) {
	for kind, own := range map[string]string{"lb": "ListLoadBalancers", "nlb": "ListNetworkLoadBalancers"} {
		for name, hangs := range map[string]func(operation string) bool{
			"the other kind":  func(operation string) bool { return operation != own && strings.HasSuffix(operation, "LoadBalancers") },
			"groups":          func(operation string) bool { return strings.HasPrefix(operation, "ListNetworkSecurityGroups") },
			"rules of groups": func(operation string) bool { return operation == "ListNetworkSecurityGroupSecurityRules" },
			"security lists":  func(operation string) bool { return operation == "ListSecurityLists" },
			"work requests":   func(operation string) bool { return strings.Contains(operation, "WorkRequest") },
		} {
			inVirtualTime(t, kind+" "+name, func(t *testing.T, r *rig.OCI) {
				s := bringUp(t, inOwnGroup(r, r.Service("web", typeKey, kind)))
				defer r.Cloud.Inject(sim.Fault{Hang: true, Match: func(call sim.Call) bool { return hangs(call.Operation) }})()
				requireFollows(t, r, s, func() { r.Node("node-2").Excluded = cloud.ExcludedByLabel })
				r.Restart()
				requireFollowsTwice(t, r, s)
			})
		}
		// A controller that has just started cannot find the balancer without this one.
		inVirtualTime(t, kind+" its own kind", func(t *testing.T, r *rig.OCI) {
			s := bringUp(t, r.Service("web", typeKey, kind, modeKey, "SL-All"))
			defer r.Cloud.Inject(sim.Fault{Operation: own, Hang: true})()
			requireFollowsTwice(t, r, s)
		})
	}
	inVirtualTime(t, "every listing of balancers but its own fails", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web"))
		for _, operation := range []string{"ListNetworkLoadBalancers", "ListLoadBalancerHealths", "ListWorkRequests"} {
			r.Cloud.Inject(sim.Fault{Operation: operation, Status: http.StatusInternalServerError})
		}
		r.Restart()
		requireFollowsTwice(t, r, s)
	})
}

func TestNodesLeaveWhileTheFirstListingOfInstancesHangs(t *testing.T) {
	for _, kind := range []string{"lb", "nlb"} {
		inVirtualTime(t, kind, func(t *testing.T, r *rig.OCI) {
			s := bringUp(t, r.Service("web", typeKey, kind, modeKey, "SL-All"))
			defer r.Cloud.Inject(sim.Fault{Operation: "ListInstances", Hang: true})()
			r.Restart()
			requireFollows(t, r, s, func() { r.Node("node-3").Excluded = cloud.ExcludedByLabel })
			requireFollows(t, r, s, func() { r.Nodes = r.Nodes[1:] })
			require.Len(t, backendsOf(r, s, "TCP-80"), 1)
			require.Len(t, r.Cloud.Writes(), 1, "the rules stay")
		})
	}
}

func TestANewNodeIsAddedWhileTheHealthOfBackendsHangs(t *testing.T) {
	inVirtualTime(t, "lb", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web"))
		defer r.Cloud.Inject(sim.Fault{Operation: "GetBackendSetHealth", Hang: true})()
		requireFollows(t, r, s, func() {
			r.AddNode(sim.InstanceSpec{Name: "node-4"})
			r.Node("node-3").Excluded = cloud.ExcludedByLabel
		})
	})
}

func TestAHungListingOfAnotherCompartmentHoldsUpNoBackend(t *testing.T) {
	inVirtualTime(t, "lb", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web", oracle+"compartment-id", r.Cloud.AddCompartment()))
		defer r.Cloud.Inject(sim.Fault{Hang: true, Match: func(call sim.Call) bool {
			return call.Service != "iaas" && call.Query.Get("compartmentId") == r.Cloud.CompartmentID()
		}})()
		r.Restart()
		requireFollowsTwice(t, r, s)
	})
}

func TestADriftCheckWaitsForNoListingThatItDoesNotNeed(t *testing.T) {
	for _, operation := range []string{"ListNetworkLoadBalancers", "ListLoadBalancerHealths"} {
		inVirtualTime(t, operation, func(t *testing.T, r *rig.OCI) {
			s := bringUp(t, r.Service("web"))
			defer r.Cloud.Inject(sim.Fault{Operation: operation, Hang: true})()
			started := time.Now()
			_, err := s.Repair()
			require.NoError(t, err)
			require.Less(t, time.Since(started), maxBackendDelay)
		})
	}
}

func TestAHungListingNeverPassesForAnEmptyOne(t *testing.T) {
	inVirtualTime(t, "lb", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web"))
		stopFault := r.Cloud.Inject(sim.Fault{Operation: "ListLoadBalancers", Hang: true})
		r.Restart()
		r.Writes()
		keepSyncing(s.Annotate(typeKey, "nlb"), time.Minute)
		s.MarkDeleted()
		_, err := s.Sync()
		require.Error(t, err)
		require.Empty(t, r.Writes())
		stopFault()
		keepSyncing(s, time.Minute)
		require.Empty(t, r.Cloud.Leftovers())
	})
}

func TestOneUnreadableObject(t *testing.T) {
	unclear := func(r *rig.OCI, id string) (stopFault func()) {
		return r.Cloud.Inject(sim.Fault{Status: http.StatusNotFound, Code: "NotFound",
			Match: func(call sim.Call) bool { return strings.HasSuffix(call.Path, id) }})
	}
	inVirtualTime(t, "a balancer", func(t *testing.T, r *rig.OCI) {
		s, other := bringUp(t, r.Service("web")), bringUp(t, r.Service("other"))
		id := r.Balancer(other).ID
		r.Cloud.HideBalancer(id)
		unclear(r, id)
		_, err := s.Repair()
		require.NoError(t, err)
		requireFollowsTwice(t, r, s)
		_, err = other.Repair()
		require.ErrorContains(t, err, id)
		require.Len(t, r.Cloud.State().Balancers, 2)
	})
	inVirtualTime(t, "a list whose write got no reply", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web"))
		list, err := r.Cloud.AddSecurityList(sim.SecurityListSpec{Name: "other"})
		require.NoError(t, err)
		subnet := addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{})
		require.NoError(t, r.Cloud.SetSecurityLists(subnet.ID, list.ID))
		r.Cloud.Inject(sim.Fault{Operation: "UpdateSecurityList", LoseReply: true,
			Match: func(call sim.Call) bool { return strings.HasSuffix(call.Path, list.ID) }})
		_, err = r.Service("other", lb+"subnet1", subnet.ID).Plan().Apply(t.Context())
		require.Error(t, err)
		unclear(r, list.ID)
		_, err = s.Repair()
		require.NoError(t, err)
	})
}

func TestAnotherServicesHungWriteHoldsUpNoBackend(t *testing.T) {
	inVirtualTime(t, "of a security list", func(t *testing.T, r *rig.OCI) {
		s, other := bringUp(t, r.Service("web")), r.Service("other")
		other.Spec.Ports[0].Port = 81
		defer r.Cloud.Inject(sim.Fault{Operation: "UpdateSecurityList", Hang: true, Times: 1})()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		plan := other.Plan()
		go func() { _, _ = plan.Apply(ctx) }()
		time.Sleep(100 * time.Millisecond)

		subnet := addSubnet(r, "10.0.32.0/24", sim.SubnetSpec{})
		requireFollows(t, r, s, func() { r.AddNode(sim.InstanceSpec{Name: "node-4", VNICSpec: sim.VNICSpec{SubnetID: subnet.ID}}) })
		require.Empty(t, s.Plan().Steps)
	})
	inVirtualTime(t, "on the same balancer", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web", existingLBKey, addExistingLB(r, "lb", "terraform").ID))
		r.Node("node-3").Excluded = cloud.ExcludedByLabel
		require.Empty(t, s.Plan().Lock)
		s.Spec.Ports[0].Port = 81
		require.NotEmpty(t, s.Plan().Lock)
	})
}

func TestFallbackLatches(t *testing.T) {
	inVirtualTime(t, "a refused listing", func(t *testing.T, r *rig.OCI) {
		allow := r.Cloud.Deny("nlb")
		bringUp(t, r.Service("web"))
		allow()
		bringUp(t, r.Service("other", typeKey, "nlb", modeKey, "SL-All"))
	})
	inVirtualTime(t, "a listing of work requests that hung", func(t *testing.T, r *rig.OCI) {
		s := bringUp(t, r.Service("web"))
		stopFault := r.Cloud.Inject(sim.Fault{Operation: "ListWorkRequests", Hang: true})
		r.Restart()
		requireFollowsTwice(t, r, s)
		stopFault()
		time.Sleep(5 * time.Minute)
		requireFollows(t, r, s, func() { r.Node("node-3").Excluded = cloud.ExcludedByLabel })
		require.True(t, slices.ContainsFunc(r.Cloud.Calls(), func(call sim.Call) bool { return call.Operation == "ListWorkRequests" }))
	})
}
