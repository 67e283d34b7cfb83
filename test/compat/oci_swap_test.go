package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOCIPeerSwapsToHawserAndBackUnderLoad(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		oraclesOwn, hawsers := s.newApps(ociScenarios...), s.newApps(createdByHawser("flexible", "tls", "http", "ranges", "nsg", "nlb", "nlb-local")...)
		supplied := s.stableResources()
		s.launch(oraclesOwn...)
		stop := s.load()
		s.shareSecret()
		s.adopt()
		s.requireOnlyMarksWritten()

		s.launch(hawsers...)
		for _, a := range hawsers {
			s.awaitReady(a)
		}
		stopAll := s.load()
		s.rollBack(s.awaitEnsured)
		// It names a certificate after its Secret, so it uploads that of the balancer that Hawser made again.
		writes := s.writes()
		t.Log("Oracle's controller wrote:", writes)
		delete(writes, "UpdateSecurityList")
		require.Equal(t, map[string]int{"CreateCertificate": 1, "UpdateListener": 1, "UpdateNetworkSecurityGroup": 1}, writes)
		stop()
		s.addPorts(s.apps...)
		stopAll()

		s.remove(s.apps...)
		require.Equal(t, supplied, s.stableResources())
		require.Empty(t, s.OCI.Leftovers(), "it removes Hawser's rules too")
	})
}

// createdByHawser returns copies of scenarios, with node ports of their own.
func createdByHawser(names ...string) (twins []ociScenario) {
	for _, name := range names {
		sc := ociScenarioNamed(name)
		if sc.name, sc.nodePort = "hawsers-"+name, sc.nodePort+200; sc.port >= 8000 {
			sc.port += 200
		}
		twins = append(twins, sc)
	}
	return twins
}
