package oci_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
)

// syncUntilNoError syncs through errors, until the Service needs nothing.
func syncUntilNoError(t *testing.T, s *rig.Service) {
	t.Helper()
	poll.Until(t, "a sync without an error", func() error {
		_, err := s.Sync()
		return err
	})
	s.Settle()
}

func TestAGroupWhoseDeletionGotNoReplyDoesNotHoldTheFinalizer(t *testing.T) {
	r := rig.NewOCI(t)
	s := inOwnGroup(r, r.Service("web"))
	s.Converge()
	r.Cloud.Inject(sim.Fault{Operation: "DeleteNetworkSecurityGroup", LoseReply: true, Times: 1})
	s.MarkDeleted()
	syncUntilNoError(t, s)
	require.Empty(t, r.Cloud.Leftovers())
}

func TestRulesInNodeGroupsGoAlthoughTheServicesGroupWasDeleted(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", modeKey, "NSG", nodeGroupKey, addNodeGroup(r, "nodes"))
	s.Converge()
	require.NotEmpty(t, r.Cloud.State().SecurityGroup("nodes").Rules)
	b := r.Balancer(s)
	edit(r, b, http.MethodPut, "/networkSecurityGroups", `{"networkSecurityGroupIds":[]}`)
	r.Console(http.MethodDelete, "iaas", "/networkSecurityGroups/"+b.NSGIDs[0], "")
	r.Restart()
	s.Annotate(modeKey, "SL-All").Unannotate(nodeGroupKey).Converge()
	require.Empty(t, r.Cloud.State().SecurityGroup("nodes").Rules)
}

func TestASubnetThatCannotBeReadKeepsItsRules(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	readsSubnet := func(call sim.Call) bool { return strings.HasSuffix(call.Path, r.Cloud.NodeSubnet().ID) }
	allow := r.Cloud.Inject(sim.Fault{Status: http.StatusNotFound, Match: readsSubnet})
	r.Restart()
	r.Cloud.ResetCalls()
	require.ErrorContains(t, failure(t, s), "finding the subnet of node")
	allow()
	syncUntilNoError(t, s)
	require.Empty(t, r.Writes())
}

func TestSubnetsThatCannotBeReadDoNotHideTheRulesFromARelease(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.Cloud.Deny("GetSubnet")
	r.Restart()
	s.Delete()
	require.Empty(t, r.Cloud.Leftovers())
}
