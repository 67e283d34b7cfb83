package build

import (
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// listener starts from the present listener or the cloud's defaults, and sets the fields of its protocol.
func (b *builder) listener(p *port) state.Listener {
	has := state.DefaultListener(p.Listener)
	has.Name, has.Protocol, has.Port = b.listenerName(p.Port), b.wireProtocol(p.Port), int(p.Port.Port)
	if p.listener != nil && !p.changesProtocol() {
		has = *p.listener
		b.checkTLSPolicy(p)
		b.checkClientAddress(p)
	}
	want := state.Listener{Listener: has, Key: p.String(), Pool: p.String(), Renewed: b.renewedTLS(has)}
	b.setAccess(p, &want)
	want.Enabled = new(true)
	// On an existing load balancer only the listeners can record what to keep.
	var keep mark.Keep
	if b.have.OnExistingLB() {
		keep = b.keepNote()
	}
	want.Description = b.description(has.Description, keep)
	if p.Listener != model.UDP || b.dedicated() && !b.can.NoUDPTimeout {
		want.KeepaliveTimeout = b.idleTimeout(p.Listener)
	}
	asked := b.spec.Listeners
	switch {
	case p.Listener.IsHTTP():
		want.ClientTimeout, want.MemberTimeout = asked.Request, asked.Response
		want.Headers = model.Headers(asked.Headers)
	case p.Listener == model.TLS:
		want.ProxyProtocol = asked.ProxyProtocol.V
	case b.choosesTransparency():
		want.TransparentIP = b.keepsClientAddress(p)
	}
	want.TLS = want.Renewed
	if p.Listener.EndsTLS() {
		want.TLS = b.askedTLS()
		want.TLSPolicy, want.SecurityPolicyID = b.tlsPolicy(has)
	}
	if p.Listener == model.HTTPS {
		want.HTTP2 = asked.HTTP2
	}
	return want
}

func (in *input) wireProtocol(p spec.Port) string {
	if p.Listener == model.HTTPS && in.kind == spec.Shared {
		return model.SharedHTTPS
	}
	return string(p.Listener)
}

// listenerName is the previous controller's name for the listener.
func (in *input) listenerName(p spec.Port) string {
	if name := in.otcPortName(p); name != "" {
		return name
	}
	protocol := string(p.Protocol)
	if in.kind == spec.Shared {
		protocol = in.wireProtocol(p)
	}
	return model.Truncate(fmt.Sprintf("%s_%s_%d", in.snapshot.Owner.Name, protocol, p.Port), model.MaxName)
}

func (in *input) idleTimeout(protocol model.Protocol) int {
	const leastWithoutHTTP = 10
	if idle := in.spec.Listeners.Idle; idle.Given && (protocol.IsHTTP() || idle.V >= leastWithoutHTTP) {
		return idle.V
	}
	return state.DefaultListener(protocol).KeepaliveTimeout
}

// choosesTransparency reports whether a TCP or UDP listener can hide the client's address from its members.
func (in *input) choosesTransparency() bool {
	return in.kind == spec.Shared && !in.can.AlwaysTransparent
}

// keepsClientAddress follows externalTrafficPolicy Local only for a new listener, because the change interrupts the
// port.
func (in *input) keepsClientAddress(p *port) bool {
	if asked := in.spec.Listeners; !asked.TransparentByPolicy {
		return asked.TransparentIP.V
	}
	return p.listener == nil || p.changesProtocol() || p.listener.TransparentIP
}

func (b *builder) checkClientAddress(p *port) {
	if b.spec.Listeners.TransparentByPolicy && p.Listener.IsLayer4() && b.choosesTransparency() && !p.listener.TransparentIP {
		b.Warn(cloud.ReasonIgnoredSetting, "externalTrafficPolicy is Local, but listener %s hides the client's address; "+
			`set kubernetes.io/elb.enable-transparent-client-ip to "true", which interrupts the port for about 10 seconds, or to "false" to leave it so`,
			p.listener.Label())
	}
}
