package lb

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
)

// planner holds the state of one draft of a Service's plan. observe fills in found, the resolve methods decide
// what should be, and the plan methods add the writes.
type planner struct {
	*Balancers
	snapshot *cloud.Snapshot
	spec     *spec.Spec
	// notBefore bounds the age of subnets and security rules.
	notBefore time.Time
	started   time.Time

	found []api.Balancer
	// whyMissing explains an earlier balancer that is neither found nor known to be gone.
	whyMissing string
	// balancer serves the Service, or is empty.
	balancer api.Balancer
	naming
	// own names the Service's objects on that balancer.
	own children
	// frozen keeps the balancer's settings, because the Service's are invalid or refused.
	frozen                    bool
	network                   network
	ports                     []*portPlan
	listenerCert, backendCert certificate
	// keptSetSize is the result of adoptedSize.
	keptSetSize int
	// newShape and reservedIPs are for a new balancer.
	newShape    api.Shape
	reservedIPs []api.Reference
	rules       *firewall.Plan
	// rulesLast puts the rules' steps after the balancer's.
	rulesLast bool
	// publicNodes is set for a private NLB with a node that has a public IP.
	publicNodes bool
	// readErr is the failed read of an earlier draft. This draft is then frozen, and skips what it cannot read.
	readErr error

	// taking is set if the plan moves a balancer's mark to the Service.
	taking *taking
	// marks re-mark a former owner's rules. laterMarks are those that must wait for taking, and formerUID is that owner's while there are any.
	marks, laterMarks []cloud.Step
	formerUID         string

	plan   cloud.Plan
	writes []*write
	// submitted is set once the cloud has accepted a write of this plan, or may have.
	submitted bool
}

func (p *planner) warn(reason cloud.Reason, format string, args ...any) {
	p.plan.Report(cloud.Warning(reason, format, args...))
}

// block reports a problem that makes the Service not ready.
func (p *planner) block(reason cloud.Reason, format string, args ...any) {
	p.plan.Report(cloud.Blocker(reason, format, args...))
}

func (p *planner) blockPort(port corev1.ServicePort, reason cloud.Reason, format string, args ...any) {
	p.plan.Report(cloud.Blocker(reason, format, args...).On(port))
}

// refuse blocks, and also freezes the Service's settings.
func (p *planner) refuse(reason cloud.Reason, format string, args ...any) {
	p.frozen = true
	p.block(reason, format, args...)
}

func (p *planner) exists() bool { return p.balancer.ID != "" }

// creationFailed reports whether the balancer failed before it got an address, so that deleting it is safe.
func creationFailed(b api.Balancer) bool { return b.State == api.Failed && len(addressesOf(b)) == 0 }

// chooseBalancer prefers one that is being transferred to the Service, then the one whose address is published,
// then the Service's oldest, then the one it names.
func (p *planner) chooseBalancer() {
	rank := func(b api.Balancer) int {
		switch {
		case p.owns(b) && notesOf(b.Tags).moving:
			return -1
		case p.isPublished(b) && (p.owns(b) || p.hasObjectsOn(b)):
			return 0
		case p.owns(b):
			return 1
		case p.hasObjectsOn(b):
			return 2
		}
		return 3
	}
	usable := without(p.found, func(b api.Balancer) bool { return p.owns(b) && creationFailed(b) })
	slices.SortStableFunc(usable, func(a, b api.Balancer) int { return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created)) })
	p.onExistingLB = p.spec.Balancer.Existing.Given
	if len(usable) == 0 {
		return
	}
	p.use(usable[0], !p.owns(usable[0]))
	for _, duplicate := range usable[1:] {
		if p.owns(duplicate) && !p.moving() {
			p.warn(cloud.ReasonUnproven, "the %s is this Service's too, but %s serves it; delete the spare one, or it goes with the Service",
				nameOf(duplicate), p.balancer.ID)
		}
	}
}

