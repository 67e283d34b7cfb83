package nodes

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
)

// audit judges each of Hawser's writes.
type audit struct {
	violations []string
	// writes counts those to Nodes and to the cloud, refused ones included.
	writes int

	// members holds the servers that ever had a Node. Hawser must not touch any other.
	members map[*host]bool
	// allowedRoutes holds what Nodes have asked for since the last rest, since Hawser may act on a view that is out of date.
	allowedRoutes map[route]bool
	// settledRoutes holds, by pod CIDR, the routes that were right at the last rest and have been needed ever since.
	settledRoutes map[string]settledRoute
	// tampered holds the servers that a person has taken the group off since the last rest.
	tampered map[*host]bool

	pendingMu sync.Mutex
	// pending holds the checks of the writes since the last pause. They run later, so that only one goroutine reads the history.
	pending []func()
}

type route struct{ destination, nextHop string }

type settledRoute struct {
	node   types.UID
	server *host
}

func (h *history) violate(format string, args ...any) {
	violation := "BROKEN: " + fmt.Sprintf(format, args...)
	if !slices.Contains(h.violations, violation) {
		h.violations = append(h.violations, violation)
	}
}

func (h *history) later(check func()) {
	h.pendingMu.Lock()
	defer h.pendingMu.Unlock()
	h.pending = append(h.pending, check)
}

func (h *history) startAudit() {
	h.members, h.allowedRoutes, h.tampered = map[*host]bool{}, map[route]bool{}, map[*host]bool{}
	h.onWrite = func(before, after *corev1.Node) {
		at := time.Now()
		h.later(func() { h.checkNodeWrite(at, before, after) })
	}
	h.simulator.OnWrite(func(calls.Call) {
		if h.huawei != nil {
			hops, ports := h.huawei.nextHops(), h.portsByServer()
			h.later(func() { h.checkRoutes(hops); h.checkGroups(ports) })
		}
	})
}

func (h *history) portsByServer() map[string]sim.Port {
	ports := map[string]sim.Port{}
	for _, server := range h.huawei.Cloud.State().Servers {
		if len(server.NICs) > 0 {
			ports[server.ID] = server.NICs[0]
		}
	}
	return ports
}

// noteNodes brings the audit up to date with what the Nodes ask for.
func (h *history) noteNodes() {
	needed := map[settledRoute]bool{}
	for _, node := range h.allNodes() {
		m := h.hostOf(node)
		if m.exists() && !declaredOutside(node) {
			h.members[m], h.allowedRoutes[route{node.Spec.PodCIDR, m.id}], needed[settledRoute{node.UID, m}] = true, true, true
		}
	}
	maps.DeleteFunc(h.settledRoutes, func(_ string, r settledRoute) bool { return !needed[r] })
}

// wait lets Hawser work, and judges what it did.
func (h *history) wait(d time.Duration) {
	h.keepFair()
	h.noteNodes()
	h.pass(d)
	for _, call := range h.simulator.Writes() {
		h.later(func() { h.checkCloudWrite(call) })
	}
	h.simulator.ResetCalls()
	h.pendingMu.Lock()
	pending := h.pending
	h.pending = nil
	h.pendingMu.Unlock()
	for _, check := range pending {
		check()
	}
}

func (h *history) checkNodeWrite(at time.Time, before, after *corev1.Node) {
	h.writes++
	m := h.hostOf(before)
	if after == nil {
		h.noteAt(at, "    Hawser deletes the Node %s", before.Name)
		if !m.deleted || declaredOutside(before) {
			h.violate("the Node %s was deleted, though it runs on %s", before.Name, m)
		}
		return
	}
	if uninitialized(before) && !uninitialized(after) {
		h.noteAt(at, "    Hawser initialises the Node %s, with the providerID %q", after.Name, after.Spec.ProviderID)
		h.checkInitialization(after, m)
	}
	if before.Spec.ProviderID != after.Spec.ProviderID && (h.namedBy(after.Spec.ProviderID) != m || declaredOutside(before)) {
		h.violate("the Node %s on %s got the providerID %s", after.Name, m, after.Spec.ProviderID)
	}
	if len(after.Spec.Taints) > len(before.Spec.Taints) && (m.network == nil || declaredOutside(before)) {
		h.violate("the Node %s is outside the cloud, and was tainted", after.Name)
	}
	for _, address := range after.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		if err == nil && ip != m.address && ip != m.publicAddress && !slices.Contains(before.Status.Addresses, address) {
			h.violate("the Node %s on %s got the address %s", after.Name, m, ip)
		}
	}
}

func (h *history) checkInitialization(node *corev1.Node, m *host) {
	switch {
	case labelledOutside(node):
	case m.network == nil || h.inherited(node):
		h.violate("the Node %s on %s was initialised as another machine", node.Name, m)
	default:
		h.initializedAs[node.UID], m.matchedBy = m, h.process
	}
}

// writeSummary finds the actions and the ranges in the body of a write.
var writeSummary = regexp.MustCompile(`\b(add|mod|del|remove|[\d.]+/\d+)\b`)

// checkCloudWrite also sees the writes that the cloud refused, such as a route to another network.
func (h *history) checkCloudWrite(call calls.Call) {
	h.writes++
	text := call.Path + " " + call.Body
	named := where(h.hosts, func(m *host) bool {
		return m.id != "" && strings.Contains(text, m.id) || m.port != "" && strings.Contains(text, m.port)
	})
	h.noteAt(call.Time, "    Hawser calls %s for %v (%d) %s", call.Operation, named, call.Status, writeSummary.FindAllString(call.Body, -1))
	for _, m := range named {
		if !h.members[m] {
			h.violate("%s names the unrelated server %s", call.Operation, m)
		}
	}
}

func (h *history) checkRoutes(hops map[string]string) {
	for cidr, hop := range hops {
		if !h.allowedRoutes[route{cidr, hop}] {
			h.violate("%s is routed to %s, which has no Node with that range", cidr, hop)
		}
	}
	for cidr, r := range h.settledRoutes {
		if hops[cidr] != r.server.id {
			h.violate("the route of %s to %s was taken away while its Node needed it", cidr, r.server)
		}
	}
}

func (h *history) checkGroups(ports map[string]sim.Port) {
	for _, m := range h.hosts {
		port, exists := ports[m.id]
		if !exists || h.tampered[m] || slices.Contains(port.SecurityGroupIDs, h.huawei.groupID) {
			continue
		}
		if m.ownGroup && !m.groupTakenOff {
			h.violate("%s lost the group, which it was launched with", m)
		}
		for _, r := range h.settledRoutes {
			if r.server == m {
				h.violate("%s lost the group while its Node needed it", m)
			}
		}
	}
}
