package elb

import (
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// checkPorts stops the ports that cannot be had, and no other.
func (p *planner) checkPorts() {
	for i := range p.want.ports {
		port := &p.want.ports[i]
		p.checkProtocol(port)
		if p.site != nil {
			p.checkReplacement(port)
			p.checkHolder(port)
		}
	}
}

// checkProtocol stops a port whose listener the load balancer cannot have.
func (p *planner) checkProtocol(port *portMembers) {
	switch layer := layerOf(port.Listener); {
	case port.Listener == model.TLS && p.kind == spec.Shared:
		// Spec.CheckKind has said why.
		port.Frozen = true
	case port.Listener == model.TLS && p.cloud.can.NoTLSListeners:
		p.stop(port, cloud.ReasonInvalidSetting, `kubernetes.io/elb.protocol-port="tls": this cloud or region does not offer it; for port %d use https, or end TLS in the pods`, port.Port.Port)
	case p.borrows() && p.kind == spec.Dedicated && p.lacksFlavor(layer):
		p.stop(port, cloud.ReasonUnusable, "load balancer %s has no layer %s flavor, which port %s needs; add one in the console, or name another load balancer",
			p.lb.ID, layer[1:], port.Port)
		// With its first listener the Service would be tied to this load balancer.
		p.frozen = p.frozen || len(p.site.mine) == 0
	}
}

// checkReplacement keeps a listener whose access list no setting names. After a failure between the old
// listener and the new, nothing would remember the list, and the port would open.
func (p *planner) checkReplacement(port *portMembers) {
	l := port.listener
	if l != nil && protocolOf(*l) != port.Listener && l.Access.Enabled && !p.ownsGroup(l.Access.GroupID) && p.spec.Access.List == nil {
		p.stop(port, cloud.ReasonUnusable, "listener %s must be replaced to become %s, and has the access list %s that no setting names; "+
			"name it with kubernetes.io/elb.acl-id, acl-status and acl-type", describe(*l), port.Listener, l.Access.GroupID)
	}
}

// checkHolder stops a port that somebody else's listener holds.
func (p *planner) checkHolder(port *portMembers) {
	other := find(p.site.others, holds(port.Port))
	if other == nil {
		return
	}
	holder := fmt.Sprintf("listener %q (%s), which Hawser did not create", other.Name, other.ID)
	if owner, ok := ownerOf(other.Description, other.Tags); ok {
		holder = "the Service " + owner.String()
		if owner.Cluster != p.snapshot.Owner.Cluster {
			holder += " of cluster " + owner.Cluster
		}
	}
	p.stop(port, cloud.ReasonPortConflict, "port %s of load balancer %s is held by %s; use another port, or free this one", port.Port, p.lb.ID, holder)
}

// stop is refuse for a fault of one port.
func (p *planner) stop(port *portMembers, reason cloud.Reason, format string, args ...any) {
	port.Frozen, p.unsure = true, true
	p.plan.Report(cloud.Blocker(reason, format, args...).On(port.ServicePort))
}
