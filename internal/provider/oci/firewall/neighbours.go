package firewall

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Surroundings looks up what else uses the Service's subnets and NSGs.
type Surroundings interface {
	Services() []*corev1.Service
	// Neighbours returns other owners' listeners on a port, from the cache.
	Neighbours(ctx context.Context, on Port) ([]Neighbour, error)
	// FindNeighbours asks the cloud, and includes listeners still being created.
	FindNeighbours(ctx context.Context, on Port) ([]Neighbour, error)
	// Members names the balancers in an NSG that are not the Service's.
	Members(group string) []string
}

// Neighbour is a listener that is not the Service's.
type Neighbour struct {
	// UID is its Service's, if any.
	UID string
	// Name is used if no Service of the cluster has that UID.
	Name string
	// Lists and Groups hold the rules that apply to it.
	Lists, Groups []string
}

// service returns the other Service with that UID, or nil.
func (p *planner) service(uid string) *corev1.Service {
	if p.services == nil {
		p.services = map[string]*corev1.Service{}
		for _, service := range p.Surroundings.Services() {
			p.services[string(service.UID)] = service
		}
	}
	return p.services[uid]
}

func (p *planner) nameOf(n Neighbour) string {
	if service := p.service(n.UID); service != nil {
		return "the Service " + service.Namespace + "/" + service.Name
	}
	return n.Name
}

// exposure describes how r, in that list, would open a neighbour to clients that it did not ask for. The text completes "the rule would
// ...". written is set if the Service has such a rule already.
func (p *planner) exposure(ctx context.Context, list api.SecurityList, r rule, written bool) (string, error) {
	on := r.to()
	if p.othersCover(list.Ingress, r) && p.allAskFor(r.peer) {
		// The rule admits no new client and goes against no source range, whoever the neighbours are.
		return "", nil
	}
	if _, known := p.neighbours[on]; !known {
		listening, err := p.Surroundings.Neighbours(ctx, on)
		if err != nil {
			return "", err
		}
		p.neighbours[on] = slices.Concat(listening, p.claimedNeighbours(on))
	}
	exposed, err := p.firstExposure(ctx, slices.Concat(p.neighbours[on], p.restrictedNeighbours(list, on)), list, r, written)
	if exposed != "" || err != nil || written || p.othersCover(list.Ingress, r) {
		return exposed, err
	}
	// The rule would admit a new source, so do not rely on the cache.
	if _, known := p.freshNeighbours[on]; !known {
		p.freshNeighbours[on], err = p.Surroundings.FindNeighbours(ctx, on)
		if err != nil {
			return "", err
		}
	}
	return p.firstExposure(ctx, p.freshNeighbours[on], list, r, written)
}

// claimedNeighbours lists the Services that have claimed the port, whose listeners the cloud may not show yet.
func (p *planner) claimedNeighbours(on Port) (neighbours []Neighbour) {
	for _, c := range p.claims.others(on, p.Owner.UID) {
		if p.service(c.owner.UID) != nil {
			neighbours = append(neighbours, Neighbour{UID: c.owner.UID, Lists: c.lists})
		}
	}
	return neighbours
}

// restrictedNeighbours lists the Services, of any cluster, that enforce source ranges on the port in this list.
func (p *planner) restrictedNeighbours(list api.SecurityList, on Port) (neighbours []Neighbour) {
	for _, owner := range restrictedBy(list, on) {
		if owner.UID != p.Owner.UID {
			neighbours = append(neighbours, Neighbour{UID: owner.UID, Name: "the Service " + owner.String(), Lists: []string{list.ID}})
		}
	}
	return neighbours
}

func (p *planner) firstExposure(ctx context.Context, neighbours []Neighbour, list api.SecurityList, r rule, written bool) (string, error) {
	covered := p.othersCover(list.Ingress, r)
	for _, n := range neighbours {
		if !slices.Contains(n.Lists, list.ID) {
			continue
		}
		service := p.service(n.UID)
		if service != nil && !p.asksFor(service, r.peer) {
			return "undo the source ranges of " + p.nameOf(n) + " on the same port", nil
		}
		if covered || service != nil && (written || spec.RangesApply(service, p.config.LoadBalancer, r.protocol, r.port)) {
			continue
		}
		// The neighbour's intended clients are unknown, so it must get no new ones.
		open, err := p.admitsAlready(ctx, n, r)
		if err != nil {
			return "", err
		}
		if !open {
			return "open " + p.nameOf(n) + ", on the same port, to new clients", nil
		}
	}
	return "", nil
}

// asksFor reports whether another Service's source ranges include the peer.
func (p *planner) asksFor(service *corev1.Service, peer string) bool {
	ranges, known := p.sourceRanges[string(service.UID)]
	if !known {
		ranges = spec.RangesOf(service)
	}
	if len(ranges) > 0 {
		p.sourceRanges[string(service.UID)] = ranges
	}
	return len(ranges) == 0 || withinRanges(peer, ranges)
}

func (p *planner) allAskFor(peer string) bool {
	return !slices.ContainsFunc(p.Surroundings.Services(), func(other *corev1.Service) bool { return !p.asksFor(other, peer) })
}

func (p *planner) admitsAlready(ctx context.Context, n Neighbour, r rule) (bool, error) {
	for _, id := range n.Lists {
		if l, known := p.lists.One(id); known && p.othersCover(l.Ingress, r) {
			return true, nil
		}
	}
	for _, id := range n.Groups {
		rules, err := p.readableRules(ctx, id, time.Now().Add(-TrustedFor), false)
		if err != nil && !api.Hidden(err) {
			return false, err
		}
		if p.othersCover(rules, r) {
			return true, nil
		}
	}
	return false, nil
}

func (p *planner) othersCover(rules []api.Rule, r rule) bool {
	return slices.ContainsFunc(rules, func(w api.Rule) bool { return covers(w, r) && !p.owns(w) })
}
