package lb

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// withBackends returns the set with only its backends and its health check's port changed.
func (p *planner) withBackends(port *portPlan) api.BackendSet {
	want := port.set
	if port.chosen {
		want.Backends = nil
		for _, b := range port.backends {
			if i := slices.IndexFunc(port.set.Backends, func(has api.Backend) bool { return sameHost(has, b.Backend) }); i >= 0 {
				has := port.set.Backends[i]
				b.MaxConnections, b.Weight = has.MaxConnections, max(1, has.Weight)
			}
			want.Backends = append(want.Backends, b.Backend)
		}
	}
	want.HealthChecker.Port = p.probePort(port)
	want.HealthChecker = ptr.Deref(port.probe, want.HealthChecker)
	return want
}

// probePort follows a port that Kubernetes has moved, or every backend would fail its probe.
func (p *planner) probePort(port *portPlan) int {
	has := port.set.HealthChecker
	switch {
	case slices.ContainsFunc(port.set.Backends, func(b api.Backend) bool { return b.Port == has.Port }):
		return int(port.NodePort)
	case p.spec.Backends.FollowsTrafficPolicy(has):
		return p.spec.Backends.ProbeOf(port.Port).Port
	}
	return has.Port
}

// setFor applies the settings to the existing set, and keeps its other fields.
func (p *planner) setFor(port *portPlan) api.BackendSet {
	want, asked := p.withBackends(port), p.spec.Backends
	if port.frozen {
		want.TLS = p.renewedSetTLS(port)
		return want
	}
	has, probe := port.set.HealthChecker, asked.ProbeOf(port.Port)
	probe.DynamicWeights, probe.DefaultWeight = has.DynamicWeights, has.DefaultWeight
	if probe.Protocol == has.Protocol {
		probe.BodyRegex, probe.Request, probe.Response = has.BodyRegex, has.Request, has.Response
	}
	if port.set.TLS != nil && p.setTLS(port) == nil {
		// With manual TLS, keep the user's choice of a plain or TLS probe.
		probe.PlainText = has.PlainText
	}
	if port.keepsFormers {
		probe = want.HealthChecker
	}
	want.Policy, want.HealthChecker = asked.Policy, probe
	if p.spec.Kind == api.NLB {
		want.IPVersion, want.PreserveSource = port.slot.version(), &asked.PreserveSource
	} else {
		want.TLS = tlsFor(want.TLS, p.manualTLS(want.TLS), port.TLS, p.backendCert, p.spec.Listeners.Back)
	}
	return want
}

func diffSet(has, want api.BackendSet) (d cloud.Changes) {
	d.Compare("policy", has.Policy, want.Policy)
	d.CompareBool("keeps the client's address", ptr.Deref(has.PreserveSource, false), ptr.Deref(want.PreserveSource, false))
	compareTLS(&d, has.TLS, want.TLS)
	a, b := has.HealthChecker, want.HealthChecker
	d.Compare("probe", a.Protocol, b.Protocol)
	d.CompareInt("probe port", a.Port, b.Port)
	d.CompareInt("probe retries", a.Retries, b.Retries)
	d.CompareInt("probe timeout", a.Timeout, b.Timeout)
	d.CompareInt("probe interval", a.Interval, b.Interval)
	if b.Protocol != spec.TCP {
		d.Compare("probe path", a.Path, b.Path)
		d.CompareInt("probe status", a.Status, b.Status)
		d.CompareBool("plain probe", a.PlainText, b.PlainText)
	}
	return d
}

// diffBackends reports the removal of all current backends as disruptive.
func (p *planner) diffBackends(has, want api.BackendSet) (d cloud.Changes, disruptive bool) {
	var added, removed, restored, drained []string
	for _, b := range want.Backends {
		switch i := slices.IndexFunc(has.Backends, func(other api.Backend) bool { return sameBackend(other, b) }); {
		case i < 0:
			added = append(added, p.labelOf(b))
		case has.Backends[i].OutOfService() && !b.OutOfService():
			restored = append(restored, p.labelOf(b))
		case !has.Backends[i].OutOfService() && b.OutOfService():
			drained = append(drained, p.labelOf(b))
		}
	}
	for _, b := range has.Backends {
		if !slices.ContainsFunc(want.Backends, func(other api.Backend) bool { return sameBackend(other, b) }) {
			removed = append(removed, p.labelOf(b))
		}
	}
	d.Compare("add", "", cloud.Summarize(added))
	d.Compare("drain", "", cloud.Summarize(drained))
	d.Compare("remove", "", cloud.Summarize(removed))
	d.Compare("put back into service", "", cloud.Summarize(restored))
	return d, len(removed) > 0 && len(removed) == len(has.Backends)
}

