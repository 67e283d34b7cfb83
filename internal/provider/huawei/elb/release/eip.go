package release

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// keepsEIP reports whether an EIP outlives its Service, on request or along with its load balancer.
func (p *planner) keepsEIP(e model.EIP) bool {
	withBalancer := slices.ContainsFunc(p.have.Balancers, func(lb state.ObservedBalancer) bool {
		return lb.Owned && lb.EIP != nil && lb.EIP.ID == e.ID && (p.Spec.Balancer.Retain || lb.Prepaid())
	})
	return withBalancer || p.Spec.Address.KeepEIP || p.Pins(e)
}

// keepsFormerEIP reports whether a Service that has become private, or got another address, leaves its EIP allocated.
// The key that named the EIP had to be removed, so only the status still shows that the user counts on it.
func (p *planner) keepsFormerEIP(e model.EIP) bool {
	named := p.Snapshot.Placement == state.EIPPlacement+e.ID && !p.have.OnExistingLB()
	return named || p.Spec.Address.KeepEIP || p.Spec.Balancer.Retain
}

// whyEIPStays completes "stays, because" for an EIP that must not be released. It looks at every Service.
func (p *planner) whyEIPStays(e model.EIP) string {
	if e.Prepaid() {
		return "it is prepaid; unsubscribe from it in the console when it is no longer needed"
	}
	if p.Pins(e) {
		return "the Service names it; it is billed until you release it"
	}
	snapshot := *p.Snapshot
	if p.Orphan && p.Others != nil {
		// Only a person can order the deletion of an orphan whose address is in a Service's status, so ignore the
		// status.
		snapshot.Others = func() (withoutStatus []*corev1.Service) {
			for _, service := range p.Others() {
				withoutStatus = append(withoutStatus, &corev1.Service{ObjectMeta: service.ObjectMeta, Spec: service.Spec})
			}
			return withoutStatus
		}
	}
	if user := snapshot.OtherUser(observe.SummarizeEIP(e)); user != nil {
		return fmt.Sprintf("the Service %s/%s names it; it is billed until you release it", user.Namespace, user.Name)
	}
	return ""
}

func (p *planner) balancerOf(e model.EIP) *state.ObservedBalancer {
	lb := model.Find(p.have.Balancers, func(lb state.ObservedBalancer) bool { return lb.EIP != nil && lb.EIP.ID == e.ID })
	if named := p.have.BoundTo[e.ID]; lb == nil && named != nil && named.ID == p.Spec.Balancer.ID.V {
		// The Service has no listeners left on the load balancer that it names.
		return named
	}
	return lb
}

// keepEIP hands an EIP to the user. It comes off an existing load balancer first, while the mark still proves whose it is.
func (p *planner) keepEIP(e model.EIP) {
	if lb := p.balancerOf(e); lb != nil && !lb.Owned && p.nextOwner(e, lb) == nil {
		p.unbindFromExisting(e, lb)
	}
	if !mark.OnEIP(e).Present {
		return
	}
	if p.Pins(e) && !p.Spec.Address.KeepEIP && !p.Spec.Balancer.Retain {
		p.reportKeptEIP(e, p.whyEIPStays(e))
	}
	p.unmarkEIP(e)
}

func (p *planner) releaseEIP(e model.EIP) {
	switch lb := p.balancerOf(e); {
	case lb != nil && !lb.Owned:
		p.releaseFromExisting(e, lb)
	case lb != nil && p.otherUse(lb) != "":
		// It stays with its load balancer.
	case lb == nil && p.Orphan && len(p.have.Balancers) == 0 && p.whyEIPStays(e) == "":
		p.kept("EIP %s stays, because nothing is left that says whether its Service asked to keep it; release it in the console", e.Address)
	case lb == nil && e.Status == "ELB" && p.have.BoundTo[e.ID] == nil:
		p.Waiting = observe.WaitFor("EIP " + e.Address + " to be let go by a load balancer that no longer exists")
	case lb == nil && e.Bound():
		p.reportKeptEIP(e, "it is bound to something else; release it when it is no longer needed")
		p.unmarkEIP(e)
	case lb != nil && p.Orphan && p.whyEIPStays(e) == "":
		// An orphan's load balancer is deleted only afterwards.
		p.unbind(e, lb)
		p.deleteEIP(e)
	default:
		p.deleteEIP(e)
	}
}

