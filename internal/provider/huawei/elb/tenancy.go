package elb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// This file keeps a Service from using, or exposing, what belongs to another namespace.

// checkTenancy refuses the existing resources that the namespace may not name. One that serves already stays.
func (r resolver) checkTenancy(ctx context.Context) error {
	if r.lostToLaterRelease() {
		r.refuse(cloud.ReasonUnproven, "a later release of Hawser has marked load balancer %s, so this one leaves it alone; run that release again", r.lb.ID)
	}
	for _, barred := range r.spec.Restricted {
		r.want.barred = append(r.want.barred, barred.ID)
	}
	for _, barred := range r.spec.Restricted {
		used, err := r.uses(ctx, barred)
		switch {
		case err != nil:
			return err
		case used:
			r.want.barred = slices.DeleteFunc(r.want.barred, func(id string) bool { return id == barred.ID })
			r.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "%s; it stays only because it is in use already", barred.Finding))
		default:
			r.refuse(cloud.ReasonInvalidSetting, "%s", barred.Finding)
		}
	}
	return nil
}

// uses reports whether the Service's load balancer has the resource.
func (r resolver) uses(ctx context.Context, named spec.Reference) (bool, error) {
	if r.site == nil {
		return false, nil
	}
	ids := append([]string{r.lb.SubnetID, r.lb.NetworkIDV6, r.lb.EnterpriseProjectID}, r.lb.BackendNetworkIDs...)
	// The bandwidth is applied only with the IPv6 address, so naming one later changes nothing.
	if r.lb.AddressV6 != "" {
		ids = append(ids, r.spec.Balancer.BandwidthV6.V)
	}
	if e := r.site.eip; e != nil {
		ids = append(ids, e.BandwidthID)
	}
	for _, l := range r.site.mine {
		ids = append(ids, l.ClientCAID)
		ids = append(ids, strings.Split(l.Access.GroupID, ",")...)
	}
	if !named.Subnet {
		return slices.Contains(ids, named.ID), nil
	}
	subnet, err := r.catalog.Subnet(ctx, named.ID)
	if subnet == nil {
		return false, err
	}
	hasMembers := slices.ContainsFunc(r.have.pools, func(pool pool) bool {
		return slices.ContainsFunc(pool.members, func(m model.Member) bool { return subnet.CIDR.Contains(addr(m.Address)) })
	})
	return slices.Contains(ids, subnet.NetworkID) || slices.Contains(ids, subnet.IPv4SubnetID) || hasMembers && subnet.VPCID == r.lb.VPCID, nil
}

// trespasses reports whether the Service would open ports on the address of a stranger's Service.
func (p *planner) trespasses() bool {
	owner, owned := ownerOf(p.lb.Description, p.lb.Tags)
	return owned && !p.site.own && !p.spec.Trusted && p.stranger(owner) && !p.lostToLaterRelease()
}

// lostToLaterRelease reports whether the Service's listeners are on a load balancer that it does not name, and whose mark cannot be read.
func (p *planner) lostToLaterRelease() bool {
	return p.site != nil && !p.spec.Balancer.ID.Given && ofLaterRelease(p.lb, ownerOfBalancer)
}

func (p *planner) stranger(owner cloud.Owner) bool {
	return owner.Namespace != p.snapshot.Owner.Namespace || owner.Cluster != p.snapshot.Owner.Cluster
}

// exposure says why the Service may not give its load balancer a public address. It is empty if it may.
func (p *planner) exposure() string {
	if p.site == nil || p.spec.Trusted {
		return ""
	}
	var ports []string
	for _, l := range p.site.others {
		if owner, _ := ownerOf(l.Description, l.Tags); p.stranger(owner) {
			ports = append(ports, describe(l))
		}
	}
	if len(ports) == 0 {
		return ""
	}
	slices.Sort(ports)
	return fmt.Sprintf("load balancer %s has listeners that are not of namespace %s (%s), and a public address exposes them too; "+
		"use another load balancer, or have the namespace added to existing-resource-namespaces in the ConfigMap", p.lb.ID, p.snapshot.Owner.Namespace, cloud.Summarize(ports))
}

// checkExposure takes back the choice of an EIP that would make the listeners of others public.
func (p *planner) checkExposure() {
	why, bound := p.exposure(), p.boundEIP()
	switch {
	case why == "" || p.eip == nil:
	case bound != nil:
		if p.borrows() && p.ownsEIP(bound) {
			p.plan.Report(cloud.Warning(cloud.ReasonResourceKept, "EIP %s stays only because it is bound already: %s", bound.Address, why))
		}
	case p.site.own && slices.Contains(p.snapshot.Published(), addr(p.eip.Address)):
		// The owner's published address was unbound by hand, and goes back.
	default:
		p.eip = nil
		p.frozen = len(p.site.mine) == 0
		p.block(cloud.ReasonUnusable, "%s asks for an EIP, which is refused: %s", p.eipSetting(), why)
	}
}
