// Package release decides what is deleted, what is handed to the user, and what is left to another Service.
// It touches only what carries the Service's mark or is being adopted, and reads no setting but those that keep something.
package release

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

type planner struct {
	observe.Service
	*state.Draft
	have    *state.Observed
	changes []diff.Change
}

// All plans the deletion of a Service's load balancer. Problems go into draft.
func All(s observe.Service, have *state.Observed, draft *state.Draft) []diff.Change {
	p := &planner{Service: s, Draft: draft, have: have}
	if s.Orphan {
		p.recallRetainPolicy()
	}
	p.Report(have.SameNameWarnings()...)
	for i := range have.Balancers {
		p.inherit(&have.Balancers[i])
	}
	if e := have.AdoptedEIP; e != nil && !p.keepsEIP(*e) {
		p.addChange(diff.AdoptEIP(s.Owner, *e))
	}
	for _, change := range diff.AdoptIPGroups(s.Owner, have) {
		p.addChange(change)
	}
	// The note to keep an EIP is deleted with the listeners or the load balancer. So kept EIPs and an orphan's go
	// first, or nothing would tell after an interruption.
	var later []model.EIP
	for _, e := range have.EIPs {
		switch {
		case p.keepsEIP(e):
			p.keepEIP(e)
		case s.Orphan:
			p.releaseEIP(e)
		default:
			later = append(later, e)
		}
	}
	for _, lb := range have.Balancers {
		p.Lock = lb.ID
		if lb.Busy() {
			p.Waiting = observe.WaitFor(lb.BusyWith())
		}
		for _, l := range lb.OwnListeners {
			p.changes = append(p.changes, diff.Close(have, l, ""))
		}
	}
	p.deleteUnusedPools(nil)
	for i := range have.Balancers {
		p.releaseBalancer(&have.Balancers[i], s.Spec.Balancer.Retain && i == 0)
	}
	for _, e := range later {
		p.releaseEIP(e)
	}
	p.deleteAttachments(nil)
	p.Failure = cmp.Or(p.Failure, p.poolInTheWay())
	if p.Failure != nil {
		// The first steps alone would leave a load balancer that is billed and serves nobody.
		p.Reread = true
		return nil
	}
	return p.changes
}

// Unwanted plans the removal of what a live Service no longer needs. These changes go last.
func Unwanted(s observe.Service, have *state.Observed, want *state.Desired, draft *state.Draft) []diff.Change {
	p := &planner{Service: s, Draft: draft, have: have}
	p.deleteUnusedPools(want.Keep)
	for i, lb := range have.Balancers {
		switch {
		case i == 0 || want.Keep.Has(lb.ID):
		case have.Transfer().From != "":
			p.releaseReplaced(&lb)
		default:
			p.releaseBalancer(&lb, false)
		}
	}
	usesOwnEIP := want.EIP != nil && have.OwnsEIP(want.EIP.Existing)
	for _, e := range have.EIPs {
		// Any other EIP beside the one in use is a spare, which nobody counts on.
		givenUp := s.Spec.Address.Private || want.TakesKeptEIP || have.Transfer().From != "" && slices.Contains(s.Published(), model.Addr(e.Address))
		switch unbound := want.Unpublish.EIP; {
		case e.Bound() && (unbound == nil || unbound.ID != e.ID) || want.Keep.Has(e.ID):
		case givenUp && p.keepsFormerEIP(e):
			p.unmarkEIP(e)
		case s.Spec.Address.KeepEIP && !usesOwnEIP:
			p.unmarkEIP(e)
		default:
			p.deleteEIP(e)
		}
	}
	p.deleteAttachments(want.Keep)
	return p.changes
}

// addChange makes the change wait for every earlier one, since nothing may be deleted or given away after a failure.
func (p *planner) addChange(change diff.Change) {
	change.Barrier = true
	p.changes = append(p.changes, change)
}

func (p *planner) add(step cloud.Step, w diff.Write) { p.addChange(diff.Change{Step: step, Write: w}) }

func (p *planner) kept(format string, args ...any) { p.Warn(cloud.ReasonResourceKept, format, args...) }

// recallRetainPolicy reads from the cloud what a Service that is gone had asked to keep.
func (p *planner) recallRetainPolicy() {
	for _, lb := range p.have.Balancers {
		descriptions := model.Texts(lb.OwnListeners, func(l model.Listener) string { return l.Description })
		if lb.Owned {
			descriptions = append(descriptions, lb.Description)
		}
		for _, pool := range p.have.Pools {
			descriptions = append(descriptions, pool.Description)
		}
		for _, description := range descriptions {
			switch mark.KeepIn(description) {
			case mark.KeepAll:
				p.Spec.Balancer.Retain = true
			case mark.KeepEIP:
				p.Spec.Address.KeepEIP = true
			}
		}
	}
}

// deleteUnusedPools leaves a pool in use to go with its listener.
func (p *planner) deleteUnusedPools(keep sets.Set[string]) {
	for _, pool := range p.have.Pools {
		if !p.have.PoolInUse(pool.ID) && !keep.Has(pool.ID) {
			p.add(cloud.Step{Verb: cloud.Delete, Resource: "pool " + pool.Name, Reason: "no listener uses it"}, diff.DeletePool{ObservedPool: pool})
		}
	}
}

func (p *planner) poolInTheWay() error {
	for _, pool := range p.have.Pools {
		if err := pool.CheckDeletable(); err != nil {
			return err
		}
	}
	for _, l := range p.have.ForeignTargets {
		return fmt.Errorf("listener %s forwards to pool %s, which is not this Service's, so nothing is deleted; "+
			"take the pool off the listener in the console", l.Label(), l.PoolID)
	}
	return nil
}

// deleteAttachments deletes IP groups and certificates, after the changes that take them off the listeners.
func (p *planner) deleteAttachments(keep sets.Set[string]) {
	for _, g := range p.have.IPGroups {
		if !keep.Has(g.ID) {
			p.deleteAttachment("IP group", g.ID, diff.DeleteIPGroup{IPGroup: g})
		}
	}
	for _, c := range p.have.Certificates {
		// For a Service that stays, the diff has deleted those that were unused from the start.
		if !keep.Has(c.ID) && (p.Release || len(p.have.UsedBy[c.ID]) > 0) {
			p.deleteAttachment("certificate", c.ID, diff.DeleteCertificate{Certificate: c})
		}
	}
}

func (p *planner) deleteAttachment(kind, id string, w diff.Write) {
	for _, user := range p.have.UsedBy[id] {
		if !slices.ContainsFunc(p.have.Balancers, func(lb state.ObservedBalancer) bool { return model.ByID(lb.OwnListeners, user.ID) != nil }) {
			// No later plan would notice if that listener is gone already.
			p.Reread = p.Reread || p.Release
			p.kept("%s %s stays, because listener %s, which is not this Service's, uses it; delete it when it is no longer needed", kind, id, user.ID)
			return
		}
	}
	p.add(cloud.Step{Verb: cloud.Delete, Resource: kind + " " + id}, w)
}
