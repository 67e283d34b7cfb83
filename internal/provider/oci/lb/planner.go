package lb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

// planner is one draft for one Service.
type planner struct {
	*Balancers
	snapshot *cloud.Snapshot
	spec     *spec.Spec
	// notBefore bounds the age of subnets and security rules.
	notBefore time.Time

	found []api.Balancer
	// balancer is the one that serves the Service. It is empty while there is none.
	balancer api.Balancer
	naming   naming
	// frozen is set when the settings cannot be followed. Backends then still follow the cluster, and nothing else changes.
	frozen bool
	site   site
	ports  []*port
	front  certificate
	back   certificate
	rules  *firewall.Plan

	plan   cloud.Plan
	writes []*write
	// failed holds the lanes that have failed while the plan is applied, and submitted what the cloud has accepted.
	failed    map[string]bool
	submitted bool
}

// refuse reports why the settings cannot be followed.
func (p *planner) refuse(reason cloud.Reason, format string, args ...any) {
	p.frozen = true
	p.plan.Report(cloud.Blocker(reason, format, args...))
}

func (p *planner) exists() bool { return p.balancer.ID != "" }

// stillborn reports whether a create has failed. Such a balancer has no address to lose, and never gets one.
func stillborn(b api.Balancer) bool { return b.State == api.Failed && len(addressesOf(b)) == 0 }

// choose picks the balancer that serves: the one whose address is published, else the Service's oldest, else the one it names.
func (p *planner) choose() {
	rank := func(b api.Balancer) int {
		return slices.Index([]bool{p.publishes(b) && (p.owns(b) || p.lodgesOn(b)), p.owns(b), p.lodgesOn(b), true}, true)
	}
	usable := slices.DeleteFunc(slices.Clone(p.found), func(b api.Balancer) bool { return p.owns(b) && stillborn(b) })
	slices.SortStableFunc(usable, func(a, b api.Balancer) int { return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created)) })
	p.naming = naming{p.snapshot.Owner, p.spec.Balancer.Existing.Given}
	if len(usable) == 0 {
		return
	}
	p.balancer, p.naming.guest = usable[0], !p.owns(usable[0])
	for _, twin := range usable[1:] {
		if p.owns(twin) {
			p.plan.Report(cloud.Warning(cloud.ReasonUnproven, "the %s %s is this Service's too, but %s serves it; delete the spare one, or it goes with the Service",
				twin.Kind.Noun(), twin.ID, p.balancer.ID))
		}
	}
	if p.balancer.Kind != p.spec.Kind {
		p.spec = spec.ParseAs(p.balancer.Kind, p.snapshot.Service, p.config.LoadBalancer)
	}
}

func (p *planner) planService(ctx context.Context) error {
	p.choose()
	p.plan.Report(cloud.ProblemsOf(p.spec.Findings)...)
	p.frozen = setting.HasError(p.spec.Findings)
	p.checkBalancer()
	if p.frozen && !p.exists() {
		return nil
	}
	for _, resolve := range []func(context.Context) error{p.resolveSite, p.resolvePorts, p.resolveBackends, p.resolveRules} {
		if err := resolve(ctx); err != nil || p.frozen && !p.exists() {
			return err
		}
	}
	p.plan.Proxied = p.spec.Proxied()
	if !p.exists() {
		p.planCreation()
		return nil
	}
	if p.plan.Placement = scopeOf(p.balancer).String(); p.naming.guest {
		p.plan.Lock = p.balancer.ID
	}
	p.publish()
	if p.balancer.Kind == api.LB && p.balancer.State == api.Failed {
		p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "the load balancer %s is FAILED; ask Oracle to repair it, or delete it to get a new one, "+
			"which has another address unless that is a reserved one", p.balancer.ID))
		return nil
	}
	p.planUpdate()
	p.countUnhealthy(ctx)
	return nil
}

// publish keeps the order that the status has, which Oracle's controller took from the cloud.
func (p *planner) publish() {
	b, a := p.balancer, p.spec.Address
	if b.State == api.Creating || b.State == api.Deleting || p.frozen && p.publishes(b) || p.naming.guest && len(childrenOf(b, p.naming).listeners) == 0 {
		return
	}
	var public, private []netip.Addr
	for _, address := range b.Addresses {
		switch {
		case !address.IP.IsValid(), p.naming.guest && (address.IP.Is6() && !a.IPv6 || address.IP.Is4() && !a.IPv4):
		case address.Public:
			public = append(public, address.IP)
		case !a.PublicOnly || b.Private:
			private = append(private, address.IP)
		}
	}
	p.plan.Addresses = slices.Concat(public, private)
	if shown := p.snapshot.Published(); len(shown) == len(p.plan.Addresses) && !slices.ContainsFunc(shown, func(a netip.Addr) bool { return !slices.Contains(p.plan.Addresses, a) }) {
		p.plan.Addresses = shown
	}
}

