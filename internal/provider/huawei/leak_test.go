package huawei_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestAPassingRefusalOfAListingLeaksNothing(t *testing.T) {
	for _, operation := range []string{"ListIpGroups", "ListPublicips", "ListSecurityGroups"} {
		t.Run(operation, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", "elb.eip-auto-create-option", rig.PublicIP, "hawser.io/manage-security-group", "true")
			s.Spec.LoadBalancerSourceRanges = []string{officeRange}
			s.Converge()
			r.Restart()
			r.Cloud.Inject(sim.Fault{Operation: operation, Status: http.StatusNotFound, Times: 1})
			s.Delete()
			require.Empty(t, r.Cloud.Leftovers())
		})
	}
}

func TestAListenerThatWentWithItsLoadBalancerKeepsNoIPGroup(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web")
	s.Spec.LoadBalancerSourceRanges = []string{officeRange}
	s.Converge()
	r.Console(http.MethodDelete, "/v3/{p}/elb/loadbalancers/"+s.Balancer().ID+"/force-elb", "", "")
	r.Cloud.Inject(sim.Fault{Operation: "ShowListener", Status: http.StatusBadRequest, Times: 1})
	s.MarkDeleted()
	_, err := s.Sync()
	require.Error(t, err)
	s.Delete()
	require.Empty(t, r.Cloud.Leftovers())
}

func TestRulesThatWereNeverPublishedOutlastARefusedListing(t *testing.T) {
	r := newNATRig(t)
	s := r.forwarded("web")
	s.Converge()
	s.Status.LoadBalancer.Ingress = nil
	r.Restart()
	remove := r.Cloud.Inject(sim.Fault{Service: "nat", Status: http.StatusNotFound})
	s.MarkDeleted()
	_, err := s.Sync()
	require.ErrorContains(t, err, "listing DNAT rules")
	remove()
	s.Delete()
	require.Empty(t, r.Cloud.State().DNATRules)
}
