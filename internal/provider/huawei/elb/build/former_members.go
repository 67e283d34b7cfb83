package build

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// After a transfer, the former owner's members serve until one of the new owner's has passed its health check.
// They are drained then, and removed. The pool has the note from= for as long as that takes.

// restoreGrace is how long after its creation a restored Service leaves members on the node ports that it had before.
// Kubernetes may give those to a Service of type NodePort, of which Hawser knows nothing.
const restoreGrace = 5 * time.Minute

func (b *builder) withFormerMembers(p *port, pool state.Pool) state.Pool {
	if b.spec.Address.Private && b.isPublic() {
		// The Service's pods must never answer on the former owner's public address.
		pool.MembersUnknown = true
	}
	former := slices.DeleteFunc(slices.Clone(p.present()), func(has model.Member) bool {
		return slices.ContainsFunc(pool.Members, func(m state.Member) bool { return m.At == has.At() })
	})
	var notes cloud.Transfer
	if len(former) > 0 || pool.MembersUnknown {
		notes.From = mark.FormerOwner(p.pool.Description)
	}
	pool.Description = mark.WithTransfer(pool.Description, notes)
	serving := slices.DeleteFunc(former, func(m model.Member) bool {
		known := pool.Unwanted[m.At()]
		return m.Failing() || known.PortRevoked || known.WrongMachine || known.ServerDown
	})
	if len(serving) == 0 || pool.MembersUnknown {
		b.waits.end(drainOf(p))
		return pool
	}
	probeOwnPorts(p, &pool)
	full := b.Limits.Free == 0 || b.Limits.PerPool > 0 && len(p.present()) >= b.Limits.PerPool
	if full || b.hasDrained(p, serving) {
		return pool
	}
	for _, m := range serving {
		pool.Members = append(pool.Members, state.Member{Backend: mark.BackendOf(p.pool.Pool, m), At: m.At(), Leaving: true})
	}
	return pool
}

// hasDrained reports whether the members have had no new connection for the time that open ones get to finish.
func (b *builder) hasDrained(p *port, members []model.Member) bool {
	if slices.ContainsFunc(members, func(m model.Member) bool { return m.Weight > 0 }) || !b.answers(p) {
		b.waits.end(drainOf(p))
		return false
	}
	drained := b.waits.since(drainOf(p)) >= b.Switch.Drain
	b.Recheck = b.Recheck || !drained
	return drained
}

func drainOf(p *port) string { return "former members of " + p.pool.ID }

// probeOwnPorts replaces a health check that only one owner's members could pass, as with two healthCheckNodePorts.
// A pool has one check for all its members, so each is probed on its own port for now.
func probeOwnPorts(p *port, pool *state.Pool) {
	has, want := p.pool.Monitor, pool.Monitor
	if !p.hasMonitor() || want == nil || has.Type == want.Type && has.Port == want.Port && has.Path == want.Path {
		return
	}
	neutral := *has
	// The former owner's security group may not admit this probe. Then the new members must pass before the old ones fail.
	neutral.Port, neutral.Retries = 0, 1
	if p.Listener != model.UDP {
		neutral.Type = string(model.TCP)
	}
	pool.Monitor, pool.MonitorBroken = &neutral, true
}

// servesFormerOwner reports whether a member on a node port that the Service lacks still leads to the former owner's pods.
func (in *input) servesFormerOwner(m model.Member) bool {
	pool := model.Find(in.have.Pools, func(pool state.ObservedPool) bool { return pool.Moving() && model.ByID(pool.Members, m.ID) != nil })
	if pool == nil || in.snapshot.Others == nil {
		return false
	}
	for _, other := range in.snapshot.Others() {
		if slices.ContainsFunc(other.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.NodePort) == m.Port }) {
			return cloud.TransferDigest(string(other.UID)) == mark.FormerOwner(pool.Description)
		}
	}
	return time.Since(in.snapshot.Service.CreationTimestamp.Time) < restoreGrace
}

// isFormerClusters reports whether a member is left from the former owner, and no node or pod of this Service's cluster.
func (in *input) isFormerClusters(p *port, m model.Member) bool {
	return p.pool.Moving() && len(in.snapshot.Nodes.At(m.At().Addr())) == 0
}
