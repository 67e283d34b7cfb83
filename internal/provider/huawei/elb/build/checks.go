package build

import (
	"context"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// checkCapabilities reports unsupported settings before the cloud refuses a call.
func (b *builder) checkCapabilities() {
	can, s := b.can, b.spec
	lacks := func(key, value, remedy string) {
		b.frozen = true
		b.Report(cloud.Blocker(cloud.ReasonInvalidSetting, "%s=%q: this cloud or region does not offer it; %s", key, value, remedy))
	}
	ignores := func(key, value, why string) {
		b.Warn(cloud.ReasonIgnoredSetting, "%s=%q: ignored: %s", key, value, why)
	}
	shared := b.kind == spec.Shared

	if can.NoShared && shared && b.isNew() && !s.Balancer.ID.Given {
		lacks(s.Class.Key, string(spec.Shared), "use dedicated")
	}
	if v := s.Balancer.CrossVPC; can.NoIPTargets && v.V && b.dedicated() && !b.lb.IPTargets {
		lacks(v.Key, v.Text, "remove it")
	}
	if v := s.Listeners.Idle; can.NoZeroIdle && v.Given && v.V == 0 && s.Has(model.Protocol.IsHTTP) {
		lacks(v.Key, v.Text, "use 1 or more")
	}
	if can.NoAppCookie && slices.ContainsFunc(s.Ports, func(p spec.Port) bool { return p.Stickiness.Cookie != "" }) {
		lacks("kubernetes.io/elb.session-affinity-option", model.AppCookie, "use HTTP_COOKIE")
	}
	if v := s.Members.Drain; can.NoDrain && v.V && v.Annotated() {
		ignores(v.Key, v.Text, "this cloud does not drain connections; terminating pods still drain by weight")
	}
	if v := s.Listeners.TransparentIP; can.AlwaysTransparent && shared && v.Annotated() && !v.V {
		ignores(v.Key, v.Text, "this cloud always keeps the client's address")
	}
	onlyUDP := !s.Has(func(p model.Protocol) bool { return p != model.UDP })
	if v := s.Listeners.Idle; (can.NoUDPTimeout || shared) && onlyUDP && v.Annotated() {
		ignores(v.Key, v.Text, "this load balancer has no timeout for UDP")
	}
}

// checkExisting checks that the load balancer is usable before anything is created on it.
func (b *builder) checkExisting() {
	id, a, lb := b.spec.Balancer.ID, b.spec.Address, b.lb
	switch {
	case b.isNew() && id.Given:
		b.freeze(cloud.ReasonUnusable, "%s=%q: there is no such load balancer in this project and region; correct the id", id.Key, id.V)
	case b.isNew():
	case b.ownedByOtherTenant():
		b.freeze(cloud.ReasonUnusable, "%s=%q: this load balancer belongs to a Service in another namespace or cluster; name another one, "+
			"or have this namespace added to existing-resource-namespaces in the ConfigMap", id.Key, lb.ID)
	case lb.Busy():
		b.Waiting = observe.WaitFor(lb.BusyWith())
	case lb.ProvisioningStatus == "ERROR" || lb.OperatingStatus == "FROZEN":
		b.freeze(cloud.ReasonUnusable, "the cloud reports load balancer %s as %s and %s; check the account for arrears, or ask the cloud's support",
			lb.ID, lb.ProvisioningStatus, lb.OperatingStatus)
	case lb.Owned:
	case a.IPv4 && lb.Address == "":
		b.freeze(cloud.ReasonUnusable, "load balancer %s has no private IPv4 address; give it an IPv4 subnet in the console, or name another one", lb.ID)
	case a.IPv6 && !a.IPv6Optional && lb.Dedicated && lb.AddressV6 == "":
		b.freeze(cloud.ReasonUnusable, "load balancer %s has no IPv6 address; give it an IPv6 subnet in the console, or name another one", lb.ID)
	}
}

// checkReferences checks the IP groups and certificates named by id. The cloud would do so too late: a replaced
// listener is deleted before its successor is created.
func (b *builder) checkReferences(context.Context) error {
	// What cannot be listed could not be found again, and so is not created.
	requireListing := func(needed bool, what string, err error) {
		if needed && observe.Refused(err) {
			b.freeze(cloud.ReasonUnusable, "the Service needs %s, which this cloud or key does not allow: %s", what, cloud.Describe(err))
			// Reading again would only be refused again.
			b.Reread = false
		}
	}
	unlisted := b.have.Unlisted
	requireListing(b.spec.Address.Create.Given, "an EIP", unlisted.EIPs)
	requireListing(len(b.spec.Access.Ranges) > 0, "an IP group for its source ranges", unlisted.IPGroups)
	requireListing(len(b.spec.Listeners.Secrets) > 0, "a certificate", unlisted.Certificates)

	groups := b.spec.NamedIPGroups()
	b.aclUnusable = b.forbidden.HasAny(groups...) || b.kind == spec.Shared && len(groups) > 1
	for _, id := range groups {
		if model.ByID(b.have.NamedIPGroups, id) == nil && unlisted.IPGroups == nil {
			b.aclUnusable = true
			b.freeze(cloud.ReasonInvalidSetting, "kubernetes.io/elb.acl-id: there is no IP group %q in this project; correct the id", id)
		}
	}
	b.checkNamedCertificates()
	b.checkExpiry()
	return nil
}
