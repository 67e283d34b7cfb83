package elb

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const loadBalancerIP = "spec.loadBalancerIP"

func (p *planner) boundEIP() *model.EIP {
	if p.site == nil {
		return nil
	}
	return p.site.eip
}

func (p *planner) ownsEIP(e *model.EIP) bool {
	return e != nil && slices.ContainsFunc(p.have.eips, func(own model.EIP) bool { return own.ID == e.ID })
}

// chooseEIP decides on the public address. Only elb.custom-eip-id, or taking it back, replaces one
// that is bound.
func (p *planner) chooseEIP() {
	a, bound := p.spec.Address, p.boundEIP()
	p.eip = bound
	status := p.snapshot.Published()
	isFree := func(e model.EIP) bool { return !e.Bound() }
	isLost := func(e model.EIP) bool { return isFree(e) && slices.Contains(status, addr(e.Address)) }
	if p.frozen {
		if bound == nil && p.site != nil && p.site.own {
			// Putting the published address back changes no setting.
			p.eip = find(slices.Concat(p.have.eips, p.have.named), isLost)
		}
		return
	}
	spare, lost := find(p.have.eips, isFree), find(p.have.eips, isLost)
	wanted := find(p.have.named, func(e model.EIP) bool { return addr(e.Address) == a.LoadBalancerIP })
	switch {
	case a.CustomEIPID.Given:
		p.chooseCustomEIP()
	case bound != nil && spare != nil && !p.site.own && !p.ownsEIP(bound):
		p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "load balancer %s now has the address %s, which Hawser did not put there; "+
			"the Service's own EIP %s is kept unbound until the Service goes", p.lb.ID, bound.Address, spare.Address))
	case lost != nil:
		p.eip = lost
	case bound != nil && spare != nil && a.Create.Given && !p.ownsEIP(bound) && p.site.own && bound.ID != a.EIPID.V && addr(bound.Address) != a.LoadBalancerIP:
		p.eip = spare
	case bound != nil:
		p.checkBoundEIP()
	case a.EIPID.Given:
		p.useEIP(a.EIPID.Key, a.EIPID.V, find(p.have.named, func(e model.EIP) bool { return e.ID == a.EIPID.V }))
	case wanted != nil && (len(status) == 0 || slices.Contains(status, a.LoadBalancerIP)):
		p.useEIP(loadBalancerIP, a.LoadBalancerIP.String(), wanted)
	case spare != nil && a.Create.Given:
		p.eip = spare
	case a.Create.Annotated(), a.Create.Given && p.site == nil && !slices.ContainsFunc(status, netip.Addr.IsPrivate):
		// The ConfigMap's default is for new load balancers, and a rebuilt private one is not new.
		p.wantNewEIP()
	}
	p.checkWantedAddress()
	p.checkExposure()
	if p.eip != nil && p.eip.Allocating() && p.site == nil {
		p.pending = beingAllocated(*p.eip)
	}
}

func beingAllocated(e model.EIP) string { return "EIP " + e.Address + " to be allocated" }

// eipSetting names the setting that decides on the public address.
func (p *planner) eipSetting() string {
	switch a := p.spec.Address; {
	case a.CustomEIPID.Given:
		return a.CustomEIPID.Key
	case a.EIPID.Given:
		return a.EIPID.Key
	case a.Create.Given:
		return a.Create.Key
	}
	return loadBalancerIP
}

func (p *planner) wantNewEIP() {
	create := p.spec.Address.Create
	if p.cloud.can.NoEIPAlias && create.V.ShareType == model.SharedBandwidth {
		p.denyEIP(create.Key, create.Text, "on this cloud an EIP in a shared bandwidth has no field for Hawser's mark, so an interruption could leak it; "+
			"allocate it yourself and name it in kubernetes.io/elb.eip-id, or use PER")
		return
	}
	p.eip = &model.EIP{ID: unknownID, Address: unknownID}
}

