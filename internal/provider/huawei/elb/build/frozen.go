package build

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file holds what still follows the cluster while a Service or a port is frozen.

// describeFrozenPort keeps what the port has, but with narrowed access, renewed certificates and current backends.
func (b *builder) describeFrozenPort(p *port) {
	if p.listener == nil {
		return
	}
	b.Narrows = b.Narrows || p.Frozen
	renewed := b.renewedTLS(*p.listener)
	l := state.Listener{Listener: *p.listener, Key: p.String(), KeepLink: true, TLS: renewed, Renewed: renewed}
	b.setAccess(p, &l)
	if p.pool != nil {
		l.Pool = l.Key
		pool := state.Pool{Pool: p.pool.Pool, KeepWeights: true}
		b.keepMonitor(p, &pool)
		b.Desired.Pools[l.Pool] = b.withMembers(p, pool)
	}
	b.Desired.Listeners = append(b.Desired.Listeners, l)
}

// keepMonitor leaves the health check as it is, unless it probes a healthCheckNodePort that the Service has given up.
func (in *input) keepMonitor(p *port, pool *state.Pool) {
	const firstNodePort = 30000
	has, current := p.pool.Monitor, int(in.snapshot.Service.Spec.HealthCheckNodePort)
	pool.Monitor = has
	if has == nil || has.Path != spec.HealthPath || has.Port < firstNodePort || has.Port == current || p.Probe != nil && has.Port == p.Probe.Port {
		return
	}
	moved := *has
	moved.Enabled, moved.Type, moved.Port = true, string(model.HTTP), current
	if current == 0 {
		moved.Type = string(model.TCP)
	}
	pool.Monitor, pool.MonitorBroken = &moved, true
}

// recordRetainPolicy records in the cloud what the Service asks to keep. It never removes such a note, since the
// annotation for it is often the misspelt one.
func (b *builder) recordRetainPolicy() {
	b.Desired.Descriptions = map[string]string{}
	keep := b.keepNote()
	record := func(id, description string, m mark.Mark) {
		has := mark.KeepIn(description)
		if keep != has && (has == "" || keep == mark.KeepAll) && m.Of(b.snapshot.Owner) {
			b.Desired.Descriptions[id] = b.description(description, keep)
		}
	}
	if b.lb.Owned {
		record(b.lb.ID, b.lb.Description, mark.OnBalancer(b.lb.Balancer))
		return
	}
	for _, l := range b.lb.OwnListeners {
		record(l.ID, l.Description, mark.OnListener(l))
	}
}

// leftBehind returns the listeners that a frozen Service may still want, although the Spec lacks their port: one that
// is now only probed, or a renumbered one that elb.protocol-port still names. Their node port is still the Service's,
// so they reach no other pods.
func (in *input) leftBehind() (ports []*port) {
	for _, l := range in.lb.OwnListeners {
		pool := model.ByID(in.have.Pools, l.PoolID)
		if pool == nil || len(pool.Members) == 0 || slices.ContainsFunc(in.spec.Ports, func(p spec.Port) bool { return p.HeldBy(l) }) {
			continue
		}
		meant := model.Find(in.snapshot.Service.Spec.Ports, func(p corev1.ServicePort) bool {
			sameProtocol := p.Protocol != corev1.ProtocolSCTP && (p.Protocol == corev1.ProtocolUDP) == (l.Speaks() == model.UDP)
			renumbered := int(p.NodePort) == pool.Members[0].Port && slices.Contains(in.spec.Listeners.Named, int32(l.Port))
			return sameProtocol && (int(p.Port) == l.Port || renumbered)
		})
		if meant != nil {
			old := spec.Port{ServicePort: *meant, Listener: l.Speaks()}
			old.Port = int32(l.Port)
			ports = append(ports, &port{Port: old, listener: &l, pool: pool})
		}
	}
	return ports
}

// selection is how a pool's members are chosen.
type selection struct {
	mode  backends.Mode
	limit int
}

// selectionOf uses the settings. While those cannot be read it infers them from the pool's members, since the defaults
// would move a working pool.
func (b *builder) selectionOf(p *port) selection {
	m := b.spec.Members
	asked := selection{m.Mode, m.Limit}
	if p.pool == nil {
		return asked
	}
	if !m.SelectionInvalid && b.snapshot.Defaults != nil || len(p.pool.Members) == 0 {
		b.selections.Delete(p.pool.ID)
		return asked
	}
	stored, _ := b.selections.LoadOrStore(p.pool.ID, b.inferSelection(p))
	if inferred := stored.(selection); asked.mode == backends.AllNodes || inferred.mode == backends.HostPorts {
		return inferred
	}
	return asked
}

func (b *builder) inferSelection(p *port) selection {
	members, limit := p.pool.Members, b.spec.Members.Limit
	selects := func(mode backends.Mode) []backends.Backend {
		return backends.Select(b.snapshot, b.request(p, mode)).Backends
	}
	explains := func(mode backends.Mode) bool {
		selected := selects(mode)
		return !slices.ContainsFunc(members, func(m model.Member) bool {
			return !slices.ContainsFunc(selected, func(backend backends.Backend) bool {
				return backend.Port == m.Port && slices.Contains(backend.Node.InternalIPs, model.Addr(m.Address))
			})
		})
	}
	switch {
	case explains(backends.HostPorts):
		return selection{backends.HostPorts, limit}
	case len(members) >= len(selects(backends.AllNodes)):
		return selection{backends.AllNodes, max(limit, len(members))}
	case explains(backends.PodHosts):
		return selection{backends.PodHosts, limit}
	}
	return selection{backends.AllNodes, len(members)}
}
