package lb

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// Neighbours are other balancers that listen on the same port. They may share security rules with the Service's.

// anyPort marks an NLB listener for all ports.
const anyPort = 0

// surroundings implements [firewall.Surroundings].
type surroundings struct{ *planner }

func (s surroundings) Services() []*corev1.Service { return s.others() }

func (p *planner) others() []*corev1.Service {
	if p.snapshot.Others == nil {
		return nil
	}
	return p.snapshot.Others()
}

func (s surroundings) Members(group string) (names []string) {
	for _, b := range s.cache.Find(mirror.Under(group)) {
		if !s.owns(b) && b.State != api.Deleting {
			names = append(names, describeBalancer(b))
		}
	}
	return names
}

func describeBalancer(b api.Balancer) string {
	return "the " + b.Kind.Noun() + " " + cmp.Or(b.Name, b.ID)
}

func (s surroundings) Neighbours(ctx context.Context, on firewall.Port) (neighbours []firewall.Neighbour, _ error) {
	for _, b := range slices.Concat(s.cache.Find(portKey(on.Number)), s.cache.Find(portKey(anyPort))) {
		for _, name := range sortedKeys(b.Listeners) {
			uid := serviceOf(b, name)
			beingTaken := s.taking != nil && b.ID == s.balancer.ID
			if uid == s.owner.UID || beingTaken || !answers(b, b.Listeners[name], on) || creationFailed(b) {
				continue
			}
			lists, err := s.listsOf(ctx, b)
			if err != nil {
				return nil, err
			}
			label := "the listener " + name + " of " + describeBalancer(b)
			neighbours = append(neighbours, firewall.Neighbour{UID: uid, Name: label, Lists: lists, Groups: b.Groups})
		}
	}
	return neighbours, nil
}

// answers reports whether a listener takes traffic to the port. An LB's listener serves every family that the LB has.
func answers(b api.Balancer, l api.Listener, on firewall.Port) bool {
	if l.Port != on.Number && l.Port != anyPort {
		return false
	}
	if b.Kind == api.LB {
		return on.Protocol == corev1.ProtocolTCP && (!on.IPv6 || b.IPMode == api.IPv6)
	}
	single := l.Protocol == spec.TCP || l.Protocol == spec.UDP
	return (l.IPVersion == api.IPv6) == on.IPv6 && (!single || l.Protocol == string(on.Protocol))
}

func serviceOf(b api.Balancer, listener string) string {
	if !oracleChild.MatchString(listener) {
		return childOwner(listener).UID
	}
	if owner, marked := ownerOf(b); marked {
		return owner.UID
	}
	return uidInName(b)
}

// listsOf returns the security lists of a balancer's readable subnets.
func (s surroundings) listsOf(ctx context.Context, b api.Balancer) (lists []string, _ error) {
	for _, id := range b.SubnetIDs() {
		subnet, err := s.subnets.Get(ctx, id, time.Time{})
		if cloud.Ignore(err, cloud.Forbidden) != nil {
			return nil, err
		}
		lists = append(lists, subnet.SecurityLists...)
	}
	return lists, nil
}

func (s surroundings) FindNeighbours(ctx context.Context, on firewall.Port) ([]firewall.Neighbour, error) {
	if err := s.relist(ctx); err != nil {
		return nil, err
	}
	var arriving []firewall.Neighbour
	for _, service := range s.Services() {
		if !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return int(port.Port) == on.Number }) {
			continue
		}
		busy, err := s.busyBalancersOf(ctx, service, on)
		if err != nil {
			return nil, err
		}
		for _, b := range busy {
			lists, err := s.listsOf(ctx, b)
			if err != nil {
				return nil, err
			}
			arriving = append(arriving, firewall.Neighbour{UID: string(service.UID), Lists: lists, Groups: b.Groups})
		}
	}
	listening, err := s.Neighbours(ctx, on)
	return slices.Concat(listening, arriving), err
}

// busyBalancersOf returns another Service's balancers on which an earlier leader may be creating a listener for the port.
// It lists them first, which a controller that has just started may not have done yet.
func (s surroundings) busyBalancersOf(ctx context.Context, service *corev1.Service, on firewall.Port) (busy []api.Balancer, _ error) {
	other := &planner{
		Balancers: s.Balancers, spec: s.parse(service),
		snapshot: &cloud.Snapshot{Service: service},
		naming:   naming{owner: cloud.Owner{UID: string(service.UID), Namespace: service.Namespace, Name: service.Name}},
	}
	if err := other.findNamed(ctx); err != nil {
		return nil, err
	}
	if err := s.cache.SyncEach(ctx, other.scopes(), time.Time{}); err != nil {
		return nil, err
	}
	for _, b := range other.candidates() {
		listens := anyValue(b.Listeners, func(l api.Listener) bool { return answers(b, l, on) })
		if len(other.spec.Access.Ranges) == 0 || listens {
			continue
		}
		if s.mayHaveUnknownWork(b) {
			requests, err := s.client.WorkRequests(ctx, b.ID)
			if cloud.Ignore(err, cloud.Forbidden) != nil {
				return nil, err
			}
			if slices.ContainsFunc(requests, func(w api.WorkRequest) bool { return !w.Ended() }) {
				busy = append(busy, b)
				continue
			}
		}
		// The firewall's claims cover the work requests that this process sent. Those found in the cloud have no UID.
		if isBusy(b) || slices.ContainsFunc(s.tracker.pending(b.ID), func(w workRequest) bool { return w.uid == "" }) {
			busy = append(busy, b)
		}
	}
	return busy, nil
}
