package diff

import (
	"cmp"
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// poolPair is a desired pool beside the observed one, which is empty if the pool has to be created.
type poolPair struct {
	key  string
	has  *state.ObservedPool
	want state.Pool
	ref  Ref
	// needs names the steps that must succeed before a member gets traffic.
	needs []cloud.StepID
}

func (d *differ) pool(l state.Listener, listener Ref, linkedPool string) {
	p := &poolPair{key: l.Pool, has: d.pools[l.Pool], want: d.want.Pools[l.Pool]}
	if listener.Step != "" {
		p.needs = append(p.needs, listener.Step)
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "pool " + p.key}
	var linked bool
	if p.has == nil {
		p.has = &state.ObservedPool{Pool: model.Pool{Name: p.want.Name, Description: p.want.Description}}
		var create CreatePool
		create.Fields, step.Changes = poolFields(p.has.Pool, p.want.Pool)
		create.Fields.Name = p.want.Name
		create.Fields.Description = model.Set(p.want.Description)
		create.Fields.Protocol = p.want.Protocol
		create.Fields.IPVersion = p.want.IPVersion
		// The cloud lets a new pool name its listener only if that has no pool yet.
		linked = linkedPool == ""
		if linked {
			create.Listener = listener
		}
		step.Verb, step.Changes = cloud.Create, ofNewObject(step.Changes)
		p.ref.Step = d.addInTurn(p, step, create)
	} else {
		p.ref.ID = p.has.ID
		linked = linkedPool == p.has.ID
		update := UpdatePool{ID: p.has.ID}
		update.Fields, step.Changes = poolFields(p.has.Pool, p.want.Pool)
		if len(step.Changes) > 0 {
			d.add(step, update)
		}
	}
	if !linked && !l.KeepLink {
		changes := cloud.Changes{{Field: "pool", From: linkedPool, To: cmp.Or(p.ref.ID, newID)}}
		d.addInTurn(p, cloud.Step{Verb: cloud.Update, Resource: "listener " + l.Key, Changes: changes}, LinkPool{Listener: listener, Pool: p.ref})
	}
	d.monitor(p)
	d.members(p)
}

// addInTurn chains a change after those in p.needs, and appends it there.
func (d *differ) addInTurn(p *poolPair, step cloud.Step, w Write) cloud.StepID {
	step.ID = cloud.StepID(fmt.Sprint(step.Verb, " ", step.Resource, " for pool ", p.key))
	step.Needs = p.needs
	p.needs = append(p.needs, step.ID)
	d.add(step, w)
	return step.ID
}

func poolFields(has, want model.Pool) (f model.PoolFields, c cloud.Changes) {
	set(&c, "description", &f.Description, has.Description, want.Description)
	set(&c, "algorithm", &f.Algorithm, has.Algorithm, want.Algorithm)
	// String has only the fields that count for each type. The cloud fills in the others.
	if c.Compare("stickiness", has.Stickiness.String(), want.Stickiness.String()) {
		f.Stickiness = model.Set(want.Stickiness)
		if want.Stickiness.Type == "" {
			f.Stickiness = model.Null[model.Stickiness]()
		}
	}
	if c.Compare("draining", describeDrain(has.Drain), describeDrain(want.Drain)) {
		f.Drain = model.Set(want.Drain)
	}
	return f, c
}

func describeDrain(drain model.Drain) string {
	if !drain.Enabled {
		return "off"
	}
	return fmt.Sprintf("%d s", drain.Seconds)
}

func (d *differ) monitor(p *poolPair) {
	has, want := p.has.Monitor, p.want.Monitor
	step := cloud.Step{Resource: "health check " + p.key}
	switch {
	case has == nil && want == nil:
	case want == nil:
		step.Verb = cloud.Delete
		d.add(step, DeleteMonitor{Pool: p.has})
	case has == nil:
		fields, changes := monitorFields(model.Monitor{Enabled: true}, *want)
		step.Verb, step.Changes = cloud.Create, ofNewObject(changes)
		// Members get no traffic until they have passed their first checks.
		step.Disruptive = len(p.has.Members) > 0
		create := CreateMonitor{Pool: p.ref, Fields: fields}
		if p.ref.ID == "" {
			d.addInTurn(p, step, create)
		} else {
			d.add(step, create)
		}
	default:
		f, changes := monitorFields(*has, *want)
		if len(changes) == 0 {
			return
		}
		step.Verb, step.Changes = cloud.Update, changes
		if p.want.EndsFastProbe && f == (model.MonitorFields{Delay: f.Delay, Retries: f.Retries}) {
			step.Backends, step.FollowUp, step.Reason = true, true, "only a new pool is probed fast"
			d.followUps = append(d.followUps, Change{step, UpdateMonitor{ID: has.ID, Fields: f}})
			return
		}
		probesElsewhere := !f.Type.IsZero() || !f.Port.IsZero() || !f.Path.IsZero() || !f.Codes.IsZero() || !f.Method.IsZero()
		step.Disruptive = probesElsewhere && !p.want.MonitorBroken
		if step.Disruptive && !mark.OnPool(p.has.Pool).Present {
			d.WarnOnce(cloud.ReasonAdoptionChanged, "%s; the previous controller ignored these settings, so check that the members stay healthy", step)
		}
		d.add(step, UpdateMonitor{ID: has.ID, Fields: f})
	}
}

// monitorFields sends only what differs: on a UDP pool the cloud refuses even an unchanged type.
func monitorFields(has, want model.Monitor) (f model.MonitorFields, c cloud.Changes) {
	set(&c, "enabled", &f.Enabled, has.Enabled, want.Enabled)
	set(&c, "type", &f.Type, has.Type, want.Type)
	set(&c, "delay", &f.Delay, has.Delay, want.Delay)
	set(&c, "timeout", &f.Timeout, has.Timeout, want.Timeout)
	set(&c, "retries", &f.Retries, has.Retries, want.Retries)
	set(&c, "port", &f.Port, has.Port, want.Port)
	if has.Port != 0 && want.Port == 0 {
		f.Port = model.Null[int]()
	}
	set(&c, "path", &f.Path, has.Path, want.Path)
	set(&c, "method", &f.Method, has.Method, want.Method)
	set(&c, "expected codes", &f.Codes, has.Codes, want.Codes)
	return f, c
}
