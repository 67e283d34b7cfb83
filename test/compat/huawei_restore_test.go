package compat

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Huawei's controller finds a load balancer by its name, and must not create a second for a Service with a new UID.
func TestPeerFindsWhatHawserHasTakenOver(t *testing.T) {
	withPeer(t, huaweis, func() {
		s := newHuaweiEnv(t, "kubernetes")
		s.launch(s.newApps(slices.DeleteFunc(slices.Clone(scenarios), func(sc scenario) bool {
			return !slices.Contains([]string{"shared", "dedicated", "shared-by-id", "dnat"}, sc.name)
		})...)...)
		s.adopt()
		s.Restart(t, s.restoreWithoutStatus)
		for _, a := range s.apps {
			s.awaitReady(a)
			require.Equal(t, a.at, s.addresses(a)[0])
		}
		s.rollBack(s.awaitIncumbent)
		s.requireNoRefusal()
	})
}
