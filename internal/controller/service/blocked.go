package service

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// isConflict reports whether another Service on the same port may be the cause.
func isConflict(p cloud.Problem) bool {
	return p.Blocking && (p.Reason == cloud.ReasonUnenforced || p.Reason == cloud.ReasonPortConflict)
}

// updateBlocked records whether the Service is blocked. Once a change to it is complete, it queues the other blocked
// Services, ahead of the next drift check.
func (c *controller) updateBlocked(t *tracked, r syncResult) {
	c.mu.Lock()
	c.blocked.Delete(t.key)
	if slices.ContainsFunc(r.plan.Problems, isConflict) {
		c.blocked.Insert(t.key)
	}
	c.mu.Unlock()
	edited := t.planned != revision{} && t.planned != r.revision
	t.planned = r.revision
	t.mayUnblock = t.mayUnblock || edited || !backendsOnly(r.done)
	if t.mayUnblock && r.plan.Done() {
		t.mayUnblock = false
		c.queueBlocked(t.key)
	}
}

func (c *controller) queueBlocked(except key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k := range c.blocked {
		if k != except {
			c.tracked[k].changed = true
			c.queues.Endpoints.Add(k)
		}
	}
}
