package lb

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/firewall"
)

// takesOutside reports whether the Service asks for backends on Nodes outside the cloud, and the set can have them.
// While that setting is invalid, a set that has such backends keeps them.
func (p *planner) takesOutside(port *portPlan) bool {
	asked := p.spec.Backends.Outside
	switch {
	case ptr.Deref(port.set.PreserveSource, false), p.spec.Backends.PreserveSource && !port.frozen:
		// An NLB keeps the client's address only for backends that it knows as instances.
		return false
	case asked.Invalid:
		return slices.ContainsFunc(port.set.Backends, p.isOutside)
	}
	return asked.V
}

// outsideRemedy lists what the Service still lacks for backends outside the cloud.
func (p *planner) outsideRemedy() string {
	var steps []string
	if !p.spec.Backends.Outside.V {
		steps = append(steps, "set "+backends.OutsideNodesKey+" to true")
	}
	if p.spec.Backends.PreserveSource {
		steps = append(steps, "set oci-network-load-balancer.oraclecloud.com/is-preserve-source to false")
	}
	return strings.Join(steps, " and ")
}

func (p *planner) isOutside(b api.Backend) bool {
	return p.snapshot.Nodes.MachineAt(b.IP) == cloud.MachineOutside
}

func (p *planner) whyNotOutside(ctx context.Context, ip netip.Addr) (string, error) {
	if ip.Is4() && !ip.IsPrivate() {
		return "it is outside the cloud, where the balancer reaches no public IPv4 address", nil
	}
	subnets, err := p.knownSubnets(ctx, p.attached()...)
	if slices.ContainsFunc(subnets, p.network.holding(ip)) {
		return "it is outside the cloud, but its address lies in a subnet of the balancer's VCN, where it would lead to another machine", nil
	}
	return "", err
}

// checkOutsideReach reports backends outside the cloud that no egress rule covers. Hawser writes no rules for them.
func (p *planner) checkOutsideReach(ctx context.Context, port *portPlan) {
	outside := without(port.set.Backends, func(b api.Backend) bool { return !p.isOutside(b) })
	if len(outside) == 0 || len(p.network.subnets) == 0 {
		return
	}
	notBefore := cache.Latest(time.Now().Add(-firewall.TrustedFor), p.snapshot.NotBefore)
	front, err := p.firewall.RulesAt(ctx, p.frontEnd(), notBefore)
	if err != nil {
		return
	}
	var names []string
	var missing []missingRule
	for _, b := range outside {
		if egress := missingEgress(front, port, b, port.transports()...); len(egress) > 0 {
			names, missing = append(names, p.labelOf(b)), egress
		}
	}
	if len(names) == 0 {
		return
	}
	problem := cloud.Warning(cloud.ReasonUnusable, "port %s cannot reach %s outside the cloud: no rule allows %s; add such rules yourself",
		port.Port, cloud.Summarize(names), describeMissing(missing))
	problem.Blocking = len(names) == len(port.set.Backends)
	p.plan.Report(problem.On(port.ServicePort))
}

func missingEgress(front firewall.Rules, port *portPlan, b api.Backend, protocols ...corev1.Protocol) (egress []missingRule) {
	for _, protocol := range protocols {
		for _, to := range portsOfBackend(port, b, protocol) {
			if b.IP.IsValid() && !front.MayLeave(to, b.IP) && !slices.Contains(egress, missingEgressTo(to, front)) {
				egress = append(egress, missingEgressTo(to, front))
			}
		}
	}
	return egress
}