// write is a step that is a work request.
type write struct {
	step cloud.Step
	// target is the balancer's OCID. It is empty for a create.
	target  string
	request func() api.Write
	// needs names other lanes that must not have failed.
	needs []string
	// opens is set if it lets clients in.
	opens           bool
	shows           func(api.Balancer) bool
	queues, deletes bool
}

func (w *write) name() string { return string(w.step.Verb) + " " + w.step.Resource }

func (p *planner) add(w write) {
	w.target = cmp.Or(w.target, p.balancer.ID)
	p.writes = append(p.writes, &w)
}

// conclude turns the draft into the plan.
func (p *planner) conclude() {
	uid := p.snapshot.Owner.UID
	if p.plan.Waiting != nil {
		// The failure stays in view while its step is tried again.
		failures := p.ledger.failures(uid)
		for _, step := range sortedKeys(failures) {
			p.plan.Report(cloud.Failure(cloud.ReasonSyncFailed, fmt.Errorf("%s: %w", step, failures[step])))
		}
		return
	}
	p.ledger.prune(uid, func(step string) bool {
		return slices.ContainsFunc(p.writes, func(w *write) bool { return w.name() == step })
	})
	if p.rules != nil {
		for _, step := range p.rules.Steps {
			p.plan.Steps = append(p.plan.Steps, p.watched(step, step.Apply))
		}
	}
	for _, w := range p.writes {
		p.plan.Steps = append(p.plan.Steps, p.watched(w.step, func(ctx context.Context) error { return p.submit(ctx, w) }))
	}
	if p.snapshot.Release && len(p.plan.Steps) == 0 {
		p.attempts.Forget(uid)
		p.firewall.Forget(uid)
	}
}

func (p *planner) watched(step cloud.Step, apply func(context.Context) error) cloud.Step {
	step.Apply = func(ctx context.Context) error {
		err := apply(ctx)
		p.failed[step.Lane] = p.failed[step.Lane] || err != nil
		return err
	}
	return step
}

// submit sends a write, unless it has to wait for one before it. The cloud works on a balancer one request at a time.
func (p *planner) submit(ctx context.Context, w *write) error {
	uid := p.snapshot.Owner.UID
	if err := p.ledger.verdict(uid, w.name(), w.step.String()); err != nil {
		return err
	}
	target := cmp.Or(w.target, uid)
	ahead := p.ledger.pending(target)
	switch {
	case len(ahead) > 0 && (!w.queues || !ahead[0].queues):
		return p.waitFor(ahead[0])
	case p.submitted && len(ahead) == 0, slices.ContainsFunc(w.needs, func(lane string) bool { return p.failed[lane] }):
		return &cloud.Pending{What: "the steps before it", After: p.timing.Poll, Paced: true}
	case w.opens && p.spec.Access.Guarded() && len(p.rules.Steps) > 0:
		// Another Service may have written to the same list just now.
		return &cloud.Pending{What: "a look at the security rules as they have been written", Paced: true}
	}
	request := w.request()
	send := func(token string) error {
		id, err := p.client.Submit(ctx, request, token)
		if err == nil {
			p.submitted = true
			p.ledger.add(target, work{
				kind: request.Kind, id: id, uid: uid, step: w.name(), text: w.step.String(),
				sent: time.Now(), asked: time.Now(), shows: w.shows, queues: w.queues, deletes: w.deletes,
			})
		}
		return err
	}
	if w.target == "" {
		return p.attempts.Create(uid, send)
	}
	p.census.Touch(target)
	return p.explain(ctx, target, send(""))
}

// explain tells an NLB that is only busy from a real conflict. The cloud has one code for both.
func (p *planner) explain(ctx context.Context, id string, err error) error {
	if err == nil {
		return nil
	}
	if p.ledger.doubt(id); cloud.Is(err, cloud.Conflict) {
		if b, _, readErr := p.census.Reread(ctx, id); readErr == nil && changing(b) {
			return &cloud.Pending{What: "the " + b.Kind.Noun() + ", which is " + b.State, After: p.timing.Poll, Paced: true}
		}
	}
	// A write without a reply may be under way, and nothing must follow it unseen.
	p.submitted = p.submitted || cloud.Is(err, cloud.Unclear) || errors.Is(err, context.Canceled)
	return err
}
