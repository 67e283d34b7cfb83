package service

import (
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Drift checks read the members' health. After a change, a Service with a port that no member serves is read a few more
// times, so that it turns healthy within seconds of its members. A Service at rest is never polled.

// healthPolls are the pauses between those readings. They add up to [startTime].
var healthPolls = []time.Duration{5 * time.Second, 5 * time.Second, 10 * time.Second, 10 * time.Second, 15 * time.Second, 15 * time.Second}

// pollHealth schedules the next reading, if one is due before the next drift check. judged is set if the plan had a reading.
func (c *controller) pollHealth(t *tracked, r syncResult, judged bool, err error) {
	if r.plan == nil {
		return
	}
	h := &t.health
	ready := readyEndpoints(r.snapshot)
	if len(r.done) > 0 && !r.followUp || r.plan.Waiting != nil || r.plan.Paused || ready > h.readyEndpoints && h.synced {
		h.pollsLeft = len(healthPolls)
	}
	h.readyEndpoints, h.synced = ready, true
	if err != nil || r.plan.Paused {
		// The polls wait for the sync that ends this.
		return
	}
	unread := !judged && len(r.plan.Addresses) > 0 && (h.starting() || !isHealthy(t.service))
	switch {
	case h.pollsLeft > 0 && (unread || slices.ContainsFunc(r.plan.Health, cloud.PortHealth.LacksHealthyMember)):
		if c.readHealthAfter(t, healthPolls[len(healthPolls)-h.pollsLeft], time.Time{}) {
			h.pollsLeft--
		}
	case r.plan.HealthAt.Before(r.snapshot.NotBefore) && len(r.plan.Addresses) > 0:
		// The drift check did not wait for a slow reading, which may have arrived by then.
		c.readHealthAfter(t, healthPolls[0], r.snapshot.NotBefore)
	default:
		h.pollsLeft = 0
	}
}

// readHealthAfter queues a sync that wants a reading made after notBefore, or a new one if that is zero. It returns false
// if such a sync is coming already. The queue is that of drift checks, which give way to other work.
func (c *controller) readHealthAfter(t *tracked, delay time.Duration, notBefore time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.healthPolled {
		return false
	}
	t.healthPolled = true
	if notBefore.IsZero() {
		notBefore = time.Now().Add(delay)
	}
	time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		t.healthPolled, t.healthNotBefore = false, notBefore
		c.queues.Drift.Add(t.key)
	})
	return true
}

// takeHealthPoll returns how fresh the members' health must be for this sync, or zero.
func (c *controller) takeHealthPoll(t *tracked) (notBefore time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.task.From == c.queues.Drift {
		notBefore, t.healthNotBefore = t.healthNotBefore, time.Time{}
	}
	return notBefore
}

func readyEndpoints(snapshot *cloud.Snapshot) (n int) {
	for _, endpoint := range snapshot.Endpoints {
		if endpoint.State == cloud.EndpointReady {
			n++
		}
	}
	return n
}
