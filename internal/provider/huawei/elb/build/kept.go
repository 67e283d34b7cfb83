package build

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// This file gives a Service the EIP that its namesake has kept. The EIP is bound first and marked last.
// Until then no release of Hawser would delete it, wherever the work is interrupted.

// WhyNotReserved says why a kept resource is not this Service's to take, or is empty.
func WhyNotReserved(ctx context.Context, s *cloud.Snapshot, note mark.Kept) (string, error) {
	switch {
	case note.ForService(s.Owner):
		return "", nil
	case !mayBeReserved(s.Owner, note):
		return "it is not reserved for this namespace", nil
	}
	id, err := s.IdentifyNamespace(ctx)
	switch {
	case err != nil || note.ForNamespace(id):
		return "", err
	case id.UID == "":
		return id.WhyUnknown, nil
	}
	return "it is reserved for an earlier namespace of this name", nil
}

func mayBeReserved(owner cloud.Owner, note mark.Kept) bool {
	return note.InCluster(owner.Cluster) && note.Namespace != ""
}

// KeptWarning tells a Service of what a namesake has kept, and how to get it.
func KeptWarning(owner cloud.Owner, r cloud.OwnedResource, why string) cloud.Problem {
	return cloud.Warning(cloud.ReasonResourceKept, "the %s was kept by a Service of this name, and is still billed. It is not used, because %s. "+
		"To use it in place of the present address, run `%s`", r.Describe(), why, cloud.AdoptCommand(owner, r.ID))
}

const whyAnother = setting.TransferFromKey + " names another; remove that annotation"

func asksForAnother(s *spec.Spec, r cloud.OwnedResource) bool {
	return s.Transfer.From.Given && !slices.Contains(r.Names(), cloud.CanonicalReference(s.Transfer.From.V))
}

// WhyNotForEIP says why the Service's settings rule a kept EIP out, or is empty.
func WhyNotForEIP(s *spec.Spec, have *state.Observed, e model.EIP) string {
	a, asked := s.Address, s.Address.Explicit
	differs := func(asked, has string) bool { return asked != "" && changed(has, asked) }
	switch {
	case s.NamesEIP(e):
	case !have.HasBalancerOrListener() && asksForAnother(s, observe.SummarizeEIP(e)):
		return whyAnother
	case a.EIPID.Given || a.CustomEIPID.Given || a.LoadBalancerIP.IsValid() && !a.LoadBalancerIP.IsPrivate():
		return "the Service names another EIP"
	case !a.Create.Given || !a.Create.Annotated() && have.Balancer() != nil && have.BoundEIP() == nil:
		return "the Service asks for no public address"
	case differs(asked.Type, e.Type) || differs(asked.ShareType, e.ShareType) || differs(asked.ShareID, e.BandwidthID):
		return a.Create.Key + " asks for another type of EIP or bandwidth"
	case have.OnExistingLB() && have.BoundEIP() != nil && have.BoundEIP().ID != e.ID:
		return "load balancer " + have.Balancer().ID + " has an EIP, and is not this Service's to change"
	}
	return ""
}

// resolveKeptEIP picks the kept EIP to use, and warns of the others.
func (b *builder) resolveKeptEIP(ctx context.Context) error {
	a := b.spec.Address
	if b.have.Kept.Coming && !b.spec.Balancer.ID.Given {
		b.Waiting = observe.WaitFor("the deleted Service of this name to give up the address that it keeps")
	}
	if b.frozen || !a.Create.Given {
		return nil
	}
	for _, e := range b.have.Kept.EIPs {
		if b.spec.NamesEIP(e.EIP) {
			continue
		}
		why, err := b.whyNotKeptEIP(ctx, e)
		switch {
		case err != nil:
			return err
		case why == "" && (b.keptEIP == nil || e.Note.ForService(b.snapshot.Owner)):
			b.keptEIP = &e.EIP
		case !e.Bound() && WhyNotForEIP(b.spec, b.have, e.EIP) == "":
			b.Report(KeptWarning(b.snapshot.Owner, e.Summary, cmp.Or(why, "the Service has another")))
		case !e.Bound() && mayBeReserved(b.snapshot.Owner, e.Note):
			b.Warn(cloud.ReasonResourceKept, "the %s was kept by a Service of this name, and is still billed. It is not used, because %s",
				e.Summary.Describe(), why)
		}
	}
	if e := b.keptEIP; e != nil && e.Bound() && b.lb.EIP == nil {
		b.Waiting = observe.WaitFor("EIP " + e.Address + " to be let go by a load balancer that no longer exists")
	}
	return nil
}

