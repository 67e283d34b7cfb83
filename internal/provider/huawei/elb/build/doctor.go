package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Path describes the Service's load balancer as it is, for `hawser doctor`. ipGroup finds any IP group of the project.
func (r *Result) Path(ctx context.Context, inspector *firewall.Inspector, ipGroup func(id string) (model.IPGroup, bool)) (path cloud.Path) {
	b := r.builder
	if b.isNew() {
		return path
	}
	path.Frontend = fmt.Sprintf("%s load balancer %s", b.kind, b.lb.ID)
	// The later entries are ports that the Service no longer has.
	for _, p := range b.ports[:min(len(b.ports), len(b.spec.Ports))] {
		portPath := cloud.PortPath{Port: p.ServicePort, ToPods: b.followsPods()}
		if l := p.listener; l != nil {
			portPath.Listener = fmt.Sprintf("%s listener %s", l.Speaks(), l.ID)
			portPath.Access = accessCheck(l.Access, ipGroup)
			if pool := model.ByID(b.have.Pools, l.PoolID); pool != nil {
				b.showPool(pool, &portPath)
			}
			if paths, err := b.pathsTo(ctx, p); err != nil {
				portPath.Firewall = cloud.Skipped.Of(firewall.CheckName, "%s", cloud.Describe(err))
			} else {
				portPath.Firewall = inspector.Inspect(ctx, b.spec, paths)
			}
		}
		path.Ports = append(path.Ports, portPath)
	}
	return path
}

func accessCheck(access model.Access, ipGroup func(id string) (model.IPGroup, bool)) cloud.Check {
	const name = "access list"
	if !access.Enabled || access.GroupID == "" {
		return cloud.Passed.Of(name, "none, so anyone may connect")
	}
	var entries []string
	for id := range strings.SplitSeq(access.GroupID, ",") {
		group, known := ipGroup(id)
		if !known {
			return cloud.Skipped.Of(name, "IP group %s cannot be read", id)
		}
		entries = append(entries, model.Texts(group.Entries, func(e model.IPEntry) string { return e.IP })...)
	}
	switch {
	case access.Type == model.DenyList && slices.Contains(entries, "0.0.0.0/0"):
		return cloud.Failed.Of(name, "IP group %s is a deny list with the entry 0.0.0.0/0, so it turns away every IPv4 client", access.GroupID).
			FixedBy("take that entry out of the group, or set kubernetes.io/elb.acl-type to white")
	case access.Type == model.DenyList:
		return cloud.Passed.Of(name, "turns away %s, by IP group %s", cmp.Or(cloud.Summarize(entries), "nobody"), access.GroupID)
	case len(entries) == 0:
		return cloud.Failed.Of(name, "IP group %s is empty, so it admits nobody", access.GroupID).
			FixedBy("add the clients' ranges to that group, or take it off the listener")
	}
	return cloud.Passed.Of(name, "admits only %s, by IP group %s", cloud.Summarize(entries), access.GroupID)
}

func (in *input) showPool(pool *state.ObservedPool, path *cloud.PortPath) {
	if m := pool.Monitor; m != nil && m.Enabled {
		path.Probe = m.Type
		if strings.HasPrefix(m.Type, "HTTP") {
			path.Probe += " " + m.Path
		}
		if m.Port != 0 {
			path.Probe += fmt.Sprint(" on port ", m.Port)
		}
	}
	for _, m := range pool.Members {
		member := cloud.Member{Name: mark.BackendOf(pool.Pool, m), At: m.At(), Failing: m.Failing()}
		if nodes := in.nodesBehind(pool, m); len(nodes) > 0 {
			member.Name = nodes[0].Name
		}
		path.Members = append(path.Members, member)
	}
}
