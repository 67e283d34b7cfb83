package elb

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file decides whether the members of a shared load balancer see the addresses of TCP and UDP clients.

// keepsClient reports whether the port's listener should pass the client's address on. has is nil if there is none.
// The policy Local switches that on only for a new listener, because the change interrupts the port.
func (p *planner) keepsClient(port spec.Port, has *model.Listener) bool {
	l := p.spec.Listeners
	if !l.TransparentByPolicy {
		return l.TransparentIP.V
	}
	return has == nil || has.ID == "" || has.ID == unknownID || protocolOf(*has) != port.Listener || has.TransparentIP
}

func (p *planner) reportHiddenClient(port spec.Port, has model.Listener) {
	l := p.spec.Listeners
	if l.TransparentByPolicy && port.Listener.IsLayer4() && p.kind == spec.Shared && !p.cloud.can.AlwaysTransparent && !has.TransparentIP {
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "externalTrafficPolicy is Local, but listener %s hides the client's address; "+
			`set kubernetes.io/elb.enable-transparent-client-ip to "true", which interrupts the port for about 10 seconds, or to "false" to leave it so`, describe(has)))
	}
}
