package inventory

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
)

// namedServer is a Node with the server that it names, and the evidence against that server.
type namedServer struct {
	*evidence
	node cloud.Node
	id   string
	// server is nil if the cloud does not show it, or shows it as deleted.
	server *cloud.Server
	// unread is set if the server is neither listed nor has been read by id.
	unread bool
	fit    fit
	// other is the running server that the Node would match otherwise. Its Server may be nil.
	other candidate
}

func (inv *Inventory) namedServerOf(x *index, node cloud.Node, id string) namedServer {
	n := namedServer{evidence: inv.evidenceFor(x), node: node, id: id, server: inv.existing(x, id)}
	n.unread = !x.lists(id) && inv.lastRead(id) == nil
	for _, c := range x.candidates(node) {
		switch {
		case c.ID == id:
			n.fit = c.fit
		case n.other.Server == nil && c.Power == cloud.Running && n.atHome(c.Server) && n.whyNot(node, c) == "":
			n.other = c
		}
	}
	return n
}

func (n namedServer) running() bool { return n.server != nil && n.server.Power == cloud.Running }

// confirmed reports whether a person has said that the Node is this server.
func (n namedServer) confirmed() bool { return n.node.ServerID == n.id }

// wrongUUID reports whether the Node's system UUID was expected to be the server's id. The caller knows that it is not.
func (n namedServer) wrongUUID() bool {
	if n.node.SystemUUID == "" || n.confirmed() {
		return false
	}
	if n.server == nil {
		return n.anyUUIDIsID
	}
	return n.expectsID(n.server.Type)
}

// typeHasIDs reports whether Nodes of this instance type have their server's id as their system UUID. Other types are
// too weak a reason to keep a Node for ever, since it may be bare metal.
func (n namedServer) typeHasIDs() bool {
	return n.uuidIsID[n.node.Labels[corev1.LabelInstanceTypeStable]]
}

// replaced says why the kubelet seems to run on a new machine under the old name, or is empty.
func (n namedServer) replaced() string {
	if sameMachine(n.node) {
		return ""
	}
	changed := changedMachine(n.node)
	switch hasOther := n.other.Server != nil; {
	case changed && hasOther && n.other.fit >= n.fit:
		return "its system UUID has changed, and " + n.other.String() + " fits it"
	case changed && n.node.Match.ServerID != n.id:
		return "it has run on server " + n.node.Match.ServerID + " since"
	case n.running(), n.unread && !changed:
		return ""
	// This keeps a Node that has moved to another server from being deleted with the old one.
	case changed, n.wrongUUID() && (n.node.Ready || n.server == nil && n.typeHasIDs()):
		return "that server does not run, and the kubelet last reported from a machine with another system UUID"
	case n.node.Ready && hasOther && n.other.fit >= n.fit:
		return "that server does not run, the Node is Ready, and " + n.other.String() + " fits it"
	}
	return ""
}

// guessed reports whether the Node may once have been matched by name or address.
// A server that has neither the Node's name nor its address was named by a person.
func (n namedServer) guessed() bool { return n.server != nil && !n.confirmed() && n.fit != fitsNothing }

// betterServer says which server fits the Node better than its matched one, or is empty.
func (n namedServer) betterServer() string {
	switch {
	case !n.guessed():
		return ""
	case n.other.fit == fitsBoth && n.fit != fitsBoth:
		return n.other.String() + " has both its name and its address"
	case n.other.fit == fitsName && unrecorded(n.node):
		// Without a record, a person may have set the providerID precisely to avoid that server of the same name.
		return ""
	case n.elsewhere(n.server) && n.other.fit >= n.fit:
		return n.whereItIs(n.server) + ", where " + n.other.String() + " fits the Node"
	}
	return ""
}

// weakAndElsewhere reports whether the server is in another network, and has only the Node's name or only its address.
func (n namedServer) weakAndElsewhere() bool {
	return n.guessed() && n.fit != fitsBoth && n.elsewhere(n.server)
}

// neverSeenRunning reports whether the server is stopped, and the Node has neither a record nor an address from it.
// Such a Node lost its taint while it was labelled as outside the cloud.
func (n namedServer) neverSeenRunning() bool {
	untouched := unrecorded(n.node) && len(n.node.InternalIPs) == 0
	return n.server != nil && !n.running() && n.node.SystemUUID != "" && untouched && !n.confirmed()
}

