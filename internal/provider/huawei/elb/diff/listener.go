package diff

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (d *differ) listenerOn(want state.Listener) *model.Listener {
	return model.Find(d.have.Listeners(), func(l model.Listener) bool { return l.Occupies(want.Speaks(), want.Port) })
}

// listener plans a listener, and returns a Ref to it and the id of its present pool.
func (d *differ) listener(want state.Listener) (_ Ref, linkedPool string) {
	if want.UsesIPGroup {
		want.Access = model.Access{GroupID: newID, Enabled: true, Type: model.AllowList}
		if group := d.have.IPGroup(want.IPGroupName); group != nil {
			want.Access.GroupID = group.ID
		}
	}
	want.TLS = want.TLS.Resolve(d.uploaded)
	want.Renewed = want.Renewed.Resolve(d.uploaded)
	has := d.listenerOn(want)
	if has != nil && has.Speaks() == want.Speaks() {
		d.updateListener(*has, want)
		return Ref{ID: has.ID}, has.PoolID
	}
	step := cloud.Step{Verb: cloud.Create, Resource: "listener " + want.Key, ID: cloud.StepID("create listener " + want.Key), Needs: d.needsOf(want)}
	if has != nil {
		// The cloud cannot change a protocol, and the old listener holds the port. So delete it only once all that its
		// successor needs exists.
		deletion := Close(d.have, *has, "the port becomes "+string(want.Speaks()))
		deletion.Needs = d.needsOfClosing(want)
		if d.addsFlavor() {
			deletion.Needs = append(deletion.Needs, updateBalancerStep)
		}
		d.addClosing(deletion)
		step.Needs = append(step.Needs, deletion.ID)
		delete(d.pools, want.Pool)
	}
	_, changes := NewListenerFields(want.TLS.Resolve(d.uploading).On(want.Listener))
	step.Changes = ofNewObject(changes)
	d.add(step, CreateListener{Want: want})
	return Ref{Step: step.ID}, ""
}

// needsOf names the steps without which a listener must not open or change.
func (d *differ) needsOf(want state.Listener) (needs []cloud.StepID) {
	if d.have.OnExistingLB() {
		needs = append(needs, adoptEIPStep)
	}
	if group := d.have.IPGroup(want.IPGroupName); group == nil || want.Access.Enabled && want.Access.GroupID == group.ID {
		needs = append(needs, IPGroupStep(want.IPGroupName))
	}
	for _, ref := range want.TLS.Refs() {
		// A renewal can fall back on the old certificate.
		if ref.ID == "" {
			needs = append(needs, uploadStep(ref.Secret))
		}
	}
	return d.planned(needs...)
}

// needsOfClosing leaves out a widening of the IP group, which itself waits for the closing change.
func (d *differ) needsOfClosing(want state.Listener) []cloud.StepID {
	return slices.DeleteFunc(d.needsOf(want), func(id cloud.StepID) bool { return d.widening[id] != nil })
}

func (d *differ) updateListener(has model.Listener, want state.Listener) {
	fields, changes := ListenerFields(has, want.TLS.Resolve(d.uploading).On(want.Listener))
	if len(changes) == 0 {
		return
	}
	changesCA := !fields.ClientCAID.IsZero()
	changesPolicy := !fields.TLSPolicy.IsZero() || !fields.SecurityPolicyID.IsZero()
	step := cloud.Step{
		Verb: cloud.Update, Resource: "listener " + has.Label(), Changes: changes, ID: cloud.StepID("update listener " + want.Key),
		Disruptive: fields.Access.Enabled || changesCA || !fields.TransparentIP.IsZero() || !fields.ProxyProtocol.IsZero() || changesPolicy,
	}
	if !mark.OnListener(has).Present && !fields.Description.IsZero() {
		step.Reason = mark.Adopted
	}
	d.Narrows = d.Narrows || fields.Access.Enabled
	update := UpdateListener{Has: has, Want: want, After: d.needsOf(want)}
	if !changesCA || want.TLS.ClientCAID == "" {
		d.add(step, update)
		return
	}
	update.After = d.needsOfClosing(want)
	d.addClosing(Change{step, update})
}

// closePorts deletes the listeners that are not wanted. Only the load balancer in use keeps any.
func (d *differ) closePorts() {
	for i, lb := range d.have.Balancers {
		reason := "the Service has no such port"
		if i > 0 {
			reason = "it is on load balancer " + lb.ID + ", which another replaces"
		}
		for _, has := range lb.OwnListeners {
			wanted := i == 0 && slices.ContainsFunc(d.want.Listeners, func(l state.Listener) bool { return has.Occupies(l.Speaks(), l.Port) })
			if !wanted && !d.want.Keep.Has(has.ID) {
				d.addClosing(Close(d.have, has, reason))
			}
		}
	}
}

