package lb

import (
	"context"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// On an existing LB, a listener's name is its mark. That holds neither a Service's name nor a consent, so only `hawser adopt` moves it.
//
// A name cannot change, and a port takes one listener. So the old listener is first pointed at a backend set of the new owner, and from
// then on all of the old owner's objects there are the new one's. The listener is replaced last, which closes its port for a moment.

// takerOf returns the digest of the Service that has taken a marked listener from its owner, or "".
func takerOf(name string, l api.Listener) string {
	uid, set := childOwner(name).UID, markedSet.FindStringSubmatch(l.BackendSet)
	if uid == "" || set == nil || set[1] == cloud.DigestOf(uid) {
		return ""
	}
	return set[1]
}

// takenBy returns the UID of the Service whose listeners this one is taking, or "".
func takenBy(b api.Balancer, uid string) (former string) {
	for name, l := range b.Listeners {
		if taker := takerOf(name, l); taker != "" && taker == cloud.DigestOf(uid) {
			former = max(former, childOwner(name).UID)
		}
	}
	return former
}

// isTakenFrom reports whether another Service is taking this one's listeners.
func isTakenFrom(b api.Balancer, uid string) bool {
	for name, l := range b.Listeners {
		if strings.Contains(name, uid) && childOwner(name).UID == uid && takerOf(name, l) != "" {
			return true
		}
	}
	return false
}

// heldPorts returns the other Services' listeners on the Service's ports.
func (p *planner) heldPorts(b api.Balancer) []string {
	return without(sortedKeys(b.Listeners), func(name string) bool {
		uid, l := childOwner(name).UID, b.Listeners[name]
		for _, asked := range p.spec.Ports {
			if int(asked.Port) == l.Port && overlap(transportOf(l), asked.Transport) != "" {
				return uid == "" || uid == p.owner.UID
			}
		}
		return true
	})
}

// adoptedListener returns the owner of a listener that `hawser adopt` gives the Service, or "".
func (p *planner) adoptedListener() string {
	b, internal := p.balancer, p.spec.Address.Internal
	for _, name := range p.heldPorts(b) {
		r := listenerResource(b, name)
		switch {
		case !p.snapshot.Adopt.Names(r, p.owner), isTakenFrom(b, r.Owner.UID):
		case !b.Private && (internal.V || internal.Invalid):
			p.block(cloud.ReasonPredecessor, "the listener %s is not moved to this Service, since its balancer is public, "+
				"and the Service has %s=%q; remove that", name, internal.Key, internal.Text)
		default:
			return r.Owner.UID
		}
	}
	return ""
}

// planListenerMarks is planMarks for an existing LB.
func (p *planner) planListenerMarks(ctx context.Context) (ends bool, err error) {
	b, former := p.balancer, p.former
	if former == "" && p.exists() {
		former = p.adoptedListener()
	}
	if former == "" {
		return false, nil
	}
	p.plan.Placement, p.plan.Lock = scopeOf(b).String(), b.ID
	p.planRepointing(b, former)
	if len(p.writes) == 0 {
		marks, err := p.remarksFor(ctx, b, cloud.TransferDigest(former), p.owner)
		p.marks, p.formerUID = marks.Steps, marks.FormerUID
		return err != nil || len(p.marks) > 0 && !p.snapshot.Preview, err
	}
	if p.snapshot.Preview {
		p.planReplacing(b, childrenOf(b, naming{owner: cloud.Owner{UID: former}, onExistingLB: true}).listeners)
	}
	return true, nil
}

// planRepointing gives each of the former owner's listeners on the Service's ports a copy of its backend set.
func (p *planner) planRepointing(b api.Balancer, former string) {
	theirs, ours := "hawser-v1_"+cloud.DigestOf(former), "hawser-v1_"+cloud.DigestOf(p.owner.UID)
	for _, name := range p.heldPorts(b) {
		l := b.Listeners[name]
		suffix, isTheirs := strings.CutPrefix(l.BackendSet, theirs)
		if childOwner(name).UID != former || !isTheirs {
			continue
		}
		set, changes := b.Sets[l.BackendSet].Writable(), cloud.Changes{{Field: "backend set", From: l.BackendSet, To: ours + suffix}}
		set.Name, l.Name, l.BackendSet = ours+suffix, name, ours+suffix
		if _, copied := b.Sets[set.Name]; !copied {
			step := cloud.Step{Verb: cloud.Create, Resource: "backend set " + set.Name, Reason: "a copy of the former owner's", MovesMark: true, Barrier: true}
			p.add(write{step: step, target: b.ID, request: func() api.Write { return api.PutSet(b.ID, set, false) }})
		}
		step := cloud.Step{Verb: cloud.Update, Resource: "listener " + name, Changes: changes, MovesMark: true, Barrier: true}
		p.add(write{step: step, target: b.ID, request: func() api.Write { return api.PutListener(b.ID, l.Writable(), true) }})
	}
}

// planReplacing deletes listeners with the former owner's name. The ordinary plan then creates the Service's own.
func (p *planner) planReplacing(b api.Balancer, listeners []string) {
	for _, name := range listeners {
		step := cloud.Step{Disruptive: true, Reason: "its name is the former owner's mark, so the port is closed until the Service's own listener is created"}
		p.deleteChild(b, api.ListenerChild, "listener", name, step)
	}
}

// planLastListeners replaces one listener at a time, and only if nothing could keep the new one from being created.
func (p *planner) planLastListeners() {
	blocked := slices.ContainsFunc(p.plan.Problems, func(problem cloud.Problem) bool { return problem.Blocking })
	old := without(p.own.listeners, func(name string) bool { return childOwner(name).UID != p.former })
	if len(p.writes) == 0 && !p.frozen && !p.handingOver() && !blocked {
		p.planReplacing(p.balancer, old[:1])
	}
}

// dropFormerSets deletes the former owner's unused backend sets. Once the listeners are gone, nothing would lead to them.
func (p *planner) dropFormerSets(b api.Balancer, former string) {
	for _, name := range sortedKeys(b.Sets) {
		used := anyValue(b.Listeners, func(l api.Listener) bool { return l.BackendSet == name })
		if strings.HasPrefix(name, "hawser-v1_"+cloud.DigestOf(former)) && !used {
			p.deleteChild(b, api.SetChild, "backend set", name, cloud.Step{})
		}
	}
}

// releaseTaken prepares the release of a Service that is still taking listeners. It reports whether that has to wait.
func (p *planner) releaseTaken(ctx context.Context, b api.Balancer) (waits bool, _ error) {
	former := takenBy(b, p.owner.UID)
	if former == "" {
		return false, nil
	}
	marks, err := p.remarksFor(ctx, b, cloud.TransferDigest(former), p.owner)
	p.marks = marks.Steps
	for _, name := range sortedKeys(b.Listeners) {
		if childOwner(name).UID == former && takerOf(name, b.Listeners[name]) == "" {
			p.deleteChild(b, api.ListenerChild, "listener", name, cloud.Step{Disruptive: true})
		}
	}
	p.dropFormerSets(b, former)
	p.plan.Lock = b.ID
	return len(p.marks)+len(p.writes) > 0, err
}
