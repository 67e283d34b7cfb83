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

// uidSet holds Service UIDs. It is safe for concurrent use.
type uidSet struct{ sync.Map }

func (s *uidSet) has(uid string) bool {
	_, has := s.Load(uid)
	return has
}

func (b *Balancers) planByClass(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (*cloud.Plan, *firewall.Wanted, error) {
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
		b.withRules.Store(uid, true)
	}
	held := b.withBalancer.has(uid) || b.dnat.Remembers(uid) || snapshot.Release && b.withRules.has(uid)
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
		b.withBalancer.Delete(uid)
		b.withRules.Delete(uid)
	}
	return plan, wanted, nil
}

// classify chooses DNAT rules or a load balancer, by what the Service has or else by its class.
// If the default class disagrees with what the Service has, it corrects s.
func (b *Balancers) classify(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (rules bool, err error) {
	if rules, err = b.usesRules(ctx, snapshot, s); err != nil {
		return false, err
	}
	defaulted := !s.Class.Annotated() && !s.Class.Invalid
	if rules {
		b.withBalancer.Delete(snapshot.Owner.UID)
		if defaulted && s.Class.V != spec.DNAT && s.Gateway.Given && snapshot.Placement != dnat.ByAnnotation {
			b.reparse(snapshot, s, spec.DNAT)
		}
	} else if defaulted && s.Class.V == spec.DNAT {
		// Either class will do, since the class of the existing load balancer overrides a default.
		b.reparse(snapshot, s, spec.Dedicated)
	}
	return rules, nil
}

// usesRules calls NAT only for a Service that could have rules, so that a NAT outage affects no others.
func (b *Balancers) usesRules(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec) (bool, error) {
	uid, service := snapshot.Owner.UID, snapshot.Service
	if b.dnat.Remembers(uid) {
		return true, nil
	}
	asks, published := s.Class.V == spec.DNAT, len(service.Status.LoadBalancer.Ingress) > 0
	// This is remembered, because the last plan of a deletion no longer finds the load balancer.
	held := b.withBalancer.has(uid)
	looksForwarded := s.Gateway.Given && published && service.Status.LoadBalancer.Ingress[0].IP == s.Address.LoadBalancerIP.String()
	if looksForwarded && !held {
		// Such a Service need not wait for the listings of ELB. If this call fails, the one below fails too and reports it.
		holds, _ := b.dnat.Holds(ctx, snapshot)
		if holds || snapshot.Release && b.withRules.has(uid) {
			return true, nil
		}
	}
	holds, elbErr := b.elb.Holds(ctx, snapshot, s)
	if holds {
		b.withBalancer.Store(uid, true)
		return false, nil
	}
	// The finalizer is added before the first write, so a Service without one has nothing in the cloud.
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
	// The Service may have rules that cannot be listed now: behind its published address, or after a first write.
	// Anything else that is left of it, such as an EIP, is for the ELB planner to delete.
	hadRules := s.Gateway.Given && len(service.Finalizers) > 0
	if published {
		hadRules = looksForwarded
	}
	return hadRules || elbErr != nil, nil
}

// reparse reads the Service as if the default were that class.
func (b *Balancers) reparse(snapshot *cloud.Snapshot, s *spec.Spec, class spec.Class) {
	service, source := snapshot.Service.DeepCopy(), s.Class.Source
	metav1.SetMetaDataAnnotation(&service.ObjectMeta, dnat.ClassKey, string(class))
	*s = *b.parse(service, snapshot)
	s.Class.Source = source
}
