package cloud

import (
	"net/netip"
	"slices"
	"time"
)

// A cluster that is restored from an etcd snapshot has the same id and UIDs as the original, so both own the load balancers.
// If both run, each removes the other's members and adds its own again. That is how they notice each other.

// Returned reports whether a member that the Service does not want was put there by a second writer.
// A provider keeps such members while one of them serves, and reports [Plan.ReportSecondWriter].
func (s *Snapshot) Returned(member netip.AddrPort) bool {
	// The status carries the finding over a restart, and to the commands.
	_, removed := s.Removed[member]
	return (removed || s.Contested && !s.OwnPods[member.Addr()]) && !s.runsAt(member.Addr())
}

// JustReturned reports whether a returned member may yet pass its first health checks.
// Open Telekom Cloud shows a new member as failing until then.
func (s *Snapshot) JustReturned(member netip.AddrPort) bool {
	// Ten checks, fifty seconds apart, are the most that a setting can ask for on Huawei Cloud.
	const firstChecks = 10 * time.Minute
	return time.Since(s.Removed[member]) < firstChecks
}

// runsAt reports whether a live Node or pod of this cluster has the address.
// A restored cluster also has the original's Nodes and pods, but they do not report to it.
func (s *Snapshot) runsAt(address netip.Addr) bool {
	return slices.ContainsFunc(s.Nodes.At(address), func(n *Node) bool { return n.Ready }) ||
		slices.ContainsFunc(s.Endpoints, func(e Endpoint) bool { return e.Address == address && e.State != EndpointDown })
}

// ReportSecondWriter puts the problem first, so that it gives the condition its reason.
func (p *Plan) ReportSecondWriter(port string, members []netip.AddrPort) {
	texts := make([]string, len(members))
	for i, member := range members {
		texts[i] = member.String()
	}
	slices.Sort(texts)
	p.Problems = slices.Insert(p.Problems, 0, Blocker(ReasonSecondWriter, "members of port %s came back after Hawser had removed them (%s), "+
		"so another controller writes to this load balancer, such as a cluster from the same etcd snapshot. They stay while they serve, "+
		"and the load balancer is not deleted. Stop Hawser in one of the clusters; then stop its servers, or remove its members in the console",
		port, Summarize(texts)))
}

// SecondWriter returns the first such problem.
func (p *Plan) SecondWriter() (Problem, bool) {
	return FindProblem(p.Problems, ReasonSecondWriter)
}
