package lb

import (
	"slices"

	"hawser.io/hawser/internal/provider/oci/api"
)

// match gives each port its listener and its set, or the names for new ones. Only the port and the family in a name are
// reliable: a listener keeps its name when its protocol changes.
func (p *planner) match() {
	inPlace := func(port *portPlan, l api.Listener) bool { return l.Port == port.slot.port }
	// Match the best fits first, so that a port does not take the other protocol's listener.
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
		func(port *portPlan, set string) bool { return set == port.listener.BackendSet },
		func(port *portPlan, set string) bool { return set == p.setName(port.Port, port.slot, false) },
		func(*portPlan, string) bool { return true },
	} {
		for _, port := range p.ports {
			p.matchSet(port, fits)
		}
	}
	for _, port := range p.ports {
		if !port.hasListener {
			taken := p.listenerTaken(p.listenerName(port.Port, port.slot, false))
			port.listener.Name = p.listenerName(port.Port, port.slot, taken)
		}
		if !port.hasSet {
			taken := p.setTaken(p.setName(port.Port, port.slot, false))
			port.set.Name = p.setName(port.Port, port.slot, taken)
		}
	}
}

func (p *planner) leadsTo(l api.Listener, port *portPlan) bool {
	return overlap(transportOf(l), port.Transport) != "" && slices.ContainsFunc(p.balancer.Sets[l.BackendSet].Backends, port.atNodePort)
}

func (p *planner) listenersAt(at slot) []string {
	return without(p.own.listeners, func(name string) bool {
		s, _ := p.listenerSlot(name)
		return s != at
	})
}

func (p *planner) matchListener(port *portPlan, fits func(*portPlan, api.Listener) bool) {
	for _, name := range p.listenersAt(port.slot) {
		if !port.hasListener && !p.listenerTaken(name) && fits(port, p.balancer.Listeners[name]) {
			port.listener, port.hasListener = p.balancer.Listeners[name], true
			port.listener.Name = name
		}
	}
}

func (p *planner) matchSet(port *portPlan, fits func(*portPlan, string) bool) {
	for _, name := range p.own.sets {
		if port.hasSet || p.setTaken(name) || !fits(port, name) {
			continue
		}
		if at, _ := p.setSlot(name); at == port.slot {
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
