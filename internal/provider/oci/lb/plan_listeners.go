package lb

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// minimalUpdate returns the listener with the two changes that no problem may block: a protocol that the Service has
// dropped is closed, and the certificate is renewed.
func (p *planner) minimalUpdate(port *portPlan) api.Listener {
	want := port.listener
	if p.spec.Kind == api.NLB {
		want.Protocol = cmp.Or(port.serving(), want.Protocol)
	}
	if port.frozen || port.TLS {
		want.TLS = cmp.Or(port.certificate.renewed(p.listenerTLS(port)), want.TLS)
	}
	return want
}

func (p *planner) listenerFor(port *portPlan) api.Listener {
	const idleTCP, idleHTTP = 300, 60
	if port.frozen {
		return p.minimalUpdate(port)
	}
	want, asked := port.listener, p.spec.Listeners
	want.Port, want.Protocol, want.BackendSet = port.slot.port, port.Listener, port.set.Name
	if p.spec.Kind == api.NLB {
		if port.noNewProtocol {
			want.Protocol = port.serving()
		}
		want.IPVersion = port.slot.version()
		if asked.ProxyVersion > 0 || want.ProxyV2 != nil {
			want.ProxyV2 = new(asked.ProxyVersion > 0)
		}
		return want
	}
	if !p.keepsTLS(port) {
		want.TLS = tlsFor(want.TLS, p.manualTLS(want.TLS) && !p.wasMapped(port), port.TLS, port.certificate, asked.Front)
	}
	if has := ptr.Deref(want.Connection, api.Connection{}); want.Connection != nil || asked.IdleSeconds > 0 || asked.ProxyVersion > 0 {
		idle := idleHTTP
		if port.Listener == spec.TCP {
			idle = idleTCP
		}
		want.Connection = &api.Connection{IdleSeconds: cmp.Or(asked.IdleSeconds, has.IdleSeconds, idle), ProxyVersion: asked.ProxyVersion}
		// The options are for TCP listeners only.
		if has.ProxyVersion == asked.ProxyVersion && port.Listener == spec.TCP {
			want.Connection.ProxyOptions = has.ProxyOptions
		}
	}
	if asked.RuleSets != nil {
		want.RuleSets = sortedKeys(asked.RuleSets)
	}
	return want
}

// keepsTLS reports whether a switch to plain text has to wait, because the port's source ranges are not enforced.
func (p *planner) keepsTLS(port *portPlan) bool {
	return !port.TLS && p.listenerTLS(port) != nil && slices.ContainsFunc(p.plan.Problems, func(problem cloud.Problem) bool {
		return problem.Blocking && problem.Reason == cloud.ReasonUnenforced && problem.Port == cloud.PortOf(port.ServicePort)
	})
}

// diffListener reports a change of port or protocol as disruptive.
func diffListener(has, want api.Listener) (d cloud.Changes, disruptive bool) {
	a, b := ptr.Deref(has.Connection, api.Connection{}), ptr.Deref(want.Connection, api.Connection{})
	d.CompareInt("port", has.Port, want.Port)
	d.Compare("protocol", strings.ToUpper(has.Protocol), strings.ToUpper(want.Protocol))
	d.CompareInt("proxy protocol", a.ProxyVersion, b.ProxyVersion)
	d.CompareBool("proxy protocol", ptr.Deref(has.ProxyV2, false), ptr.Deref(want.ProxyV2, false))
	disruptive = len(d) > 0 || (has.TLS == nil) != (want.TLS == nil)
	d.Compare("backend set", has.BackendSet, want.BackendSet)
	d.CompareInt("idle timeout", a.IdleSeconds, b.IdleSeconds)
	d.Compare("rule sets", joined(has.RuleSets), joined(want.RuleSets))
	compareTLS(&d, has.TLS, want.TLS)
	return d, disruptive
}

// planClosedProtocols narrows an NLB's TCP-and-UDP listeners to the remaining protocol.
func (p *planner) planClosedProtocols() {
	if p.spec.Kind == api.NLB {
		p.planMinimalUpdates("the protocol of listener ")
	}
}

func (p *planner) planRenewals() {
	if p.spec.Kind == api.LB {
		p.planMinimalUpdates("the certificate of listener ")
	}
}

func (p *planner) planMinimalUpdates(what string) {
	for _, port := range p.ports {
		want := p.minimalUpdate(port)
		changes, disruptive := diffListener(port.listener, want)
		if len(changes) == 0 {
			continue
		}
		step := cloud.Step{Verb: cloud.Update, Resource: what + want.Name, Changes: changes, Disruptive: disruptive}
		w := p.putListener(step, want, true)
		if p.spec.Kind == api.LB {
			// A Secret's renewal hits many Services at once, which can then share a listing.
			w.appliedTo = func(b api.Balancer) bool {
				left, _ := diffListener(b.Listeners[want.Name], want.Writable())
				return len(left) == 0
			}
		}
		p.add(w, uploadStep(p.listenerCert))
	}
}

func (p *planner) putListener(step cloud.Step, want api.Listener, exists bool) write {
	sent := want.Writable()
	p.noteSuite(&step, want.TLS, sent.TLS, spec.FrontOptionsKey)
	return write{step: step, request: func() api.Write { return api.PutListener(p.balancer.ID, sent, exists) }}
}

func (p *planner) planListeners() {
	for _, port := range p.ports {
		if port.losesListener() || port.blocked && (!port.hasListener || port.listener.Port != port.slot.port) {
			continue
		}
		if !port.frozen && p.keepsTLS(port) {
			p.blockPort(port.ServicePort, cloud.ReasonUnenforced, "port %d keeps TLS until its source ranges are enforced", port.slot.port)
		}
		has, want := p.minimalUpdate(port), p.listenerFor(port)
		changes, disruptive := diffListener(has, want)
		step := cloud.Step{Verb: cloud.Update, Resource: "listener " + want.Name, Changes: changes, Disruptive: disruptive && port.hasListener}
		if !port.hasListener {
			step.Verb = cloud.Create
		} else if len(changes) == 0 {
			continue
		}
		w := p.putListener(step, want, port.hasListener)
		w.opens = has.Port != want.Port || p.spec.Kind == api.NLB && has.Protocol != want.Protocol
		w.step.Needs = afterSet(port.set.Name)
		needs := []cloud.StepID{ruleSetsStep}
		if want.TLS != nil {
			needs = append(needs, uploadStep(p.listenerCert))
		}
		if port.certificate.managed != "" {
			// This step records the port in the tag.
			needs = append(needs, familiesStep)
		}
		if w.opens && p.spec.Access.MustEnforce() || port.slot.ipv6 {
			// The groups that the balancer is about to leave may admit everyone, and an IPv6 listener needs the family.
			needs = append(needs, groupsStep, familiesStep)
		}
		p.add(w, needs...)
	}
}
