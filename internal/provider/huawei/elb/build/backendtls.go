package build

import (
	"maps"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// The cloud cannot change a pool's protocol. So TLS to the members is switched on or off over several plans:
//
//  1. A second pool is made and filled, while the listener's pool goes on serving and following the backends.
//  2. Once a member of the new pool is healthy, the listener moves to it in one call.
//  3. The old pool is deleted after its requests have had time to finish.

// SwitchTiming holds the waits of that switch.
type SwitchTiming struct {
	// Second is the unit of a health check's delay.
	Second time.Duration
	// Drain is how long a pool stays after its listener has left it.
	Drain time.Duration
}

func plainProtocol(p spec.Port) string {
	if p.Listener.IsHTTP() {
		return string(model.HTTP)
	}
	return string(p.Protocol)
}

// poolProtocol is what the port should speak to its members. Without the setting, a pool keeps TLS that the setting did
// not bring, as after an adoption.
func (in *input) poolProtocol(p *port) string {
	switch {
	case in.spec.EncryptsBackends(p.Port):
		return string(p.Listener)
	case p.pool != nil && p.pool.ID != "" && !in.spec.Listeners.BackendTLS.Given && mark.BackendTLS.In(p.pool.Description) == "":
		return p.pool.Protocol
	}
	return plainProtocol(p.Port)
}

func (in *input) poolDescription(p *port) string {
	description := in.description(p.pool.Description, "")
	if in.spec.EncryptsBackends(p.Port) {
		return mark.BackendTLS.AddTo(description, mark.Asked)
	}
	return description
}

// describePools adds the port's pool to the desired state, and during a switch the one that is to follow it.
func (b *builder) describePools(p *port, l *state.Listener) {
	protocol := b.poolProtocol(p)
	switch {
	case p.pool.ID == "":
	case p.pool.Protocol == protocol:
		b.drainReplacedPool(p)
	default:
		next := b.successor(p, protocol)
		if !b.canTakeOver(next, p) {
			b.prepareSwitch(p, next, l, protocol)
			return
		}
		// The old pool drains from the first plan that finds the listener moved.
		b.waits.end(p.pool.ID)
		b.sparePools = append(b.sparePools, p.pool.ID)
		*p = *next
	}
	pool := b.pool(p, protocol)
	b.probeFast(p, &pool)
	b.Desired.Pools[l.Pool] = b.withMembers(p, pool)
}

// successor returns the port as it will be with its new pool.
func (b *builder) successor(p *port, protocol string) *port {
	next := *p
	next.pool = b.have.PoolFor(nil, b.poolName(p.Port), protocol)
	if next.pool == nil {
		next.pool = &state.ObservedPool{}
	}
	if p.Probe != nil && p.Probe.TypeInferred && p.hasMonitor() && p.pool.Monitor.Type == string(model.TCP) {
		probe := *p.Probe
		probe.Type = model.TCP
		next.Probe = &probe
	}
	return &next
}

func (p *port) hasServingMember() bool {
	return slices.ContainsFunc(p.present(), func(m model.Member) bool { return m.Weight > 0 && (m.Online() || !p.hasMonitor()) })
}

// canTakeOver reports whether waiting any longer for the new pool would save no request.
func (b *builder) canTakeOver(next, old *port) bool {
	switch {
	case len(old.present()) == 0:
		return true
	case len(next.present()) == 0, next.Probe != nil && !next.hasMonitor():
		// The old members may pass their check at any moment, so the listener never moves to a pool that cannot serve.
		return false
	case next.hasServingMember(), !old.hasServingMember():
		return true
	case !next.hasMonitor():
		return false
	}
	monitor := next.pool.Monitor
	allFail := !slices.ContainsFunc(next.present(), func(m model.Member) bool { return !m.Failing() })
	if allFail && old.hasMonitor() && old.pool.Monitor.Type != monitor.Type {
		// The pods still speak only the old protocol. When they change, the old pool fails its own check.
		return false
	}
	// No source says that the cloud probes a pool which has no listener, so the wait ends when it should have.
	return b.waits.since(next.pool.ID) >= time.Duration((monitor.Retries+1)*monitor.Delay)*b.Switch.Second
}

func (b *builder) prepareSwitch(p, next *port, l *state.Listener, protocol string) {
	serving := state.Pool{Pool: p.pool.Pool}
	b.keepMonitor(p, &serving)
	b.Desired.Pools[l.Pool] = b.withMembers(p, serving)
	l.NextPool = l.Pool + " over " + protocol
	b.Desired.Pools[l.NextPool] = b.withMembers(next, b.pool(next, protocol))
	b.sparePools = append(b.sparePools, next.pool.ID)
	b.RereadHealth, b.Recheck = true, true
	b.Report(cloud.Blocker(cloud.ReasonEnsuring, "port %s speaks %s to its members until one of them is healthy in the new %s pool; "+
		"if this lasts, check that the pods speak %[3]s", p, p.pool.Protocol, protocol).On(p.ServicePort))
}

// drainReplacedPool keeps the port's pool of the other protocol for a while, since deleting it cuts open requests.
func (b *builder) drainReplacedPool(p *port) {
	other := plainProtocol(p.Port)
	if p.pool.Protocol == other {
		other = string(p.Listener)
	}
	old := b.have.PoolFor(nil, b.poolName(p.Port), other)
	if p.Listener.EndsTLS() && old != nil && b.waits.since(old.ID) < b.Switch.Drain {
		b.sparePools = append(b.sparePools, old.ID)
		b.Recheck = true
	}
}

// poolWaits remembers since when a pool or its health check has been waited for. After a restart, a wait begins again.
type poolWaits struct {
	mu    sync.Mutex
	began map[string]time.Time
}

// since begins the wait if this is the first call for the pool.
func (w *poolWaits) since(poolID string) time.Duration {
	// No health check takes this long to pass.
	const forgetAfter = 24 * time.Hour
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.began == nil {
		w.began = map[string]time.Time{}
	}
	if w.began[poolID].IsZero() {
		maps.DeleteFunc(w.began, func(_ string, at time.Time) bool { return time.Since(at) > forgetAfter })
		w.began[poolID] = time.Now()
	}
	return time.Since(w.began[poolID])
}

func (w *poolWaits) end(poolID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.began, poolID)
}
