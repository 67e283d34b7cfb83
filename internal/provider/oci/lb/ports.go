package lb

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// portPlan is a port of the Service in one IP family, with what it has in the cloud and what it should have.
type portPlan struct {
	spec.Port
	slot slot
	// listener and set have names even if they do not exist yet.
	listener            api.Listener
	set                 api.Set
	hasListener, hasSet bool
	// frozen is set if it keeps its settings, because those of the Service or of this port are invalid or refused.
	frozen bool
	// blocked is set if it must not get a listener.
	blocked bool
	// noNewProtocol is set if its listener must gain no protocol.
	noNewProtocol bool
	backends      []backend
	// chosen is set once backends is valid. Until then the set keeps its backends.
	chosen bool
}

func (p *portPlan) transports() (protocols []corev1.Protocol) {
	for _, entry := range p.Entries {
		protocols = append(protocols, entry.Protocol)
	}
	return protocols
}

// transportOf is TCP, UDP or both.
func transportOf(l api.Listener) string {
	if l.Protocol == spec.UDP || l.Protocol == spec.Both {
		return l.Protocol
	}
	return spec.TCP
}

// overlap is what two transports have in common. It is empty for TCP and UDP.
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

func (p *planner) resolvePorts(context.Context) error {
	families := []bool{false}
	if p.spec.Kind == api.NLB {
		families = slices.DeleteFunc([]bool{false, true}, func(ipv6 bool) bool { return ipv6 && !p.network.ipv6 || !ipv6 && !p.network.ipv4 })
	}
	for _, asked := range p.candidatePorts() {
		for _, ipv6 := range families {
			at := slot{int(asked.Port), ipv6}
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
		port.frozen = p.frozen || len(port.Misfits) > 0
		port.noNewProtocol = port.frozen
		port.blocked = port.blocked || port.frozen || port.TLS && (p.listenerCert.missing || p.backendCert.missing)
	}
	p.checkRoom()
	return nil
}

// candidatePorts leaves out the ports that are far beyond the limit on listeners, and reports them together.
func (p *planner) candidatePorts() []spec.Port {
	served := map[int]bool{}
	for _, name := range p.own.listeners {
		at, _ := p.naming.listenerSlot(name)
		served[at.port] = true
	}
	for _, name := range p.own.sets {
		at, _ := p.naming.setSlot(name)
		served[at.port] = true
	}
	ports := p.spec.Contenders(func(asked spec.Port) bool { return served[int(asked.Port)] })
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

// conflictingListener names a foreign listener that holds the port.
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
	if match := markedChild.FindStringSubmatch(listener); match != nil && p.snapshot.NameOf != nil {
		if name := p.snapshot.NameOf(match[1]); name != "" {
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
	// Each set needs room for one backend at least.
	backends := p.freeBackends() - (len(p.own.sets) - len(goneSets))
	for _, port := range p.ports {
		var why string
		switch {
		case port.blocked:
			continue
		case !port.hasListener && listeners >= most, !port.hasSet && sets >= most:
			why = cmp.Or(p.spec.TooManyListeners(), "the balancer is at its limit of listeners or backend sets; remove one, or move the port to another Service")
		case !port.hasSet && backends <= 0:
			why = fmt.Sprintf("the balancer is at its limit of %d backends; remove some from its other sets, or use another balancer", backendsInAll(p.spec.Kind))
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

// match gives each port its listener and its set, or the names for new ones. Only the port and the family in a name are
// reliable: a listener keeps its name when its protocol changes.
func (p *planner) match() {
	inPlace := func(port *portPlan, l api.Listener) bool { return l.Port == port.slot.port }
	// The best fit goes first, so that a port does not take the listener that suits the other protocol.
	for _, fits := range []func(*portPlan, api.Listener) bool{
		func(port *portPlan, l api.Listener) bool { return inPlace(port, l) && transportOf(l) == port.Transport },
		func(port *portPlan, l api.Listener) bool { return inPlace(port, l) && p.leadsTo(l, port) },
		func(port *portPlan, l api.Listener) bool {
			return inPlace(port, l) && overlap(transportOf(l), port.Transport) != ""
		},
		func(*portPlan, api.Listener) bool { return true },
	} {
		for _, port := range p.ports {
			p.matchListener(port, fits)
		}
	}
	for _, fits := range []func(port *portPlan, set string) bool{
		func(port *portPlan, set string) bool { return set == port.listener.Set },
		func(port *portPlan, set string) bool { return set == p.naming.set(port.Port, port.slot, false) },
		func(*portPlan, string) bool { return true },
	} {
		for _, port := range p.ports {
			p.matchSet(port, fits)
		}
	}
	for _, port := range p.ports {
		if !port.hasListener {
			taken := p.listenerTaken(p.naming.listener(port.Port, port.slot, false))
			port.listener.Name = p.naming.listener(port.Port, port.slot, taken)
		}
		if !port.hasSet {
			taken := p.setTaken(p.naming.set(port.Port, port.slot, false))
			port.set.Name = p.naming.set(port.Port, port.slot, taken)
		}
	}
}

// leadsTo reports whether a listener carries the port's protocol to its node port.
func (p *planner) leadsTo(l api.Listener, port *portPlan) bool {
	atNodePort := func(b api.Backend) bool { return b.Port == int(port.NodePort) }
	return overlap(transportOf(l), port.Transport) != "" && slices.ContainsFunc(p.balancer.Sets[l.Set].Backends, atNodePort)
}

func (p *planner) listenersAt(at slot) []string {
	return without(p.own.listeners, func(name string) bool {
		s, _ := p.naming.listenerSlot(name)
		return s != at
	})
}

func (p *planner) matchListener(port *portPlan, fits func(*portPlan, api.Listener) bool) {
	if port.hasListener {
		return
	}
	for _, name := range p.listenersAt(port.slot) {
		if !p.listenerTaken(name) && fits(port, p.balancer.Listeners[name]) {
			port.listener, port.hasListener = p.balancer.Listeners[name], true
			port.listener.Name = name
			return
		}
	}
}

func (p *planner) matchSet(port *portPlan, fits func(*portPlan, string) bool) {
	for _, name := range p.own.sets {
		if port.hasSet || p.setTaken(name) || !fits(port, name) {
			continue
		}
		if at, _ := p.naming.setSlot(name); at == port.slot {
			port.set, port.hasSet = p.balancer.Sets[name], true
			port.set.Name = name
		}
	}
}

func (p *planner) listenerTaken(name string) bool {
	return slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.listener.Name == name })
}

func (p *planner) setTaken(name string) bool {
	return slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.set.Name == name })
}
