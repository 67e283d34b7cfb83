package compat

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/test/poll"
)

// Where balancers and nodes share a security list, Hawser gives a Service a group that no annotation asks for.
func TestOCIPeerAfterAServiceGotAGroupUnasked(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		require.NoError(t, s.OCI.SetSecurityLists(s.OCI.BalancerSubnet().ID, s.OCI.NodeSubnet().SecurityListIDs...))
		s.swapTo(s.hawser)
		s.launch(s.newApps(ociScenario{name: "prepared", port: 80, nodePort: 30401}, ociScenario{name: "unprepared", port: 81, nodePort: 30402})...)
		for _, a := range s.apps {
			s.awaitReady(a)
			require.Len(t, s.balancer(a).NSGIDs, 1)
		}

		stop := s.load()
		s.patch(s.app("prepared"), `[{"op":"add","path":"/metadata/annotations","value":{%q:"SL-All"}}]`, ociCommon+"security-rule-management-mode")
		poll.Until(t, "the rules to move to the list", func() error {
			if len(s.OCI.State().SecurityGroups) > 1 {
				return errors.New("the group is still there")
			}
			return nil
		})
		s.swapTo(s.incumbent)
		for _, a := range s.apps {
			s.awaitEnsured(a)
			require.Empty(t, s.balancer(a).NSGIDs)
			s.requireServes(a)
		}
		stop()

		s.remove(s.apps...)
		left := s.OCI.State().SecurityGroups
		require.Len(t, left, 1, "it deletes a group only in mode NSG")
		require.Contains(t, left[0].Name, "unprepared")
	})
}
