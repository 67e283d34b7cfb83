package elb

import (
	"context"
	"fmt"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// Path describes the Service's load balancer as it is, whatever it should be.
func (e *ELB) Path(ctx context.Context, snapshot *cloud.Snapshot, s *spec.Spec, inspector *firewall.Inspector) (path cloud.Path, err error) {
	if _, _, err := e.project.census.Get(ctx, snapshot.NotBefore); err != nil {
		return path, err
	}
	p, err := e.draft(ctx, snapshot, s)
	if err != nil || p.site == nil {
		return path, err
	}
	path.Frontend = fmt.Sprintf("%s load balancer %s", p.kind, p.lb.ID)
	r := resolver{ELB: e, planner: p}
	// After the Service's own ports come those that it no longer has.
	for i := range min(len(p.want.ports), len(s.Ports)) {
		port := &p.want.ports[i]
		way := cloud.PortPath{Port: port.ServicePort, ToPods: s.Members.Mode == backends.Pods || s.Members.Mode == backends.HostPorts}
		if l := find(p.site.mine, holds(port.Port)); l != nil {
			way.Listener, way.Access = fmt.Sprintf("%s listener %s", protocolOf(*l), l.ID), r.examineAccess(l.Access)
			r.examinePool(p.poolOf(*l), &way)
			if paths, err := r.pathsTo(ctx, port); err != nil {
				way.Firewall = cloud.Skipped.Of(firewall.CheckName, "%s", cloud.Describe(err))
			} else {
				way.Firewall = inspector.Inspect(ctx, paths)
			}
		}
		path.Ports = append(path.Ports, way)
	}
	return path, nil
}

func (r resolver) examineAccess(access model.Access) cloud.Check {
	const name = "access list"
	if !access.Enabled || access.GroupID == "" {
		return cloud.Passed.Of(name, "none, so anyone may connect")
	}
	var entries []string
	for id := range strings.SplitSeq(access.GroupID, ",") {
		group, known := r.project.groups.One(id)
		if !known {
			return cloud.Skipped.Of(name, "IP group %s cannot be read", id)
		}
		entries = append(entries, mapped(group.Entries, func(e model.IPEntry) string { return e.IP })...)
	}
	switch {
	case access.Type == model.DenyList:
		return cloud.Passed.Of(name, "turns away %s", cloud.Summarize(entries))
	case len(entries) == 0:
		return cloud.Failed.Of(name, "IP group %s is empty, so it admits nobody", access.GroupID).FixedBy("add the clients' ranges to that group, or take it off the listener")
	}
	return cloud.Passed.Of(name, "admits only %s", cloud.Summarize(entries))
}

func (r resolver) examinePool(pool *pool, way *cloud.PortPath) {
	if pool == nil {
		return
	}
	if m := pool.monitor; m != nil && m.Enabled {
		if way.Probe = m.Type; strings.HasPrefix(m.Type, "HTTP") {
			way.Probe += " " + m.Path
		}
		if m.Port != 0 {
			way.Probe += fmt.Sprint(" on port ", m.Port)
		}
	}
	for _, m := range pool.members {
		member := cloud.Member{Name: memberLabel(pool.Name, m), At: addressOf(m), Failing: m.Failing()}
		if nodes := r.nodesBehind(pool, m); len(nodes) > 0 {
			member.Name = nodes[0].Name
		}
		way.Members = append(way.Members, member)
	}
}

func (o observed) failingMembers() (n int) {
	for _, pool := range o.pools {
		for _, m := range pool.members {
			if m.Failing() {
				n++
			}
		}
	}
	return n
}
