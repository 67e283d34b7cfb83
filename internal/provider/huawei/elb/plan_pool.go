package elb

import (
	"context"
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

func poolProtocol(port spec.Port) string {
	if port.Listener.IsHTTP() {
		return string(model.HTTP)
	}
	return string(port.Protocol)
}

// poolName is the name that cloud-provider-huaweicloud would give.
func (p *planner) poolName(port spec.Port) string {
	const maxSharedName = 64
	if p.kind == spec.Shared {
		return model.Truncate("sg_"+p.listenerName(port), maxSharedName)
	}
	return model.Truncate("pl_"+p.listenerName(port), maxName)
}

func (p *planner) planPool(port *portMembers, lane string) {
	resource := "pool " + port.String()
	if port.pool != nil && keepsSourceIP(port.Port, port.pool.Pool) {
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "port %s keeps the stickiness SOURCE_IP, which has no effect on HTTP; "+
			`set "type": "HTTP_COOKIE" in kubernetes.io/elb.session-affinity-option`, port.Port))
	}
	// Only a listener without a pool can be named when the pool is created.
	direct := port.pool == nil && port.listener.PoolID == ""
	if port.pool == nil {
		fields, d := p.poolFields(port.Port, model.Pool{})
		fields.Name, fields.Description, fields.Protocol = p.poolName(port.Port), model.Set(p.snapshot.Owner.Mark()), poolProtocol(port.Port)
		if port.Listener == model.TLS {
			fields.IPVersion = "v4"
		}
		port.pool = &pool{Pool: model.Pool{ID: unknownID, Name: fields.Name}}
		p.add(cloud.Step{Verb: cloud.Create, Resource: resource, Changes: created(d), Lane: lane}, func(ctx context.Context) (err error) {
			if fields.BalancerID = p.lb.ID; direct {
				fields.BalancerID, fields.ListenerID = "", port.listener.ID
			}
			port.pool.Pool, err = p.cloud.createPool(ctx, fields)
			return err
		})
	} else if fields, d := p.poolFields(port.Port, port.pool.Pool); len(d) > 0 {
		p.add(cloud.Step{Verb: cloud.Update, Resource: resource, Changes: d, Lane: resource}, func(ctx context.Context) error {
			return drop(p.cloud.pools.Update(ctx, port.pool.ID, fields))
		})
	}
	if !direct && port.listener.PoolID != port.pool.ID {
		step := cloud.Step{Verb: cloud.Update, Resource: "listener " + port.String(), Lane: lane, Changes: diff{{Field: "pool", From: port.listener.PoolID, To: port.pool.ID}}}
		p.add(step, func(ctx context.Context) error {
			return drop(p.cloud.listeners.Update(ctx, port.listener.ID, model.ListenerFields{PoolID: port.pool.ID}))
		})
	}
}

func (p *planner) poolFields(port spec.Port, has model.Pool) (f model.PoolFields, d diff) {
	m := p.spec.Members
	if want, fits := p.description(has.Description, false); has.ID != "" && !fits {
		set(&d, "description", &f.Description, has.Description, want)
	}
	set(&d, "algorithm", &f.Algorithm, has.Algorithm, m.Algorithm)
	// Their texts hold just the fields that count for each type; the cloud fills in the others.
	if from, to := has.Stickiness.String(), port.Stickiness.String(); from != to && !keepsSourceIP(port, has) {
		f.Stickiness = model.Set(port.Stickiness)
		if to == "" {
			f.Stickiness = model.Null[model.Stickiness]()
		}
		d.Compare("stickiness", from, to)
	}
	drains := m.Drain.V && !p.cloud.can.NoDrain && p.kind == spec.Dedicated && (port.Listener == model.TCP || port.Listener == model.UDP)
	if want := (model.Drain{Enabled: drains, Seconds: m.DrainSeconds}); describeDrain(want) != describeDrain(has.Drain) {
		f.Drain = model.Set(want)
		d.Compare("draining", describeDrain(has.Drain), describeDrain(want))
	}
	return f, d
}

