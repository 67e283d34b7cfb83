package services

import (
	"testing"

	"hawser.io/hawser/test/e2e/harness"
)

// TestOnEveryCloud holds what Hawser promises whatever the cloud. Its scenarios reach the cloud only through a dialect.
func TestOnEveryCloud(t *testing.T) {
	t.Parallel()
	harness.OnEveryCloud(t, inTurn([]scenario{
		{"carries TCP and UDP", func(t *testing.T, a *harness.App) { carriesTraffic(t, a, dialectOf(a).forUDP) }},
		{"no selector", withoutSelector},
		{"backends follow Nodes", backendsFollowNodes},
		{"empty-pool-reported-ready", emptyPool},
		{"a change of type cleans up", changeOfType},
		{"a failure is explained and retried", failureIsExplained},
		{"a Service that lost its finalizer is cleaned up", lostFinalizer},
		{"deleted and created again while the controller is down", recreatedDuringDowntime},
		{"policy Local keeps the client's address", localKeepsTheClient},
		{"source-ranges-frozen", sourceRanges},
		{"a typo opens nothing, and every interface says so", typoIsReportedEverywhere},
		{"a renewed Secret is served", renewedSecret},
		{"dual-stack", dualStack},
		{"Services take turns on one load balancer", takeTurns},
		{"members-vanish", driftIsRepaired},
		{"plan writes nothing, and the controller applies exactly its steps", planMatches},
		{"orphans", orphansAreListedAndSwept},
	}))
}
