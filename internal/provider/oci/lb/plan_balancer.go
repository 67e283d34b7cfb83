package lb

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/mark"
)

const neverCreated = "its creation failed, and it never had an address"

// planCreation creates the balancer with its listeners, backend sets and certificates in one call.
func (p *planner) planCreation() {
	for _, b := range p.found {
		p.deleteBalancer(b, neverCreated)
	}
	listeners, sets := p.wantedChildren()
	if len(listeners) == 0 {
		// A balancer without listeners would be billed for nothing.
		return
	}
	tree := p.creation()
	tree.Listeners, tree.Sets, tree.RuleSets, tree.Certificates = listeners, sets, map[string]api.RuleSet{}, map[string]api.Certificate{}
	for name, set := range p.spec.Listeners.RuleSets {
		tree.RuleSets[name] = api.RuleSet{Items: set.Items}
	}
	for _, c := range p.uploads() {
		tree.Certificates[c.Name] = c.Certificate
	}
	step := cloud.Step{Verb: cloud.Create, Resource: p.spec.Kind.Noun(), Changes: p.describe(tree), Billed: isBilled(p.spec.Kind)}
	if shown := p.snapshot.Published(); len(shown) > 0 {
		step.Reason = fmt.Sprint("the one that had ", shown[0], " is gone")
	}
	// The balancer is useless without its rules.
	p.add(write{
		step: step, opens: true, appliedTo: func(b api.Balancer) bool { return !isBusy(b) && len(addressesOf(b)) > 0 && b.State != api.Failed },
		request: func() api.Write {
			tree.Groups = p.groups()
			return api.Create(p.spec.Kind, tree)
		},
		onFailure: func(ctx context.Context, w *write, err error) error { return p.retryCreation(ctx, w, &tree, err) },
	}, firewall.StepID)
	p.plan.Placement = p.wantedScope().String()
}

func (p *planner) creation() (tree api.CreateRequest) {
	asked, a := p.spec.Balancer, p.spec.Address
	tree.Attributes = p.identity(api.Attributes{Tags: asked.Tags, DefinedTags: asked.DefinedTags})
	tree.Compartment, tree.Private, tree.ReservedIPs = p.wantedScope().compartment, a.Internal.V, p.reservedIPs
	if p.spec.Kind == api.NLB {
		tree.Subnet, tree.PrivateIPv4, tree.IPv6 = p.network.subnets[0].ID, a.Private4.V, a.Private6.V
		return tree
	}
	tree.Shape = p.newShape
	for _, subnet := range p.network.subnets {
		tree.Subnets = append(tree.Subnets, subnet.ID)
	}
	return tree
}

func (p *planner) describe(tree api.CreateRequest) (d cloud.Changes) {
	d.Compare("exposure", "", exposure(tree.Private))
	d.Compare("shape", "", describeShape(tree.Shape))
	d.Compare("subnet", "", joined(tree.SubnetIDs()))
	if address := p.spec.Address.Reserved; address.IsValid() {
		d.Compare("reserved IP", "", address.String())
	}
	for _, v := range p.spec.Address.InSubnet() {
		d.Compare("reserved IP in the subnet", "", v.V.String())
	}
	d.Compare("listeners", "", cloud.Summarize(sortedKeys(tree.Listeners)))
	var nodes []string
	for _, b := range p.ports[0].backends {
		nodes = append(nodes, b.label)
	}
	d.Compare("backends", "", cloud.Summarize(nodes))
	return d
}

// isBilled is false for an NLB, which Oracle offers free of charge.
func isBilled(kind api.Kind) bool { return kind == api.LB }

func exposure(private bool) string {
	if private {
		return "private"
	}
	return "public"
}

func describeShape(s api.Shape) string {
	if s.ShapeName != api.Flexible || s.Bandwidth == nil {
		return s.ShapeName
	}
	return fmt.Sprintf("%s %d to %d Mbps", s.ShapeName, s.Bandwidth.Min, s.Bandwidth.Max)
}

// identity applies the wanted name, mark and IP families. It never removes a family.
func (p *planner) identity(has api.Attributes) api.Attributes {
	want, owner := has, p.owner
	defaultName := oracleName(p.spec.Kind, owner, p.config.LoadBalancer.NamePrefix)
	want.Name = cmp.Or(p.spec.Balancer.Name.V, defaultName)
	want.Tags = api.Tags{}
	maps.Copy(want.Tags, has.Tags)
	if marked, _ := cloud.ParseMark(has.Tags[mark.Tag]); marked != owner && hasRoomForMark(has.Tags) {
		want.Tags[mark.Tag] = notesOf(has.Tags).fitted(owner).after(owner)
	}
	if !p.exists() && has.Tags[mark.Tag] != "" {
		// The Service's own tags must not supply the notes of a transfer.
		want.Tags[mark.Tag] = owner.Mark()
	}
	if want.Tags[mark.Tag] == "" {
		// The balancer has no room for another tag, so its name has to identify it.
		want.Name = defaultName
	}
	switch {
	case !p.network.ipv6:
	case p.spec.Kind == api.LB:
		want.IPMode = api.IPv6
	case p.network.ipv4 || p.exists() && has.IPVersion != api.IPv6:
		want.IPVersion = api.DualStack
	default:
		want.IPVersion = api.IPv6
	}
	if want.IPMode != has.IPMode || want.IPVersion != has.IPVersion {
		p.choosePrefix(&want)
	}
	p.recordMappedPorts(want.Tags)
	p.recordSize(want.Tags)
	p.applyManagedTags(want.Tags)
	return want
}

func (p *planner) planIdentity(b api.Balancer, want api.Attributes, step cloud.Step) {
	var d cloud.Changes
	d.Compare("name", b.Name, want.Name)
	compareTags(&d, b.Tags, want.Tags)
	d.Compare("families", b.IPMode+b.IPVersion, want.IPMode+want.IPVersion)
	if len(d) > 0 {
		step.Verb, step.Resource, step.Changes = cloud.Update, b.Kind.Noun(), d
		p.add(write{
			step:   step,
			target: b.ID, request: func() api.Write { return api.UpdateAttributes(b.ID, want) },
			// An LB's listeners answer on a new address at once.
			opens: b.IPMode != want.IPMode,
		})
	}
}

func (p *planner) planShape() {
	if p.spec.Kind != api.LB {
		return
	}
	want, why := p.spec.Balancer.ShapeFrom(p.balancer.Shape)
	if why != "" {
		p.block(cloud.ReasonImmutableSetting, "%s", why)
	}
	var d cloud.Changes
	if d.Compare("shape", describeShape(p.balancer.Shape), describeShape(want)) {
		p.add(write{
			step:    cloud.Step{Verb: cloud.Update, Resource: "the shape of the load balancer", Changes: d, Disruptive: true, Billed: true},
			request: func() api.Write { return api.UpdateShape(p.balancer.ID, want) },
		})
	}
}

func (p *planner) deleteBalancer(b api.Balancer, reason string) {
	p.add(write{
		step:   cloud.Step{Verb: cloud.Delete, Resource: nameOf(b), Reason: reason, Disruptive: !creationFailed(b), Billed: isBilled(b.Kind)},
		target: b.ID, deletes: true, request: func() api.Write { return api.Delete(b.ID) },
	})
}
