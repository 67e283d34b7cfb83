package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Each edit is a step of its own, so that one which the cloud refuses holds up no other.

// The writes that edit the load balancer in use, and its EIP.
type (
	// AddZones lets the load balancer run in further zones.
	AddZones struct {
		write
		Zones []string
	}
	// RetagBalancer sets tags, or removes them.
	RetagBalancer struct {
		write
		Tags   []model.Tag
		Remove bool
	}
	// RetagEIP is RetagBalancer for an EIP. A nil EIP is the one just allocated.
	RetagEIP struct {
		RetagBalancer
		EIP *model.EIP
	}
	// UpdateBandwidth changes an EIP's own bandwidth.
	UpdateBandwidth struct {
		write
		EIP model.EIP
		state.BandwidthEdit
	}
)

func (d *differ) edits() {
	edits := d.want.Edits
	if has := d.have.Balancer(); has != nil {
		d.editBalancer(has.Balancer, edits)
	}
	resource := "the new EIP"
	if edits.EIP != nil {
		resource = "EIP " + edits.EIP.Address
		d.editBandwidth(*edits.EIP, edits.Bandwidth)
	}
	d.retag(resource, edits.EIPTags, func(w RetagBalancer) Write { return RetagEIP{w, edits.EIP} }, createEIPStep)
}

func (d *differ) editBalancer(has model.Balancer, edits state.Edits) {
	update := func(step cloud.Step, w Write) {
		step.Verb, step.Resource = cloud.Update, "load balancer "+has.ID
		d.add(step, w)
	}
	if len(edits.Flavors) > 0 {
		// Both layers change in one call, since the cloud may want both elastic or both fixed.
		step, fields := cloud.Step{Billed: true}, model.BalancerFields{}
		for _, flavor := range edits.Flavors {
			step.Changes.Compare(flavor.Layer+" flavor", flavor.From, flavor.To)
			step.Disruptive = step.Disruptive || !flavor.Larger
			fields.L4FlavorID, fields.L7FlavorID = cmp.Or(flavor.Want.L4, fields.L4FlavorID), cmp.Or(flavor.Want.L7, fields.L7FlavorID)
		}
		update(step, UpdateBalancer{Fields: fields})
	}
	if len(edits.AddZones) > 0 {
		changes := cloud.Changes{{Field: "zones", From: strings.Join(has.Zones, ";"), To: strings.Join(slices.Concat(has.Zones, edits.AddZones), ";")}}
		update(cloud.Step{Changes: changes, Billed: true}, AddZones{Zones: edits.AddZones})
	}
	if len(edits.AddBackendSubnets) > 0 {
		all := slices.Concat(has.BackendNetworkIDs, edits.AddBackendSubnets)
		changes := cloud.Changes{{Field: "backend subnets", From: strings.Join(has.BackendNetworkIDs, ";"), To: strings.Join(all, ";")}}
		update(cloud.Step{Changes: changes}, UpdateBalancer{Fields: model.BalancerFields{BackendNetworkIDs: all}})
	}
	if d.indexOf(tagBalancerStep) >= 0 {
		// That step adds the keys that are missing.
		edits.Tags.Set = model.WithoutTags(edits.Tags.Set, model.WithoutTags(edits.Tags.Set, has.Tags))
	}
	d.retag("the load balancer", edits.Tags, func(w RetagBalancer) Write { return w })
}

func (d *differ) editBandwidth(e model.EIP, edit state.BandwidthEdit) {
	if edit == (state.BandwidthEdit{}) {
		return
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "bandwidth of EIP " + e.Address, Billed: true}
	if edit.Size != 0 {
		step.Changes.Compare("size", fmt.Sprintf("%d Mbit/s", e.BandwidthSize), fmt.Sprintf("%d Mbit/s", edit.Size))
		// The cloud drops what exceeds the bandwidth.
		step.Disruptive = edit.Size < e.BandwidthSize
	}
	step.Changes.Compare("charge mode", edit.OldChargeMode, edit.ChargeMode)
	d.add(step, UpdateBandwidth{EIP: e, BandwidthEdit: edit})
}

// retag removes before it sets, since a resource takes only so many tags.
func (d *differ) retag(resource string, edit state.TagEdit, write func(RetagBalancer) Write, needs ...cloud.StepID) {
	add := func(verb cloud.Verb, w RetagBalancer, needs []cloud.StepID) {
		if len(w.Tags) > 0 {
			changes := cloud.Changes{{To: strings.Join(model.Texts(w.Tags, model.Tag.String), ", ")}}
			d.add(cloud.Step{Verb: verb, Resource: "tags of " + resource, Changes: changes, Needs: needs}, write(w))
		}
	}
	add(cloud.Remove, RetagBalancer{Tags: edit.Remove, Remove: true}, needs)
	// The description must note a key first, or its tag would pass for one that a person added.
	add(cloud.Update, RetagBalancer{Tags: edit.Set}, append(needs, updateBalancerStep))
}
