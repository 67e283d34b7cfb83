package inventory

import (
	"time"

	"hawser.io/hawser/internal/cloud"
)

// listingLag is how long listings may lack a new server, or show a stopped one as running. A Node that could be
// mismatched because of that waits this long: see [Inventory.mayLag].
const listingLag = 15 * time.Second

// retryWindow is how long the framework takes to come back to a few hundred Nodes that have to wait.
const retryWindow = 45 * time.Second

// whyWait says why a Node matched by name or address should wait for a newer listing, or is empty.
func (inv *Inventory) whyWait(x *index, e *evidence, node cloud.Node, c candidate) string {
	uuid, seenRunning := inv.lastUUID.peek(c.ID)
	switch {
	// A reinstalled server can have a new system UUID, and must not lose its traffic for that.
	case neverInitialized(node) && node.Match.ServerID == c.ID && c.fit >= fitsAddress:
		return ""
	// A listing can be late to show that a server has stopped.
	case seenRunning && uuid != node.SystemUUID:
		return "it has just been another machine's Node"
	// Only its age shows that a Node which joined without the taint is new.
	case isNew(node), x.started.Sub(node.Created) < listingLag:
		return e.whyWeak(node, c)
	}
	return ""
}

// whyWeak says why a new Node may have a better server that is not listed yet, or is empty.
func (e *evidence) whyWeak(node cloud.Node, c candidate) string {
	first := len(e.nodesIn) == 0 && !e.incomplete && e.configured != "" && e.atHome(c.Server)
	switch {
	case !first && !e.nearNodes(c.Server):
		return "nothing shows that it is in the cluster's network"
	case c.fit == fitsName && len(addressesOf(node)) > 0:
		return "it does not have the Node's address"
	}
	return ""
}

// MayBeReplaced reports whether the Node has a new system UUID, and the listing could be too old to show that its server is gone.
func (inv *Inventory) MayBeReplaced(node cloud.Node, server *cloud.Server) bool {
	x := inv.latest.Load()
	if x == nil || node.SystemUUID == server.ID {
		return false
	}
	newUUID := changedMachine(node) && node.Match.ServerID == server.ID
	if !node.Uninitialized && unrecorded(node) {
		// Without a record, its system UUID was probably its server's id until now.
		newUUID = inv.namedServerOf(x, node, server.ID).wrongUUID()
	}
	return newUUID && inv.mayLag(x, node)
}

func machineKey(node cloud.Node) string { return node.Name + " " + node.SystemUUID }

// mayLag reports whether the listing could be too old to show the Node's machine. The first call for a machine starts its wait.
func (inv *Inventory) mayLag(x *index, node cloud.Node) bool {
	firstSeen := inv.waitingSince.use(machineKey(node), time.Now)
	return x.started.Sub(firstSeen) < listingLag
}

// ageFor returns how old a listing may be for the Node. A waiting Node needs none until its wait ends, and then shares
// one with other waiting Nodes.
func (inv *Inventory) ageFor(node cloud.Node, usual time.Duration) time.Duration {
	since, waited := inv.waitingSince.peek(machineKey(node))
	passed := time.Since(since)
	if !waited || !node.Uninitialized || passed > retryWindow {
		return usual
	}
	if passed < listingLag {
		return usual + passed
	}
	return min(passed-listingLag, listingLag)
}