func (p *planner) use(b api.Balancer, existing bool) {
	p.balancer, p.onExistingLB, p.former = b, existing, takenBy(b, p.owner.UID)
	p.own = childrenOf(b, p.naming)
	if p.balancer.Kind != p.spec.Kind {
		p.spec = spec.ParseAs(p.balancer.Kind, p.snapshot.Service, p.config.LoadBalancer)
	}
}

func (p *planner) planService(ctx context.Context) error {
	p.chooseBalancer()
	p.plan.Report(cloud.ProblemsOf(p.spec.Findings)...)
	if waits, err := p.mustWait(ctx); waits || err != nil {
		return err
	}
	if ends, err := p.planMarks(ctx); ends || err != nil {
		return err
	}
	p.frozen = setting.HasError(p.spec.Findings) || p.readErr != nil
	p.checkBalancer()
	for _, resolve := range []func(context.Context) error{p.checkGroups, p.resolveNetwork, p.resolvePorts, p.resolveBackends, p.resolveRules} {
		if p.frozen && !p.exists() {
			return p.narrowLeftovers(ctx)
		}
		if err := resolve(ctx); err != nil {
			return err
		}
	}
	p.plan.Proxied = p.spec.Proxied()
	p.recordTagKeys()
	if !p.exists() {
		p.planCreation()
		return nil
	}
	p.plan.Placement = scopeOf(p.balancer).String()
	if p.onExistingLB && !p.hasObjectsOn(p.balancer) {
		p.plan.Placement += existingSeparator + p.balancer.ID
	}
	if p.onExistingLB {
		p.plan.Lock = p.balancer.ID
	}
	p.plan.HasMember = p.hasBackend
	p.publishAddresses()
	p.warnOfEphemeral()
	if p.balancer.Kind == api.LB && p.balancer.State == api.Failed {
		p.block(cloud.ReasonUnusable, "the load balancer %s is FAILED; ask Oracle to repair it, or delete it to get a new one, "+
			"which has another address unless that is a reserved one", p.balancer.ID)
		return nil
	}
	p.planConsent(p.balancer)
	p.planUpdate()
	p.planLastStage(ctx)
	return nil
}

// planUpdate orders the writes to an existing balancer. A frozen Service still closes ports, follows backends and renews certificates.
func (p *planner) planUpdate() {
	p.planRemovals(p.balancer, p.naming)
	p.planClosedProtocols()
	if p.frozen {
		p.planLeavingGroups()
		p.planUploads()
		p.planSets()
		p.planRenewals()
		p.removeCertificates()
		return
	}
	b := p.balancer
	want := p.identity(b.Attributes)
	// A new IP family, or a new port in mappedTag, must come before its listeners. A new name or mark can wait until after the backends.
	widens := want.IPMode != b.IPMode || want.IPVersion != b.IPVersion || gainsMappedPort(b.Tags, want.Tags)
	if !p.onExistingLB {
		p.planGroups()
	}
	if widens && !p.onExistingLB {
		// The groups that the balancer is about to leave may admit everyone to its new address.
		p.planIdentity(b, want, cloud.Step{ID: familiesStep, Needs: []cloud.StepID{groupsStep}})
	}
	p.planUploads()
	p.planRuleSets()
	p.planSets()
	p.planRenewals()
	p.planListeners()
	if !p.onExistingLB {
		if !widens {
			p.planIdentity(b, want, cloud.Step{})
		}
		p.planShape()
	}
	listeners, _ := p.wantedChildren()
	p.removeRuleSets(listeners)
	p.removeCertificates()
	for _, failed := range p.found {
		if p.owns(failed) && creationFailed(failed) {
			p.deleteBalancer(failed, neverCreated)
		}
	}
}

func (p *planner) removeCertificates() {
	listeners, sets := p.wantedChildren()
	stays := func(name string) bool {
		return name == p.listenerCert.Name || name == p.backendCert.Name || usesCertificate(listeners, sets, name)
	}
	for _, name := range p.obsoleteCertificates(stays) {
		p.deleteCertificate(name)
	}
}
