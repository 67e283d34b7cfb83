package lb

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

const cannotChange = "%s, which cannot change; undo the edit, or create a new Service and move the clients to it"

// checkBalancer refuses the edits that would need another balancer or address, and reports the settings that are not in force.
func (p *planner) checkBalancer() {
	for _, refused := range p.spec.RefusedPorts {
		p.blockPort(refused.Port, cloud.ReasonInvalidSetting, "%s", refused.Finding)
	}
	for _, port := range p.candidatePorts() {
		for _, finding := range port.Errors {
			p.blockPort(port.ServicePort, cloud.ReasonInvalidSetting, "%s", finding)
		}
	}
	p.checkName()
	p.checkTransparency()
	existing := p.spec.Balancer.Existing
	switch {
	case !p.exists() && existing.Given:
		p.refuse(cloud.ReasonUnusable, "%s=%q: there is no such balancer, or the IAM policy hides it; correct one of the two", existing.Key, existing.Text)
	case !p.exists():
		for _, why := range p.spec.CreateErrors() {
			p.refuse(cloud.ReasonInvalidSetting, "%s", why)
		}
	case existing.Invalid:
	case p.onExistingLB:
		p.checkExisting()
		p.checkAddresses()
	default:
		p.checkOwn()
		p.checkRuleSets()
		p.checkAddresses()
	}
}

// checkTransparency refuses backend sets that an NLB in transparent mode would not take.
func (p *planner) checkTransparency() {
	if ptr.Deref(p.balancer.Transparent, false) && !p.spec.Backends.PreserveSource {
		p.refuse(cloud.ReasonUnusable, "the network load balancer has isPreserveSourceDestination, so its backends must see the client's address; "+
			"turn that off, or set externalTrafficPolicy: Local")
	}
}

func refuseEdit[T any](p *planner, v setting.Value[T], differs bool, has string) {
	if refusal := cloud.RefuseEdit(v, cannotChange, has); differs && refusal != nil {
		p.frozen = true
		p.plan.Report(refusal...)
	}
}

func (p *planner) checkExisting() {
	b, existing := p.balancer, p.spec.Balancer.Existing
	refuseEdit(p, existing, existing.V != b.ID, "the Service has its listeners on "+b.ID)
	if owner, marked := ownerOf(b); marked || uidInName(b) != "" {
		p.refuse(cloud.ReasonUnusable, "%s=%q: that balancer belongs to the Service %s, and goes with it; name one that no Service owns",
			existing.Key, existing.Text, cmp.Or(owner, cloud.Owner{UID: uidInName(b)}))
	}
}

func (p *planner) checkOwn() {
	b, asked := p.balancer, p.spec.Balancer
	refuseEdit(p, asked.Existing, asked.Existing.Given && asked.Existing.V != b.ID, "the Service has a balancer of its own")
	refuseEdit(p, asked.Type, !asked.Existing.Given && !asked.Type.Invalid && asked.Type.V != b.Kind, "the Service has a "+b.Kind.Noun())
	refuseEdit(p, asked.Compartment, asked.Compartment.Given && asked.Compartment.V != b.Compartment, "the balancer is in "+b.Compartment)
	p.checkSubnets()
	p.checkTags()
	for _, v := range []setting.Value[int]{asked.Min, asked.Max} {
		if v.Given && !asked.Shape.Given && !asked.Shape.Invalid && b.ShapeName != api.Flexible {
			p.warn(cloud.ReasonIgnoredSetting, "%s=%q: ignored: the load balancer has the fixed shape %s; set %s: flexible",
				v.Key, v.Text, b.ShapeName, asked.Shape.Key)
		}
	}
	if asked.Name.Given && asked.Name.V != p.identity(b.Attributes).Name {
		p.block(cloud.ReasonUnusable, "%s=%q: the balancer has no room for Hawser's tag, so only its name marks it; remove one of its tags",
			asked.Name.Key, asked.Name.Text)
	}
}

func (p *planner) checkAddresses() {
	b, a := p.balancer, p.spec.Address
	if a.Internal.Given || !p.onExistingLB && !a.Internal.Invalid {
		refuseEdit(p, a.Internal, a.Internal.V != b.Private, "the balancer is "+exposure(b.Private))
	}
	has := addressesOf(b)
	for _, asked := range a.Named() {
		if len(has) > 0 {
			asked.Text = asked.V.String()
			refuseEdit(p, asked, !slices.Contains(has, asked.V), "the balancer has "+has[0].String())
		}
	}
}

// checkSubnets blocks no other edit. A regional subnet is used alone, even if two are named.
func (p *planner) checkSubnets() {
	has, first, second := p.balancer.SubnetIDs(), p.spec.Balancer.Subnet1, p.spec.Balancer.Subnet2
	inSecondAlone := second.Given && slices.Equal(has, []string{second.V})
	for _, v := range []setting.Value[string]{first, second} {
		switch {
		case !v.Given || slices.Contains(has, v.V):
		case len(has) > 1, v.Key == first.Key && !inSecondAlone:
			p.plan.Report(cloud.RefuseEdit(v, cannotChange, "the balancer is in "+cloud.Summarize(has))...)
		default:
			p.warn(cloud.ReasonIgnoredSetting, "%s=%q: ignored: the balancer has the one subnet %s; remove this",
				v.Key, v.Text, cloud.Summarize(has))
		}
	}
}

// checkTags only warns, since the annotations apply at creation and people may change tags later.
func (p *planner) checkTags() {
	b, asked := p.balancer, p.spec.Balancer
	warn := func(key string) {
		if key != "" {
			p.warn(cloud.ReasonIgnoredSetting, "%s: the balancer has other tags, and this counts only at its creation; "+
				"change them in the cloud or with hawser.io/freeform-tags, or remove this", key)
		}
	}
	if !containsAll(b.Tags, asked.Tags) {
		warn(asked.TagsKey)
	}
	for namespace, tags := range asked.DefinedTags {
		if !containsAll(tagTexts(b.DefinedTags[namespace]), tagTexts(tags)) {
			warn(asked.DefinedTagsKey)
		}
	}
}

func containsAll(has, want api.Tags) bool {
	return labels.SelectorFromValidatedSet(labels.Set(want)).Matches(labels.Set(has))
}

// tagTexts converts the values of defined tags to strings, since the cloud may return a number as a string.
func tagTexts(tags map[string]json.RawMessage) api.Tags {
	texts := api.Tags{}
	for key, raw := range tags {
		var value any
		// raw is known to be valid.
		_ = json.Unmarshal(raw, &value)
		texts[key] = fmt.Sprint(value)
	}
	return texts
}

// checkName refuses a name that ends with another Service's UID. Oracle's controller would take the balancer for that Service's.
func (p *planner) checkName() {
	name := p.spec.Balancer.Name
	match := balancerName.FindStringSubmatch(name.V)
	if match == nil || p.onExistingLB {
		return
	}
	for _, other := range p.others() {
		if string(other.UID) == match[1] {
			p.refuse(cloud.ReasonInvalidSetting, "%s=%q: this name marks a balancer of the Service %s/%s; use another",
				name.Key, name.Text, other.Namespace, other.Name)
		}
	}
}

// checkTLS refuses a likely typo that would turn a TLS port into plain text.
func (p *planner) checkTLS() {
	if p.frozen {
		return
	}
	for _, port := range p.ports {
		if why := p.spec.Listeners.DropsTLS(port.Port, p.listenerTLS(port), p.setTLS(port)); why != "" {
			p.refuse(cloud.ReasonInvalidSetting, "%s", why)
		}
	}
}
