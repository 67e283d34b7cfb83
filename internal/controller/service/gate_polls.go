package service

import (
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// The cloud does not announce that a member has turned healthy, so a closed readiness gate is polled for.
// One reading serves all pods of a Service.
const (
	// gatePeriod is the time between the starts of two such readings.
	gatePeriod = time.Second
	// quickGatePolls is how many follow a change of the Service's pods. A pod that never passes then costs only the usual polls.
	quickGatePolls = 60
	// gatePollRate is how many ports they read a second over all Services, so that many rollouts at once leave room for writes.
	gatePollRate = 80
)

// recheckAfter returns the pause after a sync, begun at began, whose plan asks for another.
func (c *controller) recheckAfter(t *tracked, r syncResult, began time.Time) time.Duration {
	pause := c.nextPoll(t)
	quick := max(gatePeriod-time.Since(began), firstPoll)
	wanted := quick < pause && c.polls.NumRequeues(t.key) <= quickGatePolls && awaitsGate(r)
	if wanted && c.gatePolls.AllowN(time.Now(), len(t.service.Spec.Ports)) {
		return quick
	}
	return pause
}

func awaitsGate(r syncResult) bool {
	return slices.ContainsFunc(r.snapshot.Endpoints, func(e cloud.Endpoint) bool {
		return e.State == cloud.EndpointGated && !slices.Contains(r.plan.Admitted, e.Pod)
	})
}
