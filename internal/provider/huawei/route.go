package huawei

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/dnat"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// uidSet holds Service UIDs. The zero value is empty, and safe for concurrent use.
type uidSet struct{ sync.Map }

func (s *uidSet) has(uid string) bool {
	_, has := s.Load(uid)
	return has
}

// route hands the Service to its planner.
func (b *Balancers) route(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, *firewall.Wanted, error) {
	uid := snapshot.Owner.UID
	rules, err := b.classify(ctx, snapshot, s)
	if err != nil {
		return nil, nil, err
	}
	planner := b.elb.Plan
	if rules {
		planner = b.dnat.Plan
	}
	plan, wanted, err := planner(ctx, snapshot, s)
	if err != nil {
		return nil, nil, err
	}
	if b.dnat.Remembers(uid) {
		b.forwarded.Store(uid, true)
	}
	held := b.balanced.has(uid) || b.dnat.Remembers(uid) || snapshot.Release && b.forwarded.has(uid)
	found := held || len(plan.Addresses) > 0 || snapshot.Release && len(plan.Steps) > 0
	if !found {
		if stands, err := b.checkProject(ctx, snapshot, s, plan); !stands {
			return plan, nil, err
		}
	}
	if !snapshot.Release {
		return plan, wanted, b.recordProject(ctx, snapshot, s, plan)
	}
	if len(plan.Steps) == 0 {
		b.balanced.Delete(uid)
		b.forwarded.Delete(uid)
	}
	return plan, wanted, nil
}

// classify chooses between DNAT rules and a load balancer: by what the Service holds, else by its class.
// Where a default class disagrees with what the Service holds, it corrects s.
func (b *Balancers) classify(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (rules bool, err error) {
	if rules, err = b.usesRules(ctx, snapshot, s); err != nil {
		return false, err
	}
	defaulted := !s.Class.Annotated() && !s.Class.Invalid
	if rules {
		b.balanced.Delete(snapshot.Owner.UID)
		if defaulted && s.Class.V != spec.DNAT && s.Gateway.Given && snapshot.Placement != dnat.ByAnnotation {
			reparse(snapshot, s, spec.DNAT)
		}
	} else if defaulted && s.Class.V == spec.DNAT {
		// Either kind will do, since that of an existing load balancer beats a default.
		reparse(snapshot, s, spec.Dedicated)
	}
	return rules, nil
}

// usesRules asks the NAT API only about a Service that could hold rules, so that its faults spare the others.
func (b *Balancers) usesRules(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (bool, error) {
	uid, service := snapshot.Owner.UID, snapshot.Service
	if b.dnat.Remembers(uid) {
		return true, nil
	}
	asks, published := s.Class.V == spec.DNAT, len(service.Status.LoadBalancer.Ingress) > 0
	// The last plan of a deletion finds the load balancer gone.
	held := b.balanced.has(uid)
	looksForwarded := s.Gateway.Given && published && service.Status.LoadBalancer.Ingress[0].IP == s.Address.LoadBalancerIP.String()
	if looksForwarded && !held {
		// Such a Service need not wait for the listings of ELB. A failure is met again below.
		holds, _ := b.dnat.Holds(ctx, snapshot)
		if holds || snapshot.Release && b.forwarded.has(uid) {
			return true, nil
		}
	}
	holds, elbErr := b.elb.Holds(ctx, snapshot, s)
	if holds {
		b.balanced.Store(uid, true)
		return false, nil
	}
	// The finalizer goes on before the first write.
	untouched := !snapshot.Release && !published && len(service.Finalizers) == 0
	if held && (snapshot.Release || !s.Class.Annotated()) || !asks && (held || untouched || elbErr != nil) {
		return false, elbErr
	}
	if holds, err := b.dnat.Holds(ctx, snapshot); holds || err != nil {
		return holds, err
	}
	// A key without access to ELB may still serve class dnat.
	if err := cloud.Ignore(elbErr, cloud.Forbidden, cloud.NotOffered); err != nil {
		return false, err
	}
	switch {
	case !asks:
		return false, nil
	case !snapshot.Release:
		return true, nil
	}
	// There may be rules that cannot be listed now: behind a published address, or not yet published if a write
	// has begun. Anything else that is left of the Service, such as an EIP, is ELB's.
	hadRules := s.Gateway.Given && len(service.Finalizers) > 0
	if published {
		hadRules = looksForwarded
	}
	return hadRules || elbErr != nil, nil
}

// reparse reads the Service as if the default were that class.
func reparse(snapshot *cloud.Snapshot, s *spec.Spec, class spec.Class) {
	service, source := snapshot.Service.DeepCopy(), s.Class.Source
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, dnat.ClassKey, string(class))
	*s = *spec.Parse(spec.Input{Service: service, ClusterName: snapshot.ClusterName, Defaults: snapshot.Defaults})
	s.Class.Source = source
}
