package build

import (
	"context"
	"fmt"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

// This file reports the edits that cannot be applied to an EIP that is bound.

func (b *builder) checkBoundEIP(bound model.EIP) {
	switch a := b.spec.Address; {
	case a.EIPID.Given && a.EIPID.V != bound.ID:
		b.block(cloud.ReasonImmutableSetting, "%s=%q: refused, because it would displace the working address %s; "+
			"remove the setting, or use kubernetes.io/elb.custom-eip-id to change the address", a.EIPID.Key, a.EIPID.V, bound.Address)
	case a.EIPID.Given || a.LoadBalancerIP == model.Addr(bound.Address):
	case a.Create.Given:
		b.checkEIPFields(bound)
	case b.onceAskedFor(bound):
		b.block(cloud.ReasonImmutableSetting, "no setting asks for a public address, but the Service keeps %s, since a dropped annotation takes no address away; "+
			"to stay public restore the setting or set kubernetes.io/elb.eip-id: %s, "+
			"and to be private set %s: \"true\"", bound.Address, bound.ID, setting.InternalKey)
	case b.lb.Owned && !b.have.OwnsEIP(&bound):
		b.Warn(cloud.ReasonResourceKept, "the Service is public on %s, an EIP that no setting asks for; "+
			"if that is meant, set kubernetes.io/elb.eip-id: %s, and otherwise %s: \"true\"", bound.Address, bound.ID, setting.InternalKey)
	}
}

// recordEIP notes in the Service's status that its own setting asked for the EIP, if the cloud would not show that.
func (b *builder) recordEIP() {
	if b.frozen || b.isNew() || b.eip == nil || b.allocatesEIP() {
		return
	}
	named := b.spec.NamesEIP(*b.eip) && (b.lb.Owned || b.lb.EIP == nil)
	allocated := !b.lb.Owned && b.spec.Address.Create.Annotated() && b.have.OwnsEIP(b.eip)
	if named || allocated {
		b.Placement = state.EIPPlacement + b.eip.ID
	}
}

// onceAskedFor reports whether the Service's own setting once asked for the bound EIP, rather than the ConfigMap, a
// person or another Service.
func (in *input) onceAskedFor(e model.EIP) bool {
	switch {
	case in.snapshot.Placement == state.EIPPlacement+e.ID:
		return true
	case !in.have.OwnsEIP(&e):
		return false
	case in.lb.Owned:
		return mark.EIP.In(in.lb.Description) != mark.ByDefault || in.spec.Address.Create.Source == setting.Annotation
	}
	_, namedByMark := cloud.ParseMark(e.BandwidthName)
	owner, created := in.snapshot.Owner, e.Created.Parse()
	namedForAnother := !namedByMark && e.ShareType == model.OwnBandwidth && !strings.HasPrefix(owner.Namespace+"_"+owner.Name, e.BandwidthName)
	olderThanService := !created.IsZero() && created.Before(in.snapshot.Service.CreationTimestamp.Time)
	return !namedForAnother && !olderThanService
}

// checkEIPFields compares the EIP with the fields that the Service's own annotation gives.
func (b *builder) checkEIPFields(e model.EIP) {
	key, asked := b.spec.Address.Create.Key, b.spec.Address.Explicit
	var differences []string
	compare := func(field, asked, has string) {
		if asked != "" && has != "" && asked != has {
			differences = append(differences, field+" "+has)
		}
	}
	compare("type", asked.Type, e.Type)
	compare("share type", asked.ShareType, e.ShareType)
	compare("shared bandwidth", asked.ShareID, e.BandwidthID)
	// For an EIP of the Service's own, these two are edits.
	if !b.have.OwnsEIP(&e) {
		compare("charge mode", asked.ChargeMode, b.chargeMode)
		if asked.Size != 0 && e.BandwidthSize != 0 && asked.Size != e.BandwidthSize {
			differences = append(differences, fmt.Sprintf("%d Mbit/s", e.BandwidthSize))
		}
	}
	if _, holdsMark := cloud.ParseMark(e.BandwidthName); !holdsMark {
		compare("bandwidth name", asked.BandwidthName, e.BandwidthName)
	} else if asked.BandwidthName != "" {
		b.Warn(cloud.ReasonIgnoredSetting, "%s.bandwidth_name=%q: ignored: on this cloud the bandwidth's name holds Hawser's mark", key, asked.BandwidthName)
	}
	switch has := strings.Join(differences, ", "); {
	case has == "":
	case b.have.OwnsEIP(&e):
		b.block(cloud.ReasonImmutableSetting, "%s: refused, because EIP %s has %s; change it in the console, or restore the value", key, e.Address, has)
	default:
		b.Warn(cloud.ReasonIgnoredSetting, "%s: ignored: load balancer %s has the EIP %s already, with %s", key, b.lb.ID, e.Address, has)
	}
}

func (in *input) eipWithChargeMode() *model.EIP {
	if e := in.lb.EIP; e != nil && e.BandwidthID != "" && e.ShareType == model.OwnBandwidth && in.spec.Address.Explicit.ChargeMode != "" {
		return e
	}
	return nil
}

// resolveChargeMode reads the bandwidth once, and again only while it differs from the Service's setting.
func (b *builder) resolveChargeMode(ctx context.Context) error {
	e := b.eipWithChargeMode()
	if e == nil || b.frozen {
		return nil
	}
	bandwidth, err := b.Lookups.Bandwidth(ctx, e.BandwidthID, time.Time{})
	if err == nil && bandwidth.ChargeMode != b.spec.Address.Explicit.ChargeMode {
		bandwidth, err = b.Lookups.Bandwidth(ctx, e.BandwidthID, b.snapshot.NotBefore)
	}
	if err != nil {
		b.Warn(cloud.ReasonSyncFailed, "the charge mode of EIP %s cannot be compared with %s: %s", e.Address, b.spec.Address.Create.Key, cloud.Describe(err))
	}
	b.chargeMode = bandwidth.ChargeMode
	return nil
}
