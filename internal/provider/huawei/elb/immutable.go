package elb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// This file reports the edits that cannot be applied to a load balancer or an EIP that exists.
// Only annotations count: a default of the ConfigMap is for new load balancers.

// immutable refuses an edit that only a new load balancer, with a new address, could follow.
// On a load balancer that Hawser did not create, such a setting never had an effect.
func immutable[T any](p *planner, v setting.Value[T], differs bool, has any) {
	switch {
	case !v.Annotated() || !differs:
	case p.borrows():
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "%s=%q: ignored: load balancer %s has %v, and is not this Service's to change", v.Key, v.Text, p.lb.ID, has))
	default:
		refuseEdit(p, v, has)
	}
}

func refuseEdit[T any](p *planner, v setting.Value[T], has any) {
	p.unsure = true
	p.plan.Report(cloud.RefuseEdit(v, "refused, because load balancer %s was created with %v and this cannot be changed in place; "+
		"restore the value, or create a new Service", p.lb.ID, has)...)
}

func (p *planner) checkImmutable() {
	b, lb, class := p.spec.Balancer, p.lb, p.spec.Class
	switch {
	case b.ID.Given && b.ID.V != lb.ID:
		p.block(cloud.ReasonImmutableSetting, "%s=%q: refused, because the Service is served by load balancer %s and moving it would change its address; "+
			"restore the value, or create a new Service", b.ID.Key, b.ID.V, lb.ID)
	case !b.ID.Given && !b.ID.Invalid && !p.site.own && !p.lostToLaterRelease():
		p.block(cloud.ReasonImmutableSetting, "%s was removed, but the Service stays on load balancer %s, since moving it would change its address; "+
			"restore the annotation, or create a new Service", b.ID.Key, lb.ID)
	}
	if class.Annotated() && class.V != p.kind && (p.site.own || class.V == spec.DNAT) {
		refuseEdit(p, class, "class "+p.kind)
	}
	if s := p.want.subnet; s != nil {
		immutable(p, b.Subnet, lb.SubnetID != "" && s.IPv4SubnetID != lb.SubnetID, "subnet "+lb.SubnetID)
	}
	immutable(p, b.Address, b.Address.V != addr(lb.Address), "address "+lb.Address)
	immutable(p, b.EnterpriseProject, lb.EnterpriseProjectID != "" && b.EnterpriseProject.V != lb.EnterpriseProjectID, "enterprise project "+lb.EnterpriseProjectID)
	p.checkTags()
	if lb.Dedicated {
		p.checkImmutableDedicated()
	}
}

func (p *planner) checkTags() {
	v, has := p.spec.Balancer.Tags, p.lb.Tags
	tagged := len(withoutTags(tagsOf(p.snapshot.Owner), has)) == 0
	lacksTags := slices.ContainsFunc(v.V, func(t model.Tag) bool { return !slices.Contains(has, t) })
	immutable(p, v, lacksTags && (tagged || p.borrows() || p.cloud.noTags.Recent()), "other tags")
	if p.borrows() || v.Invalid {
		return
	}
	created := strings.Split(noted(p.lb.Description, tagsNote), ",")
	var removed []string
	for _, tag := range has {
		asked := slices.ContainsFunc(v.V, func(t model.Tag) bool { return t.Key == tag.Key })
		if !asked && slices.Contains(created, tagDigest(tag.Key)) {
			removed = append(removed, tag.Key)
		}
	}
	if len(removed) > 0 {
		slices.Sort(removed)
		p.block(cloud.ReasonImmutableSetting, "kubernetes.io/elb.tags no longer has %s, but Hawser sets tags only at creation; "+
			"remove that from load balancer %s in the console, or restore the value", strings.Join(removed, ", "), p.lb.ID)
	}
}

func (p *planner) checkImmutableDedicated() {
	b, lb := p.spec.Balancer, p.lb
	immutable(p, b.Zones, !model.SameSet(b.Zones.V, lb.Zones), "zones "+strings.Join(lb.Zones, ";"))
	immutable(p, b.CrossVPC, !b.CrossVPC.V && lb.IPTargets, "IP as backend")
	immutable(p, b.CrossVPC, b.CrossVPC.V && !lb.IPTargets && p.borrows(), "IP as backend switched off")
	immutable(p, b.BackendSubnets, !p.frozen && !model.SameSet(p.want.backendNetworks, lb.BackendNetworkIDs), lb.BackendNetworkIDs)
	if s := p.want.subnetV6; s != nil {
		immutable(p, b.SubnetV6, lb.NetworkIDV6 != "" && s.NetworkID != lb.NetworkIDV6, "IPv6 subnet "+lb.NetworkIDV6)
	}
	p.checkBandwidthV6()
	for _, layer := range bothLayers {
		id, name := p.flavorSettings(layer)
		has, wanted := flavorOf(lb, layer), p.want.flavors[layer]
		flavor := fmt.Sprintf("%s flavor %s", layer, has)
		immutable(p, id, has != "" && has != id.V, flavor)
		immutable(p, name, has != "" && wanted != "" && has != wanted, flavor)
	}
}

// checkBandwidthV6 goes by the note in the description, because a load balancer does not show this bandwidth.
func (p *planner) checkBandwidthV6() {
	v, has := p.spec.Balancer.BandwidthV6, noted(p.lb.Description, bandwidthV6Note)
	switch {
	case p.borrows():
		immutable(p, v, true, "its owner's choice of IPv6 bandwidth")
	case has == "" || has == bandwidthDigest(v.V) || v.Invalid || p.lb.AddressV6 == "":
	case v.Given:
		refuseEdit(p, v, "another IPv6 bandwidth, or none,")
	case p.spec.Address.IPv6:
		p.block(cloud.ReasonImmutableSetting, "%s was removed, but the address %s stays public; restore the annotation, or create a new Service", v.Key, p.lb.AddressV6)
	}
}

