package build

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// member is a backend at the address by which the load balancer reaches it.
type member struct {
	state.Member
	backend backends.Backend
}

func (b *builder) resolveMembers(ctx context.Context) error {
	if b.isNew() && b.frozen {
		return nil
	}
	subnet, err := b.subnet(ctx, b.spec.Members.Subnet)
	if b.frozen {
		b.ports = append(b.ports, b.leftBehind()...)
	}
	if err != nil || b.isNew() && b.frozen {
		return err
	}
	a := b.addressing(subnet)
	limit, limits := b.Quotas.MemberRoom(ctx, b.have, len(b.spec.Ports))
	limits.Shares = len(b.ports)
	b.Limits = limits
	for _, p := range b.ports {
		if b.isFrozen(p) {
			if p.listener == nil || p.pool == nil {
				continue
			}
			p.Listener = p.listener.Speaks()
		}
		if err := b.selectMembers(ctx, a, p, limit); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) request(p *port, mode backends.Mode) backends.Request {
	request := backends.Request{Mode: mode, Port: p.ServicePort, Probed: b.probed(p), Outside: b.takesOutside(p)}
	request.Current = make([]*cloud.Node, 0, len(p.present()))
	for _, m := range p.present() {
		request.Current = append(request.Current, b.nodesBehind(p.pool, m)...)
	}
	return request
}

func (b *builder) selectMembers(ctx context.Context, a addressing, p *port, limit int) error {
	families, selection := b.families(p.Listener), b.selectionOf(p)
	p.skipped = map[string]string{}
	request := b.request(p, selection.mode)
	request.Limit = max(1, min(selection.limit, limit/len(families)))
	request.Unusable = func(n *cloud.Node) bool { return p.skipped[n.Name] != "" }
	request.OutsideRemedy = b.outsideRemedy()
	// If a subset has unusable nodes, draw it again without them.
	for range 3 {
		selected, skippedBefore := backends.Select(b.snapshot, request), len(p.skipped)
		if err := a.setMembers(ctx, p, selected.Backends, families); err != nil {
			return err
		}
		p.whyEmpty = selected.WhyEmpty
		isSubset := request.Mode == backends.AllNodes && selected.Eligible > request.Limit
		if isSubset && request.Limit < selection.limit {
			b.Warn(cloud.ReasonQuota, "the account's quota of ELB members leaves room for %d of the %d eligible nodes on each port; "+
				"ask the cloud for more members, or accept it by setting hawser.io/max-backends", request.Limit, selected.Eligible)
		}
		if !isSubset || len(p.skipped) == skippedBefore {
			break
		}
	}
	p.resolved = true
	return nil
}

func (b *builder) families(protocol model.Protocol) []corev1.IPFamily {
	a, m := b.spec.Address, b.spec.Members
	switch {
	case !protocol.IsLayer4() || !b.dedicated():
	case m.Family != "" && m.Mode == backends.Pods:
		return []corev1.IPFamily{m.Family}
	case !a.IPv4:
		return []corev1.IPFamily{corev1.IPv6Protocol}
	case a.IPv6 && (b.lb.AddressV6 != "" || b.network.subnetV6 != nil):
		return []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	}
	return []corev1.IPFamily{corev1.IPv4Protocol}
}

func familyOf(a netip.Addr) corev1.IPFamily {
	if a.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// takesOutside reports whether the Service wants members outside the cloud. While that setting is unreadable, the
// pool's members decide.
func (in *input) takesOutside(p *port) bool {
	asked, crossVPC := in.spec.Members.Outside, in.spec.Balancer.CrossVPC
	switch {
	case !in.dedicated():
		return false
	case asked.Annotated():
		return asked.V
	case asked.Invalid, crossVPC.Invalid, in.snapshot.Defaults == nil && !crossVPC.Annotated():
		isOutside := func(m model.Member) bool { return in.machines.At(m.At().Addr()) == cloud.MachineOutside }
		return in.lb.IPTargets && slices.ContainsFunc(p.present(), isOutside)
	}
	return crossVPC.V
}

// outsideRemedy lists what the Service still lacks for members outside the cloud.
func (in *input) outsideRemedy() string {
	var steps []string
	if !in.dedicated() {
		steps = append(steps, "use a dedicated load balancer")
	}
	if !in.spec.Balancer.CrossVPC.V {
		steps = append(steps, "set kubernetes.io/elb.enable-cross-vpc to true")
	}
	if asked := in.spec.Members.Outside; asked.Annotated() && !asked.V {
		steps = append(steps, "remove "+backends.OutsideNodesKey)
	}
	return strings.Join(steps, " and ")
}

// withMembers adds the port's wanted and unwanted members to its pool.
func (b *builder) withMembers(p *port, pool state.Pool) state.Pool {
	pool.MembersUnknown = !p.resolved
	pool.Members = slices.Grow(pool.Members, len(p.members))
	wanted := make(sets.Set[netip.AddrPort], len(p.members))
	for _, m := range p.members {
		pool.Members = append(pool.Members, m.Member)
		if p.resolved && !m.Leaving {
			wanted.Insert(m.At)
		}
	}
	if p.resolved && len(wanted) == 0 {
		b.Report(backends.None(p.String(), p.ServicePort, p.whyEmpty))
		pool.KeepUnwanted = len(p.skipped) > 0
	}
	pool.Unwanted = map[netip.AddrPort]state.Unwanted{}
	outside := b.takesOutside(p)
	for _, m := range p.present() {
		if !wanted.Has(m.At()) {
			pool.Unwanted[m.At()] = b.unwanted(p, m, outside)
		}
	}
	b.keepSecondWriters(p, &pool)
	return pool
}

func (b *builder) reportSkipped() {
	skipped := backends.Skipped{}
	for _, p := range b.ports {
		for name, why := range p.skipped {
			skipped.Add(name, why)
		}
	}
	b.Report(skipped.Problems()...)
}