// planSets shrinks before it grows, since the limit on backends counts for all sets together.
func (p *planner) planSets() {
	ports := p.portsWithSets()
	growth, peak := map[*portPlan]int{}, 0
	for _, set := range p.balancer.Sets {
		peak += len(set.Backends)
	}
	for _, port := range ports {
		growth[port] = len(p.withBackends(port).Backends) - len(port.set.Backends)
		peak += max(0, growth[port])
	}
	// Of the sets that grow, the one that lacks the most goes first. Otherwise Nodes that keep arriving would only ever reach the first port.
	lag := func(port *portPlan) int {
		if !port.hasSet {
			return 0
		}
		return growth[port]
	}
	slices.SortStableFunc(ports, func(a, b *portPlan) int { return cmp.Or(min(growth[a], 1)-min(growth[b], 1), lag(b)-lag(a)) })
	// An LB queues requests, and changes of backends do not depend on each other while all fit.
	queues := p.spec.Kind == api.LB && peak <= backendsInAll[api.LB]
	for _, port := range ports {
		has := port.set
		for _, stage := range p.stagesOf(port) {
			p.putSet(port, stage.resource, has, stage.set, queues)
			has = stage.set
		}
	}
}

func (p *planner) portsWithSets() []*portPlan {
	return without(p.ports, func(port *portPlan) bool { return port.blocked && !port.hasSet })
}

type setStage struct {
	resource string
	set      api.BackendSet
}

// stagesOf changes the backends first, then the certificate, then the rest, so that a refused setting blocks neither.
func (p *planner) stagesOf(port *portPlan) (stages []setStage) {
	resource, want, next := "backend set "+port.set.Name, p.setFor(port), p.withBackends(port)
	if !port.hasSet {
		return []setStage{{resource, want}}
	}
	if members, _ := p.diffBackends(port.set, next); len(members) > 0 {
		stages = append(stages, setStage{resource, next})
		resource = "the settings of " + resource
	} else {
		next = port.set
	}
	if want.TLS != nil {
		next.TLS = p.renewedSetTLS(port)
		stages = append(stages, setStage{"the certificate of backend set " + port.set.Name, next})
	}
	return append(stages, setStage{resource, want})
}

func (p *planner) putSet(port *portPlan, resource string, has, want api.BackendSet, queues bool) {
	settings := diffSet(has, want)
	members, disruptive := p.diffBackends(has, want)
	step := cloud.Step{
		Verb: cloud.Update, Resource: resource, Changes: slices.Concat(settings, members), Backends: len(settings) == 0,
		ID: setStep(port.set.Name), Needs: afterSet(port.set.Name), Adds: onlyIn(want, has), Removes: onlyIn(has, want),
	}
	switch {
	case !port.hasSet:
		step.Verb = cloud.Create
	case len(step.Changes) == 0:
		return
	default:
		movesProbe := has.HealthChecker.Port != want.HealthChecker.Port && !port.hasFormers
		step.Disruptive = disruptive || has.Policy != want.Policy || (has.TLS == nil) != (want.TLS == nil) || movesProbe
		step.PortDown = step.Backends && !p.canAnswer(port, has) && p.canAnswer(port, want)
	}
	read := want.TLS
	want = want.Writable()
	p.noteSuite(&step, read, want.TLS, spec.BackOptionsKey)
	w := write{
		step: step, queues: queues && step.Backends,
		request: func() api.Write { return api.PutSet(p.balancer.ID, want, port.hasSet) },
		appliedTo: func(b api.Balancer) bool {
			members, _ := p.diffBackends(b.Sets[want.Name], want)
			return !isBusy(b) && len(members)+len(diffSet(b.Sets[want.Name], want)) == 0
		},
	}
	var needs []cloud.StepID
	if hasBundle(want.TLS) && want.TLS.Certificate == p.backendCert.Name {
		needs = append(needs, uploadStep(p.backendCert))
	}
	p.add(w, needs...)
}
