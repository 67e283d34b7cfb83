// Package adopt gives this cluster's Services the load balancers of other Services, for `hawser adopt`.
// It only moves the marks. The controller then moves the members, and applies the Service's settings like an edit.
package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cli/plan"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/service"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/parallel"
)

// Request says what to adopt. An empty Namespace or Name matches all Services.
type Request struct {
	cloud.Adoption
	Namespace, Name string
}

// Plan finds what the Services would adopt. It writes nothing.
func Plan(ctx context.Context, v *view.View, request Request) (*Report, error) {
	services, err := v.Select(request.Namespace, request.Name)
	if err != nil {
		return nil, err
	}
	services = slices.DeleteFunc(services, func(s *corev1.Service) bool { return service.ActionOf(v.Options, s) != service.Serve })
	if request.Name != "" && len(services) == 0 {
		return nil, fmt.Errorf("%s/%s is no LoadBalancer Service of this controller, or is being deleted", request.Namespace, request.Name)
	}
	own, theirs, err := listOwned(ctx, v, request.Cluster)
	if err != nil {
		return nil, err
	}
	moves, err := parallel.Map(ctx, services, func(s *corev1.Service) (Move, error) {
		return Move{Service: plan.OfService(ctx, v, s, &request.Adoption), service: s}, nil
	})
	if err != nil {
		return nil, err
	}
	report := &Report{Services: []Move{}, Unmatched: []Unmatched{}, request: request}
	for _, move := range moves {
		move.State = request.stateOf(move, own, theirs)
		if move.State != NotFound || request.Name != "" {
			report.Services = append(report.Services, move)
		}
	}
	report.Unmatched = append(report.Unmatched, request.unmatched(theirs, services)...)
	if len(report.Unmatched) == 0 && report.Count(NotFound) == len(report.Services) {
		return nil, request.notFound()
	}
	return report, ctx.Err()
}

// listOwned returns the resources of this cluster, and those of the other one if there is one.
func listOwned(ctx context.Context, v *view.View, other string) (own, theirs []cloud.OwnedResource, err error) {
	if extender, ok := v.Balancers.(cloud.ScopeExtender); ok {
		err = extender.ExtendScope(ctx, v.Services(), time.Time{})
	}
	if err == nil {
		own, err = v.Balancers.OwnedResources(ctx, v.ClusterID, time.Time{})
	}
	if err == nil && other != "" {
		theirs, err = v.Balancers.OwnedResources(ctx, other, time.Time{})
	}
	if err != nil {
		return nil, nil, fmt.Errorf("listing load balancers: %w", err)
	}
	// What has no address, such as a security group rule for the other cluster's nodes, cannot be adopted by itself.
	return own, slices.DeleteFunc(theirs, func(r cloud.OwnedResource) bool { return len(r.Addresses) == 0 }), nil
}

func (r Request) stateOf(move Move, own, theirs []cloud.OwnedResource) State {
	me := cloud.Owner{UID: string(move.service.UID), Namespace: move.Namespace, Name: move.Name}
	waiting := slices.ContainsFunc(theirs, func(o cloud.OwnedResource) bool { return o.Owner.UID != me.UID && r.Names(o, me) })
	adopted := slices.ContainsFunc(own, func(o cloud.OwnedResource) bool {
		return o.Owner.UID == me.UID && (slices.Contains(o.Names(), r.ID) || r.ID == "" && o.Transfer.From != "")
	})
	adopted = adopted || slices.ContainsFunc(move.Problems, func(p cloud.Problem) bool { return p.Reason == cloud.ReasonReserved })
	blocked := slices.ContainsFunc(move.Problems, func(p cloud.Problem) bool { return p.Blocking || p.Reason == cloud.ReasonPaused })
	switch {
	case move.Error != "":
		return Failed
	case slices.ContainsFunc(move.Steps, movesMark):
		return Planned
	case adopted && !waiting:
		return AlreadyAdopted
	case waiting, r.ID != "" && (blocked || move.Waiting != ""):
		return Blocked
	}
	return NotFound
}

func movesMark(step cloud.Step) bool { return step.MovesMark }

// unmatched returns the other cluster's resources that no Service here has the name for.
func (r Request) unmatched(theirs []cloud.OwnedResource, services []*corev1.Service) (found []Unmatched) {
	for _, resource := range theirs {
		owner := resource.Owner
		hasName := func(s *corev1.Service) bool { return s.Namespace == owner.Namespace && s.Name == owner.Name }
		inScope := r.Name == "" && (r.Namespace == "" || r.Namespace == owner.Namespace)
		// A short mark has no name. It is on a part of a load balancer that is listed too.
		if inScope && owner.Name != "" && !slices.ContainsFunc(services, hasName) {
			found = append(found, Unmatched{Namespace: owner.Namespace, Name: owner.Name, OwnedResource: resource})
		}
	}
	slices.SortStableFunc(found, func(a, b Unmatched) int { return strings.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name) })
	return found
}

func (r Request) notFound() error {
	const remedy = "`hawser list --all-clusters` shows what there is"
	switch {
	case r.ID != "":
		return fmt.Errorf("--id=%q is no load balancer or kept EIP that has Hawser's mark; %s", r.ID, remedy)
	case r.Name != "":
		return fmt.Errorf("--from-cluster=%q has no load balancer for %s/%s; %s", r.Cluster, r.Namespace, r.Name, remedy)
	case r.Namespace != "":
		return fmt.Errorf("--from-cluster=%q has no load balancer for the namespace %s; %s", r.Cluster, r.Namespace, remedy)
	}
	return fmt.Errorf("--from-cluster=%q has no load balancer here; %s", r.Cluster, remedy)
}
