package diff

import (
	"cmp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

func (d *differ) balancerAndEIP() {
	has, want := d.have.Balancer(), d.want.Balancer
	if has == nil && want == nil {
		return
	}
	if has == nil {
		// The EIP comes first, because some clouds bind one to a dedicated load balancer only at creation.
		// It has its mark from the start, so it cannot leak in between.
		d.createEIP()
		d.createBalancer(want)
		if !want.Dedicated {
			d.tagBalancer(nil)
			d.bindEIP()
		}
		return
	}
	if d.want.AdoptEIP && d.have.AdoptedEIP != nil {
		d.changes = append(d.changes, AdoptEIP(d.want.Owner, *d.have.AdoptedEIP))
	}
	if want != nil {
		d.updateBalancer(has, want)
		d.tagBalancer(has.Tags)
	}
	d.createEIP()
	d.bindEIP()
	d.markKeptEIP()
}

func (d *differ) createBalancer(want *state.Balancer) {
	fields := model.BalancerFields{
		Name:                want.Name,
		Description:         want.Description,
		VPCID:               want.Subnet.VPCID,
		EnterpriseProjectID: d.want.EnterpriseProjectID,
	}
	class := "shared"
	if want.Dedicated {
		class = "dedicated"
	}
	changes := cloud.Changes{{Field: "class", To: class}, {Field: "subnet", To: want.Subnet.Name}}
	if want.IPv4 {
		fields.SubnetID = want.Subnet.IPv4SubnetID
	}
	if want.Address.IsValid() {
		fields.Address = want.Address.String()
		note(&changes, "address", fields.Address)
	}
	create := CreateBalancer{Want: want}
	if want.Dedicated {
		create.EIP = d.want.EIP
		fields.Tags = want.Tags
		fields.Zones = want.Zones
		fields.BackendNetworkIDs = want.BackendNetworkIDs
		note(&changes, "zones", strings.Join(want.Zones, ";"))
		addFeatures(model.Balancer{}, want, &fields, &changes)
		changes.Compare("L4 flavor", "", want.SpareFlavors.L4)
		changes.Compare("L7 flavor", "", want.SpareFlavors.L7)
	}
	create.Fields = fields
	d.add(cloud.Step{Verb: cloud.Create, Resource: "load balancer " + want.Name, Changes: changes, Billed: true, Barrier: true}, create)
}

// addFeatures fills in what a dedicated load balancer can get at creation or later, but never lose.
func addFeatures(has model.Balancer, want *state.Balancer, fields *model.BalancerFields, changes *cloud.Changes) {
	if has.L4FlavorID == "" && changes.Compare("L4 flavor", "", want.Flavors.L4) {
		fields.L4FlavorID = want.Flavors.L4
	}
	if has.L7FlavorID == "" && changes.Compare("L7 flavor", "", want.Flavors.L7) {
		fields.L7FlavorID = want.Flavors.L7
	}
	if want.IPTargets && !has.IPTargets {
		fields.IPTargets = true
		note(changes, "IP as backend", "on")
	}
	if has.AddressV6 == "" && want.SubnetV6 != nil {
		fields.NetworkIDV6 = want.SubnetV6.NetworkID
		fields.BandwidthV6.ID = want.BandwidthV6ID
		// The load balancer does not show this bandwidth, so its description records it.
		fields.Description = mark.BandwidthV6.AddTo(cmp.Or(fields.Description, has.Description), mark.BandwidthDigest(want.BandwidthV6ID))
		note(changes, "IPv6 subnet", want.SubnetV6.Name)
	}
}

func (d *differ) updateBalancer(has *state.ObservedBalancer, want *state.Balancer) {
	var fields model.BalancerFields
	var changes cloud.Changes
	if changes.Compare("description", has.Description, want.Description) {
		fields.Description = want.Description
	}
	if has.Enabled != nil && !*has.Enabled {
		fields.Enabled = changes.Compare("enabled", "false", "true")
	}
	if changes.Compare("name", has.Name, want.Name) {
		fields.Name = want.Name
	}
	if has.Dedicated {
		addFeatures(has.Balancer, want, &fields, &changes)
	}
	if has.Dedicated && has.Address == "" && want.IPv4 {
		fields.SubnetID = want.Subnet.IPv4SubnetID
		note(&changes, "IPv4 subnet", want.Subnet.Name)
	}
	if len(changes) == 0 {
		return
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "load balancer " + has.ID, Changes: changes}
	// A further layer is billed, and so is the traffic of a public IPv6 address.
	step.Billed = fields.L4FlavorID != "" || fields.L7FlavorID != "" || fields.BandwidthV6.ID != ""
	step.ID, step.Needs = updateBalancerStep, []cloud.StepID{adoptEIPStep}
	if has.Adopting {
		step.Reason = mark.Adopted
	}
	d.add(step, UpdateBalancer{Fields: fields, FallbackFlavors: want.FallbackFlavors})
}

func (d *differ) addsFlavor() bool {
	has, want := d.have.Balancer(), d.want.Balancer
	return want != nil && (has.L4FlavorID == "" && want.Flavors.L4 != "" || has.L7FlavorID == "" && want.Flavors.L7 != "")
}

// tagBalancer tags a new shared load balancer, which takes a second call, or restores lost tags.
func (d *differ) tagBalancer(has []model.Tag) {
	if d.have.TagsRefused || len(model.WithoutTags(mark.Tags(d.want.Owner), has)) == 0 {
		return
	}
	tags := model.WithoutTags(d.want.Balancer.Tags, has)
	step := cloud.Step{Verb: cloud.Add, Resource: "tags of the load balancer", ID: tagBalancerStep, Needs: []cloud.StepID{adoptEIPStep}}
	for _, tag := range tags {
		note(&step.Changes, tag.Key, tag.Value)
	}
	// Nothing relies on the tags, so a retry counts as a backend step, which leaves the owner ready.
	retry := d.have.TagsWereRefused && d.have.Balancer() != nil
	step.Backends = retry
	d.add(step, TagBalancer{Tags: tags, Retry: retry})
}

func (d *differ) describe() {
	const id cloud.StepID = "describe"
	write := func(resource, objectID, has string, w Describe) {
		step := cloud.Step{Verb: cloud.Update, Resource: resource, ID: id, Needs: []cloud.StepID{id}}
		w.Description = cmp.Or(d.want.Descriptions[objectID], has)
		if step.Changes.Compare("description", has, w.Description) {
			d.add(step, w)
		}
	}
	if lb := d.have.Balancer(); lb != nil {
		write("load balancer "+lb.ID, lb.ID, lb.Description, Describe{})
	}
	for _, l := range d.have.Listeners() {
		write("listener "+l.Label(), l.ID, l.Description, Describe{ListenerID: l.ID})
	}
}
