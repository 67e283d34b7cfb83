package elb

import (
	"cmp"
	"context"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

func (p *planner) planBalancer() {
	if p.site != nil {
		p.checkImmutable()
	}
	switch {
	case p.frozen:
		p.noteWishes()
		p.bindEIP()
	case p.site == nil:
		// A marked EIP that waits for its load balancer leaks nothing, and some clouds bind one to a
		// dedicated load balancer only at creation.
		p.allocateEIP("")
		p.createBalancer()
		if p.kind != spec.Dedicated {
			p.tagBalancer()
			p.bindEIP()
		}
	default:
		p.adoptEIP("balancer")
		if p.site.own {
			p.updateBalancer()
			p.tagBalancer()
		}
		p.allocateEIP("address")
		p.bindEIP()
	}
}

func (p *planner) tags() []model.Tag {
	tags := tagsOf(p.snapshot.Owner)
	for _, tag := range p.spec.Balancer.Tags.V {
		tags = append(tags, tag)
	}
	return tags
}

func (p *planner) addsIPTargets() bool {
	return p.spec.Balancer.CrossVPC.V && !p.lb.IPTargets && !p.frozen && (p.site == nil || p.site.own)
}

func (p *planner) createBalancer() {
	b, dedicated := p.spec.Balancer, p.kind == spec.Dedicated
	fields := model.BalancerFields{Name: b.Name, VPCID: p.home.VPCID, EnterpriseProjectID: p.enterpriseProject}
	fields.Description, _ = p.description("", true)
	if a := p.spec.Address; p.eip != nil && !a.Create.Annotated() && (p.eip.ID == unknownID || p.ownsEIP(p.eip)) {
		fields.Description = withNote(fields.Description, eipNote, byDefault)
	}
	if b.Tags.Annotated() {
		digests := mapped(b.Tags.V, func(t model.Tag) string { return tagDigest(t.Key) })
		fields.Description = withNote(fields.Description, tagsNote, strings.Join(digests, ","))
	}
	d := diff{{Field: "class", To: string(p.kind)}, {Field: "subnet", To: p.home.Name}}
	if p.spec.Address.IPv4 {
		fields.SubnetID = p.home.IPv4SubnetID
	}
	vip, required := p.privateAddress()
	if vip.IsValid() {
		fields.Address = vip.String()
		d.Compare("address", "", fields.Address)
	}
	if dedicated {
		fields.Tags, fields.Zones, fields.BackendNetworkIDs = p.tags(), p.want.zones, p.want.backendNetworks
		d.Compare("zones", "", strings.Join(fields.Zones, ";"))
		p.additions(&fields, &d)
	}
	p.createsRoot = true
	p.add(cloud.Step{Verb: cloud.Create, Resource: "load balancer " + b.Name, Changes: d}, func(ctx context.Context) (err error) {
		if dedicated && p.eip != nil {
			fields.EIPIDs = []string{p.eip.ID}
		}
		create := func(fields model.BalancerFields) (model.Balancer, error) {
			return p.cloud.createBalancer(ctx, dedicated, fields)
		}
		p.lb, err = p.withFlavors(fields, create)
		if vip.IsValid() && !required && p.lb.ID == "" && cloud.Is(err, cloud.Invalid, cloud.Conflict) {
			fields.Address = ""
			p.lb, err = p.withFlavors(fields, create)
		}
		return err
	})
}

// additions fills in what a dedicated load balancer can get at creation or later, but never lose.
func (p *planner) additions(fields *model.BalancerFields, d *diff) {
	for i, field := range []*string{&fields.L4FlavorID, &fields.L7FlavorID} {
		if layer := bothLayers[i]; flavorOf(p.lb, layer) == "" && p.want.flavors[layer] != "" {
			*field = p.want.flavors[layer]
			d.Compare(string(layer)+" flavor", "", *field)
		}
	}
	if p.addsIPTargets() {
		fields.IPTargets = true
		d.Compare("IP as backend", "", "on")
	}
	if p.lb.AddressV6 == "" && p.want.subnetV6 != nil {
		fields.NetworkIDV6, fields.BandwidthV6.ID = p.want.subnetV6.NetworkID, p.spec.Balancer.BandwidthV6.V
		fields.Description = withNote(cmp.Or(fields.Description, p.lb.Description), bandwidthV6Note, bandwidthDigest(fields.BandwidthV6.ID))
		d.Compare("IPv6 subnet", "", p.want.subnetV6.Name)
	}
}

func (p *planner) updateBalancer() {
	var fields model.BalancerFields
	var d diff
	if want, fits := p.description(p.lb.Description, true); !fits {
		fields.Description = want
		d.Compare("description", p.lb.Description, want)
	}
	if fields.Enabled = p.lb.Enabled != nil && !*p.lb.Enabled; fields.Enabled {
		d.Compare("enabled", "false", "true")
	}
	if !p.nameFits() {
		fields.Name = p.spec.Balancer.Name
		d.Compare("name", p.lb.Name, fields.Name)
	}
	if p.kind == spec.Dedicated {
		p.additions(&fields, &d)
		if p.spec.Address.IPv4 && p.lb.Address == "" && p.home != nil && !p.holdAddresses {
			p.exposes = true
			fields.SubnetID = p.home.IPv4SubnetID
			d.Compare("IPv4 subnet", "", p.home.Name)
		}
	}
	if len(d) == 0 {
		return
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "load balancer " + p.lb.ID, Changes: d, Lane: "balancer"}
	p.flavorMissing = fields.L4FlavorID != "" || fields.L7FlavorID != ""
	if p.site.adopting {
		step.Reason = adopted
	}
	p.add(step, func(ctx context.Context) error {
		lb, err := p.withFlavors(fields, func(fields model.BalancerFields) (model.Balancer, error) {
			return p.cloud.balancers.Update(ctx, p.lb.ID, fields)
		})
		if err != nil {
			return err
		}
		p.lb, p.flavorMissing = lb, false
		return p.cloud.awaitUpdate(ctx, &p.lb)
	})
}

// nameFits accepts the name under any cluster name, since a rollback may look for it under that one.
func (p *planner) nameFits() bool {
	owner := p.snapshot.Owner
	if p.spec.Balancer.NameGiven {
		return p.lb.Name == p.spec.Balancer.Name
	}
	return p.lb.Name == p.spec.Balancer.Name || p.lb.Name == "cce-lb-"+owner.UID ||
		strings.HasPrefix(p.lb.Name, "k8s_service_") && strings.HasSuffix(p.lb.Name, "_"+owner.Namespace+"_"+owner.Name)
}

// tagBalancer makes the second call that a shared load balancer needs, or puts lost tags back.
func (p *planner) tagBalancer() {
	if p.cloud.noTags.Recent() || len(withoutTags(tagsOf(p.snapshot.Owner), p.lb.Tags)) == 0 {
		return
	}
	tags := withoutTags(p.tags(), p.lb.Tags)
	var d diff
	for _, tag := range tags {
		d.Compare(tag.Key, "", tag.Value)
	}
	p.addTagStep(cloud.Step{Verb: cloud.Add, Resource: "tags of the load balancer", Changes: d, Lane: "tags"}, func(ctx context.Context) error {
		if p.eipUnmarked {
			return errPrerequisite
		}
		return p.cloud.tag(ctx, p.lb.ID, tags)
	})
}
