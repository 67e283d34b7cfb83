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

// port is a port of the Service in one family, with what it has in the cloud and what it should have.
type port struct {
	spec.Port
	slot slot
	// listener and set have their names also where they do not exist.
	listener            api.Listener
	set                 api.Set
	hasListener, hasSet bool
	// frozen is set if it keeps its settings, because the Service or this port cannot follow them.
	frozen bool
	// shut is set if it must not get a listener.
	shut bool
	// held is set if its listener must gain no protocol.
	held     bool
	backends []backend
	// chosen is set once backends holds what the set is to have.
	chosen bool
}

func (p *port) lane() string { return p.set.Name }

func (p *port) transports() (protocols []corev1.Protocol) {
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
func (p *port) serving() string {
	if !p.hasListener {
		return ""
	}
	return overlap(transportOf(p.listener), p.Transport)
}

// closes reports whether the listener carries only a protocol that the Service has given up, and may not change to the new one.
func (p *port) closes() bool { return p.hasListener && p.held && p.serving() == "" }

func (p *planner) resolvePorts(context.Context) error {
	families := []bool{false}
	if p.spec.Kind == api.NLB {
		families = slices.DeleteFunc([]bool{false, true}, func(ipv6 bool) bool { return ipv6 && !p.site.ipv6 || !ipv6 && !p.site.ipv4 })
	}
	own := childrenOf(p.balancer, p.naming)
	for _, asked := range p.contenders(own) {
		for _, ipv6 := range families {
			at := slot{int(asked.Port), ipv6}
			for _, part := range p.partsOf(asked, at, own) {
				p.ports = append(p.ports, &port{Port: part, slot: at})
			}
		}
	}
	p.match(own)
	p.checkTLS()
	for _, one := range p.ports {
		p.checkConflict(one, own)
	}
	if p.frozen {
		p.ports = slices.DeleteFunc(p.ports, func(one *port) bool { return !one.hasListener && !one.hasSet })
	}
	if p.spec.Kind == api.LB {
		p.front = p.resolveCertificate(p.spec.Listeners.Front, p.frontOf)
		p.back = p.resolveCertificate(p.spec.Listeners.Back, p.backOf)
	}
	for _, one := range p.ports {
		one.frozen = p.frozen || len(one.Misfits) > 0
		one.held = one.frozen
		one.shut = one.shut || one.frozen || one.TLS && (p.front.missing || p.back.missing)
	}
	p.checkRoom(own)
	return nil
}

// contenders leaves out the ports that are far beyond the limit on listeners, and reports them together.
func (p *planner) contenders(own children) []spec.Port {
	served := map[int]bool{}
	for _, name := range own.listeners {
		at, _ := p.naming.listenerSlot(name)
		served[at.port] = true
	}
	for _, name := range own.sets {
		at, _ := p.naming.setSlot(name)
		served[at.port] = true
	}
	ports := p.spec.Contenders(func(asked spec.Port) bool { return served[int(asked.Port)] })
	if len(ports) < len(p.spec.Ports) && p.exists() {
		p.plan.Report(cloud.Blocker(cloud.ReasonQuota, "%s", p.spec.TooManyListeners()))
	}
	return ports
}

// partsOf gives TCP and UDP a listener each where they have that already, or where another's listener holds one of them.
func (p *planner) partsOf(asked spec.Port, at slot, own children) []spec.Port {
	if len(p.listenersAt(at, own)) > 1 || p.rivalOf(at, asked.Transport, own) != "" {
		return asked.Split()
	}
	return []spec.Port{asked}
}

// rivalOf names another's listener that holds the port.
func (p *planner) rivalOf(at slot, transport string, own children) string {
	for _, name := range sortedKeys(p.balancer.Listeners) {
		l := p.balancer.Listeners[name]
		collides := l.Port == at.port && (l.IPVersion == api.IPv6) == at.ipv6 && overlap(transportOf(l), transport) != ""
		if collides && !slices.Contains(own.listeners, name) {
			return name
		}
	}
	return ""
}

// checkConflict shuts a port that another's listener holds. On an LB, listeners with different hostnames can share a port.
func (p *planner) checkConflict(one *port, own children) {
	rival := p.rivalOf(one.slot, one.Transport, own)
	if rival == "" || one.serving() != "" && one.listener.Port == one.slot.port {
		return
	}
	one.shut = true
	if one.serving() == "" {
		// A listener of a protocol that the Service has given up goes, since it cannot change to this one.
		one.listener, one.hasListener = api.Listener{}, false
	}
	p.plan.Report(cloud.Blocker(cloud.ReasonPortConflict, "port %s is held by %s; remove that, or use another port",
		one.Port, p.holderOf(rival)).On(one.ServicePort))
}

func (p *planner) holderOf(listener string) string {
	if match := markedChild.FindStringSubmatch(listener); match != nil && p.snapshot.NameOf != nil {
		if name := p.snapshot.NameOf(match[1]); name != "" {
			return "the Service " + name
		}
	}
	return "the listener " + listener + ", which is not this Service's"
}

// checkRoom shuts the new ports that the cloud's limit leaves no room for, once those that were removed have gone.
func (p *planner) checkRoom(own children) {
	goneListeners, goneSets, _ := p.unused(p.balancer, own)
	most := spec.MaxListeners(p.spec.Kind)
	listeners, sets := len(p.balancer.Listeners)-len(goneListeners), len(p.balancer.Sets)-len(goneSets)
	// Each set needs room for one backend at least.
	backends := p.freeBackends() - (len(own.sets) - len(goneSets))
	for _, one := range p.ports {
		var why string
		switch {
		case one.shut:
			continue
		case !one.hasListener && listeners >= most, !one.hasSet && sets >= most:
			why = cmp.Or(p.spec.TooManyListeners(), "the balancer is at its limit of listeners or backend sets; remove one, or move the port to another Service")
		case !one.hasSet && backends <= 0:
			why = fmt.Sprintf("the balancer is at its limit of %d backends; remove some from its other sets, or use another balancer", backendsInAll(p.spec.Kind))
		}
		if why != "" {
			one.shut = true
			p.plan.Report(cloud.Blocker(cloud.ReasonQuota, "port %s has no room: %s", one.Port, why).On(one.ServicePort))
			continue
		}
		if !one.hasListener {
			listeners++
		}
		if !one.hasSet {
			sets++
			backends--
		}
	}
}
