// Package services tests LoadBalancer Services end to end. Subtests share a cluster and run in turn.
package services

import (
	"os"
	"testing"

	"hawser.io/hawser/test/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

type scenario struct {
	name string
	run  func(*testing.T, *harness.App)
}

func runAll(t *testing.T, scenarios []scenario, tune ...func(*harness.Options)) {
	t.Helper()
	harness.OnBothClouds(t, inTurn(scenarios), tune...)
}

func inTurn(scenarios []scenario) func(*testing.T, *harness.Cluster) {
	return func(t *testing.T, c *harness.Cluster) {
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) { s.run(t, c.App(t)) })
		}
	}
}
