package elb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

const (
	// sharedHTTPS is what a shared load balancer calls HTTPS. The cloud rewrites either word into the other.
	sharedHTTPS = "TERMINATED_HTTPS"
	maxName     = 255

	defaultIdleLayer4, defaultIdleHTTP, defaultHTTPTimeout = 300, 60, 60
)

func protocolOf(l model.Listener) model.Protocol {
	if l.Protocol == sharedHTTPS {
		return model.HTTPS
	}
	return model.Protocol(l.Protocol)
}

// holds reports whether a listener occupies the port. TCP and all above it share one range of ports,
// UDP and QUIC another.
func holds(port spec.Port) func(model.Listener) bool {
	return func(l model.Listener) bool {
		return l.Port == int(port.Port) && (l.Protocol == "UDP" || l.Protocol == "QUIC") == (port.Listener == model.UDP)
	}
}

func (p *planner) wireProtocol(port spec.Port) string {
	if port.Listener == model.HTTPS && p.kind == spec.Shared {
		return sharedHTTPS
	}
	return string(port.Listener)
}

// listenerName is the name that cloud-provider-huaweicloud would give.
func (p *planner) listenerName(port spec.Port) string {
	protocol := string(port.Protocol)
	if p.kind == spec.Shared {
		protocol = p.wireProtocol(port)
	}
	return model.Truncate(fmt.Sprintf("%s_%s_%d", p.snapshot.Owner.Name, protocol, port.Port), maxName)
}

// match finds a port's listener and pool. A pool that has lost its listener is used again.
func (p *planner) match(port spec.Port) portMembers {
	m := portMembers{Port: port}
	if p.site == nil {
		return m
	}
	if m.listener = find(p.site.mine, holds(port)); m.listener != nil {
		m.pool = p.poolOf(*m.listener)
	}
	if m.pool == nil {
		m.pool = find(p.have.pools, func(pool pool) bool {
			return !p.inUse(pool) && pool.Name == p.poolName(port) && pool.Protocol == poolProtocol(port) && model.First(pool.Balancers) == p.lb.ID
		})
	}
	return m
}

// checkReservedPorts stops the ports that the SDK rules out on shared load balancers.
func (p *planner) checkReservedPorts() {
	const vxlan, ftp = 4789, 21
	for i := range p.want.ports {
		port := &p.want.ports[i]
		reserved := port.Listener == model.UDP && port.Port.Port == vxlan || port.Listener.IsHTTP() && port.Port.Port == ftp
		serves := port.listener != nil && protocolOf(*port.listener) == port.Listener
		if reserved && p.kind == spec.Shared && !serves {
			p.stop(port, cloud.ReasonInvalidSetting, "a shared load balancer cannot have port %s; use another port, or kubernetes.io/elb.class: dedicated", port.Port)
		}
	}
}

func (p *planner) inUse(pool pool) bool {
	return slices.ContainsFunc(p.have.sites, func(s site) bool {
		return slices.ContainsFunc(slices.Concat(s.mine, s.others), func(l model.Listener) bool { return l.PoolID == pool.ID })
	})
}

func (p *planner) poolOf(l model.Listener) *pool {
	return find(p.have.pools, func(pool pool) bool { return pool.ID == l.PoolID })
}

func (p *planner) planPort(port *portMembers) {
	lane := "port " + port.String()
	p.narrows = p.narrows || port.Frozen && port.listener != nil
	switch {
	case p.frozenFor(port.Port) && port.listener == nil:
		return
	case p.frozenFor(port.Port):
		p.updateListener(port)
		if port.pool != nil {
			p.followHealthPort(port)
		}
		if port.pool != nil && port.resolved {
			p.planMembers(port, lane)
		} else if port.pool != nil {
			p.removeRevoked(port)
		}
		return
	case port.listener == nil:
		p.createListener(port, lane)
	case protocolOf(*port.listener) != port.Listener:
		// The cloud cannot change a protocol, and the old listener holds the port until it is gone.
		old := *port.listener
		p.addClosing(cloud.Step{Verb: cloud.Delete, Resource: "listener " + describe(old), Reason: "the port becomes " + string(port.Listener), Disruptive: true, Lane: lane},
			func(ctx context.Context) error {
				if p.flavorMissing {
					return errPrerequisite
				}
				if err := p.prerequisites(port.Port, p.access(port.Port, model.Access{})); err != nil {
					return err
				}
				return p.removeListener(ctx, old)
			})
		port.pool = nil
		p.createListener(port, lane)
	default:
		p.reportTLSPolicy(port.Port, *port.listener)
		p.reportHiddenClient(port.Port, *port.listener)
		p.updateListener(port)
	}
	p.planPool(port, lane)
	p.planMonitor(port, lane)
	p.planMembers(port, lane)
}

