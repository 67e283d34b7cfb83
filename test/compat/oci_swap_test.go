package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOCIPeerSwapsToHawserAndBackUnderLoad(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIStage(t, oracles.binary())
		oraclesOwn, hawsers := s.cast(ociScenarios...), s.cast(bornUnderHawser("flexible", "tls", "http", "ranges", "nsg", "nlb", "nlb-local")...)
		supplied := s.skeleton()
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
		require.Equal(t, supplied, s.skeleton())
		require.Empty(t, s.OCI.Leftovers(), "it removes Hawser's rules too")
	})
}

// bornUnderHawser returns twins of scenarios, with node ports of their own.
func bornUnderHawser(names ...string) (twins []ociScenario) {
	for _, name := range names {
		sc := ociScenarioNamed(name)
		if sc.name, sc.nodePort = "hawsers-"+name, sc.nodePort+200; sc.port >= 8000 {
			sc.port += 200
		}
		twins = append(twins, sc)
	}
	return twins
}
