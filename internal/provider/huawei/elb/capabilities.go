package elb

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// checkCapabilities explains, before any call is refused, what this cloud cannot do of the Service's settings.
func (p *planner) checkCapabilities() {
	can, s := p.cloud.can, p.spec
	lacks := func(key, value, remedy string) {
		p.frozen = true
		p.plan.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%s=%q: this cloud or region does not offer it; %s", key, value, remedy))
	}
	ignores := func(when bool, key, value, why string) {
		if when {
			p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "%s=%q: ignored: %s", key, value, why))
		}
	}
	if can.NoShared && p.site == nil && !s.Balancer.ID.Given && p.kind == spec.Shared {
		lacks(s.Class.Key, string(spec.Shared), "use dedicated")
	}
	if v := s.Balancer.CrossVPC; can.NoIPTargets && v.V && p.kind == spec.Dedicated && !p.lb.IPTargets {
		lacks(v.Key, v.Text, "remove it")
	}
	if v := s.Listeners.Idle; can.NoZeroIdle && v.Given && v.V == 0 && s.Has(model.Protocol.IsHTTP) {
		lacks(v.Key, v.Text, "use 1 or more")
	}
	if can.NoAppCookie && slices.ContainsFunc(s.Ports, func(port spec.Port) bool { return port.Stickiness.Cookie != "" }) {
		lacks("kubernetes.io/elb.session-affinity-option", "APP_COOKIE", "use HTTP_COOKIE")
	}
	drain, transparent, idle := s.Members.Drain, s.Listeners.TransparentIP, s.Listeners.Idle
	ignores(can.NoDrain && drain.V && drain.Annotated(), drain.Key, drain.Text, "this cloud does not drain connections; terminating pods still drain by weight")
	ignores(can.AlwaysTransparent && p.kind == spec.Shared && transparent.Annotated() && !transparent.V, transparent.Key, transparent.Text,
		"this cloud always keeps the client's address")
	ignores((can.NoUDPTimeout || p.kind == spec.Shared) && idle.Annotated() && !s.Has(func(l model.Protocol) bool { return l != model.UDP }), idle.Key, idle.Text,
		"this load balancer has no timeout for UDP")
}
