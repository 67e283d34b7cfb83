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
	"hawser.io/hawser/internal/provider/oci/spec"
)

// diff collects the fields that differ.
type diff []cloud.Change

func note[T comparable](d *diff, field string, has, want T) {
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

func (d *diff) noteTLS(has, want *api.TLS) {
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

// setFor lays the settings over the set, so that the fields which no setting covers are sent back as they are.
func (p *planner) setFor(one *port) api.Set {
	want, asked := one.set, p.spec.Backends
	if one.chosen {
		want.Backends = nil
		for _, b := range one.backends {
			if i := slices.IndexFunc(one.set.Backends, func(has api.Backend) bool { return same(has, b.Backend) }); i >= 0 {
				b.MaxConnections = one.set.Backends[i].MaxConnections
			}
			want.Backends = append(want.Backends, b.Backend)
		}
	}
	if p.frozen {
		if asked.Local && asked.ProbeFindsPods || one.set.Probe.Port != int(one.NodePort) && slices.ContainsFunc(one.set.Backends, func(b api.Backend) bool { return b.Port == one.set.Probe.Port }) {
			// A probe of a node port that has moved would take every backend out.
			want.Probe.Port = asked.ProbeOf(one.Port).Port
		}
		return want
	}
	probe := asked.ProbeOf(one.Port)
	if probe.Protocol == want.Probe.Protocol {
		probe.BodyRegex, probe.DynamicWeights, probe.DefaultWeight = want.Probe.BodyRegex, want.Probe.DynamicWeights, want.Probe.DefaultWeight
	}
	want.Policy, want.Probe = asked.Policy, probe
	if p.spec.Kind == api.NLB {
		want.IPVersion, want.PreserveSource = one.slot.version(), &asked.PreserveSource
	} else {
		want.TLS = tlsFor(want.TLS, one.TLS, p.back, p.spec.Listeners.Back)
	}
	return want
}

func diffSet(has, want api.Set) (d diff) {
	note(&d, "policy", has.Policy, want.Policy)
	note(&d, "keeps the client's address", ptr.Deref(has.PreserveSource, false), ptr.Deref(want.PreserveSource, false))
	d.noteTLS(has.TLS, want.TLS)
	a, b := has.Probe, want.Probe
	note(&d, "probe", a.Protocol, b.Protocol)
	note(&d, "probe port", a.Port, b.Port)
	note(&d, "probe retries", a.Retries, b.Retries)
	note(&d, "probe timeout", a.Timeout, b.Timeout)
	note(&d, "probe interval", a.Interval, b.Interval)
	if b.Protocol != spec.TCP {
		note(&d, "probe path", a.Path, b.Path)
		note(&d, "probe status", a.Status, b.Status)
		note(&d, "plain probe", a.PlainText, b.PlainText)
	}
	return d
}

// diffBackends also reports whether traffic could be cut, which it is when no backend stays.
func (p *planner) diffBackends(has, want api.Set) (d diff, cuts bool) {
	var added, removed, restored []string
	for _, b := range want.Backends {
		switch i := slices.IndexFunc(has.Backends, func(other api.Backend) bool { return same(other, b) }); {
		case i < 0:
			added = append(added, p.labelOf(b))
		case has.Backends[i].Sidelined() && !b.Sidelined():
			restored = append(restored, p.labelOf(b))
		}
	}
	for _, b := range has.Backends {
		if !slices.ContainsFunc(want.Backends, func(other api.Backend) bool { return same(other, b) }) {
			removed = append(removed, p.labelOf(b))
		}
	}
	note(&d, "add", "", cloud.Summarize(added))
	note(&d, "remove", "", cloud.Summarize(removed))
	note(&d, "put back into service", "", cloud.Summarize(restored))
	return d, len(removed) > 0 && len(removed) == len(has.Backends)
}

func (p *planner) listenerFor(one *port) api.Listener {
	const idleTCP, idleHTTP = 300, 60
	want, asked := one.listener, p.spec.Listeners
	want.Port, want.Protocol, want.Set = one.slot.port, one.Listener, one.set.Name
	if one.held {
		want.Protocol = one.listener.Protocol
	}
	if p.spec.Kind == api.NLB {
		if want.IPVersion = one.slot.version(); asked.ProxyVersion > 0 || want.ProxyV2 != nil {
			want.ProxyV2 = ptr.To(asked.ProxyVersion > 0)
		}
		return want
	}
	want.TLS = tlsFor(want.TLS, one.TLS, p.front, asked.Front)
	if has := ptr.Deref(want.Connection, api.Connection{}); want.Connection != nil || asked.IdleSeconds > 0 || asked.ProxyVersion > 0 {
		want.Connection = &api.Connection{
			IdleSeconds: cmp.Or(asked.IdleSeconds, has.IdleSeconds, map[bool]int{true: idleTCP, false: idleHTTP}[one.Listener == spec.TCP]), ProxyVersion: asked.ProxyVersion,
		}
		if has.ProxyVersion == asked.ProxyVersion {
			want.Connection.ProxyOptions = has.ProxyOptions
		}
	}
	if asked.RuleSets != nil {
		want.RuleSets = sortedKeys(asked.RuleSets)
	}
	return want
}

// diffListener also reports whether clients or backends would be spoken to differently.
func diffListener(has, want api.Listener) (d diff, cuts bool) {
	a, b := ptr.Deref(has.Connection, api.Connection{}), ptr.Deref(want.Connection, api.Connection{})
	note(&d, "port", has.Port, want.Port)
	note(&d, "protocol", strings.ToUpper(has.Protocol), want.Protocol)
	note(&d, "proxy protocol", a.ProxyVersion, b.ProxyVersion)
	note(&d, "proxy protocol", ptr.Deref(has.ProxyV2, false), ptr.Deref(want.ProxyV2, false))
	cuts = len(d) > 0 || (has.TLS == nil) != (want.TLS == nil)
	note(&d, "backend set", has.Set, want.Set)
	note(&d, "idle timeout", a.IdleSeconds, b.IdleSeconds)
	note(&d, "rule sets", joined(has.RuleSets), joined(want.RuleSets))
	d.noteTLS(has.TLS, want.TLS)
	return d, cuts
}

// planSets shrinks before it grows, since the limit on backends counts for all sets together.
func (p *planner) planSets() {
	ports := slices.DeleteFunc(slices.Clone(p.ports), func(one *port) bool { return one.shut && !one.hasSet })
	growth, peak := map[*port]int{}, 0
	for _, set := range p.balancer.Sets {
		peak += len(set.Backends)
	}
	for _, one := range ports {
		growth[one] = len(p.setFor(one).Backends) - len(one.set.Backends)
		peak += max(0, growth[one])
	}
	slices.SortStableFunc(ports, func(a, b *port) int { return cmp.Compare(min(growth[a], 1), min(growth[b], 1)) })
	for _, one := range ports {
		want := p.setFor(one)
		settings := diffSet(one.set, want)
		members, cuts := p.diffBackends(one.set, want)
		step := cloud.Step{Verb: cloud.Update, Resource: "backend set " + want.Name, Changes: slices.Concat(settings, members), Lane: one.lane()}
		if step.Backends = len(settings) == 0; !one.hasSet {
			step.Verb = cloud.Create
		} else if len(step.Changes) == 0 {
			continue
		}
		step.Disruptive = one.hasSet && (cuts || one.set.Policy != want.Policy || (one.set.TLS == nil) != (want.TLS == nil) || one.set.Probe.Port != want.Probe.Port)
		w := write{
			step: step, request: func() api.Write { return api.PutSet(p.balancer.ID, want, one.hasSet) },
			// An LB queues requests, and these do not depend on each other.
			queues: p.spec.Kind == api.LB && step.Backends && peak <= backendsInAll(api.LB),
			shows: func(b api.Balancer) bool {
				members, _ := p.diffBackends(b.Sets[want.Name], want)
				return !changing(b) && len(members)+len(diffSet(b.Sets[want.Name], want)) == 0
			},
		}
		if want.TLS != nil && p.back.upload {
			w.needs = []string{certificatesLane}
		}
		p.add(w)
	}
}

func (p *planner) planListeners() {
	for _, one := range p.ports {
		if one.shut && (!one.hasListener || one.listener.Port != one.slot.port) {
			continue
		}
		want := p.listenerFor(one)
		changes, cuts := diffListener(one.listener, want)
		step := cloud.Step{Verb: cloud.Update, Resource: "listener " + want.Name, Changes: changes, Disruptive: cuts && one.hasListener, Lane: one.lane()}
		if !one.hasListener {
			step.Verb = cloud.Create
		} else if len(changes) == 0 {
			continue
		}
		w := write{
			step: step, request: func() api.Write { return api.PutListener(p.balancer.ID, want, one.hasListener) },
			opens: one.listener.Port != want.Port || p.spec.Kind == api.NLB && one.listener.Protocol != want.Protocol, needs: []string{ruleSetsLane},
		}
		if want.TLS != nil && p.front.upload {
			w.needs = append(w.needs, certificatesLane)
		}
		if w.opens && p.spec.Access.Guarded() || one.slot.ipv6 {
			// The groups that the balancer is about to leave may admit everyone.
			w.needs = append(w.needs, balancerLane)
		}
		p.add(w)
	}
}

// planRemovals deletes the Service's listeners and sets that no port uses. Their node ports are gone already, and they
// take room that the rest may need.
func (p *planner) planRemovals(b api.Balancer, n naming) {
	own := childrenOf(b, n)
	gone := slices.DeleteFunc(own.listeners, func(name string) bool {
		return slices.ContainsFunc(p.ports, func(one *port) bool { return one.listener.Name == name })
	})
	for _, name := range gone {
		p.removeChild(b, api.ListenerChild, "listener", name, cmp.Or(b.Listeners[name].Set, name))
	}
	for _, name := range own.sets {
		used := slices.ContainsFunc(p.ports, func(one *port) bool { return one.set.Name == name })
		for listener, l := range b.Listeners {
			used = used || l.Set == name && !slices.Contains(gone, listener)
		}
		if !used {
			p.removeChild(b, api.SetChild, "backend set", name, name)
		}
	}
}

func (p *planner) removeChild(b api.Balancer, child api.Child, noun, name, lane string) {
	p.add(write{
		step:   cloud.Step{Verb: cloud.Delete, Resource: noun + " " + name, Disruptive: child == api.ListenerChild, Lane: lane},
		target: b.ID, request: func() api.Write { return api.DeleteChild(b.ID, child, name) },
	})
}

// outcome is the balancer's listeners and sets as they are to be.
func (p *planner) outcome() (listeners map[string]api.Listener, sets map[string]api.Set) {
	listeners, sets = map[string]api.Listener{}, map[string]api.Set{}
	maps.Copy(listeners, p.balancer.Listeners)
	maps.Copy(sets, p.balancer.Sets)
	for _, one := range p.ports {
		if one.hasListener || !one.shut {
			listeners[one.listener.Name], sets[one.set.Name] = p.listenerFor(one), p.setFor(one)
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
