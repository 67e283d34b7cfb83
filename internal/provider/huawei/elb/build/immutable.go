package build

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// This file reports the edits that would need a new load balancer, and so a new address. Only annotations count,
// because the ConfigMap's defaults are for new load balancers.

// immutable refuses a setting that differs from the load balancer. If Hawser did not create that, the setting never had
// an effect and only gets a warning.
func immutable[T any](b *builder, v setting.Value[T], differs bool, has string) {
	switch {
	case !v.Annotated() || !differs:
	case b.lb.Owned:
		refuseEdit(b, v, has)
	default:
		b.Warn(cloud.ReasonIgnoredSetting, "%s=%q: ignored: load balancer %s has %s, and is not this Service's to change", v.Key, v.Text, b.lb.ID, has)
	}
}

func refuseEdit[T any](b *builder, v setting.Value[T], has string) {
	b.Reread = true
	b.Report(cloud.RefuseEdit(v, "refused, because load balancer %s was created with %s and this cannot be changed in place; "+
		"restore the value, or create a new Service", b.lb.ID, has)...)
}

func (b *builder) checkImmutable() {
	asked, lb, class := b.spec.Balancer, b.lb, b.spec.Class
	switch id := asked.ID; {
	case id.Given && id.V != lb.ID:
		b.block(cloud.ReasonImmutableSetting, "%s=%q: refused, because the Service is served by load balancer %s and moving it would change its address; "+
			"restore the value, or create a new Service", id.Key, id.V, lb.ID)
	case !id.Given && !id.Invalid && !lb.Owned && !b.markedByLaterRelease():
		b.block(cloud.ReasonImmutableSetting, "%s was removed, but the Service stays on load balancer %s, since moving it would change its address; "+
			"restore the annotation, or create a new Service", id.Key, lb.ID)
	}
	if class.Annotated() && class.V != b.kind && (lb.Owned || class.V == spec.DNAT) {
		refuseEdit(b, class, "class "+string(b.kind))
	}
	if s := b.network.subnet; s != nil {
		immutable(b, asked.Subnet, changed(lb.SubnetID, s.IPv4SubnetID), "subnet "+lb.SubnetID)
	}
	immutable(b, asked.VPC, changed(lb.VPCID, asked.VPC.V), "VPC "+lb.VPCID)
	immutable(b, asked.Address, asked.Address.V != model.Addr(lb.Address), "address "+lb.Address)
	immutable(b, asked.EnterpriseProject, changed(lb.EnterpriseProjectID, asked.EnterpriseProject.V), "enterprise project "+lb.EnterpriseProjectID)
	if !lb.Owned {
		b.checkExistingSizes()
	}
	if lb.Dedicated {
		b.checkImmutableDedicated()
	}
}

// changed is false if the cloud shows no value.
func changed(has, asked string) bool { return has != "" && has != asked }

// checkExistingSizes reports the settings that would edit a load balancer of the Service's own.
func (b *builder) checkExistingSizes() {
	asked, lb := b.spec.Balancer, b.lb
	immutable(b, asked.Tags, !sets.New(lb.Tags...).HasAll(asked.Tags.V...), "other tags")
	if !lb.Dedicated {
		return
	}
	immutable(b, asked.Zones, !model.SameSet(asked.Zones.V, lb.Zones), "zones "+strings.Join(lb.Zones, ";"))
	for _, layer := range bothLayers {
		id, name := b.flavorSettings(layer)
		has := b.flavorOf(layer)
		immutable(b, id, changed(has, id.V), fmt.Sprintf("%s flavor %s", layer, has))
		immutable(b, name, true, "its owner's choice of flavors")
	}
}

func (b *builder) checkImmutableDedicated() {
	asked, lb := b.spec.Balancer, b.lb
	immutable(b, asked.CrossVPC, !asked.CrossVPC.V && lb.IPTargets, "IP as backend")
	immutable(b, asked.CrossVPC, asked.CrossVPC.V && !lb.IPTargets && !lb.Owned, "IP as backend switched off")
	if s := b.network.subnetV6; s != nil {
		immutable(b, asked.SubnetV6, changed(lb.NetworkIDV6, s.NetworkID), "IPv6 subnet "+lb.NetworkIDV6)
	}
	b.checkBandwidthV6()
}

// checkBandwidthV6 goes by the note in the description, because a load balancer does not show this bandwidth.
func (b *builder) checkBandwidthV6() {
	v := b.spec.Balancer.BandwidthV6
	switch {
	case b.spec.Address.Private:
	case !b.lb.Owned:
		immutable(b, v, true, "its owner's choice of IPv6 bandwidth")
	case v.Invalid || b.lb.AddressV6 == "" || !changed(mark.BandwidthV6.In(b.lb.Description), mark.BandwidthDigest(v.V)):
	case v.Given:
		refuseEdit(b, v, "another IPv6 bandwidth, or none,")
	case b.spec.Address.IPv6:
		b.block(cloud.ReasonImmutableSetting, "%s was removed, but the address %s stays public; restore the annotation, or set %s: \"true\"",
			v.Key, b.lb.AddressV6, setting.InternalKey)
	}
}
