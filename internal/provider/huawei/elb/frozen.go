package elb

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file holds what still follows the cluster while a Service's settings cannot be applied.

// shape is how a pool's members are chosen.
type shape struct {
	mode  backends.Mode
	limit int
}

// shapeOf takes the shape from the settings. Where those are unreadable, it is the one that the pool had
// when that was first seen; defaults in their place would move a working pool.
func (r resolver) shapeOf(port *portMembers) shape {
	m := r.spec.Members
	known := shape{m.Mode, m.Limit}
	if port.pool == nil {
		return known
	}
	if !m.SelectionInvalid && r.snapshot.Defaults != nil || len(port.pool.members) == 0 {
		r.project.shapes.Delete(port.pool.ID)
		return known
	}
	guess, _ := r.project.shapes.LoadOrStore(port.pool.ID, r.guessShape(port, known))
	if guess := guess.(shape); known.mode == backends.AllNodes || guess.mode == backends.HostPorts {
		return guess
	}
	return known
}

func (r resolver) guessShape(port *portMembers, known shape) shape {
	members := port.pool.members
	selects := func(mode backends.Mode) []backends.Backend {
		request := backends.Request{Mode: mode, Port: port.ServicePort, Probed: r.probed(port), Current: r.current(port), Outside: r.takesOutside(port)}
		return backends.Select(r.snapshot, request).Backends
	}
	allAre := func(mode backends.Mode) bool {
		selected := selects(mode)
		return !slices.ContainsFunc(members, func(m model.Member) bool {
			return !slices.ContainsFunc(selected, func(b backends.Backend) bool {
				return b.Port == m.Port && slices.Contains(b.Node.InternalIPs, addr(m.Address))
			})
		})
	}
	switch {
	case allAre(backends.HostPorts):
		return shape{backends.HostPorts, known.limit}
	case len(members) >= len(selects(backends.AllNodes)):
		return shape{backends.AllNodes, max(known.limit, len(members))}
	case allAre(backends.PodHosts):
		return shape{backends.PodHosts, known.limit}
	}
	return shape{backends.AllNodes, len(members)}
}

// leftBehind returns the listeners that a frozen Service may still mean to have, although no port of the
// Spec has their number: that of a port which is only probed now, and that of a renumbered port which
// elb.protocol-port still names. Their node port is still the Service's, so they serve nobody else's pods.
func (r resolver) leftBehind() (ports []portMembers) {
	for i, l := range r.site.mine {
		pool := r.poolOf(l)
		if pool == nil || len(pool.members) == 0 || slices.ContainsFunc(r.spec.Ports, func(port spec.Port) bool { return holds(port)(l) }) {
			continue
		}
		heir := find(r.snapshot.Service.Spec.Ports, func(port corev1.ServicePort) bool {
			sameProtocol := port.Protocol != corev1.ProtocolSCTP && (port.Protocol == corev1.ProtocolUDP) == (protocolOf(l) == model.UDP)
			renumbered := int(port.NodePort) == pool.members[0].Port && slices.Contains(r.spec.Listeners.Named, int32(l.Port))
			return sameProtocol && (int(port.Port) == l.Port || renumbered)
		})
		if heir != nil {
			old := portMembers{Port: spec.Port{ServicePort: *heir}, listener: &r.site.mine[i], pool: pool}
			old.Listener, old.ServicePort.Port = protocolOf(l), int32(l.Port)
			ports = append(ports, old)
		}
	}
	return ports
}

// followHealthPort moves a probe off a healthCheckNodePort that the Service has given up, since nothing
// answers there any more.
func (p *planner) followHealthPort(port *portMembers) {
	const firstNodePort = 30000
	has, current := port.pool.monitor, int(p.snapshot.Service.Spec.HealthCheckNodePort)
	if has == nil || has.Path != spec.HealthPath || has.Port < firstNodePort || has.Port == current || port.Probe != nil && has.Port == port.Probe.Port {
		return
	}
	probe := spec.Probe{Type: model.TCP, Delay: has.Delay, Timeout: has.Timeout, Retries: has.Retries}
	if current != 0 {
		probe.Type, probe.Port, probe.Path, probe.Codes = model.HTTP, current, has.Path, has.Codes
	}
	fields, d := p.monitorFields(probe, *has)
	resource := "health check " + port.String()
	p.add(cloud.Step{Verb: cloud.Update, Resource: resource, Changes: d, Lane: resource}, func(ctx context.Context) error {
		return drop(p.cloud.monitors.Update(ctx, has.ID, fields))
	})
}

// noteWishes records a wish to keep something, and takes none back. Such a wish is often what is misspelt.
func (p *planner) noteWishes() {
	note := func(resource, has string, tags []model.Tag, write func(ctx context.Context, description string) error) {
		want, _ := p.description(has, true)
		stronger := noteOf(want) != noteOf(has) && (noteOf(has) == "" || noteOf(want) == keepAllNote)
		if stronger && marked(p.snapshot.Owner, has, tags) {
			step := cloud.Step{Verb: cloud.Update, Resource: resource, Changes: diff{{Field: "description", From: has, To: want}}, Lane: "note"}
			p.add(step, func(ctx context.Context) error { return write(ctx, want) })
		}
	}
	if p.site.own {
		note("load balancer "+p.lb.ID, p.lb.Description, p.lb.Tags, func(ctx context.Context, description string) error {
			return drop(p.cloud.balancers.Update(ctx, p.lb.ID, model.BalancerFields{Description: description}))
		})
		return
	}
	for _, l := range p.site.mine {
		note("listener "+describe(l), l.Description, l.Tags, func(ctx context.Context, description string) error {
			return drop(p.cloud.listeners.Update(ctx, l.ID, model.ListenerFields{Description: model.Set(description)}))
		})
	}
}
