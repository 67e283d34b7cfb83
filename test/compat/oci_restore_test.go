package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Oracle's controller finds a balancer and its group by the Service's UID, which a restore changes.
func TestOCIPeerFindsWhatHawserHasTakenOver(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		apps := s.newApps(createdByHawser("tls", "nsg", "nlb-local")...)
		s.shareSecret()
		s.swapTo(s.hawser)
		s.launch(apps...)
		for _, a := range apps {
			s.awaitReady(a)
		}
		s.Restart(t, s.restoreWithoutStatus)
		for _, a := range apps {
			s.awaitReady(a)
			require.Equal(t, a.at, s.addresses(a)[0])
		}
		s.rollBack(s.awaitEnsured)

		s.remove(apps...)
		require.Empty(t, s.OCI.Leftovers())
	})
}
