package elb

import (
	"context"
	"errors"
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/model"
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
	machines          backends.Machines
	cloud             *project
	have              observed
	want              resolved
	enterpriseProject string

	// site is nil until there is a load balancer. lb is that load balancer, also once a step has made it.
	site *site
	lb   model.Balancer
	kind spec.Class
	// home is the subnet of the load balancer's private address.
	home *model.Subnet
	// eip is the public address that the load balancer should have.
	eip *model.EIP
	// groupID holds the source ranges; groupStale is set until the group exists, and when its update has failed.
	groupID              string
	groupStale, noGroups bool
	// widening is the index of the step that admits further clients, if there is one, and unclosed counts
	// the steps that must succeed before it.
	widening *int
	unclosed int
	// noList is set when the access list that the Service names does not exist.
	noList bool
	// flavorMissing is set until a flavor that a port needs has been added.
	flavorMissing bool
	// eipUnmarked is set until an adopted EIP has its mark.
	eipUnmarked bool

	// frozen plans leave the settings as they are. They still close ports, narrow access, renew
	// certificates and follow the backends.
	frozen bool
	// failure is a look-up that failed. It freezes the plan, and takes the place of one that has no steps.
	failure error
	// narrows is set while a listener admits more than the Service asks, and exposes when the plan gives the
	// load balancer a further address. With both, the plan is made again with holdAddresses.
	narrows, exposes, holdAddresses bool
	// unsure is set when a refusal rests on the mirror, and needsHealth when members' health decides.
	unsure, needsHealth bool
	// restored is set while the Service waits for what an earlier one of its name has left to go.
	restored bool
	// createsRoot is set when the plan creates an object that only a project-wide listing finds again.
	createsRoot bool
	// pending completes "waiting for ..." while the cloud is busy with the load balancer.
	pending string

	plan cloud.Plan
}

// borrows reports whether the Service is on a load balancer that is not its own.
func (p *planner) borrows() bool { return p.site != nil && !p.site.own }

// frozenFor reports whether a port keeps its settings, through a problem of its own or of the whole Service.
func (p *planner) frozenFor(port spec.Port) bool { return p.frozen || port.Frozen }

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
	p.recordEIP()
	p.planBalancer()
	p.planCertificates()
	p.planGroup()
	for i := range p.want.ports {
		p.planPort(&p.want.ports[i])
	}
	p.reportSkipped()
	p.admit()
	p.closePorts()
	if !p.frozen {
		p.prune()
	}
	p.publish()
	p.checkAnswers()
}

// diff collects the fields that a step changes.
type diff = cloud.Changes

// set puts want into a request if it differs from have.
func set[T comparable](d *diff, name string, field *model.Field[T], have, want T) {
	if have != want {
		*field = model.Set(want)
		d.Compare(name, fmt.Sprint(have), fmt.Sprint(want))
	}
}

// created rewrites changes for an object that does not exist yet, and so has no earlier values.
func created(d diff) diff {
	for i := range d {
		d[i].From = ""
	}
	return d
}

// drop adapts a write that returns its object.
func drop[T any](_ T, err error) error { return err }
