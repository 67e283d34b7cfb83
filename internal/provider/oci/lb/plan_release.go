package lb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/mark"
)

const removeFinalizerHint = "if it is really gone, remove the Service's finalizer"

// planRelease deletes the Service's balancers of either kind, and its objects on existing LBs.
func (p *planner) planRelease(ctx context.Context) (err error) {
	if p.plan.Waiting != nil {
		return nil
	}
	if held, err := p.holdRelease(ctx); held || err != nil {
		return err
	}
	if p.checkRelease() != nil {
		// A person may have fixed the cause since the last listing.
		if err := p.refresh(ctx); err != nil {
			return err
		}
		p.found = p.candidates()
	}
	if err := p.checkRelease(); err != nil {
		return err
	}
	w, named := p.wanted(), p.namedSubnets()
	for _, b := range p.found {
		named = append(named, b.SubnetIDs()...)
		w.Attached = append(w.Attached, b.Groups...)
		p.release(b)
	}
	if placed, ok := parsePlacement(p.snapshot.Placement); ok {
		w.Compartment = placed.compartment
	}
	for _, port := range p.snapshot.Service.Spec.Ports {
		w.Targets = append(w.Targets, firewall.Target{Port: firewall.Port{Protocol: cloud.PortOf(port).Protocol, Number: int(port.NodePort)}})
	}
	// This also caches the balancer's subnets, which the plan after its deletion needs.
	w.OtherSubnets, err = p.knownSubnets(ctx, named...)
	if len(p.writes) > 0 && p.snapshot.Orphan {
		p.markGroupsFirst(w)
		return nil
	}
	// The rules go last, in a plan of their own, so that a balancer which cannot be deleted goes on serving.
	p.rulesLast = len(p.writes) > 0 && !p.nodePortsFreed()
	if p.rulesLast && !p.snapshot.Preview {
		return nil
	}
	if err == nil {
		p.rules, err = p.firewall.Plan(ctx, w)
	}
	if err != nil && len(p.writes) > 0 {
		// The balancer is billed, so delete it even if the rules cannot be planned.
		return nil
	}
	if err != nil {
		return err
	}
	p.plan.Report(p.rules.Problems...)
	for _, b := range p.found {
		groups := except(b.Groups, p.rules.Obsolete)
		if len(groups) < len(b.Groups) && !slices.ContainsFunc(p.writes, func(w *write) bool { return w.deletes && w.target == b.ID }) {
			p.add(write{
				step: cloud.Step{
					Verb: cloud.Update, Resource: "the groups of the " + b.Kind.Noun(), Reason: "the Service's own group goes",
					ID: groupsStep, Needs: []cloud.StepID{groupsStep},
				},
				target: b.ID, request: func() api.Write { return api.UpdateGroups(b.ID, groups) },
			})
		}
	}
	return nil
}

// markGroupsFirst marks an orphan's groups before its balancer is deleted, since only the balancer tells which cluster
// they belong to. Otherwise an interruption would leak them.
func (p *planner) markGroupsFirst(w firewall.Wanted) {
	p.rules = p.firewall.PlanMarks(w)
	for _, write := range p.writes {
		p.needToSend(write, firewall.StepID)
	}
}

// nodePortsFreed reports whether another Service may have the node ports by now, so that their rules must go at once.
func (p *planner) nodePortsFreed() bool {
	kind := p.snapshot.Service.Spec.Type
	return kind == corev1.ServiceTypeClusterIP || kind == corev1.ServiceTypeExternalName
}

// checkRelease refuses a release that cannot or must not finish, before its first step.
func (p *planner) checkRelease() error {
	if p.whyMissing != "" {
		return fmt.Errorf("%s; or %s", p.whyMissing, removeFinalizerHint)
	}
	if b, taken := p.markedElsewhere(p.owner.UID, p.owner.Cluster); taken && p.snapshot.Orphan {
		owner, _ := ownerOf(b)
		if owner.Unknown() {
			return fmt.Errorf("a later release of Hawser has marked the %s; delete it with that release", nameOf(b))
		}
		return fmt.Errorf("the %s is now marked for the cluster %s; delete it from there", nameOf(b), owner.Cluster)
	}
	for _, b := range p.found {
		if !p.owns(b) || len(foreignChildren(b, naming{owner: p.owner})) > 0 {
			continue
		}
		if err := cmp.Or(checkProtection(b), p.checkEphemeralIP(b)); err != nil {
			return err
		}
	}
	return nil
}

// release deletes the balancer, or only the Service's objects if others use it too.
func (p *planner) release(b api.Balancer) {
	n := p.namingOn(b)
	own := childrenOf(b, n)
	others := foreignChildren(b, n)
	if !n.onExistingLB && len(others) == 0 {
		p.deleteBalancer(b, "")
		return
	}
	p.planRemovals(b, n)
	listeners, sets := maps.Clone(b.Listeners), maps.Clone(b.Sets)
	maps.DeleteFunc(listeners, func(name string, _ api.Listener) bool { return slices.Contains(own.listeners, name) })
	maps.DeleteFunc(sets, func(name string, _ api.BackendSet) bool {
		return slices.Contains(own.sets, name) && !slices.ContainsFunc(others, func(other string) bool { return listeners[other].BackendSet == name })
	})
	for _, name := range own.certificates {
		if !usesCertificate(listeners, sets, name) {
			p.deleteChild(b, api.CertificateChild, "certificate", name, cloud.Step{Barrier: true})
		}
	}
	if n.onExistingLB {
		p.plan.Lock = b.ID
		return
	}
	p.warn(cloud.ReasonResourceKept, "the %s stays, and is billed, since it has listeners or other objects that are not the Service's: %s; "+
		"delete it when nothing needs them", nameOf(b), cloud.Summarize(others))
	// Remove the mark and the UID. Otherwise it would be an orphan for ever, and no other Service could use it.
	if len(p.writes) == 0 && !slices.ContainsFunc(b.Groups, p.firewall.Owns(p.owner.UID)) {
		kept := b.Attributes
		kept.Tags = maps.Clone(b.Tags)
		delete(kept.Tags, mark.Tag)
		if uidInName(b) != "" {
			kept.Name = "Kept when the Service " + p.owner.Namespace + "/" + p.owner.Name + " was deleted"
		}
		p.planIdentity(b, kept, cloud.Step{Barrier: true})
	}
}
