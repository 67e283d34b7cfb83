package lb

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// cloud.Changes collects the fields that differ.
func note[T comparable](d *cloud.Changes, field string, has, want T) {
	if has == want {
		return
	}
	text := func(value T) string {
		if _, isBool := any(value).(bool); value == *new(T) && !isBool {
			return ""
		}
		return fmt.Sprint(value)
	}
	*d = append(*d, cloud.Change{Field: field, From: text(has), To: text(want)})
}

func joined(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ", ") }

func noteTLS(d *cloud.Changes, has, want *api.TLS) {
	a, b := ptr.Deref(has, api.TLS{}), ptr.Deref(want, api.TLS{})
	note(d, "certificate", a.Certificate, b.Certificate)
	note(d, "cipher suite", a.CipherSuite, b.CipherSuite)
	note(d, "TLS versions", joined(a.Protocols), joined(b.Protocols))
}

func (s slot) version() string {
	if s.ipv6 {
		return api.IPv6
	}
	return api.IPv4
}

// unused lists the Service's listeners and sets that no port needs. borrowed are such sets that another's listener uses.
func (p *planner) unused(b api.Balancer, own children) (listeners, sets, usedByOthers []string) {
	listeners = slices.DeleteFunc(slices.Clone(own.listeners), func(name string) bool {
		return slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.listener.Name == name && !port.losesListener() })
	})
	inUse := map[string]bool{}
	for name, l := range b.Listeners {
		inUse[l.Set] = inUse[l.Set] || !slices.Contains(listeners, name)
	}
	for _, name := range own.sets {
		switch {
		case p.setTaken(name):
		case inUse[name]:
			usedByOthers = append(usedByOthers, name)
		default:
			sets = append(sets, name)
		}
	}
	return listeners, sets, usedByOthers
}

// planRemovals deletes the listeners and sets of removed ports. Another Service may get their node ports, and they
// take room that the rest may need.
func (p *planner) planRemovals(b api.Balancer, n naming) {
	listeners, sets, usedByOthers := p.unused(b, childrenOf(b, n))
	for _, name := range listeners {
		set := cmp.Or(b.Listeners[name].Set, name)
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
	want.Backends = slices.DeleteFunc(slices.Clone(has.Backends), func(backend api.Backend) bool {
		return !slices.ContainsFunc(p.ports, func(port *portPlan) bool { return int(port.NodePort) == backend.Port })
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

// deleteChild completes a step that says only what it needs, and whether it is disruptive.
func (p *planner) deleteChild(b api.Balancer, child api.Child, noun, name string, step cloud.Step) {
	step.Verb, step.Resource = cloud.Delete, noun+" "+name
	p.add(write{step: step, target: b.ID, request: func() api.Write { return api.DeleteChild(b.ID, child, name) }})
}

// wantedChildren is the balancer's listeners and sets as they are to be.
func (p *planner) wantedChildren() (listeners map[string]api.Listener, sets map[string]api.Set) {
	listeners, sets = map[string]api.Listener{}, map[string]api.Set{}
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

// usesCertificate reports whether any of the listeners or sets does.
func usesCertificate(listeners map[string]api.Listener, sets map[string]api.Set, name string) bool {
	uses := func(t *api.TLS) bool { return t != nil && t.Certificate == name }
	return slices.ContainsFunc(slices.Collect(maps.Values(listeners)), func(l api.Listener) bool { return uses(l.TLS) }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(sets)), func(s api.Set) bool { return uses(s.TLS) })
}
