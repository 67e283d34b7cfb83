package compat

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// onEachOCIFixture gives a test each fixture by itself, on a rig. The unmarked rules outlive the Service.
func onEachOCIFixture(t *testing.T, test func(t *testing.T, r *rig.OCI, s *rig.Service, supplied map[string]string)) {
	t.Helper()
	for _, sc := range ociScenarios {
		t.Run(sc.name, func(t *testing.T) {
			r, s, supplied := inheritOCI(t, sc)
			test(t, r, s, supplied)
		})
	}
}

// inheritOCI also returns the stableResources that existed before Oracle's controller ran.
func inheritOCI(t *testing.T, sc ociScenario) (*rig.OCI, *rig.Service, map[string]string) {
	t.Helper()
	r := rig.NewOCI(t)
	n, supplied := sc.prepare(t, r.Cloud, traffic.NewCertificate(t, "shop.example")), ociStableResources(r.Cloud)
	s := intoRig(r.Cluster, n, func() *corev1.Service { return replayOCI(t, r.Cloud, sc.name, n) })
	r.Kept = len(listRules(r.Cloud))
	return r, s, supplied
}

func TestOCIPlansOnlyMarksForAdoptionAndNothingAfterARestart(t *testing.T) {
	onEachOCIFixture(t, func(t *testing.T, r *rig.OCI, s *rig.Service, _ map[string]string) {
		steps := s.Plan().Steps
		if ranges := s.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
			require.Equal(t, "update security list balancers (allow TCP 8000 from "+ranges[0]+")", steps[0].String(), "the marked copy of Oracle's rule")
			steps = steps[1:]
		}
		require.Len(t, steps, 1, rig.Texts(steps))
		require.False(t, steps[0].Disruptive)
		require.Len(t, steps[0].Changes, 1)
		require.Equal(t, "tag "+ociMark, steps[0].Changes[0].Field)
		s.Settle()
		r.Restart()
		require.Empty(t, s.Plan().Steps)
	})
}

func TestOCIDeletesWhatOraclesControllerMadeWithoutHavingAdoptedIt(t *testing.T) {
	onEachOCIFixture(t, func(t *testing.T, r *rig.OCI, s *rig.Service, supplied map[string]string) {
		unmarked := listRules(r.Cloud)
		problems := rig.Messages(s.Delete())
		require.Equal(t, supplied, ociStableResources(r.Cloud))
		require.Equal(t, unmarked, listRules(r.Cloud))
		require.Equal(t, len(unmarked) > 0, strings.Contains(problems, "since they carry no mark"), problems)
	})
}

func TestOCIRangesThatOraclesRuleUndoesAreReported(t *testing.T) {
	for name, want := range map[string]string{"flexible": "a rule in security list balancers admits 0.0.0.0/0", "nlb-tcp-udp": "the mode None writes none"} {
		t.Run(name, func(t *testing.T) {
			r, s, _ := inheritOCI(t, ociScenarioNamed(name))
			s.Spec.LoadBalancerSourceRanges = []string{outsideClient + "/32"}
			require.Contains(t, rig.Messages(s.Settle()), want)
			r.InternetClient().Answer(traffic.HTTP, s.At(uint16(s.Spec.Ports[0].Port)))
		})
	}
}

func TestOCIRangesInAnAdoptedGroupCanBeNarrowed(t *testing.T) {
	r, s, _ := inheritOCI(t, ociScenarioNamed("nsg"))
	s.Spec.LoadBalancerSourceRanges = []string{outsideClient + "/32"}
	s.Converge()
	traffic.From(t, r.Cloud.Network(), outsideClient).Answer(traffic.HTTP, s.At(8001))
	r.InternetClient().IsRefused(traffic.HTTP, s.At(8001))
}

// The rules of Oracle's controller stand in for Hawser's, and an operator is told to remove them when their Service goes.
func TestOCIRulesAreWrittenOnceOraclesHaveGone(t *testing.T) {
	r, s, _ := inheritOCI(t, ociScenarioNamed("fixed"))
	s.Converge()
	for _, list := range r.Cloud.State().SecurityLists {
		r.Console(http.MethodPut, "iaas", "/securityLists/"+list.ID, `{"ingressSecurityRules":[],"egressSecurityRules":[]}`)
	}
	r.Kept = 0
	_, err := s.Repair()
	require.NoError(t, err)
	s.Serves("node-1", "node-2", "node-3")
}