func (p *planner) releaseFromExisting(e model.EIP, lb *state.ObservedBalancer) {
	switch next := p.nextOwner(e, lb); {
	case next != nil:
		p.addChange(diff.Rename(p.Owner, e, next.ShortMark(), "the Service "+next.String()+" has published this address too, and takes it over"))
	case p.unbindFromExisting(e, lb):
		p.deleteEIP(e)
	default:
		p.unmarkEIP(e)
	}
}

// nextOwner returns another Service that answers on the EIP, or nil.
func (p *planner) nextOwner(e model.EIP, lb *state.ObservedBalancer) *cloud.Owner {
	for _, l := range lb.OtherListeners {
		if m := mark.OnListener(l); m.Present && !m.Unknown() {
			return &m.Owner
		}
	}
	user := p.otherUser(lb)
	if user == nil || observe.SummarizeEIP(e).NamedBy(user) == "" {
		return nil
	}
	return &cloud.Owner{Cluster: p.Owner.Cluster, UID: string(user.UID), Namespace: user.Namespace, Name: user.Name}
}

// previousListenerName matches the previous controller's listener names.
var previousListenerName = regexp.MustCompile(`^([a-z0-9-]+|kube_service_.+)_(TCP|UDP|HTTP|TERMINATED_HTTPS)_\d+$`)

// unbindFromExisting takes the Service's EIP off someone else's load balancer if it may, and reports whether it does.
func (p *planner) unbindFromExisting(e model.EIP, lb *state.ObservedBalancer) bool {
	const stays = "EIP %s stays bound, because %s; release it when it is no longer needed"
	user := model.Find(lb.OtherListeners, func(l model.Listener) bool {
		return previousListenerName.MatchString(l.Name) || mark.OnListener(l).Unknown()
	})
	switch {
	case user != nil:
		p.kept(stays, e.Address, "listener "+user.Name+" seems to serve another Service on it")
		return false
	case mark.OnBalancer(lb.Balancer).Unknown():
		p.kept(stays, e.Address, "a later release of Hawser has marked its load balancer")
		return false
	}
	p.unbind(e, lb)
	return true
}

func (p *planner) unbind(e model.EIP, lb *state.ObservedBalancer) { p.addChange(diff.Unbind(e, lb)) }

// deleteEIP hands the EIP to the user instead if it must stay.
func (p *planner) deleteEIP(e model.EIP) {
	if why := p.whyEIPStays(e); why != "" {
		p.reportKeptEIP(e, why)
		p.unmarkEIP(e)
		return
	}
	p.add(cloud.Step{Verb: cloud.Delete, Resource: "EIP " + e.Address, Billed: true}, diff.DeleteEIP{EIP: e})
}

func (p *planner) reportKeptEIP(e model.EIP, why string) {
	p.WarnOnce(cloud.ReasonResourceKept, "EIP %s stays, because %s", e.Address, why)
}

// unmarkEIP hands an EIP to the user.
func (p *planner) unmarkEIP(e model.EIP) {
	p.addChange(diff.Rename(p.Owner, e, p.keptAs().EIPName(), "it is kept, and billed until you release it"))
}

// keptAs reserves for nobody what a Service keeps when it gets another address, or it would take that back.
// Other namespaces may not name it all the same.
func (p *planner) keptAs() mark.Kept {
	if !p.Orphan && (p.Spec.Address.KeepEIP || p.Spec.Balancer.Retain) {
		return cmp.Or(p.KeptAs, mark.KeptForNamespace(p.Owner, cloud.NamespaceID{}))
	}
	return mark.HandedToUser(p.Owner)
}