func describe(l model.Listener) string { return fmt.Sprintf("%s:%d", protocolOf(l), l.Port) }

// prerequisites keeps a listener from opening, or changing, without its access list and certificates.
func (p *planner) prerequisites(port spec.Port, access model.Access) error {
	if p.eipUnmarked && !p.site.own {
		return errPrerequisite
	}
	missing := func(c certificate) bool { return c.id == unknownID }
	if p.lacksGroup(access) || !p.frozenFor(port) && port.Listener.EndsTLS() && slices.ContainsFunc(p.want.certificates, missing) {
		return errPrerequisite
	}
	return nil
}

// lacksGroup reports whether the source ranges have yet to reach the IP group that a listener needs.
func (p *planner) lacksGroup(access model.Access) bool {
	return access.Enabled && access.GroupID == p.groupID && p.groupStale || p.hasRanges() && p.groupID == ""
}

func (p *planner) createListener(port *portMembers, lane string) {
	fresh := model.Listener{
		Name: p.listenerName(port.Port), KeepaliveTimeout: defaultIdleLayer4,
		ClientTimeout: defaultHTTPTimeout, MemberTimeout: defaultHTTPTimeout,
	}
	fresh.Description, _ = p.description("", p.borrows())
	if port.Listener.IsHTTP() {
		// The clouds differ in their default for this header, so it is always sent.
		fresh.KeepaliveTimeout, fresh.Headers.Host = defaultIdleHTTP, !p.spec.Listeners.Headers.Host
	}
	_, d := p.listenerFields(port.Port, fresh, p.access(port.Port, model.Access{}))
	port.listener = &model.Listener{ID: unknownID}
	p.createsRoot = p.createsRoot || p.site != nil && !p.site.own && len(p.site.mine) == 0
	p.add(cloud.Step{Verb: cloud.Create, Resource: "listener " + port.String(), Changes: created(d), Lane: lane}, func(ctx context.Context) (err error) {
		access := p.access(port.Port, model.Access{})
		if err := p.prerequisites(port.Port, access); err != nil {
			return err
		}
		fields, _ := p.listenerFields(port.Port, fresh, access)
		fields.BalancerID, fields.Protocol, fields.Port = p.lb.ID, p.wireProtocol(port.Port), int(port.Port.Port)
		fields.Name, fields.Description, fields.Tags = fresh.Name, model.Set(fresh.Description), tagsOf(p.snapshot.Owner)
		*port.listener, err = p.cloud.listeners.Create(ctx, fields)
		return err
	})
}

func (p *planner) updateListener(port *portMembers) {
	has := *port.listener
	access := p.access(port.Port, has.Access)
	fields, d := p.listenerFields(port.Port, has, access)
	if len(d) == 0 {
		return
	}
	p.narrows = p.narrows || fields.Access.Enabled
	add := p.add
	if !fields.ClientCAID.IsZero() && p.spec.Listeners.ClientCAID != "" {
		add = p.addClosing
	}
	step := cloud.Step{
		Verb: cloud.Update, Resource: "listener " + describe(has), Changes: d, Lane: "listener " + port.String(),
		Disruptive: fields.Access.Enabled || !fields.TransparentIP.IsZero() || !fields.ClientCAID.IsZero() || !fields.ProxyProtocol.IsZero() ||
			!fields.TLSPolicy.IsZero(),
	}
	if unmarked(has.Description, has.Tags) && !p.frozenFor(port.Port) {
		step.Reason = adopted
	}
	add(step, func(ctx context.Context) error {
		access := p.access(port.Port, has.Access)
		if err := p.prerequisites(port.Port, access); err != nil {
			return errors.Join(err, p.protect(ctx, has, access))
		}
		fields, d := p.listenerFields(port.Port, has, access)
		if len(d) == 0 {
			return errPrerequisite
		}
		_, err := p.cloud.listeners.Update(ctx, has.ID, fields)
		if len(d) > 1 && cloud.Is(err, cloud.Invalid, cloud.NotOffered, cloud.NotFound, cloud.QuotaExceeded) {
			return errors.Join(err, p.protect(ctx, has, access))
		}
		return err
	})
}

