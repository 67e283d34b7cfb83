package build

import (
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// pool returns a port's pool with its health check, but without members.
func (b *builder) pool(p *port, protocol string) state.Pool {
	asked := b.spec.Members
	drains := asked.Drain.V && !b.can.NoDrain && b.dedicated() && p.Listener.IsLayer4()
	want := state.Pool{Pool: model.Pool{
		Name:        b.poolName(p.Port),
		Description: b.poolDescription(p),
		Protocol:    protocol,
		Algorithm:   asked.Algorithm,
		Stickiness:  p.Stickiness,
		Drain:       model.Drain{Enabled: drains, Seconds: asked.DrainSeconds},
	}}
	if p.Listener == model.TLS && protocol == string(model.TCP) {
		want.IPVersion = "v4"
	}
	// The previous controller sets this even on HTTP pools. Switching to a cookie would change where requests go.
	if p.Listener.IsHTTP() && p.AsksSourceIP && p.pool.Stickiness.Type == model.SourceIP {
		want.Stickiness = p.pool.Stickiness
		b.Warn(cloud.ReasonIgnoredSetting, "port %s keeps the stickiness SOURCE_IP, which has no effect on HTTP; "+
			`set "type": "HTTP_COOKIE" in kubernetes.io/elb.session-affinity-option`, p)
	}
	if b.keepsMonitor(p) {
		b.keepMonitor(p, &want)
	} else if p.Probe != nil {
		want.Monitor = b.monitor(*p.Probe, ptr.Deref(p.pool.Monitor, model.Monitor{}))
	}
	return want
}

// poolName is the previous controller's name for the pool.
func (in *input) poolName(p spec.Port) string {
	const maxSharedName = 64
	if name := in.otcPortName(p); name != "" {
		return name
	}
	if in.kind == spec.Shared {
		return model.Truncate("sg_"+in.listenerName(p), maxSharedName)
	}
	return model.Truncate("pl_"+in.listenerName(p), model.MaxName)
}

func (in *input) monitor(probe spec.Probe, m model.Monitor) *model.Monitor {
	if probe.TypeInferred && m.Type == string(model.TCP) {
		probe.Type = model.TCP
	}
	m.Enabled, m.Type, m.Port = true, string(probe.Type), probe.Port
	m.Delay, m.Timeout, m.Retries = probe.Delay, probe.Timeout, probe.Retries
	if probe.Type == model.UDP {
		m.Type = "UDP_CONNECT"
	}
	if probe.Type.IsHTTP() {
		m.Path, m.Method = probe.Path, in.probeMethod(probe, m.Method)
	}
	if probe.Type.IsHTTP() && in.dedicated() {
		m.Codes = probe.Codes
	}
	return &m
}

// keepsMonitor reports whether the health check stays: the port is frozen, or has members and an ambiguous probe.
func (b *builder) keepsMonitor(p *port) bool {
	return b.isFrozen(p) || p.ProbeAmbiguous && len(p.present()) > 0
}

func (p *port) hasMonitor() bool {
	return p.pool != nil && p.pool.Monitor != nil && p.pool.Monitor.Enabled
}

// probed reports whether the port's members will be health-checked once the plan has run.
func (b *builder) probed(p *port) bool {
	if b.keepsMonitor(p) {
		return p.hasMonitor()
	}
	return p.Probe != nil
}