func (b *builder) whyNotKeptEIP(ctx context.Context, e state.KeptEIP) (string, error) {
	me, bound := b.snapshot.Owner, b.lb.EIP
	switch why := WhyNotForEIP(b.spec, b.have, e.EIP); {
	case why != "" || e.Note.ForService(me):
		return why, nil
	case !b.spec.Address.Create.Annotated() && b.isNew() && slices.ContainsFunc(b.snapshot.Published(), netip.Addr.IsPrivate) && !b.published(e.Address):
		// The ConfigMap's default does not make a load balancer public when it is rebuilt.
		return "the Service is private", nil
	case !mayBeReserved(me, e.Note):
	case bound != nil && bound.ID == e.ID && b.lb.Owned:
		// An earlier plan has checked the namespace.
		return "", nil
	case bound != nil && bound.ID != e.ID || len(b.have.EIPs) > 0:
		return "the Service has another", nil
	}
	return WhyNotReserved(ctx, b.snapshot, e.Note)
}

// describeKeptEIP marks the kept EIP once it is bound, and the one that it replaced is gone.
// Any earlier, that one would count as the published address that somebody has unbound.
func (b *builder) describeKeptEIP() {
	e := b.keptEIP
	b.Desired.TakesKeptEIP = e != nil && !b.frozen
	if b.Desired.TakesKeptEIP && b.lb.EIP != nil && b.lb.EIP.ID == e.ID && len(b.have.EIPs) == 0 {
		b.Desired.MarkEIP = e
	}
}

// checkNamedKept refuses to let a setting take what is kept for another namespace. Naming it needs no credentials.
func (b *builder) checkNamedKept(ctx context.Context) error {
	if b.frozen || b.spec.Trusted {
		return nil
	}
	refuse := func(key, value string, note mark.Kept, r cloud.OwnedResource) error {
		foreign, err := note.ForOthers(ctx, b.snapshot)
		if foreign {
			b.freeze(cloud.ReasonUnproven, "%s=%q: the %s %s is kept for a Service of another namespace or cluster; "+
				"to move it here, run `%s` with the cloud's credentials", key, value, r.Kind, r.ID, cloud.AdoptCommand(b.snapshot.Owner, r.ID))
		}
		return err
	}
	if note, ok := mark.KeptOnBalancer(b.lb.Balancer); ok && !b.lb.Owned && len(b.lb.OwnListeners) == 0 {
		if err := refuse(b.spec.Balancer.ID.Key, b.lb.ID, note, cloud.OwnedResource{Kind: "load balancer", ID: b.lb.ID}); err != nil {
			return err
		}
	}
	for _, e := range b.have.NamedEIPs {
		if note, ok := mark.KeptOnEIP(e, b.can); ok && !e.Bound() && !b.published(e.Address) {
			key, value := b.eipSetting(), e.ID
			if model.Addr(e.Address) == b.spec.Address.LoadBalancerIP {
				key, value = loadBalancerIP, e.Address
			}
			if err := refuse(key, value, note, observe.SummarizeEIP(e)); err != nil {
				return err
			}
		}
	}
	return nil
}

// WhyNotForBalancer says why the Service's settings rule a kept load balancer out, or is empty.
// It builds the Service as the owner of that load balancer, so that no reinstall ends in a refused edit.
func (shared *Builder) WhyNotForBalancer(ctx context.Context, s observe.Service, have *state.Observed, kept state.KeptBalancer) (string, error) {
	asOwner := *have
	kept.Owned, kept.Description = true, mark.WithNotesOf(kept.Description, s.Owner.Mark())
	asOwner.Balancers, asOwner.Pools, asOwner.EIPs, asOwner.Kept = []state.ObservedBalancer{kept.ObservedBalancer}, nil, nil, state.Kept{}
	in, a := newInput(s, &asOwner, shared.Can), s.Spec.Address
	switch {
	case s.Spec.Balancer.ID.Given:
		return "the Service names another load balancer", nil
	case asksForAnother(s.Spec, kept.Summary):
		return whyAnother, nil
	case kept.EIP != nil && !a.Create.Given && !s.Spec.NamesEIP(*kept.EIP), in.hasPublicIPv6() && !s.Spec.Balancer.BandwidthV6.Given:
		return "it is public, and the Service does not ask for that address", nil
	case kept.EIP != nil && a.Create.Given && WhyNotForEIP(s.Spec, &asOwner, *kept.EIP) != "":
		return WhyNotForEIP(s.Spec, &asOwner, *kept.EIP), nil
	}
	built, err := shared.Build(ctx, s, &asOwner, Options{})
	if err = cmp.Or(err, built.failure()); err != nil {
		return "", err
	}
	for _, problem := range built.Problems {
		if problem.Reason == cloud.ReasonImmutableSetting || problem.Blocking && built.Desired.Balancer == nil {
			return "it does not fit the Service (" + problem.Message + ")", nil
		}
	}
	if built.Desired.Balancer == nil {
		return "the Service's settings cannot be applied", nil
	}
	return "", nil
}

func (r *Result) failure() error {
	switch {
	case r == nil:
		return nil
	case r.Waiting != nil:
		return r.Waiting
	}
	return r.Failure
}
