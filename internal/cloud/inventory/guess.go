package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// listingLag is how long a new server may be missing from the listings.
const listingLag = 15 * time.Second

// waveLength is how long the framework takes to come back to a few hundred Nodes that have to wait.
const waveLength = 45 * time.Second

const notItsUUID = "its id is not the Node's system UUID, as it is for the other Nodes"

// ruledOut is a server that fits a Node and yet is not its own.
type ruledOut struct {
	candidate
	why string
	// byNetwork is set if nothing but its network speaks against it, and byUUID if the system UUID does.
	byNetwork, byUUID bool
}

// guess finds the server of a Node that names none, by its address and its name.
func (inv *Inventory) guess(x *index, node cloud.Node) (*cloud.Server, error) {
	e := inv.evidenceFor(x)
	candidates := x.candidates(node)
	kept, refused := e.sift(node, candidates, x.home.ID)
	if len(kept) == 0 {
		return nil, noCandidate(x, node, refused)
	}
	best := e.narrow(node, kept)
	if i := slices.IndexFunc(refused, func(r ruledOut) bool { return e.overshadows(node, r, best[0]) }); i >= 0 {
		best = append(best, refused[i].candidate)
	}
	if len(best) == 1 {
		best = append(best, e.besideNewcomers(candidates, best[0])...)
	}
	if len(best) > 1 {
		return nil, fmt.Errorf("%w: tried %s and found %s; %s", ErrAmbiguous, tried(node), describe(best), nameTheServer(node))
	}
	// Until a Node is matched, only the cloud-config says which network is the cluster's, and it may be wrong.
	betterElsewhere := slices.IndexFunc(refused, func(r ruledOut) bool { return r.byNetwork && r.fit > best[0].fit })
	if betterElsewhere >= 0 && len(e.nodesIn) == 0 && (isNew(node) || e.anyJoining) {
		return nil, fmt.Errorf("%w: %s has its name, %s in another network has its address, and no Node shows which network is the cluster's; %s",
			ErrUnconfirmed, describe(best), describe([]candidate{refused[betterElsewhere].candidate}), nameTheServer(node))
	}
	// A listing can show a server without its interfaces just before it begins or after it ends.
	if isNew(node) && len(best[0].NICs) == 0 && len(addressesOf(node)) > 0 && len(e.home) > 0 {
		return nil, fmt.Errorf("%w: %s has its name, but no interface that shows its network; %s", ErrNoServer, describe(best), nameTheServer(node))
	}
	uuid, _ := inv.machines.peek(best[0].ID)
	if best[0].Power != cloud.Running && node.SystemUUID != "" && uuid != node.SystemUUID {
		return nil, fmt.Errorf("%w: %s fits, but it is stopped, and was never seen to run this kubelet; start it, or %s; %s",
			ErrUnconfirmed, describe(best), nameTheServer(node), labelItOutside(node))
	}
	why := inv.whyWait(x, e, node, best[0])
	if why != "" && inv.mayLag(x, node) {
		return nil, fmt.Errorf("%w: %s fits, but %s; Hawser waits %s for the cloud to list a better one, unless you %s",
			ErrTooEarly, describe(best), why, listingLag, nameTheServer(node))
	}
	return best[0].Server, nil
}

// whyWait says why the Node should wait for a listing that no longer lags. It is empty if there is no reason.
func (inv *Inventory) whyWait(x *index, e *evidence, node cloud.Node, c candidate) string {
	uuid, seenRunning := inv.machines.peek(c.ID)
	switch {
	// A reinstalled server can have a new system UUID, and must not lose its traffic for that.
	case neverInitialized(node) && node.Match.ServerID == c.ID && c.fit >= fitsAddress:
		return ""
	// A listing can be late to show that a server has stopped.
	case seenRunning && uuid != node.SystemUUID:
		return "it has just been another machine's Node"
	// Only its age shows that a Node which joined without the taint is new.
	case isNew(node), x.started.Sub(node.Created) < listingLag:
		return e.whyWeak(x, node, c)
	}
	return ""
}

// overshadows reports whether the Node is more like a server that is ruled out than like the one that is left.
func (e *evidence) overshadows(node cloud.Node, refused ruledOut, left candidate) bool {
	// An address in another network may be no more than a VLAN address that repeats there.
	addressAtHome := isNew(node) && e.atHome(refused.Server)
	return refused.fit > left.fit && (refused.fit == fitsBoth || e.elsewhere(left.Server) || addressAtHome)
}

// besideNewcomers returns the candidates that fit as well as the chosen one, in a network for which only joining Nodes speak.
// Until a Node is matched, the configured network that chose between them may be wrong.
func (e *evidence) besideNewcomers(candidates []candidate, chosen candidate) (others []candidate) {
	if len(e.nodesIn) > 0 || e.chosenIn[networkOf(chosen.Server)] {
		return nil
	}
	for _, c := range candidates {
		if c.fit >= chosen.fit && c.Power == cloud.Running && e.chosenIn[networkOf(c.Server)] {
			others = append(others, c)
		}
	}
	return others
}

// isNew reports whether the Node's present machine has never been matched.
func isNew(node cloud.Node) bool { return node.Uninitialized || changedMachine(node) }

func arrivalKey(node cloud.Node) string { return node.Name + " " + node.SystemUUID }

// mayLag reports whether the listing could be too old to show the Node's machine. The first call for a machine starts its wait.
func (inv *Inventory) mayLag(x *index, node cloud.Node) bool {
	firstSeen := inv.arrivals.use(arrivalKey(node), time.Now)
	return x.started.Sub(firstSeen) < listingLag
}

