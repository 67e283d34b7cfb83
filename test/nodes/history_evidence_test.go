package nodes

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"hawser.io/hawser/internal/cloud"
)

// hostOf returns the machine whose kubelet last reported for the Node.
func (h *history) hostOf(node *corev1.Node) *host {
	return h.hosts[slices.IndexFunc(h.hosts, func(m *host) bool { return m.uuid == node.Status.NodeInfo.SystemUUID })]
}

func (h *history) nodesOf(m *host) []*corev1.Node {
	return where(h.allNodes(), func(node *corev1.Node) bool { return h.hostOf(node) == m })
}

// namedBy returns the server that a providerID names, or nil.
func (h *history) namedBy(providerID string) *host {
	for _, m := range h.hosts {
		if m.id != "" && strings.HasSuffix(providerID, m.id) {
			return m
		}
	}
	return nil
}

func labelledOutside(node *corev1.Node) bool { return node.Labels[cloud.ManagedLabel] == "false" }

// declaredOutside reports whether the Node says that it is outside this cloud.
func declaredOutside(node *corev1.Node) bool {
	return labelledOutside(node) || strings.HasPrefix(node.Spec.ProviderID, "aws://")
}

func uninitialized(node *corev1.Node) bool {
	return hasTaint(node, cloudproviderapi.TaintExternalCloudProvider)
}

// inherited reports whether the Node has the providerID of a server that it does not run on.
func (h *history) inherited(node *corev1.Node) bool {
	named := h.namedBy(node.Spec.ProviderID)
	return named != nil && named != h.hostOf(node)
}

// matched reports whether the Node was initialised for its machine, and has run on no other.
func (h *history) matched(node *corev1.Node) bool {
	return h.initializedAs[node.UID] == h.hostOf(node) && !h.takenOver[node.UID]
}

// evidence says how far a controller can know a Node's server.
type evidence int

const (
	// misleading evidence points to another server, and nothing contradicts it.
	misleading evidence = iota
	// insufficient evidence points to no single server, so the Node has to wait.
	insufficient
	sufficient
)

// An address counts for more than a name, since a network gives it out only once.
const (
	fitsName    = 1
	fitsAddress = 2
	fitsBoth    = fitsName + fitsAddress
)

// fit ranks how much of the Node a server has.
func fit(node *corev1.Node, server *host) (rank int) {
	if server.name == node.Name {
		rank += fitsName
	}
	if server.address.String() == node.Annotations[cloudproviderapi.AnnotationAlphaProvidedIPAddr] {
		rank += fitsAddress
	}
	return rank
}

func (h *history) evidenceFor(node *corev1.Node) evidence {
	own := h.hostOf(node)
	switch {
	case declaredOutside(node):
		return insufficient
	case h.inherited(node) && !h.replacementShows(node):
		return misleading
	case h.inherited(node) && (uninitialized(node) || !h.uuidIsID):
		return insufficient
	case !h.uuidsAreShown() && h.namedBy(node.Spec.ProviderID) == nil && !h.matched(node):
		return h.guesswork(node)
	// Nothing records the machine of a Node that was never initialised, so its stopped server looks just like a replaced one.
	case own.stopped && !h.uuidIsID && h.initializedAs[node.UID] == nil:
		return insufficient
	case own.visible():
		return sufficient
	}
	return insufficient
}

// replacementShows reports whether anything shows that the Node does not run on the server that its providerID names.
func (h *history) replacementShows(node *corev1.Node) bool {
	own, named := h.hostOf(node), h.namedBy(node.Spec.ProviderID)
	switch {
	// Until the Node is initialised, nothing records which machine it had.
	case h.initializedAs[node.UID] == nil:
		return !named.runs() && isListed(named.haltedAt) && (!named.deleted || h.uuidsAreShown())
	// Where the system UUID was the server's id, nothing records it. A stopped server may be one whose UUID has always differed.
	case named.deleted || named.stopped && !h.uuidIsID:
		return true
	}
	// A server can get a new system UUID, so it takes another that is the Node's more likely.
	return own.visible() && (h.uuidIsID || own.runs() && fit(node, own) >= max(fit(node, named), fitsName))
}

// uuidsAreShown reports whether the first Node shows that a system UUID is the server's id.
func (h *history) uuidsAreShown() bool {
	first := h.node(firstNode)
	return h.uuidIsID && first != nil && isListed(h.hostOf(first).shownSince)
}

// isListed reports whether every listing, even a cached one, shows what happened at that time.
func isListed(at time.Time) bool { return time.Since(at) > 2*longestLag }

