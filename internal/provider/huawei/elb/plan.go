package elb

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// unknownID stands in a plan for the id of an object that an earlier step creates.
const unknownID = "(new)"

// errPrerequisite stops a step whose prerequisite, in another lane, has failed.
var errPrerequisite = errors.New("skipped, because a step that it depends on failed")

// planner turns what is wanted and what was observed into steps. Planning makes no call: the planner
// holds the cloud only to hand it to the steps, which fill in the ids of what they create.
type planner struct {
	snapshot          *cloud.Snapshot
	spec              *spec.Spec
	cloud             *project
	have              observed
	want              resolved
	enterpriseProject string

	// site is nil until there is a load balancer. lb is that load balancer, also once a step has made it.
	site *site
	lb   api.Balancer
	kind spec.Class
	// home is the subnet of the load balancer's private address.
	home *api.Subnet
	// eip is the public address that the load balancer should have.
	eip *api.EIP
	// groupID holds the source ranges; groupStale is set until its step has run.
	groupID              string
	groupStale, noGroups bool
	// noList is set when the access list that the Service names does not exist.
	noList bool
	// flavorMissing is set until a flavor that a port needs has been added.
	flavorMissing bool
	// eipUnmarked is set until an adopted EIP has its mark.
	eipUnmarked bool

	// frozen plans leave all settings as they are. Members and source ranges still follow.
	frozen bool
	// unsure is set when a refusal rests on the mirror, and needsHealth when members' health decides.
	unsure, needsHealth bool
	// createsRoot is set when the plan creates an object that only a project-wide listing finds again.
	createsRoot bool
	// pending completes "waiting for ..." while the cloud is busy with the load balancer.
	pending string

	plan cloud.Plan
}

// borrows reports whether the Service is on a load balancer that is not its own.
func (p *planner) borrows() bool { return p.site != nil && !p.site.own }

// block reports what keeps a part of the Service from working.
func (p *planner) block(reason cloud.Reason, format string, args ...any) {
	p.unsure = true
	p.plan.Report(cloud.Blocker(reason, format, args...))
}

// refuse is block for a fault that stops all changes of settings.
func (p *planner) refuse(reason cloud.Reason, format string, args ...any) {
	p.frozen = true
	p.block(reason, format, args...)
}

func (p *planner) add(step cloud.Step, apply func(context.Context) error) {
	step.Apply = apply
	p.plan.Steps = append(p.plan.Steps, step)
}

// ensure plans a Service that wants its load balancer. The load balancer comes first, then what
// listeners refer to, then the ports; whatever is no longer needed goes last.
func (p *planner) ensure() {
	p.chooseEIP()
	if p.site == nil && p.frozen {
		return
	}
	p.plan.Lock = p.lb.ID
	p.planBalancer()
	p.planGroup()
	p.planCertificates()
	for i := range p.want.ports {
		p.planPort(&p.want.ports[i])
	}
	p.reportSkipped()
	p.admit()
	if !p.frozen {
		p.prune()
	}
	p.publish()
}

func (p *planner) publish() {
	if p.site == nil || len(p.site.mine) == 0 {
		return
	}
	p.plan.Proxied = p.spec.Address.PassThrough.V == "true" || slices.ContainsFunc(p.site.mine, func(l api.Listener) bool {
		return protocolOf(l) != spec.TCP && protocolOf(l) != spec.UDP
	})
	if p.site.eip == nil && (p.eip != nil || p.frozen && p.mayBePublic()) {
		// DNS automation would publish the private address in the meantime.
		return
	}
	var addresses []netip.Addr
	if p.spec.Address.IPv4 {
		if p.site.eip != nil {
			addresses = append(addresses, addr(p.site.eip.Address))
		}
		if p.site.eip == nil || p.spec.CCE {
			addresses = append(addresses, addr(p.site.Address))
		}
	}
	if p.spec.Address.IPv6 {
		addresses = append(addresses, addr(p.site.AddressV6))
	}
	p.plan.Addresses = slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !a.IsValid() })
}

// mayBePublic is for a plan that cannot choose the EIP, because a setting is invalid.
func (p *planner) mayBePublic() bool {
	a := p.spec.Address
	return a.Create.Given || a.Create.Invalid || a.EIPID.Given || a.EIPID.Invalid || a.CustomEIPID.Given || a.CustomEIPID.Invalid ||
		slices.ContainsFunc(append(p.snapshot.Published(), a.Wanted), func(ip netip.Addr) bool { return ip.IsValid() && !p.site.answersOn(ip) })
}

// diff collects the fields that a step changes.
type diff []cloud.Change

func (d *diff) note(field string, from, to string) {
	*d = append(*d, cloud.Change{Field: field, From: from, To: to})
}

// set puts want into a request if it differs from have.
func set[T comparable](d *diff, name string, field *api.Field[T], have, want T) {
	if have != want {
		*field = api.Set(want)
		d.note(name, fmt.Sprint(have), fmt.Sprint(want))
	}
}

// created rewrites changes for an object that does not exist yet, and so has no earlier values.
func (d diff) created() diff {
	for i := range d {
		d[i].From = ""
	}
	return d
}

// drop adapts a write that returns its object.
func drop[T any](_ T, err error) error { return err }
