package elb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file decides what outlives a Service, and who deletes it later.

// pins reports whether the Service itself names an EIP. Any annotation counts, since its key may be misspelt,
// but only with its whole value: tools copy the status into longer ones.
func (p *planner) pins(e model.EIP) bool {
	names := func(text string) bool {
		text = strings.TrimSpace(text)
		return strings.EqualFold(text, e.ID) || text == e.Address
	}
	for _, value := range p.snapshot.Service.Annotations {
		if names(value) {
			return true
		}
	}
	return namesEIP(p.spec, e) || slices.ContainsFunc(p.snapshot.Service.Spec.ExternalIPs, names)
}

// keepsEIP reports whether an EIP outlives its Service, by the Service's wish or along with its load balancer.
func (p *planner) keepsEIP(e model.EIP) bool {
	retained := slices.ContainsFunc(p.have.sites, func(s site) bool {
		return s.own && s.eip != nil && s.eip.ID == e.ID && (p.spec.Balancer.Retain || s.Prepaid())
	})
	return retained || p.spec.Address.KeepEIP || p.pins(e)
}

// whyEIPStays completes "stays, because" for an EIP that must not be released. It looks at every Service.
func (p *planner) whyEIPStays(e model.EIP) string {
	if e.Prepaid() {
		return "it is prepaid; unsubscribe from it in the console when it is no longer needed"
	}
	if p.pins(e) {
		return "the Service names it; it is billed until you release it"
	}
	snapshot := *p.snapshot
	if snapshot.Orphan && snapshot.Others != nil {
		// An orphan with its address in a status is deleted only on a person's order, which that status must not undo.
		snapshot.Others = func() []*corev1.Service { return withoutStatus(p.snapshot.Others()) }
	}
	if user := snapshot.OtherUser(eipHolding(e)); user != nil {
		return fmt.Sprintf("the Service %s/%s names it; it is billed until you release it", user.Namespace, user.Name)
	}
	return ""
}

func withoutStatus(services []*corev1.Service) (bare []*corev1.Service) {
	for _, service := range services {
		bare = append(bare, &corev1.Service{ObjectMeta: service.ObjectMeta, Spec: service.Spec})
	}
	return bare
}

// otherGuest returns another Service that names the load balancer by its id, or nil. It may have no listener yet.
func (p *planner) otherGuest(s *site) *corev1.Service {
	return p.snapshot.OtherUser(cloud.OwnedResource{ID: s.ID})
}

// otherUse completes "stays, because" for a load balancer that others use. It is empty if nobody does.
func (p *planner) otherUse(s *site) string {
	if len(s.others) > 0 || s.foreignPools > 0 {
		return fmt.Sprintf("it has %d listeners and %d pools that are not this Service's", len(s.others), s.foreignPools)
	}
	if guest := p.otherGuest(s); guest != nil {
		return fmt.Sprintf("the Service %s/%s names it", guest.Namespace, guest.Name)
	}
	return ""
}

// ownerGone reports whether a load balancer's owner has been deleted, and has left it to the Services that use it.
func ownerGone(lb model.Balancer) bool { return noted(lb.Description, ownerNote) == gone }

// leaveToOthers records that the owner no longer wants its load balancer. Its absence alone would not show that.
func (p *planner) leaveToOthers(s *site) {
	// One that was never adopted is marked only if a Service is there to delete it later.
	if ownerGone(s.Balancer) || s.adopting && p.otherGuest(s) == nil {
		return
	}
	description := withNote(p.snapshot.Owner.Mark(), ownerNote, gone)
	step := cloud.Step{Verb: cloud.Update, Resource: "load balancer " + s.ID, Reason: "it is left to the last Service that uses it"}
	p.add(step, func(ctx context.Context) error {
		return p.describeBalancer(ctx, p.snapshot.Owner, s.Balancer, description)
	})
}

// inherit makes a load balancer whose owner is gone the Service's own, if the Service is the last to use it.
// The marks change before anything is deleted, so that an interrupted deletion finds the rest again.
func (p *planner) inherit(s *site) {
	me := p.snapshot.Owner
	former, _ := ownerOfBalancer(s.Balancer)
	if s.own || !ownerGone(s.Balancer) || former.Cluster != me.Cluster || me.Name == "" || p.otherUse(s) != "" || p.wantsOneAgain(former) {
		return
	}
	reason := "the Service " + former.String() + " has left it to its last user"
	if e := s.eip; e != nil {
		if holder, _ := ownerOfEIP(*e); holder.UID == former.UID {
			p.have.eips = append(p.have.eips, *e)
			step := cloud.Step{Verb: cloud.Update, Resource: "EIP " + e.Address, Changes: diff{{Field: "name", To: me.ShortMark()}}, Reason: reason}
			p.add(step, func(ctx context.Context) error { return p.renameEIP(ctx, former, *e, me.ShortMark()) })
		}
	}
	s.own = true
	description, _ := p.description("", true)
	step := cloud.Step{Verb: cloud.Update, Resource: "load balancer " + s.ID, Changes: diff{{Field: "description", To: description}}, Reason: reason}
	p.add(step, func(ctx context.Context) error { return p.describeBalancer(ctx, former, s.Balancer, description) })
}

// wantsOneAgain reports whether an owner that gave up its load balancer by a change of type has changed back.
func (p *planner) wantsOneAgain(owner cloud.Owner) bool {
	return p.snapshot.Others != nil && slices.ContainsFunc(p.snapshot.Others(), func(s *corev1.Service) bool {
		return string(s.UID) == owner.UID && s.DeletionTimestamp == nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer
	})
}

// poolInTheWay returns why the cloud would refuse to delete one of the Service's pools or listeners, or nil.
func (p *planner) poolInTheWay() error {
	if protected := find(p.have.pools, func(pool pool) bool { return pool.MemberProtection }); protected != nil {
		return protectedPool(protected.Pool)
	}
	for _, s := range p.have.sites {
		for _, l := range s.mine {
			theirs, _ := p.cloud.pools.One(l.PoolID)
			if p.poolOf(l) == nil && len(theirs.Members) > 0 {
				return fmt.Errorf("listener %s forwards to pool %s, which is not this Service's, so nothing is deleted; "+
					"take the pool off the listener in the console", describe(l), theirs.ID)
			}
		}
	}
	return nil
}

func protectedBalancer(lb model.Balancer) error {
	return fmt.Errorf("load balancer %s has deletion protection (deletion_protection_enable), so nothing is deleted; "+
		"switch that off in the console, or set kubernetes.io/elb.instance-reclaim-policy: retain to keep the load balancer", lb.ID)
}

func protectedPool(pool model.Pool) error {
	return fmt.Errorf("pool %s (%s) has removal protection for its members (member_deletion_protection_enable), so nothing is deleted; "+
		"switch that off in the console", pool.ID, pool.Name)
}
