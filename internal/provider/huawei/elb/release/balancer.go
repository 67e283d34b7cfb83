package release

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
)

func (p *planner) releaseBalancer(lb *state.ObservedBalancer, retain bool) {
	if !lb.Owned {
		return
	}
	resource := "load balancer " + lb.ID
	switch use := p.otherUse(lb); {
	case retain || lb.Prepaid():
		kept := mark.HandedToUser(p.Owner)
		if retain {
			kept = p.keptAs()
		}
		if lb.Prepaid() {
			p.kept("%s stays, because it is prepaid, and so does its address; unsubscribe from it in the console when it is no longer needed", resource)
		}
		p.add(cloud.Step{Verb: cloud.Update, Resource: resource, Reason: "it is kept without Hawser's mark, and billed until you delete it"},
			diff.RemarkBalancer{Owner: p.Owner, Balancer: lb.Balancer, Description: kept.Description(p.Owner, lb.Description)})
	case use != "":
		p.Reread = true
		p.kept("%s and its address stay, because %s; "+
			"the last Service of this cluster that uses it deletes it, and otherwise do that in the console", resource, use)
		if p.Release {
			p.leaveToOthers(lb)
		}
	case lb.DeletionProtection && p.Release:
		p.Failure = fmt.Errorf("%s has deletion protection (deletion_protection_enable), so nothing is deleted; "+
			"switch that off in the console, or set kubernetes.io/elb.instance-reclaim-policy: retain to keep the load balancer", resource)
	case lb.DeletionProtection:
		p.kept("%s is not needed, but has deletion protection; switch that off in the console", resource)
	default:
		if e := lb.EIP; e != nil && !p.have.OwnsEIP(e) && !p.Spec.NamesEIP(*e) {
			p.kept("EIP %s stays, because nothing proves that it was allocated for this Service; it is billed until you release it", e.Address)
		}
		p.add(cloud.Step{Verb: cloud.Delete, Resource: resource, Billed: true}, diff.DeleteBalancer{Balancer: lb.Balancer})
	}
}

// otherUser returns another Service that names the load balancer by id, even without a listener, or nil.
func (p *planner) otherUser(lb *state.ObservedBalancer) *corev1.Service {
	return p.OtherUser(cloud.OwnedResource{ID: lb.ID})
}

// otherUse completes "stays, because" for a load balancer that others use. It is empty if nobody does.
func (p *planner) otherUse(lb *state.ObservedBalancer) string {
	if len(lb.OtherListeners) > 0 || lb.OtherPools > 0 {
		return fmt.Sprintf("it has %d listeners and %d pools that are not this Service's", len(lb.OtherListeners), lb.OtherPools)
	}
	if user := p.otherUser(lb); user != nil {
		return fmt.Sprintf("the Service %s/%s names it", user.Namespace, user.Name)
	}
	return ""
}

// leaveToOthers records that the owner has given up its load balancer, which its absence alone would not prove.
func (p *planner) leaveToOthers(lb *state.ObservedBalancer) {
	// One that was never adopted gets a mark only if a Service is there to delete it later.
	if mark.OwnerGone(lb.Description) || lb.Adopting && p.otherUser(lb) == nil {
		return
	}
	p.add(cloud.Step{Verb: cloud.Update, Resource: "load balancer " + lb.ID, Reason: "it is left to the last Service that uses it"},
		diff.RemarkBalancer{Owner: p.Owner, Balancer: lb.Balancer, Description: mark.Owner.AddTo(p.Owner.Mark(), mark.Gone)})
}

// inherit takes over a load balancer that its owner has given up, if the Service is its last user. The marks change
// first, so that an interrupted deletion finds the rest again.
func (p *planner) inherit(lb *state.ObservedBalancer) {
	former := mark.OnBalancer(lb.Balancer).Owner
	leftToUs := !lb.Owned && mark.OwnerGone(lb.Description) && former.Cluster == p.Owner.Cluster && p.Owner.Name != ""
	if !leftToUs || p.otherUse(lb) != "" || p.wantsOneAgain(former) {
		return
	}
	reason := "the Service " + former.String() + " has left it to its last user"
	if e := lb.EIP; e != nil && mark.OnEIP(*e).UID == former.UID {
		p.have.EIPs = append(p.have.EIPs, *e)
		p.addChange(diff.Rename(former, *e, p.Owner.ShortMark(), reason))
	}
	lb.Owned = true
	description := mark.Description(p.Owner, p.Keep(p.have.EIPs))
	changes := cloud.Changes{{Field: "description", To: description}}
	p.add(cloud.Step{Verb: cloud.Update, Resource: "load balancer " + lb.ID, Changes: changes, Reason: reason},
		diff.RemarkBalancer{Owner: former, Balancer: lb.Balancer, Description: description})
}

// wantsOneAgain reports whether an owner that gave up its load balancer by a change of type has changed back.
func (p *planner) wantsOneAgain(owner cloud.Owner) bool {
	return p.Others != nil && slices.ContainsFunc(p.Others(), func(s *corev1.Service) bool {
		return string(s.UID) == owner.UID && s.DeletionTimestamp == nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer
	})
}
