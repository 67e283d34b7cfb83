package lb

import (
	"cmp"
	"context"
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
	started   time.Time

	found []api.Balancer
	// unfound gives cause and remedy if the Service has had a balancer that is neither found nor known to be gone.
	unfound string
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
	// rulesLast is set when the rules change only after the balancer has.
	rulesLast bool
	// publicNodes is set for a private NLB with a node that has a public IP.
	publicNodes bool
	// readErr is why an earlier draft failed. This one is then frozen, and does without what it cannot read.
	readErr error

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
		switch {
		case p.publishes(b) && (p.owns(b) || p.hasObjectsOn(b)):
			return 0
		case p.owns(b):
			return 1
		case p.hasObjectsOn(b):
			return 2
		}
		return 3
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
	if waits, err := p.mustWait(ctx); waits || err != nil {
		return err
	}
	p.frozen = setting.HasError(p.spec.Findings) || p.readErr != nil
	p.checkBalancer()
	for _, resolve := range []func(context.Context) error{p.checkGroups, p.resolveSite, p.resolvePorts, p.resolveBackends, p.resolveRules} {
		if p.frozen && !p.exists() {
			return p.narrowLeftovers(ctx)
		}
		if err := resolve(ctx); err != nil {
			return err
		}
	}
	p.plan.Proxied = p.spec.Proxied()
	if !p.exists() {
		p.planCreation()
		return nil
	}
	p.plan.Placement = scopeOf(p.balancer).String()
	if p.naming.guest && !p.hasObjectsOn(p.balancer) {
		p.plan.Placement += onHost + p.balancer.ID
	}
	if p.naming.guest {
		p.plan.Lock = p.balancer.ID
	}
	p.publish()
	p.warnOfEphemeral()
	if p.balancer.Kind == api.LB && p.balancer.State == api.Failed {
		p.plan.Report(cloud.Blocker(cloud.ReasonUnusable, "the load balancer %s is FAILED; ask Oracle to repair it, or delete it to get a new one, "+
			"which has another address unless that is a reserved one", p.balancer.ID))
		return nil
	}
	p.planUpdate()
	p.countUnhealthy(ctx)
	return nil
}
