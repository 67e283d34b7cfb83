package service

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// A Service can be held up by another on the same port. It is planned again as soon as another Service has changed,
// and need not wait for the next drift check.

func causedByNeighbour(p cloud.Problem) bool {
	return p.Blocking && (p.Reason == cloud.ReasonUnenforced || p.Reason == cloud.ReasonPortConflict)
}

// tellNeighbours records whether the Service is held up, and wakes the others that are once its own change is complete.
func (c *controller) tellNeighbours(k key, t *tracked, p pass) {
	c.mu.Lock()
	delete(c.heldUp, k)
	if slices.ContainsFunc(p.plan.Problems, causedByNeighbour) {
		c.heldUp[k] = true
	}
	c.mu.Unlock()
	edited := t.planned != revision{} && t.planned != p.asked
	t.planned = p.asked
	t.untold = t.untold || edited || !backendsOnly(p.done)
	if t.untold && p.plan.Done() {
		t.untold = false
		c.wakeHeldUp(k)
	}
}

func (c *controller) wakeHeldUp(except key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k := range c.heldUp {
		if k != except {
			c.tracked[k].changed = true
			c.queues.Endpoints.Add(k)
		}
	}
}
