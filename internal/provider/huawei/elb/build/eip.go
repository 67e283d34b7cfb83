package build

import (
	"fmt"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

const loadBalancerIP = "spec.loadBalancerIP"

func (b *builder) allocatesEIP() bool { return b.eip != nil && b.eip.ID == "" }

// chooseEIP picks the public address. A bound EIP is replaced only when elb.custom-eip-id is set or removed.
func (b *builder) chooseEIP() {
	a, bound, status := b.spec.Address, b.lb.EIP, b.snapshot.Published()
	b.eip = bound
	// A lost EIP is in the status, but somebody has unbound it.
	isLost := func(e model.EIP) bool { return !e.Bound() && b.published(e.Address) }
	if b.frozen {
		if bound == nil && b.lb.Owned && !a.Internal.V && !a.Internal.Invalid {
			// Putting the published address back changes no setting.
			b.eip = model.Find(slices.Concat(b.have.EIPs, b.have.NamedEIPs), isLost)
		}
		return
	}
	lost := model.Find(b.have.EIPs, isLost)
	spare := model.Find(b.have.EIPs, func(e model.EIP) bool { return !e.Bound() })
	byAddress := model.Find(b.have.NamedEIPs, func(e model.EIP) bool { return model.Addr(e.Address) == a.LoadBalancerIP })
	displaced := spare != nil && bound != nil && !b.have.OwnsEIP(bound)
	if bound != nil && b.have.Transfer().From != "" && b.snapshot.Placement != state.EIPPlacement+bound.ID {
		// The EIP of a load balancer that the Service had before must not displace the transferred address.
		displaced = false
	}
	moving := slices.ContainsFunc(b.have.Pools, func(pool state.ObservedPool) bool { return pool.Moving() })
	if b.have.Transfer().From != "" && (b.have.OwnsEIP(bound) || bound != nil && moving) {
		// Nor may it if that load balancer is gone, and the status still has its address.
		lost = nil
	}
	switch {
	case a.Private:
	case b.keptEIP != nil:
		b.eip = b.keptEIP
	case a.CustomEIPID.Given:
		b.useCustomEIP()
	case displaced && !b.lb.Owned:
		b.Warn(cloud.ReasonResourceKept, "load balancer %s now has the address %s, which Hawser did not put there; "+
			"the Service's own EIP %s is kept unbound until the Service goes", b.lb.ID, bound.Address, spare.Address)
	case lost != nil:
		b.eip = lost
	case displaced && a.Create.Given && bound.ID != a.EIPID.V && model.Addr(bound.Address) != a.LoadBalancerIP:
		b.eip = spare
	case bound != nil:
		b.checkBoundEIP(*bound)
	case b.staysPrivate():
		b.refuseLateEIP()
	case a.EIPID.Given:
		b.useEIP(a.EIPID.Key, a.EIPID.V, model.ByID(b.have.NamedEIPs, a.EIPID.V))
	case byAddress != nil && (len(status) == 0 || b.published(byAddress.Address)):
		b.useEIP(loadBalancerIP, a.LoadBalancerIP.String(), byAddress)
	case spare != nil && a.Create.Given:
		b.eip = spare
	case a.Create.Annotated(), a.Create.Given && b.isNew() && !slices.ContainsFunc(status, netip.Addr.IsPrivate):
		// The ConfigMap's default is for new load balancers. A private one that is rebuilt stays private.
		b.useNewEIP()
	}
	b.checkLoadBalancerIP()
	b.checkExposure()
	if b.eip != nil && b.eip.Allocating() && b.isNew() {
		b.Waiting = observe.WaitFor(b.eip.BeingAllocated())
	}
}

func (b *builder) useNewEIP() {
	if v := b.spec.Address.Create; b.can.NoEIPAlias && v.V.ShareType == model.SharedBandwidth {
		b.refuseEIP(v.Key, v.Text, "on this cloud an EIP in a shared bandwidth has no field for Hawser's mark, so an interruption could leak it; "+
			"allocate it yourself and name it in kubernetes.io/elb.eip-id, or use PER")
		return
	}
	b.eip = &model.EIP{}
}

func (b *builder) useCustomEIP() {
	v, bound := b.spec.Address.CustomEIPID, b.lb.EIP
	othersMayUse := !b.lb.Owned && (!b.have.OwnsEIP(bound) || len(b.lb.OtherListeners) > 0)
	switch {
	case bound != nil && bound.ID == v.V:
	case bound != nil && (othersMayUse || mark.OnEIP(*bound).Unknown()):
		b.block(cloud.ReasonUnusable, "%s=%q: refused, because others may rely on %s, the address of load balancer %s; change it in the console",
			v.Key, v.V, bound.Address, b.lb.ID)
	default:
		b.useEIP(v.Key, v.V, model.ByID(b.have.NamedEIPs, v.V))
	}
}

func (b *builder) useEIP(key, value string, e *model.EIP) {
	if e == nil {
		b.refuseEIP(key, value, "there is no such EIP in this project and region; correct or remove the setting")
		return
	}
	switch m := mark.OnEIP(*e); {
	case m.Present && !m.Of(b.snapshot.Owner):
		b.refuseEIP(key, value, fmt.Sprintf("EIP %s belongs to the Service %s; name a free one", e.Address, m.Owner))
	case e.Bound():
		b.refuseEIP(key, value, "EIP "+e.Address+" is bound to something else; unbind it, name a free one, or name its load balancer in kubernetes.io/elb.id")
	default:
		b.eip = e
	}
}

// refuseEIP blocks a new load balancer, and lets an existing one go on without the address.
func (b *builder) refuseEIP(key, value, why string) {
	b.frozen = b.frozen || b.isNew()
	b.block(cloud.ReasonUnusable, "%s=%q: %s", key, value, why)
}

func (b *builder) checkLoadBalancerIP() {
	wanted, home := b.spec.Address.LoadBalancerIP, b.network.home
	switch {
	case !wanted.IsValid() || b.frozen || b.eip != nil && model.Addr(b.eip.Address) == wanted:
	case !b.isNew() && !b.lb.AnswersOn(wanted):
		b.Report(cloud.Blocker(cloud.ReasonImmutableSetting,
			"%s=%q: refused, because load balancer %s has another address and changing it would cut its clients off; "+
				"remove the field, or create a new Service", loadBalancerIP, wanted, b.lb.ID))
	case b.isNew() && !home.CIDR.Contains(wanted):
		b.freeze(cloud.ReasonUnusable, "%s=%q: it is neither a free EIP of this project nor in subnet %s (%s); "+
			"correct or remove the field, or set kubernetes.io/elb.subnet-id", loadBalancerIP, wanted, home.Name, home.CIDR)
	}
}

func (b *builder) describeEIP() {
	if b.eip == nil {
		return
	}
	want := &state.EIP{Existing: b.eip}
	if b.allocatesEIP() {
		want = &state.EIP{Request: b.eipRequest()}
	}
	if b.lb.EIP == nil && !b.published(b.eip.Address) {
		b.NewAddress = true
		want.Unbound = b.NoNewAddress
	}
	b.Desired.EIP = want
}

func (b *builder) eipRequest() model.EIPRequest {
	e := b.spec.Address.Create.V
	request := model.EIPRequest{
		EIP:                 model.EIPFields{Type: e.Type, Alias: b.snapshot.Owner.ShortMark()},
		Bandwidth:           model.Bandwidth{ShareType: e.ShareType, ID: e.ShareID, Name: e.BandwidthName, Size: e.Size, ChargeMode: e.ChargeMode},
		EnterpriseProjectID: b.Desired.EnterpriseProjectID,
	}
	if b.can.NoEIPAlias {
		request.EIP.Alias, request.Bandwidth.Name = "", request.EIP.Alias
	}
	return request
}
