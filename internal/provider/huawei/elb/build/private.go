package build

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// This file makes a Service private, and keeps it so.

func (in *input) hasPublicIPv6() bool {
	bandwidth := mark.BandwidthV6.In(in.lb.Description)
	return in.lb.AddressV6 != "" && bandwidth != "" && bandwidth != mark.BandwidthDigest("")
}

func (in *input) isPublic() bool { return in.lb.EIP != nil || in.hasPublicIPv6() }

// holdWhilePublic freezes a Service that asks to be private until it is. Its other settings may rely on that, as when
// the same edit opens a port or drops the source ranges.
func (b *builder) holdWhilePublic() {
	if !b.spec.Address.Private || !b.isPublic() {
		return
	}
	held := *b.spec
	held.AccessInvalid = true
	b.spec, b.frozen = &held, true
}

// describePrivacy takes the public addresses away. That only narrows access, so no fault of another setting holds it up.
func (b *builder) describePrivacy() {
	if !b.spec.Address.Private || !b.isPublic() {
		return
	}
	if why := b.whyNotPrivate(); why != "" {
		b.block(cloud.ReasonUnusable, "%s=%q: load balancer %s stays public, because %s", setting.InternalKey, b.spec.Address.Internal.Text, b.lb.ID, why)
		return
	}
	if b.lb.Adopting {
		// Only the published address proves whose the load balancer is, so the mark must be there before that goes.
		b.Desired.Descriptions[b.lb.ID] = b.description(b.lb.Description, b.keepNote())
		return
	}
	b.Desired.Unpublish = state.Unpublish{EIP: b.lb.EIP, IPv6: b.hasPublicIPv6()}
	if b.hasPublicIPv6() {
		// That write carries the description too.
		delete(b.Desired.Descriptions, b.lb.ID)
	}
	if e := b.lb.EIP; e != nil && !b.have.OwnsEIP(e) {
		b.WarnOnce(cloud.ReasonResourceKept, "EIP %s is only unbound, because nothing proves that it was allocated for this Service; "+
			"it is billed until you release it", e.Address)
	}
}

// whyNotPrivate says why Hawser may not take the public addresses away, or is empty.
func (in *input) whyNotPrivate() string {
	e := in.lb.EIP
	switch public := in.othersPublicPorts(); {
	case mark.OnBalancer(in.lb.Balancer).Unknown() || e != nil && mark.OnEIP(*e).Unknown():
		return "a later release of Hawser has marked it or its EIP; run that release again"
	case !in.lb.Owned && (in.hasPublicIPv6() || !in.have.OwnsEIP(e)):
		return "its public address is not this Service's to take away; make its owner private, unbind the EIP in the console, or use another load balancer"
	case len(public) > 0:
		return "others may rely on its address (" + cloud.Summarize(public) + "); give their Services " + setting.InternalKey + " too, or move those listeners"
	}
	return ""
}

// othersPublicPorts returns the other listeners, without those of Services that ask to be private.
func (in *input) othersPublicPorts() (ports []string) {
	private := in.othersPrivateListeners()
	for _, l := range in.lb.OtherListeners {
		if model.ByID(private, l.ID) == nil {
			ports = append(ports, l.Label())
		}
	}
	return model.Distinct(ports)
}

func (in *input) othersPrivateListeners() (listeners []model.Listener) {
	for _, other := range in.neighbours() {
		if !spec.AsksToBePrivate(other) {
			continue
		}
		for _, l := range in.lb.OtherListeners {
			if mark.OnListener(l).UID == string(other.UID) {
				listeners = append(listeners, l)
			}
		}
	}
	return listeners
}

// neighbours returns the other Services with a listener on the load balancer. It looks at every Service.
func (in *input) neighbours() []*corev1.Service {
	if len(in.lb.OtherListeners) == 0 || in.snapshot.Others == nil {
		return nil
	}
	return slices.DeleteFunc(in.snapshot.Others(), func(other *corev1.Service) bool {
		return !slices.ContainsFunc(in.lb.OtherListeners, func(l model.Listener) bool { return mark.OnListener(l).UID == string(other.UID) })
	})
}

// checkPrivateNeighbours drops an EIP that would make a private Service on the same load balancer public.
func (b *builder) checkPrivateNeighbours() {
	if b.eip == nil || b.lb.EIP != nil {
		return
	}
	if private := b.othersPrivateListeners(); len(private) > 0 {
		b.eip = nil
		b.frozen = b.frozen || len(b.lb.OwnListeners) == 0
		b.block(cloud.ReasonUnusable, "%s asks for an EIP, which is refused: the Service %s has %s, and a listener on load balancer %s; "+
			"use another load balancer", b.eipSetting(), mark.OnListener(private[0]).Owner, setting.InternalKey, b.lb.ID)
	}
}

// formerEIPsInDoubt returns the EIPs that a private Service must not give up yet.
func (b *builder) formerEIPsInDoubt() (ids []string) {
	// A faulty or unread setting may be the one that keeps the address.
	unsure := b.spec.Invalid || b.snapshot.Defaults == nil || b.ListingErr != nil
	for _, e := range b.have.EIPs {
		// A neighbour drops the address from its status at its next sync. Until then it would count as its user.
		publishes := func(other *corev1.Service) bool {
			return slices.ContainsFunc(other.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) bool { return i.IP == e.Address })
		}
		if unsure || slices.ContainsFunc(b.neighbours(), publishes) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}