// ageFor returns how old a listing may be for the Node. One that waits for a better match needs no listing
// until the wait ends, and then shares one with those that waited beside it.
func (inv *Inventory) ageFor(node cloud.Node, usual time.Duration) time.Duration {
	since, waited := inv.arrivals.peek(arrivalKey(node))
	passed := time.Since(since)
	if !waited || !node.Uninitialized || passed > waveLength {
		return usual
	}
	if passed < listingLag {
		return usual + passed
	}
	return min(passed-listingLag, listingLag)
}

// sift sets aside the candidates that something contradicts.
func (e *evidence) sift(node cloud.Node, candidates []candidate, configured string) (kept []candidate, refused []ruledOut) {
	for _, c := range candidates {
		why := e.whyNot(node, c)
		switch {
		case why != "":
			refused = append(refused, ruledOut{candidate: c, why: why, byUUID: why == notItsUUID})
		case e.elsewhere(c.Server) && !e.mayBeFirstThere(node, c, configured):
			refused = append(refused, ruledOut{candidate: c, why: e.whereItIs(c.Server), byNetwork: true})
		default:
			kept = append(kept, c)
		}
	}
	return kept, refused
}

// mayBeFirstThere reports whether a Node may be matched to a server in a network that is not yet the cluster's.
func (e *evidence) mayBeFirstThere(node cloud.Node, c candidate, configured string) bool {
	if len(e.nodesIn) > 0 {
		return c.fit == fitsBoth && networkOf(c.Server) == configured
	}
	// An initialised Node lets the joining ones show the network first.
	if e.anyJoining && !isNew(node) {
		return false
	}
	// The configured network may be wrong. It stands if some Node's best fit is there, even in a draw.
	// An address alone is too little against it, since private addresses repeat everywhere.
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
	return fmt.Sprintf("it is in the network %s, and the cluster in %s", networkOf(server), cloud.Summarize(slices.Sorted(maps.Keys(e.home))))
}

// narrow applies each preference in turn, if any candidate meets it.
func (e *evidence) narrow(node cloud.Node, candidates []candidate) []candidate {
	for _, prefer := range []func(candidate) bool{
		func(c candidate) bool { return c.fit == fitsBoth },
		func(c candidate) bool { return e.besideNodes(c.Server) },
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

// whyWeak says why the Node may have a server of its own that is not listed yet. It is empty if nothing suggests that.
func (e *evidence) whyWeak(x *index, node cloud.Node, c candidate) string {
	first := len(e.nodesIn) == 0 && !e.incomplete && x.home.ID != "" && e.atHome(c.Server)
	switch {
	case !first && !e.besideNodes(c.Server):
		return "nothing shows that it is in the cluster's network"
	case c.fit == fitsName && len(addressesOf(node)) > 0:
		return "it does not have the Node's address"
	}
	return ""
}

func noCandidate(x *index, node cloud.Node, refused []ruledOut) error {
	if len(refused) == 0 {
		return fmt.Errorf("%w: tried %s on %d servers; check the region and project in the cloud-config; "+
			"give the kubelet its server's address as --node-ip, or %s; %s", ErrNoServer, tried(node), len(x.byID), nameTheServer(node), labelItOutside(node))
	}
	cause := ErrMismatch
	switch {
	case !node.Uninitialized && !slices.ContainsFunc(refused, func(r ruledOut) bool { return !r.byNetwork }):
		// Its address leads to no server of the cluster's network, so it may stay the member that it is.
		cause = ErrNoServer
	case !isNew(node) && refused[0].byUUID:
		// It may be bare metal, whose traffic must not end on that alone.
		cause = ErrUnconfirmed
	}
	return fmt.Errorf("%w: tried %s, and %s is ruled out: %s; if it is the Node's server, %s; %s",
		cause, tried(node), describe([]candidate{refused[0].candidate}), refused[0].why, nameTheServer(node), labelItOutside(node))
}

func nameTheServer(node cloud.Node) string {
	annotate := "run: " + annotateCommand(node, "SERVER_ID")
	if node.ProviderID == "" && node.Uninitialized {
		// A kubelet writes its providerID only as it creates the Node.
		return "delete the Node and restart its kubelet with --provider-id=SERVER_ID, or " + annotate
	}
	return annotate
}

func annotateCommand(node cloud.Node, serverID string) string {
	return fmt.Sprintf("kubectl annotate --overwrite node %s %s=%s", node.Name, cloud.ServerIDAnnotation, serverID)
}

func labelItOutside(node cloud.Node) string {
	return fmt.Sprintf("for a machine outside the cloud, run: kubectl label node %s %s=false --overwrite", node.Name, cloud.ManagedLabel)
}

func tried(node cloud.Node) string {
	var clues []string
	for _, ip := range addressesOf(node) {
		clues = append(clues, "address "+ip.String())
	}
	clues = append(clues, fmt.Sprintf("name %q", node.Name))
	if node.SystemUUID != "" {
		clues = append(clues, fmt.Sprintf("system UUID %q", node.SystemUUID))
	}
	return strings.Join(clues, ", ")
}

func describe(servers []candidate) string {
	const most = 5
	var parts []string
	for _, server := range servers[:min(most, len(servers))] {
		parts = append(parts, fmt.Sprintf("%s (%q)", server.ID, server.Name))
	}
	if len(servers) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(servers)-most))
	}
	return strings.Join(parts, ", ")
}
