package build

import (
	"slices"
	"time"

	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// A new port answers nobody until a member has passed its health check, which can take 15 s at the default pace.
// So a new pool is probed every second, and one pass is enough. The timeout stays, so a slow member passes as well.
//
// These two values are also the only record of that phase, so whichever controller finds them can end it.
const fastDelay, fastRetries = 1, 1

// probeFast makes a new pool's health check fast, until a member is healthy or [Builder.FastProbeLimit] has passed.
// A delay or a number of passes that the user has set applies from the start.
func (b *builder) probeFast(p *port, pool *state.Pool) {
	// An ambiguous probe is never updated once its pool has members, so it would stay fast.
	if p.Probe == nil || !p.Probe.DefaultPace || p.ProbeAmbiguous || b.keepsMonitor(p) {
		return
	}
	var probedFor time.Duration
	switch has := p.pool.Monitor; {
	case has == nil && len(p.pool.Members) == 0:
	case has == nil:
		return
	case has.Delay == fastDelay && has.Retries == fastRetries && mark.OnPool(p.pool.Pool).Present:
		probedFor = b.waits.since(has.ID)
	default:
		b.waits.end(has.ID)
		return
	}
	if probedFor < b.FastProbeLimit && !slices.ContainsFunc(p.pool.Members, model.Member.Online) {
		pool.Monitor.Delay, pool.Monitor.Retries = fastDelay, fastRetries
		return
	}
	pool.EndsFastProbe = true
}
