package observe

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file finds the EIPs and load balancers that have outlived their Services.

func keptKey(label string) mirror.Key { return mirror.Key("kept/" + label) }

func keptKeys(note mark.Kept, isKept bool) []mirror.Key {
	if !isKept {
		return nil
	}
	return []mirror.Key{keptKey(note.Label)}
}

func newestFirst(a, b cloud.OwnedResource) int {
	return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID))
}

// KeptEIP reads what an EIP says of the Service that has kept it.
func (p *Project) KeptEIP(e model.EIP) (state.KeptEIP, bool) {
	note, isKept := mark.KeptOnEIP(e, p.API.Capabilities())
	return state.KeptEIP{EIP: e, Note: note, Summary: SummarizeEIP(e)}, isKept
}

func (p *Project) keptBalancer(s Service, lb model.Balancer) (state.KeptBalancer, bool) {
	note, isKept := mark.KeptOnBalancer(lb)
	if !isKept {
		return state.KeptBalancer{}, false
	}
	return state.KeptBalancer{ObservedBalancer: p.observeBalancer(s, lb, false), Note: note, Summary: p.summarizeBalancer(lb)}, true
}

// Refresh returns a kept load balancer with the EIP that the cache shows by now.
func (p *Project) Refresh(s Service, kept state.KeptBalancer) state.KeptBalancer {
	kept.ObservedBalancer = p.observeBalancer(s, kept.Balancer, false)
	return kept
}

func (p *Project) observeKept(s Service, have *state.Observed) (kept state.Kept) {
	for _, label := range mark.Labels(s.Owner) {
		for _, e := range p.EIPs.Find(keptKey(label)) {
			// A deleted load balancer lets its EIP go a moment later.
			letGo := e.Status == "ELB" && len(p.boundTo(e)) == 0
			own := have.BoundEIP() != nil && have.BoundEIP().ID == e.ID
			if found, ok := p.KeptEIP(e); ok && (!e.Bound() || own || letGo && found.Note.Cluster != "") {
				kept.EIPs = append(kept.EIPs, found)
			}
		}
		for _, lb := range p.Balancers.Find(keptKey(label)) {
			if found, ok := p.keptBalancer(s, lb); ok {
				kept.Balancers = append(kept.Balancers, found)
			}
		}
	}
	slices.SortFunc(kept.EIPs, func(a, b state.KeptEIP) int { return newestFirst(a.Summary, b.Summary) })
	slices.SortFunc(kept.Balancers, func(a, b state.KeptBalancer) int { return newestFirst(a.Summary, b.Summary) })
	if s.CleaningUp != nil && len(have.Balancers) == 0 {
		kept.Coming = slices.ContainsFunc(p.Balancers.Find(serviceKey(s.Owner)), func(lb model.Balancer) bool {
			return mark.KeepIn(lb.Description) != "" && s.CleaningUp(mark.OnBalancer(lb).UID)
		})
	}
	return kept
}

// KeptToAdopt returns what `hawser adopt` names, as [Project.KeptNamed] does.
func (p *Project) KeptToAdopt(s Service) (balancers []state.KeptBalancer, eips []state.KeptEIP) {
	if s.Adopt == nil || s.Adopt.ID == "" {
		return nil, nil
	}
	return p.KeptNamed(s, s.Adopt.ID)
}

// KeptNamed returns the kept load balancers, or else the kept EIP, with that id or address.
// It looks at every load balancer and EIP.
func (p *Project) KeptNamed(s Service, reference string) (balancers []state.KeptBalancer, eips []state.KeptEIP) {
	for _, lb := range all(p.Balancers.Store) {
		if found, ok := p.keptBalancer(s, lb); ok && slices.Contains(found.Summary.Names(), reference) {
			balancers = append(balancers, found)
		}
	}
	for _, e := range all(p.EIPs) {
		if found, ok := p.KeptEIP(e); ok && len(balancers) == 0 && slices.Contains(found.Summary.Names(), reference) {
			eips = append(eips, found)
		}
	}
	return balancers, eips
}

func all[T model.Object](store *mirror.Store[T]) (objects []T) {
	store.Each(func(object T) { objects = append(objects, object) })
	return objects
}

// rereadKept refreshes what the Service may be about to take.
func (p *Project) rereadKept(ctx context.Context, s Service, have *state.Observed) error {
	if s.Release {
		return nil
	}
	balancers, eips := p.KeptToAdopt(s)
	var balancerIDs, eipIDs []string
	for _, lb := range have.Kept.Balancers {
		if !have.HasBalancerOrListener() || lb.Note.ForService(s.Owner) {
			balancers = append(balancers, lb)
		}
	}
	for _, lb := range balancers {
		balancerIDs, eipIDs = append(balancerIDs, lb.ID), append(eipIDs, lb.Summary.Parts...)
	}
	for _, e := range have.Kept.EIPs {
		if e.Note.ForService(s.Owner) || e.Note.Namespace != "" && have.BoundEIP() == nil {
			eips = append(eips, e)
		}
	}
	return cmp.Or(rereadAll(ctx, p.Balancers.Store, balancerIDs), rereadAll(ctx, p.EIPs, append(eipIDs, model.IDs(eips)...)))
}

// KeptResources implements [cloud.KeptLister].
func (p *Project) KeptResources(ctx context.Context, cluster string, notBefore time.Time) (kept []cloud.OwnedResource, err error) {
	if err := p.Listings.AwaitAll(ctx, notBefore); err != nil {
		return nil, err
	}
	add := func(r cloud.OwnedResource, note mark.Kept) {
		r.Owner = note.Owner()
		if note.InCluster(cluster) {
			r.Owner.Cluster = cluster
		} else {
			r.Owner.Digest = note.Cluster
		}
		kept = append(kept, r)
	}
	for _, lb := range all(p.Balancers.Store) {
		if note, ok := mark.KeptOnBalancer(lb); ok && len(p.Listeners.Find(mirror.Under(lb.ID))) == 0 {
			add(p.summarizeBalancer(lb), note)
		}
	}
	for _, e := range all(p.EIPs) {
		if found, ok := p.KeptEIP(e); ok && !e.Bound() {
			add(found.Summary, found.Note)
		}
	}
	slices.SortFunc(kept, newestFirst)
	return kept, nil
}