// Close is the change that deletes a listener, with its pool if that is the owner's.
func Close(have *state.Observed, l model.Listener, reason string) Change {
	step := cloud.Step{Verb: cloud.Delete, Resource: "listener " + l.Label(), Reason: reason, Disruptive: true, ID: cloud.StepID("delete listener " + l.ID)}
	return Change{step, DeleteListener{Listener: l, Pool: model.ByID(have.Pools, l.PoolID)}}
}

// NewListenerFields returns the request that creates a listener, without its load balancer and tags.
func NewListenerFields(want model.Listener) (model.ListenerFields, cloud.Changes) {
	defaults := state.DefaultListener(want.Speaks())
	defaults.Description = want.Description
	if want.Speaks().IsHTTP() {
		// The clouds differ in their default for this header, so it is always sent.
		defaults.Headers.Host = !want.Headers.Host
	}
	f, changes := ListenerFields(defaults, want)
	f.Name = want.Name
	f.Description = model.Set(want.Description)
	f.Protocol = want.Protocol
	f.Port = want.Port
	return f, changes
}

// ListenerFields returns the request that turns one listener into the other.
func ListenerFields(has, want model.Listener) (f model.ListenerFields, c cloud.Changes) {
	if !want.Access.Enabled {
		// The cloud cannot detach a group, only stop using it.
		want.Access = model.Access{GroupID: has.Access.GroupID, Type: has.Access.Type}
	}
	if c.Compare("access", describeAccess(has.Access), describeAccess(want.Access)) {
		f.Access = want.Access
	}
	set(&c, "description", &f.Description, has.Description, want.Description)
	if !ptr.Deref(has.Enabled, true) && ptr.Deref(want.Enabled, true) {
		f.Enabled = c.Compare("enabled", "false", "true")
	}
	set(&c, "idle timeout", &f.KeepaliveTimeout, has.KeepaliveTimeout, want.KeepaliveTimeout)
	set(&c, "request timeout", &f.ClientTimeout, has.ClientTimeout, want.ClientTimeout)
	set(&c, "response timeout", &f.MemberTimeout, has.MemberTimeout, want.MemberTimeout)
	f.Headers = headerFields(&c, has.Headers, want.Headers)
	set(&c, "proxy protocol", &f.ProxyProtocol, has.ProxyProtocol, want.ProxyProtocol)
	set(&c, "transparent client address", &f.TransparentIP, has.TransparentIP, want.TransparentIP)
	if c.Compare(certificateField, has.CertificateID, want.CertificateID) {
		f.CertificateID = want.CertificateID
	}
	if !model.SameSet(has.SNI, want.SNI) {
		f.SNI = model.Set(append([]string{}, want.SNI...))
		c.Compare(sniField, strings.Join(has.SNI, ","), strings.Join(want.SNI, ","))
	}
	set(&c, "client CA", &f.ClientCAID, has.ClientCAID, want.ClientCAID)
	if has.ClientCAID != "" && want.ClientCAID == "" {
		f.ClientCAID = model.Null[string]()
	}
	set(&c, "TLS policy", &f.TLSPolicy, has.TLSPolicy, want.TLSPolicy)
	set(&c, "security policy", &f.SecurityPolicyID, has.SecurityPolicyID, want.SecurityPolicyID)
	if has.SecurityPolicyID != "" && want.SecurityPolicyID == "" {
		f.SecurityPolicyID = model.Null[string]()
	}
	set(&c, "HTTP/2", &f.HTTP2, has.HTTP2, want.HTTP2)
	return f, c
}

// headerFields repeats unchanged headers that may differ from their defaults. No source says whether an update keeps
// omitted ones; if not, two updates would undo each other for ever.
func headerFields(c *cloud.Changes, has, want model.Headers) (f model.HeaderFields) {
	if has == want {
		return f
	}
	header := func(name string, field *model.Field[bool], has, want bool) {
		set(c, name, field, has, want)
		if want {
			*field = model.Set(true)
		}
	}
	f.Host = model.Set(want.Host)
	header("X-Forwarded-Host", &f.Host, has.Host, want.Host)
	header("X-Forwarded-Port", &f.Port, has.Port, want.Port)
	header("X-Forwarded-For-Port", &f.ForPort, has.ForPort, want.ForPort)
	header("X-Forwarded-Proto", &f.Proto, has.Proto, want.Proto)
	header("X-Real-IP", &f.RealIP, has.RealIP, want.RealIP)
	return f
}

func describeAccess(a model.Access) string {
	if !a.Enabled {
		return "open"
	}
	return a.Type + " list " + a.GroupID
}
