package build

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file decides the edits of sizes, zones and backend subnets.
//
// What is billed changes only when the Service's own annotation does. Any other difference is reported and left alone:
// a person may have raised the size in the console, or an earlier controller may never have applied the annotation.

const (
	trackedSize       cloud.TrackedName = "bandwidth-size"
	trackedChargeMode cloud.TrackedName = "charge-mode"
	trackedL4Flavor   cloud.TrackedName = "l4-flavor"
	trackedL7Flavor   cloud.TrackedName = "l7-flavor"
	trackedZones      cloud.TrackedName = "zones"
	trackedEIPTags    cloud.TrackedName = "eip-tags"
)

func trackedFlavor(layer catalog.Layer) cloud.TrackedName {
	if layer == catalog.L4 {
		return trackedL4Flavor
	}
	return trackedL7Flavor
}

// describeEdits leaves the record of a frozen Service as it is, so that its edits still count once it is corrected.
func (b *builder) describeEdits(ctx context.Context) {
	if b.frozen {
		return
	}
	// Members must not wait long for the reads that only an edit needs.
	ctx, cancel := context.WithTimeout(ctx, observe.LongWait)
	defer cancel()

	lastSeen := b.snapshot.LastSeen
	if lastSeen == "" && len(b.lb.OwnListeners) == 0 && len(b.snapshot.Published()) == 0 {
		// A new Service gets what it asks for, even with what an earlier one has kept. A restored one has listeners.
		lastSeen = cloud.NothingSeen
	}
	b.edits = cloud.TrackEdits(lastSeen, b.tracked()...)
	switch {
	case !b.dedicated() || b.have.OnExistingLB():
	case b.isNew():
		b.edits.Begin(b.annotated(trackedL4Flavor, trackedL7Flavor, trackedZones)...)
	default:
		b.editFlavor(ctx, catalog.L4)
		b.editFlavor(ctx, catalog.L7)
		b.editZones(ctx)
		b.editBackendSubnets()
	}
	b.editEIP(ctx)
	b.editTags()
	b.LastSeen = b.edits.LastSeen()
}

// tracked has only what annotations say, and that in one spelling.
func (b *builder) tracked() []cloud.Tracked {
	var size, zones string
	if asked := b.spec.Address.Explicit.Size; asked != 0 {
		size = strconv.Itoa(asked)
	}
	if v := b.spec.Balancer.Zones; v.Annotated() {
		zones = strings.Join(model.Distinct(v.V), ";")
	}
	return []cloud.Tracked{
		{Name: trackedSize, Value: size},
		{Name: trackedChargeMode, Value: b.spec.Address.Explicit.ChargeMode},
		{Name: trackedL4Flavor, Value: b.annotatedFlavor(catalog.L4)},
		{Name: trackedL7Flavor, Value: b.annotatedFlavor(catalog.L7)},
		{Name: trackedZones, Value: zones},
		{Name: trackedEIPTags, Value: b.tagsDigest()},
	}
}

// annotated returns those of the settings that the Service gives a value.
func (b *builder) annotated(names ...cloud.TrackedName) (given []cloud.TrackedName) {
	for _, s := range b.tracked() {
		if s.Value != "" && slices.Contains(names, s.Name) {
			given = append(given, s.Name)
		}
	}
	return given
}

func (b *builder) annotatedFlavor(layer catalog.Layer) string {
	if id, name := b.flavorSettings(layer); id.Annotated() || name.Annotated() {
		return b.flavors.chosen[layer]
	}
	return ""
}

// inForce ends the edit of a setting that the cloud has.
// If it has only just been made, the cache may lack an interrupted write of the value before.
func (b *builder) inForce(name cloud.TrackedName) {
	b.Reread = b.Reread || b.edits.State(name) == cloud.Edited
	b.edits.Finish(name)
}

