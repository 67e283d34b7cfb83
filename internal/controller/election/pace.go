package election

import (
	"context"
	"time"
)

// A standby has to poll, since the roles of the replaced controllers allow no watch of a Lease. client-go has one period for
// that and for the leader's renewals. So the election runs with a shorter period, and the renewals are slowed down again.

// StandbyPeriod is the least time between a standby's readings of the lease, given --leader-elect-retry-period.
func StandbyPeriod(retryPeriod time.Duration) time.Duration {
	const shortEnough = 500 * time.Millisecond
	return min(retryPeriod, max(retryPeriod/4, shortEnough))
}

// paceRenewals holds back the reply to a successful renewal, so that the next one follows after RetryPeriod.
// It uses at most half the time that the request has left, or the renewal would count as failed.
func (o *Observer) paceRenewals(request context.Context) {
	pause := o.options.RetryPeriod - StandbyPeriod(o.options.RetryPeriod)
	if deadline, ok := request.Deadline(); ok {
		pause = min(pause, time.Until(deadline)/2)
	}
	select {
	case <-time.After(pause):
	case <-request.Done():
	}
}