// denyEIP reports an address that cannot be had. An existing load balancer goes on without it.
func (p *planner) denyEIP(key, value, why string) {
	p.frozen = p.frozen || p.site == nil
	p.block(cloud.ReasonUnusable, "%s=%q: %s", key, value, why)
}

func (p *planner) chooseCustomEIP() {
	v, bound := p.spec.Address.CustomEIPID, p.boundEIP()
	switch {
	case bound != nil && bound.ID == v.V:
	case bound != nil && (ofLaterRelease(*bound, ownerOfEIP) || !p.site.own && (!p.ownsEIP(bound) || len(p.site.others) > 0)):
		p.block(cloud.ReasonUnusable, "%s=%q: refused, because others may rely on %s, the address of load balancer %s; change it in the console", v.Key, v.V, bound.Address, p.lb.ID)
	default:
		p.useEIP(v.Key, v.V, find(p.have.named, func(e model.EIP) bool { return e.ID == v.V }))
	}
}

// useEIP takes an EIP that the user named, if it can be had.
func (p *planner) useEIP(key, value string, e *model.EIP) {
	var why string
	if e == nil {
		why = "there is no such EIP in this project and region; correct or remove the setting"
	} else if owner, ok := ownerOfEIP(*e); ok && owner.UID != p.snapshot.Owner.UID {
		why = fmt.Sprintf("EIP %s belongs to the Service %s; name a free one", e.Address, owner)
	} else if e.Bound() {
		why = fmt.Sprintf("EIP %s is bound to something else; unbind it, name a free one, or name its load balancer in kubernetes.io/elb.id", e.Address)
	}
	if why != "" {
		p.denyEIP(key, value, why)
		return
	}
	p.eip = e
}

func (p *planner) checkWantedAddress() {
	wanted := p.spec.Address.LoadBalancerIP
	switch {
	case !wanted.IsValid() || p.frozen || p.eip != nil && addr(p.eip.Address) == wanted:
	case p.site != nil && !p.site.answersOn(wanted):
		p.plan.Report(cloud.Blocker(cloud.ReasonImmutableSetting, "%s=%q: refused, because load balancer %s has another address and changing it would cut its clients off; "+
			"remove the field, or create a new Service", loadBalancerIP, wanted, p.lb.ID))
	case p.site == nil && !p.home.CIDR.Contains(wanted):
		p.refuse(cloud.ReasonUnusable, "%s=%q: it is neither a free EIP of this project nor in subnet %s (%s); correct or remove the field, or set kubernetes.io/elb.subnet-id",
			loadBalancerIP, wanted, p.home.Name, p.home.CIDR)
	}
}

// privateAddress is the address to ask for at creation, if any. A load balancer that is rebuilt asks for
// its old one, but does without if that has been handed out since.
func (p *planner) privateAddress() (address netip.Addr, required bool) {
	if wanted := p.spec.Address.LoadBalancerIP; p.home.CIDR.Contains(wanted) {
		return wanted, true
	}
	if old := find(p.snapshot.Published(), p.home.CIDR.Contains); old != nil && !p.spec.Balancer.Address.Given {
		return *old, false
	}
	return p.spec.Balancer.Address.V, true
}

func (p *planner) allocateEIP(lane string) {
	if p.eip == nil || p.eip.ID != unknownID {
		return
	}
	e := p.spec.Address.Create.V
	request := model.EIPRequest{
		EIP:                 model.EIPFields{Type: e.Type, Alias: p.snapshot.Owner.ShortMark()},
		Bandwidth:           model.Bandwidth{ShareType: e.ShareType, ID: e.ShareID, Name: e.BandwidthName, Size: e.Size, ChargeMode: e.ChargeMode},
		EnterpriseProjectID: p.enterpriseProject,
	}
	if p.cloud.can.NoEIPAlias {
		request.EIP.Alias, request.Bandwidth.Name = "", request.EIP.Alias
	}
	bandwidth := fmt.Sprintf("%d Mbit/s", e.Size)
	if e.ShareType == model.SharedBandwidth {
		bandwidth = e.ShareID
	}
	p.createsRoot = true
	step := cloud.Step{Verb: cloud.Create, Resource: "EIP", Lane: lane, Changes: diff{{Field: "type", To: e.Type}, {Field: "bandwidth", To: bandwidth}}}
	p.add(step, func(ctx context.Context) (err error) {
		*p.eip, err = p.cloud.createEIP(ctx, request)
		return err
	})
}