// checkBoundEIP reports settings that ask for another address than the one that works.
func (p *planner) checkBoundEIP() {
	a, bound := p.spec.Address, p.boundEIP()
	switch {
	case a.EIPID.Given && a.EIPID.V != bound.ID:
		p.block(cloud.ReasonImmutableSetting, "%s=%q: refused, because it would displace the working address %s; "+
			"remove the setting, or use kubernetes.io/elb.custom-eip-id to change the address", a.EIPID.Key, a.EIPID.V, bound.Address)
	case a.EIPID.Given || a.LoadBalancerIP == addr(bound.Address):
	case a.Create.Given:
		p.checkEIPFields(*bound)
	case p.askedFor(*bound):
		p.block(cloud.ReasonImmutableSetting, "no setting asks for a public address, but the Service keeps %s, since Hawser never takes an address away; "+
			"to stay public restore the setting or set kubernetes.io/elb.eip-id: %s, and to be private unbind the EIP in the console and create the Service again", bound.Address, bound.ID)
	case p.site.own && !p.ownsEIP(bound):
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "the Service is public on %s, an EIP that no setting asks for; "+
			"if that is meant, set kubernetes.io/elb.eip-id: %s, and otherwise unbind it in the console", bound.Address, bound.ID))
	}
}

const eipPlacement = "EIP "

func placementOn(e model.EIP) string { return eipPlacement + e.ID }

// recordEIP notes in the Service's status that its own setting is the cause of the EIP, where nothing in the cloud
// would show that once the setting is gone.
func (p *planner) recordEIP() {
	if p.frozen || p.site == nil || p.eip == nil {
		return
	}
	named := namesEIP(p.spec, *p.eip) && p.eip.ID != unknownID && (p.site.own || p.site.eip == nil)
	allocated := p.borrows() && p.spec.Address.Create.Annotated() && p.ownsEIP(p.eip)
	if named || allocated {
		p.plan.Placement = placementOn(*p.eip)
	}
}

// askedFor reports whether the Service itself once asked for the bound EIP. It may instead have come from
// the ConfigMap or a person, and on another's load balancer from its owner or a Service that has left.
func (p *planner) askedFor(e model.EIP) bool {
	if p.snapshot.Placement == placementOn(e) {
		return true
	}
	if p.site.own {
		return p.ownsEIP(&e) && (noted(p.lb.Description, eipNote) != byDefault || p.spec.Address.Create.Source == setting.Annotation)
	}
	_, namedByMark := cloud.ParseMark(e.BandwidthName)
	owner, created := p.snapshot.Owner, e.Created.Parse()
	namedForAnother := !namedByMark && e.ShareType == model.OwnBandwidth && !strings.HasPrefix(owner.Namespace+"_"+owner.Name, e.BandwidthName)
	older := !created.IsZero() && created.Before(p.snapshot.Service.CreationTimestamp.Time)
	return p.ownsEIP(&e) && !namedForAnother && !older
}

// checkEIPFields compares the EIP with the fields that the Service states.
func (p *planner) checkEIPFields(e model.EIP) {
	create, stated := p.spec.Address.Create, p.spec.Address.Explicit
	var has []string
	compare := func(field, asked, is string) {
		if asked != "" && is != "" && asked != is {
			has = append(has, field+" "+is)
		}
	}
	compare("type", stated.Type, e.Type)
	compare("share type", stated.ShareType, e.ShareType)
	compare("shared bandwidth", stated.ShareID, e.BandwidthID)
	compare("charge mode", stated.ChargeMode, p.want.chargeMode)
	if stated.Size != 0 && e.BandwidthSize != 0 && stated.Size != e.BandwidthSize {
		has = append(has, fmt.Sprintf("%d Mbit/s", e.BandwidthSize))
	}
	if _, holdsMark := cloud.ParseMark(e.BandwidthName); !holdsMark {
		compare("bandwidth name", stated.BandwidthName, e.BandwidthName)
	} else if stated.BandwidthName != "" {
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "%s.bandwidth_name=%q: ignored: on this cloud the bandwidth's name holds Hawser's mark", create.Key, stated.BandwidthName))
	}
	switch {
	case len(has) == 0:
	case !p.ownsEIP(&e):
		p.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "%s: ignored: load balancer %s has the EIP %s already, with %s", create.Key, p.lb.ID, e.Address, strings.Join(has, ", ")))
	default:
		p.block(cloud.ReasonImmutableSetting, "%s: refused, because EIP %s has %s; change it in the console, or restore the value", create.Key, e.Address, strings.Join(has, ", "))
	}
}

// resolveChargeMode reads the bandwidth once, and again only while it differs from what the Service states.
func (r resolver) resolveChargeMode(ctx context.Context) error {
	asked, e := r.spec.Address.Explicit.ChargeMode, r.boundEIP()
	if asked == "" || r.frozen || e == nil || e.BandwidthID == "" || e.ShareType != model.OwnBandwidth {
		return nil
	}
	bandwidth, err := r.project.bandwidths.Get(ctx, e.BandwidthID, time.Time{})
	if err == nil && bandwidth.ChargeMode != asked {
		bandwidth, err = r.project.bandwidths.Get(ctx, e.BandwidthID, r.snapshot.NotBefore)
	}
	if err != nil {
		r.plan.Report(cloud.Warning(cloud.ReasonSyncFailed, "the charge mode of EIP %s cannot be compared with %s: %s", e.Address, r.spec.Address.Create.Key, cloud.Describe(err)))
	}
	r.want.chargeMode = bandwidth.ChargeMode
	return nil
}
