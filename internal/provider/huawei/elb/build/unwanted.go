package build

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// unwanted describes a member that is no longer a backend. Package diff decides when it goes.
func (in *input) unwanted(p *port, m model.Member, takesOutside bool) state.Unwanted {
	address, name := m.At().Addr(), mark.BackendOf(p.pool.Pool, m)
	machine, nodes := in.machines.At(address), in.nodesBehind(p.pool, m)
	u := state.Unwanted{
		PortRevoked:  in.portRevoked(m),
		WrongMachine: in.machines.MustRemove(address, takesOutside && p.skipped[name] == ""),
		Gone:         len(nodes) == 0,
		ServerDown:   machine.Down(),
	}
	// The member's address may be one that the Node never had in its status.
	if node := in.snapshot.Nodes.Named(name); node != nil && node.Machine == cloud.MachineMismatched {
		u.WrongMachine = true
	}
	switch {
	case machine.Exclusion() != "":
		u.Reason = "they " + string(machine.Exclusion())
	case len(nodes) == 0:
		u.Reason = "they are no node or ready pod of the Service"
	case nodes[0].Excluded != "":
		u.Reason = "they " + string(nodes[0].Excluded)
	case !nodes[0].Ready && p.pool.Monitor == nil:
		u.Reason = "they are not Ready"
	default:
		u.Reason = "they are not among the Service's backends on that port"
	}
	return u
}

// portRevoked reports whether a member is a node on a port that is not the Service's.
// Kubernetes gives a freed node port to the next Service, whose pods would then answer here.
func (in *input) portRevoked(m model.Member) bool {
	inSpec := slices.ContainsFunc(in.snapshot.Service.Spec.Ports, func(p corev1.ServicePort) bool {
		return int(p.NodePort) == m.Port || p.TargetPort.IntValue() == m.Port
	})
	if inSpec || len(in.snapshot.Nodes.At(m.At().Addr())) == 0 || in.servesFormerOwner(m) {
		return false
	}
	return !slices.ContainsFunc(in.snapshot.Endpoints, func(e cloud.Endpoint) bool {
		return slices.Contains(slices.Collect(maps.Values(e.Ports)), int32(m.Port))
	})
}

func (in *input) nodesBehind(pool *state.ObservedPool, m model.Member) []*cloud.Node {
	nodes := in.snapshot.Nodes.At(m.At().Addr())
	name := mark.BackendOf(pool.Pool, m)
	if slices.ContainsFunc(nodes, func(node *cloud.Node) bool { return node.Name == name }) {
		return nodes
	}
	if named := in.snapshot.Nodes.Named(name); named != nil {
		return append([]*cloud.Node{named}, nodes...)
	}
	return nodes
}