// keepsSourceIP reports whether an HTTP pool has the very stickiness that the Service names, as one of
// cloud-provider-huaweicloud may. A cookie in its place would change where requests go.
func keepsSourceIP(port spec.Port, has model.Pool) bool {
	return port.Listener.IsHTTP() && port.AsksSourceIP && has.Stickiness.Type == model.SourceIP
}

func describeDrain(drain model.Drain) string {
	if !drain.Enabled {
		return "off"
	}
	return fmt.Sprintf("%d s", drain.Seconds)
}

// keepsProbe reports whether a port that serves leaves its health check alone, because the wanted one is in doubt.
func (port *portMembers) keepsProbe() bool {
	return port.ProbeAmbiguous && port.pool != nil && len(port.pool.members) > 0
}

// probed reports whether the port's members will be health-checked once the plan has run.
func (p *planner) probed(port *portMembers) bool {
	if p.frozenFor(port.Port) || port.keepsProbe() {
		return port.pool != nil && port.pool.monitor != nil && port.pool.monitor.Enabled
	}
	return port.Probe != nil
}

func (p *planner) planMonitor(port *portMembers, lane string) {
	has, step := port.pool.monitor, cloud.Step{Resource: "health check " + port.String(), Lane: "health check " + port.String()}
	switch {
	case port.keepsProbe():
		p.followHealthPort(port)
	case port.Probe == nil && has == nil:
	case port.Probe == nil:
		step.Verb = cloud.Delete
		p.add(step, func(ctx context.Context) error { return p.removeMonitor(ctx, port.pool.Pool, has.ID) })
	case has == nil:
		fields, d := p.monitorFields(*port.Probe, model.Monitor{Enabled: true})
		if step.Verb, step.Changes = cloud.Create, created(d); port.pool.ID == unknownID {
			step.Lane = lane
		}
		// Members get no traffic until they have passed their first checks.
		step.Disruptive = len(port.pool.members) > 0
		p.add(step, func(ctx context.Context) error {
			fields.PoolID = port.pool.ID
			return drop(p.cloud.monitors.Create(ctx, fields))
		})
	default:
		if fields, d := p.monitorFields(*port.Probe, *has); len(d) > 0 {
			step.Verb, step.Changes = cloud.Update, d
			step.Disruptive = !fields.Type.IsZero() || !fields.Port.IsZero() || !fields.Path.IsZero() || !fields.Codes.IsZero()
			if step.Disruptive && unmarked(port.pool.Description, nil) {
				problem := cloud.Warning(cloud.ReasonAdoptionChanged, "%s; cloud-provider-huaweicloud ignored these settings, so check that the members stay healthy", step)
				problem.Transient = true
				p.plan.Report(problem)
			}
			p.add(step, func(ctx context.Context) error { return drop(p.cloud.monitors.Update(ctx, has.ID, fields)) })
		}
	}
}

// monitorFields returns only what differs: the cloud refuses even an unchanged type on a UDP pool.
func (p *planner) monitorFields(probe spec.Probe, has model.Monitor) (f model.MonitorFields, d diff) {
	if probe.TypeInferred && has.Type == string(model.TCP) {
		probe.Type = model.TCP
	}
	probeType := string(probe.Type)
	if probe.Type == model.UDP {
		probeType = "UDP_CONNECT"
	}
	set(&d, "enabled", &f.Enabled, has.Enabled, true)
	set(&d, "type", &f.Type, has.Type, probeType)
	set(&d, "delay", &f.Delay, has.Delay, probe.Delay)
	set(&d, "timeout", &f.Timeout, has.Timeout, probe.Timeout)
	set(&d, "retries", &f.Retries, has.Retries, probe.Retries)
	if set(&d, "port", &f.Port, has.Port, probe.Port); has.Port != 0 && probe.Port == 0 {
		f.Port = model.Null[int]()
	}
	if probe.Type.IsHTTP() {
		set(&d, "path", &f.Path, has.Path, probe.Path)
		if p.kind == spec.Dedicated {
			set(&d, "expected codes", &f.Codes, has.Codes, probe.Codes)
		}
	}
	return f, d
}