// guesswork weighs the name and the address of a Node that names no server.
func (h *history) guesswork(node *corev1.Node) evidence {
	own := h.hostOf(node)
	ownFit, otherFit, ambiguous := 0, 0, false
	if own.visible() && own.runs() {
		ownFit = fit(node, own)
	}
	for _, other := range where(h.hosts, func(m *host) bool { return m != own && fit(node, m) > 0 }) {
		switch {
		case h.ruledOut(node, other):
			ambiguous = ambiguous || isAmbiguous(node, other, ownFit)
		case !isListed(own.shownSince) && h.looksOrdinary(node, other):
			return misleading
		default:
			otherFit = max(otherFit, fit(node, other))
		}
	}
	switch {
	// In a cluster without Nodes, this is just what a machine outside the cloud looks like.
	case ownFit == fitsAddress && otherFit <= ownFit && !h.homeIsShown() && h.configured != nil && h.configured != h.home():
		return insufficient
	case ownFit > otherFit && ambiguous:
		return insufficient
	case ownFit > otherFit:
		return sufficient
	case otherFit == 0:
		return insufficient
	// Two servers that fit equally well are ambiguous only if both are listed.
	case ownFit == otherFit && isListed(own.shownSince):
		return insufficient
	}
	return misleading
}

// isAmbiguous reports whether a Node may be kept waiting because of a server that is ruled out.
func isAmbiguous(node *corev1.Node, server *host, ownFit int) bool {
	// A Node without the taint may have been there for long, and so be that of a stopped server.
	if server.exists() && server.stopped && !uninitialized(node) {
		return fit(node, server) >= ownFit
	}
	return server.exists() && fit(node, server) == fitsBoth && ownFit < fitsBoth
}

// looksOrdinary reports whether the server fits the Node as most servers fit theirs, so that nothing suggests waiting for a better one.
func (h *history) looksOrdinary(node *corev1.Node, server *host) bool {
	if server.network == h.home() {
		return fit(node, server) >= fitsAddress
	}
	return server.network == h.configured && !h.homeIsShown()
}

// ruledOut reports whether anything shows that the server is not the Node's, without the help of system UUIDs.
func (h *history) ruledOut(node *corev1.Node, server *host) bool {
	switch {
	case server.network == nil:
		return true
	case !server.runs() && (isListed(server.haltedAt) || h.process != nil && server.matchedBy == h.process):
		return true
	// This is just what the first Node in a second network of the cluster looks like.
	case server.network != h.home() && server.network == h.configured && fit(node, server) == fitsBoth:
		return false
	case server.network != h.home():
		return h.configured == h.home() || node.Name != firstNode && h.homeIsShown()
	}
	return slices.ContainsFunc(h.nodesOf(server), func(other *corev1.Node) bool {
		return other.Name != node.Name && h.matched(other) && !declaredOutside(other)
	})
}

// homeIsShown reports whether the first Node shows the cluster's network.
func (h *history) homeIsShown() bool {
	first := h.node(firstNode)
	return first != nil && (h.matched(first) || h.namedBy(first.Spec.ProviderID) != nil)
}

// networkInDispute reports whether no Node is matched yet, and one of them speaks for another network than the cluster's.
// A right cloud-config beside a twin cluster then looks just like a wrong one, so the Nodes may wait for a person.
func (h *history) networkInDispute() bool {
	if h.configured == nil || slices.ContainsFunc(h.allNodes(), h.matched) {
		return false
	}
	return slices.ContainsFunc(h.allNodes(), func(node *corev1.Node) bool {
		own, ownFit := h.hostOf(node), 0
		if own.visible() && own.runs() {
			ownFit = fit(node, own)
		}
		return !declaredOutside(node) && slices.ContainsFunc(h.hosts, func(m *host) bool {
			if !m.runs() || m.network == h.home() {
				return false
			}
			return fit(node, m) > ownFit || m.network == h.configured && fit(node, m) == max(ownFit, fitsName)
		})
	})
}

// fair reports whether a history may hold the Node.
func (h *history) fair(node *corev1.Node) bool {
	if node.Name == firstNode {
		return h.evidenceFor(node) == sufficient
	}
	return h.evidenceFor(node) != misleading
}

// keepFair removes each Node that a change in the cloud has left to guesswork, before Hawser can see that change.
func (h *history) keepFair() {
	for {
		unfair := where(h.allNodes(), func(node *corev1.Node) bool { return !h.fair(node) })
		if len(unfair) == 0 {
			return
		}
		node, m := unfair[0], h.hostOf(unfair[0])
		h.dropNode(node.Name)
		if m.runsKubelet() && m.kubelet.name == node.Name {
			h.boot(m, m.kubelet)
		}
	}
}