func (p *planner) bindEIP() {
	bound := p.boundEIP()
	if p.eip == nil || bound != nil && bound.ID == p.eip.ID {
		return
	}
	if bound == nil && !slices.Contains(p.snapshot.Published(), addr(p.eip.Address)) {
		p.exposes = true
		if p.holdAddresses {
			return
		}
	}
	step := cloud.Step{Verb: cloud.Update, Resource: "public address", Lane: "address", Changes: diff{{Field: "EIP", To: p.eip.Address}}}
	if bound == nil {
		p.add(step, func(ctx context.Context) error {
			if p.eip.Allocating() {
				return &cloud.Pending{What: beingAllocated(*p.eip), After: time.Second}
			}
			return p.cloud.bindEIP(ctx, *p.eip, p.lb)
		})
		return
	}
	step.Changes[0].From, step.Disruptive = bound.Address, true
	p.add(step, func(ctx context.Context) error {
		if err := p.unbindEIP(ctx, *bound, p.site); err != nil {
			return err
		}
		err := p.cloud.bindEIP(ctx, *p.eip, p.lb)
		if err != nil && !cloud.Is(err, cloud.OutcomeUnknown) {
			// The old address is better than none.
			return errors.Join(err, p.cloud.bindEIP(ctx, *bound, p.lb))
		}
		return err
	})
}

// pruneEIPs releases addresses that were allocated and never came into use.
func (p *planner) pruneEIPs() {
	if p.spec.Address.CustomEIPID.Given || p.site != nil && !p.site.own && p.site.eip != nil && !p.ownsEIP(p.site.eip) {
		// The address was displaced, and may be wanted back.
		return
	}
	for _, e := range p.have.eips {
		switch {
		case e.Bound() || p.eip != nil && p.eip.ID == e.ID:
		case p.spec.Address.KeepEIP && !p.ownsEIP(p.eip):
			p.unmarkEIP(e)
		default:
			p.disposeEIP(e)
		}
	}
}

// disposeEIP releases an EIP of the Service, unless it is to be kept or cannot go.
func (p *planner) disposeEIP(e model.EIP) {
	if why := p.whyEIPStays(e); why != "" {
		p.reportKeptEIP(e, why)
		p.unmarkEIP(e)
		return
	}
	p.add(cloud.Step{Verb: cloud.Delete, Resource: "EIP " + e.Address}, func(ctx context.Context) error { return p.removeEIP(ctx, e) })
}

func (p *planner) reportKeptEIP(e model.EIP, why string) {
	problem := cloud.Warning(cloud.ReasonResourceKept, "EIP %s stays, because %s", e.Address, why)
	problem.Transient = true
	p.plan.Report(problem)
}

// unmarkEIP hands an EIP of the Service to the user.
func (p *planner) unmarkEIP(e model.EIP) {
	const maxAlias = 64
	p.remarkEIP(e, model.Truncate(p.snapshot.Owner.Namespace+"_"+p.snapshot.Owner.Name, maxAlias), "it is kept, and billed until you release it")
}

func (p *planner) remarkEIP(e model.EIP, alias, reason string) {
	step := cloud.Step{Verb: cloud.Update, Resource: "EIP " + e.Address, Changes: diff{{Field: "name", To: alias}}, Reason: reason}
	p.add(step, func(ctx context.Context) error { return p.renameEIP(ctx, p.snapshot.Owner, e, alias) })
}