// protect writes a listener's access list and its renewed certificates, each by itself. It is for an
// update that cannot be made as a whole.
func (p *planner) protect(ctx context.Context, has model.Listener, access model.Access) error {
	var errs []error
	if access.Enabled && access != has.Access && !p.lacksGroup(access) {
		errs = append(errs, drop(p.cloud.listeners.Update(ctx, has.ID, model.ListenerFields{Access: access})))
	}
	var fields model.ListenerFields
	var d diff
	p.renewalFields(has, &fields, &d)
	if len(d) > 0 {
		errs = append(errs, drop(p.cloud.listeners.Update(ctx, has.ID, fields)))
	}
	return errors.Join(errs...)
}

// listenerFields returns only what differs from has: clouds refuse fields that they do not support,
// even with the default value. Steps call it again, when the ids of new objects are known.
func (p *planner) listenerFields(port spec.Port, has model.Listener, access model.Access) (f model.ListenerFields, d diff) {
	if describeAccess(access) != describeAccess(has.Access) {
		f.Access = access
		d.Compare("access", describeAccess(has.Access), describeAccess(access))
	}
	if p.frozenFor(port) {
		p.renewalFields(has, &f, &d)
		return f, d
	}
	if want, fits := p.description(has.Description, p.borrows()); !fits {
		set(&d, "description", &f.Description, has.Description, want)
	}
	if f.Enabled = has.Enabled != nil && !*has.Enabled; f.Enabled {
		d.Compare("enabled", "false", "true")
	}
	l := p.spec.Listeners
	if idle, managed := p.idleTimeout(port); managed {
		set(&d, "idle timeout", &f.KeepaliveTimeout, has.KeepaliveTimeout, idle)
	}
	switch {
	case port.Listener.IsHTTP():
		set(&d, "request timeout", &f.ClientTimeout, has.ClientTimeout, l.Request)
		set(&d, "response timeout", &f.MemberTimeout, has.MemberTimeout, l.Response)
		set(&d, "X-Forwarded-Host", &f.Headers.Host, has.Headers.Host, l.Headers.Host)
		set(&d, "X-Forwarded-Port", &f.Headers.Port, has.Headers.Port, l.Headers.Port)
		set(&d, "X-Forwarded-For-Port", &f.Headers.ForPort, has.Headers.ForPort, l.Headers.ForPort)
		set(&d, "X-Forwarded-Proto", &f.Headers.Proto, has.Headers.Proto, l.Headers.Proto)
		set(&d, "X-Real-IP", &f.Headers.RealIP, has.Headers.RealIP, l.Headers.RealIP)
		if f.Headers != (model.HeaderFields{}) {
			repeatHeaders(&f.Headers, l.Headers)
		}
	case port.Listener == model.TLS:
		set(&d, "proxy protocol", &f.ProxyProtocol, has.ProxyProtocol, l.ProxyProtocol.V)
	case p.kind == spec.Shared && !p.cloud.can.AlwaysTransparent:
		set(&d, "transparent client address", &f.TransparentIP, has.TransparentIP, p.keepsClient(port, &has))
	}
	if port.Listener.EndsTLS() {
		p.tlsFields(port, has, &f, &d)
	}
	return f, d
}

// repeatHeaders adds the headers that may differ from their defaults. No source says whether an update
// keeps those that it leaves out, and if it did not, two updates would undo each other for ever.
func repeatHeaders(f *model.HeaderFields, want spec.Headers) {
	f.Host = model.Set(want.Host)
	for field, on := range map[*model.Field[bool]]bool{&f.Port: want.Port, &f.ForPort: want.ForPort, &f.Proto: want.Proto, &f.RealIP: want.RealIP} {
		if on {
			*field = model.Set(true)
		}
	}
}

func (p *planner) idleTimeout(port spec.Port) (seconds int, managed bool) {
	const leastLayer4 = 10
	idle := p.spec.Listeners.Idle
	switch {
	case port.Listener.IsHTTP() && idle.Given:
		return idle.V, true
	case port.Listener.IsHTTP():
		return defaultIdleHTTP, true
	case idle.Given && idle.V >= leastLayer4:
		seconds = idle.V
	default:
		seconds = defaultIdleLayer4
	}
	return seconds, port.Listener != model.UDP || p.kind == spec.Dedicated && !p.cloud.can.NoUDPTimeout
}
