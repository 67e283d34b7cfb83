package elb

import (
	"context"
	"fmt"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file holds every call that deletes, unbinds or releases something, or that gives a mark away.
// Each goes through ifOwned, because a person or another controller may have changed the mark since the plan was made.

// subject is an object that a step is about to write to.
type subject[T model.Object] struct {
	kind string
	// planned is the object as the plan saw it, and read returns its latest record.
	planned T
	read    func(ctx context.Context, id string) (latest T, exists bool, err error)
	ownerOf func(T) (cloud.Owner, bool)
	// incumbents reports whether it has the name that cloud-provider-huaweicloud gives it for this Service. It may be nil.
	incumbents func(T) bool
}

// ifOwned makes the call if the latest record of the subject proves that it is the owner's. One that is gone is no error.
func ifOwned[T model.Object](ctx context.Context, owner cloud.Owner, t subject[T], call func(latest T) error) error {
	latest, exists, err := t.read(ctx, t.planned.Key())
	if err != nil || !exists {
		return err
	}
	holder, isMarked := t.ownerOf(latest)
	_, wasMarked := t.ownerOf(t.planned)
	beingAdopted := !isMarked && !wasMarked && t.incumbents != nil && t.incumbents(latest)
	if isMarked && holder.UID == owner.UID || beingAdopted {
		return call(latest)
	}
	return fmt.Errorf("%s %s no longer has the mark of the Service %s, and is left alone", t.kind, latest.Key(), owner)
}

func (p *planner) claimant() claimant { return claimant{p.snapshot, p.spec, p.snapshot.Published()} }

func (p *planner) balancerSubject(lb model.Balancer) subject[model.Balancer] {
	return subject[model.Balancer]{"load balancer", lb, p.cloud.balancers.Reread, ownerOfBalancer, p.claimant().namesBalancer}
}

func (p *planner) poolSubject(pool model.Pool) subject[model.Pool] {
	return subject[model.Pool]{"pool", pool, p.cloud.pools.Reread, ownerOfPool, p.claimant().claimsPool}
}

// knownPoolSubject trusts the mirror, so that following the backends costs no read.
func (p *planner) knownPoolSubject(pool model.Pool) subject[model.Pool] {
	t := p.poolSubject(pool)
	t.read = func(_ context.Context, id string) (model.Pool, bool, error) {
		latest, exists := p.cloud.pools.One(id)
		return latest, exists, nil
	}
	return t
}

func (p *planner) eipSubject(e model.EIP) subject[model.EIP] {
	return subject[model.EIP]{"EIP", e, p.cloud.eips.Reread, ownerOfEIP, p.claimant().namesBandwidth}
}

func (p *planner) removeBalancer(ctx context.Context, lb model.Balancer) error {
	return ifOwned(ctx, p.snapshot.Owner, p.balancerSubject(lb), func(latest model.Balancer) error {
		return p.cloud.deleteBalancer(ctx, latest)
	})
}

// removeListener deletes a listener, with its pool if that is the Service's.
func (p *planner) removeListener(ctx context.Context, l model.Listener) error {
	t := subject[model.Listener]{"listener", l, p.cloud.listeners.Reread, ownerOfListener, p.claimant().namesListener}
	return ifOwned(ctx, p.snapshot.Owner, t, func(model.Listener) error {
		if own := p.poolOf(l); own != nil {
			if err := p.removePool(ctx, *own); err != nil {
				return err
			}
			p.cloud.listeners.Edit(l.ID, func(l *model.Listener) { l.PoolID = "" })
		}
		return p.cloud.listeners.Delete(ctx, l.ID)
	})
}

func (p *planner) removePool(ctx context.Context, doomed pool) error {
	return ifOwned(ctx, p.snapshot.Owner, p.poolSubject(doomed.Pool), func(latest model.Pool) error {
		if latest.MemberProtection {
			return protectedPool(latest)
		}
		return p.cloud.deletePool(ctx, doomed)
	})
}

// removeMembers goes by the mark of the pool, since members and health checks have none.
func (p *planner) removeMembers(ctx context.Context, from model.Pool, members []model.Member) error {
	return ifOwned(ctx, p.snapshot.Owner, p.knownPoolSubject(from), func(model.Pool) error {
		return p.cloud.removeMembers(ctx, from.ID, members)
	})
}

func (p *planner) removeMonitor(ctx context.Context, from model.Pool, id string) error {
	return ifOwned(ctx, p.snapshot.Owner, p.poolSubject(from), func(model.Pool) error { return p.cloud.monitors.Delete(ctx, id) })
}

func (p *planner) removeGroup(ctx context.Context, g model.IPGroup) error {
	t := subject[model.IPGroup]{"IP group", g, p.cloud.groups.Reread, ownerOfGroup, nil}
	return ifOwned(ctx, p.snapshot.Owner, t, func(model.IPGroup) error { return p.cloud.groups.Delete(ctx, g.ID) })
}

func (p *planner) removeCertificate(ctx context.Context, c model.Certificate) error {
	t := subject[model.Certificate]{"certificate", c, p.cloud.certificates.Reread, ownerOfCertificate, nil}
	return ifOwned(ctx, p.snapshot.Owner, t, func(model.Certificate) error { return p.cloud.certificates.Delete(ctx, c.ID) })
}

func (p *planner) removeEIP(ctx context.Context, e model.EIP) error {
	// A load balancer that was just deleted lets go of its EIP a moment later.
	return p.cloud.poll(ctx, "EIP "+e.Address+" to become free", func() (bool, error) {
		err := ifOwned(ctx, p.snapshot.Owner, p.eipSubject(e), func(model.EIP) error { return p.cloud.releaseEIP(ctx, e) })
		return err == nil, cloud.Ignore(err, cloud.Conflict)
	})
}

// unbindEIP takes an EIP off a load balancer. The load balancer must be the Service's, or else the EIP.
func (p *planner) unbindEIP(ctx context.Context, e model.EIP, s *site) error {
	unbind := func(latest model.EIP) error {
		// The call names no load balancer, so it would take the address from whatever has it now.
		if latest.PortID != "" && latest.PortID != s.PortID {
			return fmt.Errorf("EIP %s is no longer bound to load balancer %s, and is left alone", e.Address, s.ID)
		}
		return p.cloud.unbindEIP(ctx, e, s.Balancer)
	}
	if !s.own {
		return ifOwned(ctx, p.snapshot.Owner, p.eipSubject(e), unbind)
	}
	return ifOwned(ctx, p.snapshot.Owner, p.balancerSubject(s.Balancer), func(model.Balancer) error {
		latest, exists, err := p.cloud.eips.Reread(ctx, e.ID)
		if err != nil || !exists {
			return err
		}
		return unbind(latest)
	})
}

// renameEIP replaces the mark of an EIP that is the owner's.
func (p *planner) renameEIP(ctx context.Context, owner cloud.Owner, e model.EIP, alias string) error {
	return ifOwned(ctx, owner, p.eipSubject(e), func(latest model.EIP) error { return p.cloud.renameEIP(ctx, latest, alias) })
}

// describeBalancer replaces the mark of a load balancer that is the owner's.
func (p *planner) describeBalancer(ctx context.Context, owner cloud.Owner, lb model.Balancer, description string) error {
	return ifOwned(ctx, owner, p.balancerSubject(lb), func(latest model.Balancer) error {
		if strings.HasPrefix(description, keptNotice) {
			return p.cloud.unmarkBalancer(ctx, latest, description)
		}
		return drop(p.cloud.balancers.Update(ctx, lb.ID, model.BalancerFields{Description: description}))
	})
}