// weakObjection returns a doubt about the server that is too weak to act on.
func (n namedServer) weakObjection() string {
	switch {
	// If the server has the --node-ip, the machine is the same under a new UUID.
	case changedMachine(n.node) && n.node.Match.ServerID == n.id && n.fit < fitsAddress:
		return "its system UUID has changed; if the server is the same, run: kubectl annotate node " + n.node.Name + " " + cloud.MatchAnnotation + "-"
	case n.guessed() && n.wrongUUID():
		return "the server's id is not the Node's system UUID, as it is for the other Nodes; " + confirmIt(n.node, n.id)
	}
	return ""
}

// contradiction returns an [ErrMismatch] if the Node is not the server that it names, and an [ErrUnconfirmed] if that is unlikely.
func (inv *Inventory) contradiction(x *index, node cloud.Node, id string) error {
	if node.Uninitialized {
		named, ok := inv.servers.ServerID(node.ProviderID)
		if ok && named != id {
			return fmt.Errorf("%w: its providerID names server %s, but its system UUID server %s; correct the kubelet's --provider-id, then %s",
				ErrMismatch, named, id, registerAgain(node))
		}
	}
	if node.SystemUUID == id {
		return nil
	}
	n := inv.namedServerOf(x, node, id)
	if node.Uninitialized && !changedMachine(node) {
		if n.server != nil && !n.running() {
			return fmt.Errorf("%w: it names server %s, which is stopped; "+
				"start that, or if the kubelet runs on another, correct its --provider-id, then %s",
				ErrMismatch, id, registerAgain(node))
		}
		return nil
	}
	if why := n.replaced(); why != "" {
		return fmt.Errorf("%w: it was matched to server %s, but %s; a providerID cannot change, so %s", ErrMismatch, id, why, registerAgain(node))
	}
	if why := n.betterServer(); why != "" {
		return fmt.Errorf("%w: it was matched to server %s, but %s; %s; otherwise %s", ErrMismatch, id, why, confirmIt(node, id), inv.startOver(node))
	}
	if n.neverSeenRunning() {
		return fmt.Errorf("%w: it names server %s, which is stopped, and was never seen to run this kubelet; start that, or %s",
			ErrUnconfirmed, id, inv.startOver(node))
	}
	if n.weakAndElsewhere() {
		return fmt.Errorf("%w: it was matched to server %s, but %s; %s; otherwise %s",
			ErrUnconfirmed, id, n.whereItIs(n.server), confirmIt(node, id), inv.startOver(node))
	}
	return nil
}

// Check returns [ErrWrongProviderID] or [ErrDoubtful] if a person should look at the match. The Node is still served.
// It makes no call.
func (inv *Inventory) Check(node cloud.Node, server *cloud.Server) error {
	named, ok := inv.servers.ServerID(node.ProviderID)
	if ok && named != server.ID {
		return fmt.Errorf("%w: its system UUID is that of server %s, not of %s; a providerID cannot change, so %s",
			ErrWrongProviderID, server.ID, named, registerAgain(node))
	}
	x := inv.latest.Load()
	if x == nil || node.Uninitialized || node.SystemUUID == server.ID {
		return nil
	}
	if node.ServerID != "" && node.ServerID != server.ID && !changedMachine(node) {
		return fmt.Errorf("%w, %s: the annotation %s=%q names another, and is ignored; correct or remove it",
			ErrDoubtful, server.ID, cloud.ServerIDAnnotation, node.ServerID)
	}
	n := inv.namedServerOf(x, node, server.ID)
	n.server = server
	if why := n.weakObjection(); why != "" {
		return fmt.Errorf("%w, %s: %s; otherwise %s", ErrDoubtful, server.ID, why, inv.startOver(node))
	}
	return nil
}

// OtherNodesOn returns the names of the other Nodes that have the server too. It makes no call.
func (inv *Inventory) OtherNodesOn(node cloud.Node, server *cloud.Server) (names []string) {
	x := inv.latest.Load()
	if x == nil {
		return nil
	}
	for _, other := range inv.evidenceFor(x).claims[x.byID[server.ID]] {
		if other.node.Name == node.Name || other.node.Uninitialized {
			continue
		}
		// A Node that merely fits the server may have been refused it.
		if other.fit == fitsID || inv.lookUp(x, *other.node).Err == nil {
			names = append(names, other.node.Name)
		}
	}
	slices.Sort(names)
	return names
}
