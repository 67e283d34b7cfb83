package dnat

import (
	"context"
	"net/netip"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Path describes the Service's rules for the doctor.
func (d *DNAT) Path(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, inspector *firewall.Inspector) (path cloud.Path, err error) {
	p, err := d.draft(ctx, snapshot, s, snapshot.NotBefore, busy)
	if err != nil || len(p.own) == 0 {
		return path, err
	}
	path.Frontend = "NAT gateway " + p.gatewayID
	for _, port := range snapshot.Service.Spec.Ports {
		portPath := cloud.PortPath{Port: port, ToPods: s.Members.Mode == backends.HostPorts}
		if i := slices.IndexFunc(p.own, portOf(port).heldBy); i >= 0 {
			rule := p.own[i]
			portPath.Listener = "DNAT rule " + rule.ID
			portPath.Access = cloud.Passed.Of("access list", "a NAT gateway has none, so anyone may connect")
			portPath.Members = p.targetOf(ctx, rule)
			portPath.Firewall = inspector.Inspect(ctx, s, []firewall.Path{pathOf(rule.DNATFields)})
		}
		path.Ports = append(path.Ports, portPath)
	}
	return path, nil
}

// targetOf is empty if the rule's interface belongs to no Node.
func (p *planner) targetOf(ctx context.Context, rule api.DNATRule) []cloud.Member {
	// The plan has already reported any failure.
	results, _ := p.inventory.Lookup(ctx, cloud.CopyNodes(p.snapshot.Nodes.All))
	for i, result := range results {
		if result.Server == nil {
			continue
		}
		for _, nic := range result.Server.NICs {
			if nic.ID == rule.PortID && len(nic.Fixed) > 0 {
				return []cloud.Member{{Name: p.snapshot.Nodes.All[i].Name, At: netip.AddrPortFrom(nic.Fixed[0], uint16(rule.InternalPort))}}
			}
		}
	}
	return nil
}