// mayChange begins the edit of a setting that differs from the cloud, or else reports why not.
// asked is the setting as written, has describes the cloud, and obstacle is why the cloud cannot change, or empty.
func (b *builder) mayChange(name cloud.TrackedName, asked, has, obstacle string) bool {
	switch {
	case obstacle != "":
		b.block(cloud.ReasonImmutableSetting, "%s: refused, because %s, and %s", asked, has, obstacle)
	case b.edits.State(name) == cloud.Unedited:
		b.block(cloud.ReasonImmutableSetting, "%s: not applied, because %s, and Hawser changes what is billed only when the setting is edited; "+
			"set it to what the cloud has, and then back if you want the change", asked, has)
	default:
		b.edits.Begin(name)
		return true
	}
	return false
}

const prepaid = "is prepaid; change it in the console, or restore the value"

func (b *builder) editFlavor(ctx context.Context, layer catalog.Layer) {
	tracked, has, want := trackedFlavor(layer), b.flavorOf(layer), b.annotatedFlavor(layer)
	if want == "" || want == has {
		b.inForce(tracked)
		return
	}
	v, name := b.flavorSettings(layer)
	if name.Annotated() {
		v = name
	}
	asked := fmt.Sprintf("%s=%q", v.Key, v.Text)
	if has == "" {
		b.addLayer(layer, asked)
		return
	}
	// The listing only adds names and early refusals, so a key that may not list flavors can still change them.
	offered, _ := b.Lookups.Flavors(ctx, layer)
	from, to := flavorByID(offered, has), flavorByID(offered, want)
	var obstacle string
	switch {
	case b.lb.Prepaid():
		obstacle = prepaid
	case to.SoldOut:
		obstacle = to.Name + " is sold out; choose another flavor"
	}
	if b.mayChange(tracked, asked, fmt.Sprintf("load balancer %s has the %s flavor %s", b.lb.ID, layer, from.Name), obstacle) {
		edit := state.FlavorEdit{Layer: string(layer), From: from.Name, To: to.Name, Want: flavorIDs{layer: want}.ids(), Larger: catalog.Larger(to, from)}
		b.Desired.Edits.Flavors = append(b.Desired.Edits.Flavors, edit)
	}
}

// flavorByID names a flavor that is not listed by its id.
func flavorByID(offered []model.Flavor, id string) model.Flavor {
	if f := model.Find(offered, func(f model.Flavor) bool { return f.ID == id }); f != nil {
		return *f
	}
	return model.Flavor{ID: id, Name: id}
}

const fixedLayers = "this cloud gives a load balancer its layers only at creation; " +
	"undo the edit, or create the Service again, with kubernetes.io/elb.keep-eip to keep its public address"

// addLayer decides on a named flavor for a layer that the load balancer lacks.
func (b *builder) addLayer(layer catalog.Layer, asked string) {
	if slices.Contains(b.layers(), layer) && b.lacksFlavor(layer) {
		// A port cannot do without it.
		b.edits.Begin(trackedFlavor(layer))
		return
	}
	var obstacle string
	if b.can.FixedLayers {
		obstacle = fixedLayers
	}
	if !b.mayChange(trackedFlavor(layer), asked, fmt.Sprintf("load balancer %s has no %s flavor", b.lb.ID, layer), obstacle) {
		delete(b.flavors.chosen, layer)
	}
}

func (b *builder) editZones(ctx context.Context) {
	v, has := b.spec.Balancer.Zones, b.lb.Zones
	if !v.Annotated() || model.SameSet(v.V, has) {
		b.inForce(trackedZones)
		return
	}
	var obstacle string
	switch {
	case b.can.FixedZones:
		obstacle = "this cloud sets zones only at creation; restore the value, or create a new Service"
	case len(model.Without(has, v.V)) > 0:
		obstacle = "Hawser removes no zone, since that cuts connections; list all of these too, or remove one in the console"
	case b.lb.Prepaid():
		obstacle = prepaid
	default:
		obstacle = b.whyNotInZones(ctx, v.V)
	}
	if b.mayChange(trackedZones, fmt.Sprintf("%s=%q", v.Key, v.Text), "load balancer "+b.lb.ID+" is in "+strings.Join(has, ";"), obstacle) {
		b.Desired.Edits.AddZones = model.Without(v.V, has)
	}
}

