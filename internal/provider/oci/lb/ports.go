package lb

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// portPlan is a port of the Service in one IP family, with what it has in the cloud and what it should have.
type portPlan struct {
	spec.Port
	slot slot
	// listener and set are named even before they exist.
	listener            api.Listener
	set                 api.BackendSet
	hasListener, hasSet bool
	// frozen is like planner.frozen, and also set if this port's settings are refused.
	frozen bool
	// blocked forbids a new listener.
	blocked bool
	// noNewProtocol forbids adding a protocol to the listener.
	noNewProtocol bool
	// certificate is the one that clients are to see.
	certificate certificate
	backends    []backend
	// chosen is set once backends is filled in. Until then the set keeps its own.
	chosen bool
	// hasFormers is set if the set has backends of the balancer's former owner, and keepsFormers if backends has too.
	hasFormers, keepsFormers bool
	// probe, if set, changes together with the backends.
	probe *api.HealthChecker
}

func (p *portPlan) transports() (protocols []corev1.Protocol) {
	for _, entry := range p.Entries {
		protocols = append(protocols, entry.Protocol)
	}
	return protocols
}

func (p *portPlan) atNodePort(b api.Backend) bool { return b.Port == int(p.NodePort) }

// traffic is a protocol and a port number in this port's IP family.
func (p *portPlan) traffic(protocol corev1.Protocol, number int) firewall.Port {
	return firewall.Port{Protocol: protocol, Number: number, IPv6: p.slot.ipv6}
}

func transportOf(l api.Listener) string {
	if l.Protocol == spec.UDP || l.Protocol == spec.Both {
		return l.Protocol
	}
	return spec.TCP
}

// overlap returns the transports common to a and b, or "".
func overlap(a, b string) string {
	switch {
	case a == b, b == spec.Both:
		return a
	case a == spec.Both:
		return b
	}
	return ""
}

// serving is the part of the port's transport that its listener carries already.
func (p *portPlan) serving() string {
	if !p.hasListener {
		return ""
	}
	return overlap(transportOf(p.listener), p.Transport)
}

// losesListener reports whether the listener has only a protocol that the Service has dropped, and may not get the new one.
func (p *portPlan) losesListener() bool {
	return p.hasListener && p.noNewProtocol && p.serving() == ""
}

func (p *planner) resolvePorts(ctx context.Context) error {
	for _, asked := range p.candidatePorts() {
		for _, at := range p.slotsFor(int(asked.Port)) {
			for _, part := range p.partsOf(asked, at) {
				p.ports = append(p.ports, &portPlan{Port: part, slot: at})
			}
		}
	}
	p.match()
	p.checkTLS()
	for _, port := range p.ports {
		p.checkConflict(port)
	}
	if p.frozen {
		p.ports = slices.DeleteFunc(p.ports, func(port *portPlan) bool { return !port.hasListener && !port.hasSet })
	}
	if p.spec.Kind == api.LB {
		p.listenerCert = p.resolveCertificate(p.spec.Listeners.Front, p.listenerTLS)
		p.backendCert = p.resolveCertificate(p.spec.Listeners.Back, p.setTLS)
	}
	for _, port := range p.ports {
		port.frozen = p.frozen || len(port.Errors) > 0
		port.noNewProtocol = port.frozen
		port.certificate = p.certificateOf(ctx, port)
		port.blocked = port.blocked || port.frozen || port.TLS && (port.certificate.missing || p.backendCert.missing)
	}
	p.checkRoom()
	return nil
}

// slotsFor gives an NLB a listener for each family. An LB's one listener serves both.
func (p *planner) slotsFor(port int) (slots []slot) {
	if p.spec.Kind != api.NLB || p.network.ipv4 {
		slots = append(slots, slot{port, false})
	}
	if p.spec.Kind == api.NLB && p.network.ipv6 {
		slots = append(slots, slot{port, true})
	}
	return slots
}

// candidatePorts omits and reports the ports far beyond the limit on listeners.
func (p *planner) candidatePorts() []spec.Port {
	served := sets.New[int]()
	for _, name := range p.own.listeners {
		at, _ := p.listenerSlot(name)
		served.Insert(at.port)
	}
	for _, name := range p.own.sets {
		at, _ := p.setSlot(name)
		served.Insert(at.port)
	}
	ports := p.spec.CandidatePorts(func(asked spec.Port) bool { return served.Has(int(asked.Port)) })
	if len(ports) < len(p.spec.Ports) && p.exists() {
		p.block(cloud.ReasonQuota, "%s", p.spec.TooManyListeners())
	}
	return ports
}

// partsOf splits a port into TCP and UDP if each has a listener already, or if a foreign listener holds one of them.
func (p *planner) partsOf(asked spec.Port, at slot) []spec.Port {
	if len(p.listenersAt(at)) > 1 || p.conflictingListener(at, asked.Transport) != "" {
		return asked.Split()
	}
	return []spec.Port{asked}
}

func (p *planner) conflictingListener(at slot, transport string) string {
	for _, name := range sortedKeys(p.balancer.Listeners) {
		l := p.balancer.Listeners[name]
		collides := l.Port == at.port && (l.IPVersion == api.IPv6) == at.ipv6 && overlap(transportOf(l), transport) != ""
		if collides && !slices.Contains(p.own.listeners, name) {
			return name
		}
	}
	return ""
}

// checkConflict blocks a port that a foreign listener holds, unless it serves already: on an LB, listeners with different
// hostnames can share a port.
func (p *planner) checkConflict(port *portPlan) {
	conflict := p.conflictingListener(port.slot, port.Transport)
	if conflict == "" || port.serving() != "" && port.listener.Port == port.slot.port {
		return
	}
	port.blocked = true
	if port.serving() == "" {
		// The listener for the old protocol is deleted, since it cannot change to the new one.
		port.listener, port.hasListener = api.Listener{}, false
	}
	p.blockPort(port.ServicePort, cloud.ReasonPortConflict, "port %s is held by %s; remove that, or use another port",
		port.Port, p.describeListener(conflict))
}

func (p *planner) describeListener(listener string) string {
	if uid := childOwner(listener).UID; uid != "" && p.snapshot.NameOf != nil {
		if name := p.snapshot.NameOf(uid); name != "" {
			return "the Service " + name
		}
	}
	return "the listener " + listener + ", which is not this Service's"
}

// checkRoom blocks the new ports that would exceed the cloud's limits even after the removed ports are gone.
func (p *planner) checkRoom() {
	goneListeners, goneSets, _ := p.unused(p.balancer, p.own)
	most := spec.MaxListeners(p.spec.Kind)
	listeners, sets := len(p.balancer.Listeners)-len(goneListeners), len(p.balancer.Sets)-len(goneSets)
	// Each set needs room for one backend.
	backends := p.freeBackends() - (len(p.own.sets) - len(goneSets))
	for _, port := range p.ports {
		var why string
		switch {
		case port.blocked:
			continue
		case !port.hasListener && listeners >= most, !port.hasSet && sets >= most:
			why = cmp.Or(p.spec.TooManyListeners(),
				"the balancer is at its limit of listeners or backend sets; remove one, or move the port to another Service")
		case !port.hasSet && backends <= 0:
			why = fmt.Sprintf("the balancer is at its limit of %d backends; remove some from its other sets, or use another balancer",
				backendsInAll[p.spec.Kind])
		}
		if why != "" {
			port.blocked = true
			p.blockPort(port.ServicePort, cloud.ReasonQuota, "port %s has no room: %s", port.Port, why)
			continue
		}
		if !port.hasListener {
			listeners++
		}
		if !port.hasSet {
			sets++
			backends--
		}
	}
}
