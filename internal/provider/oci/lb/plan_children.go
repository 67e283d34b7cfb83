package lb

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

func compareTLS(d *cloud.Changes, has, want *api.TLS) {
	a, b := ptr.Deref(has, api.TLS{}), ptr.Deref(want, api.TLS{})
	d.Compare("certificate", a.Certificate+joined(a.Managed), b.Certificate+joined(b.Managed))
	d.Compare("cipher suite", a.CipherSuite, b.CipherSuite)
	d.Compare("TLS versions", joined(a.Protocols), joined(b.Protocols))
}

func (s slot) version() string {
	if s.ipv6 {
		return api.IPv6
	}
	return api.IPv4
}

// unused lists the Service's listeners and sets that no port needs. Sets that a foreign listener uses are in usedByOthers.
func (p *planner) unused(b api.Balancer, own children) (listeners, sets, usedByOthers []string) {
	listeners = without(own.listeners, func(name string) bool {
		return slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.listener.Name == name && !port.losesListener() })
	})
	staying := except(sortedKeys(b.Listeners), listeners)
	for _, name := range own.sets {
		switch {
		case p.setTaken(name):
		case slices.ContainsFunc(staying, func(l string) bool { return b.Listeners[l].BackendSet == name }):
			usedByOthers = append(usedByOthers, name)
		default:
			sets = append(sets, name)
		}
	}
	return listeners, sets, usedByOthers
}

// planRemovals deletes the listeners and sets of removed ports. This comes first, since another Service may get their
// node ports, and new ports may need their room.
func (p *planner) planRemovals(b api.Balancer, n naming) {
	listeners, sets, usedByOthers := p.unused(b, childrenOf(b, n))
	for _, name := range listeners {
		set := cmp.Or(b.Listeners[name].BackendSet, name)
		p.deleteChild(b, api.ListenerChild, "listener", name, cloud.Step{Disruptive: true, ID: closeStep(set), Needs: afterSet(set)})
	}
	for _, name := range sets {
		p.deleteChild(b, api.SetChild, "backend set", name, cloud.Step{ID: setStep(name), Needs: afterSet(name)})
	}
	for _, name := range usedByOthers {
		p.emptySet(b, name)
	}
}

// emptySet takes the node ports that the Service no longer has out of a set that cannot be deleted.
func (p *planner) emptySet(b api.Balancer, name string) {
	has := b.Sets[name]
	want := has
	want.Name = name
	want.Backends = without(has.Backends, func(backend api.Backend) bool {
		return !slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.atNodePort(backend) })
	})
	changes, _ := p.diffBackends(has, want)
	if len(changes) == 0 {
		return
	}
	p.add(write{
		step: cloud.Step{
			Verb: cloud.Update, Resource: "backend set " + name, Changes: changes, Reason: "its port is gone", Disruptive: true,
			ID: setStep(name), Needs: afterSet(name),
		},
		target: b.ID, request: func() api.Write { return api.PutSet(b.ID, want.Writable(), true) },
	})
}

func (p *planner) deleteChild(b api.Balancer, child api.Child, noun, name string, step cloud.Step) {
	p.add(deletion(b, child, noun, name, step))
}

func deletion(b api.Balancer, child api.Child, noun, name string, step cloud.Step) write {
	step.Verb, step.Resource = cloud.Delete, noun+" "+name
	return write{step: step, target: b.ID, request: func() api.Write { return api.DeleteChild(b.ID, child, name) }}
}

// wantedChildren returns all of the balancer's listeners and sets after the plan.
func (p *planner) wantedChildren() (listeners map[string]api.Listener, sets map[string]api.BackendSet) {
	listeners, sets = map[string]api.Listener{}, map[string]api.BackendSet{}
	maps.Copy(listeners, p.balancer.Listeners)
	maps.Copy(sets, p.balancer.Sets)
	for _, port := range p.ports {
		if port.hasListener || !port.blocked {
			listeners[port.listener.Name] = p.listenerFor(port)
		}
		if port.hasSet || !port.blocked {
			sets[port.set.Name] = p.setFor(port)
		}
	}
	return listeners, sets
}

func usesCertificate(listeners map[string]api.Listener, sets map[string]api.BackendSet, name string) bool {
	uses := func(t *api.TLS) bool { return t != nil && t.Certificate == name }
	return anyValue(listeners, func(l api.Listener) bool { return uses(l.TLS) }) || anyValue(sets, func(s api.BackendSet) bool { return uses(s.TLS) })
}