// whyNotInZones leaves the check to the cloud if the zones cannot be listed. A zone that is in use need not be on sale.
func (b *builder) whyNotInZones(ctx context.Context, zones []string) string {
	groups, err := b.Lookups.Zones(ctx, b.layers())
	added := model.Without(zones, b.lb.Zones)
	if err != nil || slices.ContainsFunc(groups, func(group []string) bool { return len(model.Without(added, group)) == 0 }) {
		return ""
	}
	return "the cloud does not offer " + strings.Join(added, ";") + "; choose from " + strings.Join(model.Distinct(slices.Concat(groups...)), ";")
}

// editBackendSubnets needs no record of edits, since subnets are not billed.
func (b *builder) editBackendSubnets() {
	v, has, want := b.spec.Balancer.BackendSubnets, b.lb.BackendNetworkIDs, b.network.backendIDs
	switch removed := model.Without(has, want); {
	case !v.Annotated():
	case len(removed) > 0:
		b.block(cloud.ReasonImmutableSetting, "%s=%q: refused, because load balancer %s may have addresses in the backend subnet %s; "+
			"list that too, or remove it in the console", v.Key, v.Text, b.lb.ID, strings.Join(removed, ", "))
	default:
		b.Desired.Edits.AddBackendSubnets = model.Without(want, has)
	}
}

// editEIP changes only an EIP that Hawser allocated. The edits wait while that is displaced, or kept and not marked again yet.
func (b *builder) editEIP(ctx context.Context) {
	switch {
	case b.allocatesEIP():
		b.edits.Begin(b.annotated(trackedSize, trackedChargeMode)...)
		b.retagEIP(nil)
	case b.have.OwnsEIP(b.eip) && !b.eip.Allocating():
		b.Desired.Edits.EIP = b.eip
		b.editSize(*b.eip)
		b.editChargeMode(ctx, *b.eip)
		b.editEIPTags(ctx, *b.eip)
	case len(b.have.EIPs) == 0 && b.keptEIP == nil:
		b.edits.Finish(trackedSize, trackedChargeMode, trackedEIPTags)
	}
}

func whyBandwidthIsFixed(e model.EIP) string {
	switch {
	case e.ShareType != model.OwnBandwidth:
		return "is in a shared bandwidth, which others may use too; change that in the console, or set the share type to WHOLE"
	case e.Prepaid():
		return prepaid
	}
	return ""
}

func (b *builder) editSize(e model.EIP) {
	want := b.spec.Address.Explicit.Size
	if want == 0 || e.BandwidthSize == 0 || want == e.BandwidthSize {
		b.inForce(trackedSize)
		return
	}
	asked := fmt.Sprintf("%s: the size of %d Mbit/s", b.spec.Address.Create.Key, want)
	if b.mayChange(trackedSize, asked, fmt.Sprintf("EIP %s has %d Mbit/s", e.Address, e.BandwidthSize), whyBandwidthIsFixed(e)) {
		b.Desired.Edits.Bandwidth.Size = want
	}
}

func (b *builder) editChargeMode(ctx context.Context, e model.EIP) {
	want, has := b.spec.Address.Explicit.ChargeMode, b.chargeMode
	asked := fmt.Sprintf("%s: the charge mode %q", b.spec.Address.Create.Key, want)
	// The cache knows nothing of Hawser's own writes.
	if edit := b.edits.State(trackedChargeMode); want != "" && (edit == cloud.Edited || edit == cloud.Applying && has != want) {
		bandwidth, err := b.Lookups.Bandwidth(ctx, e.BandwidthID, time.Now())
		if err != nil {
			b.Report(cloud.Failure(cloud.ReasonSyncFailed, fmt.Errorf("%s cannot be compared with EIP %s: %w", asked, e.Address, err)))
			return
		}
		has = bandwidth.ChargeMode
	}
	if want == "" || has == "" || want == has {
		b.edits.Finish(trackedChargeMode)
		return
	}
	obstacle := whyBandwidthIsFixed(e)
	if b.can.FixedChargeMode {
		obstacle = "this cloud cannot change that; restore the value"
	}
	if b.mayChange(trackedChargeMode, asked, "EIP "+e.Address+" is billed by "+has, obstacle) {
		b.Desired.Edits.Bandwidth.ChargeMode, b.Desired.Edits.Bandwidth.OldChargeMode = want, has
	}
}
