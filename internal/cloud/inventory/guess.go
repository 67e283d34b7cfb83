package inventory

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

const notItsUUID = "its id is not the Node's system UUID, as it is for the other Nodes"

// ruledOut is a server that fits a Node but was rejected.
type ruledOut struct {
	candidate
	why string
	// byNetwork is set if its network is the only objection.
	byNetwork bool
}

// guess finds the server of a Node that names none, by its address and its name.
func (inv *Inventory) guess(x *index, node cloud.Node) (*cloud.Server, error) {
	e := inv.evidenceFor(x)
	candidates := x.candidates(node)
	kept, refused := e.filter(node, candidates)
	if len(kept) == 0 {
		return nil, noCandidate(x, node, refused)
	}
	best := e.narrow(node, kept)
	if i := slices.IndexFunc(refused, func(r ruledOut) bool { return e.fitsBetter(node, r, best[0]) }); i >= 0 {
		best = append(best, refused[i].candidate)
	}
	if len(best) == 1 {
		best = append(best, e.equalElsewhere(candidates, best[0])...)
	}
	if len(best) > 1 {
		return nil, fmt.Errorf("%w: tried %s and found %s; %s", ErrAmbiguous, tried(node), describe(best), nameTheServer(node))
	}
	chosen := best[0]
	// Until a Node is matched, only the cloud-config says which network is the cluster's, and it may be wrong.
	betterElsewhere := slices.IndexFunc(refused, func(r ruledOut) bool { return r.byNetwork && r.fit > chosen.fit })
	if betterElsewhere >= 0 && len(e.nodesIn) == 0 && (isNew(node) || e.anyJoining) {
		return nil, fmt.Errorf("%w: %s has its name, %s in another network has its address, and no Node shows which network is the cluster's; %s",
			ErrUnconfirmed, chosen, refused[betterElsewhere], nameTheServer(node))
	}
	// A listing can show a server without its interfaces while it is being created or deleted.
	if isNew(node) && len(chosen.NICs) == 0 && len(addressesOf(node)) > 0 && len(e.home) > 0 {
		return nil, fmt.Errorf("%w: %s has its name, but no interface that shows its network; %s", ErrNoServer, chosen, nameTheServer(node))
	}
	uuid, _ := inv.lastUUID.peek(chosen.ID)
	if chosen.Power != cloud.Running && node.SystemUUID != "" && uuid != node.SystemUUID {
		return nil, fmt.Errorf("%w: %s fits, but it is stopped, and was never seen to run this kubelet; start it, or %s; %s",
			ErrUnconfirmed, chosen, nameTheServer(node), labelItOutside(node))
	}
	if why := inv.whyWait(x, e, node, chosen); why != "" && inv.mayLag(x, node) {
		return nil, fmt.Errorf("%w: %s fits, but %s; Hawser waits %s for the cloud to list a better one, unless you %s",
			ErrTooEarly, chosen, why, listingLag, nameTheServer(node))
	}
	return chosen.Server, nil
}

// fitsBetter reports whether a ruled-out server fits so much better than the remaining one that the match is ambiguous.
func (e *evidence) fitsBetter(node cloud.Node, refused ruledOut, left candidate) bool {
	// An address in another network may be no more than a VLAN address that repeats there.
	addressAtHome := isNew(node) && e.atHome(refused.Server)
	return refused.fit > left.fit && (refused.fit == fitsBoth || e.elsewhere(left.Server) || addressAtHome)
}

// equalElsewhere returns equally good candidates in networks to which only joining Nodes point. Until a Node is
// matched, the configured network that broke the tie may be wrong.
func (e *evidence) equalElsewhere(candidates []candidate, chosen candidate) (others []candidate) {
	if len(e.nodesIn) > 0 || e.chosenIn.Has(networkOf(chosen.Server)) {
		return nil
	}
	for _, c := range candidates {
		if c.fit >= chosen.fit && c.Power == cloud.Running && e.chosenIn.Has(networkOf(c.Server)) {
			others = append(others, c)
		}
	}
	return others
}

func (e *evidence) filter(node cloud.Node, candidates []candidate) (kept []candidate, refused []ruledOut) {
	for _, c := range candidates {
		why := e.whyNot(node, c)
		switch {
		case why != "":
			refused = append(refused, ruledOut{candidate: c, why: why})
		case e.elsewhere(c.Server) && !e.mayBeFirstThere(node, c):
			refused = append(refused, ruledOut{candidate: c, why: e.whereItIs(c.Server), byNetwork: true})
		default:
			kept = append(kept, c)
		}
	}
	return kept, refused
}

// mayBeFirstThere reports whether a Node may be matched to a server in a network that is not yet the cluster's.
func (e *evidence) mayBeFirstThere(node cloud.Node, c candidate) bool {
	if len(e.nodesIn) > 0 {
		return c.fit == fitsBoth && networkOf(c.Server) == e.configured
	}
	// An initialised Node lets the joining ones show the network first.
	if e.anyJoining && !isNew(node) {
		return false
	}
	// The configured network may be wrong, so it counts only if some Node fits there. An address alone cannot overrule
	// it, since private addresses repeat everywhere.
	return !e.configuredFits && c.fit != fitsAddress
}

func (e *evidence) whyNot(node cloud.Node, c candidate) string {
	if other := e.otherMachineOn(c, node); other != nil {
		return "it fits the Node " + other.Name + " at least as well, which is another machine"
	}
	if node.SystemUUID != "" && e.expectsID(c.Type) {
		return notItsUUID
	}
	if isNew(node) && c.Power != cloud.Running {
		return "it is stopped, and so runs no kubelet"
	}
	return ""
}

func (e *evidence) whereItIs(server *cloud.Server) string {
	return fmt.Sprintf("it is in the network %s, and the cluster in %s", networkOf(server), cloud.Summarize(sets.List(e.home)))
}

// narrow applies each preference in turn, if any candidate meets it.
func (e *evidence) narrow(node cloud.Node, candidates []candidate) []candidate {
	for _, prefer := range []func(candidate) bool{
		func(c candidate) bool { return c.fit == fitsBoth },
		func(c candidate) bool { return e.nearNodes(c.Server) },
		func(c candidate) bool { return e.atHome(c.Server) },
		func(c candidate) bool { return c.fit == fitsAddress },
		func(c candidate) bool { return c.Name == node.Name },
	} {
		if slices.ContainsFunc(candidates, prefer) {
			candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !prefer(c) })
		}
	}
	return candidates
}

func noCandidate(x *index, node cloud.Node, refused []ruledOut) error {
	if len(refused) == 0 {
		return fmt.Errorf("%w: tried %s on %d servers; check the region and project in the cloud-config; "+
			"give the kubelet its server's address as --node-ip, or %s; %s",
			ErrNoServer, tried(node), len(x.byID), nameTheServer(node), labelItOutside(node))
	}
	cause := ErrMismatch
	switch {
	case !node.Uninitialized && !slices.ContainsFunc(refused, func(r ruledOut) bool { return !r.byNetwork }):
		// No server in the cluster's network has its address, so it can keep its traffic.
		cause = ErrNoServer
	case !isNew(node) && refused[0].why == notItsUUID:
		// It may be bare metal, so the UUID alone must not end its traffic.
		cause = ErrUnconfirmed
	}
	return fmt.Errorf("%w: tried %s, and %s is ruled out: %s; if it is the Node's server, %s; %s",
		cause, tried(node), refused[0], refused[0].why, nameTheServer(node), labelItOutside(node))
}
