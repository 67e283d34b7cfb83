package nodes

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/fakecluster"
)

const (
	// quietPeriod holds a pass of every controller.
	quietPeriod = refreshPeriod + 10*time.Second
	// longestRecovery holds the longest back-off, and a few periods.
	longestRecovery = 10 * time.Minute
)

// rest ends the faults, and waits for a whole period in which nothing is wrong and Hawser writes nothing.
func (h *history) rest() {
	if len(h.violations) > 0 {
		return
	}
	h.endFaults()
	if !h.running() {
		h.restart()
	}
	h.note("rest")
	deadline := time.Now().Add(longestRecovery)
	h.wait(quietPeriod)
	for len(h.violations) == 0 {
		problems, writes := h.problems(), h.writes
		h.wait(quietPeriod)
		problems = append(problems, h.problems()...)
		if h.writes > writes {
			problems = append(problems, "Hawser goes on writing")
		}
		if len(problems) == 0 {
			h.settle()
			return
		}
		if time.Now().After(deadline) {
			for _, problem := range problems {
				h.violate("at rest, %s", problem)
			}
		}
	}
}

// settle makes the present state the one that later writes are judged against.
func (h *history) settle() {
	for _, m := range h.hosts {
		m.seenHidden = m.hidden()
	}
	for _, node := range where(h.allNodes(), h.served) {
		if h.matched(node) {
			h.hostOf(node).matchedBy = h.process
		}
	}
	if h.huawei == nil {
		return
	}
	h.allowedRoutes, h.settledRoutes = map[route]bool{}, map[string]settledRoute{}
	for cidr, hop := range h.huawei.nextHops() {
		h.allowedRoutes[route{cidr, hop}] = true
	}
	for _, node := range h.allNodes() {
		if h.served(node) {
			h.settledRoutes[node.Spec.PodCIDR] = settledRoute{node.UID, h.hostOf(node)}
		}
	}
	for m := range h.tampered {
		if m.exists() && h.huawei.hasGroup(m.machine) {
			delete(h.tampered, m)
		}
	}
}

// served reports whether Hawser has all that it needs to look after the Node.
func (h *history) served(node *corev1.Node) bool {
	return h.evidenceFor(node) == sufficient && !uninitialized(node)
}

func (h *history) problems() (problems []string) {
	for _, node := range h.allNodes() {
		problem := h.nodeProblem(node)
		if problem != "" {
			problems = append(problems, fmt.Sprintf("the Node %s on %s %s", node.Name, h.hostOf(node), problem))
		}
	}
	if h.huawei != nil {
		problems = slices.Concat(problems, h.routeProblems(), h.portProblems())
	}
	return problems
}

func (h *history) nodeProblem(node *corev1.Node) string {
	m := h.hostOf(node)
	hasAddress := slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: m.address.String()})
	switch {
	case uninitialized(node) && labelledOutside(node):
		return "has the label, and is not initialised"
	case uninitialized(node) && h.networkInDispute() && h.warnedSince(node, node.CreationTimestamp.Time):
		return ""
	case uninitialized(node) && isReady(node) && h.evidenceFor(node) == sufficient:
		return "is not initialised"
	case declaredOutside(node):
		return ""
	case h.served(node) && node.Spec.ProviderID != "" && !hasAddress:
		return "lacks its address"
	case m.deleted && !m.everHidden && h.namedBy(node.Spec.ProviderID) == m && h.matched(node) && h.projectIsShown():
		return "is still there"
	case h.inherited(node) && isReady(node) && !h.warnedSince(node, m.shownSince):
		return "has another server's providerID, and no warning"
	}
	return ""
}

// projectIsShown reports whether the first Node shows that the key is one of the cluster's project. Otherwise no Node may be deleted.
func (h *history) projectIsShown() bool { return h.namedBy(h.node(firstNode).Spec.ProviderID) != nil }

func (h *history) warnedSince(node *corev1.Node, since time.Time) bool {
	return slices.ContainsFunc(h.recorder.All(), func(e fakecluster.Event) bool {
		return e.Name == node.Name && e.Type == corev1.EventTypeWarning && !e.Time.Before(since)
	})
}

func (h *history) routeProblems() (problems []string) {
	hops := h.huawei.nextHops()
	for _, node := range h.allNodes() {
		m, cidr := h.hostOf(node), node.Spec.PodCIDR
		switch {
		case h.served(node) && hops[cidr] != m.id:
			problems = append(problems, fmt.Sprintf("%s of the Node %s is routed to %q, not to %s", cidr, node.Name, hops[cidr], m))
			delete(hops, cidr)
		case (h.served(node) || declaredOutside(node)) && hasTaint(node, corev1.TaintNodeNetworkUnavailable):
			problems = append(problems, fmt.Sprintf("the Node %s is tainted as if it lacked a route", node.Name))
		}
		if hops[cidr] == m.id && !declaredOutside(node) {
			delete(hops, cidr)
		}
	}
	for cidr, hop := range hops {
		problems = append(problems, fmt.Sprintf("%s is still routed to %s", cidr, hop))
	}
	return problems
}

func (h *history) portProblems() (problems []string) {
	for _, m := range where(h.hosts, (*host).exists) {
		nodes := where(h.nodesOf(m), func(node *corev1.Node) bool { return !declaredOutside(node) })
		served := slices.ContainsFunc(nodes, h.served)
		hasGroup := h.huawei.hasGroup(m.machine)
		switch {
		case served && !hasGroup:
			problems = append(problems, fmt.Sprintf("%s lacks the group", m))
		case served && !h.huawei.sourceCheckIsOff(m.machine):
			problems = append(problems, fmt.Sprintf("%s has its source check on", m))
		case len(nodes) == 0 && hasGroup && !m.ownGroup:
			problems = append(problems, fmt.Sprintf("%s has the group, and no Node", m))
		case len(nodes) == 0 && !m.routeDeleted && h.huawei.sourceCheckIsOff(m.machine):
			problems = append(problems, fmt.Sprintf("%s has its source check off, and no Node", m))
		}
	}
	return problems
}
