package inventory

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
)

// tie is a Node with the server that it names, and what may speak against that.
type tie struct {
	*evidence
	node cloud.Node
	id   string
	// server is nil if the cloud does not show it, or shows it as deleted.
	server *cloud.Server
	// unread is set if the listing lacks the server, and nobody has asked for it by its id.
	unread bool
	fit    fit
	// rival is the running server that the Node would be matched to otherwise. Its Server may be nil.
	rival candidate
}

func (inv *Inventory) tieOf(x *index, node cloud.Node, id string) tie {
	t := tie{evidence: inv.evidenceFor(x), node: node, id: id, server: cmp.Or(x.byID[id], inv.unlisted(id))}
	t.unread = t.server == nil && !x.deleted[id]
	if t.server != nil && t.server.Power == cloud.Gone {
		t.server = nil
	}
	for _, c := range x.candidates(node) {
		switch {
		case c.ID == id:
			t.fit = c.fit
		case t.rival.Server == nil && c.Power == cloud.Running && t.atHome(c.Server) && t.whyNot(node, c) == "":
			t.rival = c
		}
	}
	return t
}

func (t tie) running() bool { return t.server != nil && t.server.Power == cloud.Running }

// confirmed reports whether a person has said that the Node is this server.
func (t tie) confirmed() bool { return t.node.ServerID == t.id }

// wrongUUID reports whether the Node's system UUID should be the server's id, which it is not.
func (t tie) wrongUUID() bool {
	if t.node.SystemUUID == "" || t.confirmed() {
		return false
	}
	if t.server == nil {
		return t.anyUUIDIsID
	}
	return t.expectsID(t.server.Type)
}

// typeHasIDs reports whether Nodes of this very instance type have their server's id as their system UUID.
// Other types say too little to keep a Node for ever, since it may be bare metal.
func (t tie) typeHasIDs() bool { return t.uuidIsID[t.node.Labels[corev1.LabelInstanceTypeStable]] }

// replaced says why the kubelet seems to run on a new machine under the old name. It is empty if it does not.
func (t tie) replaced() string {
	if sameMachine(t.node) {
		return ""
	}
	changed := changedMachine(t.node)
	switch hasRival := t.rival.Server != nil; {
	case changed && hasRival && t.rival.fit >= t.fit:
		return "its system UUID has changed, and " + describe([]candidate{t.rival}) + " fits it"
	case changed && t.node.Match.ServerID != t.id:
		return "it has run on server " + t.node.Match.ServerID + " since"
	case t.running(), t.unread && !changed:
		return ""
	// The end of that server says nothing of a Node that has run on another since, so this keeps it from being deleted.
	case changed, t.wrongUUID() && (t.node.Ready || t.server == nil && t.typeHasIDs()):
		return "that server does not run, and the kubelet last reported from a machine with another system UUID"
	case t.node.Ready && hasRival && t.rival.fit >= t.fit:
		return "that server does not run, the Node is Ready, and " + describe([]candidate{t.rival}) + " fits it"
	}
	return ""
}

// guessed reports whether the tie may be a match by name or address.
// A server that has neither the Node's name nor its address was named by a person.
func (t tie) guessed() bool { return t.server != nil && !t.confirmed() && t.fit != fitsNothing }

// outdone says which server fits the Node better than the one that it was matched to. It is empty if none does.
func (t tie) outdone() string {
	switch {
	case !t.guessed():
		return ""
	case t.rival.fit == fitsBoth && t.fit != fitsBoth:
		return describe([]candidate{t.rival}) + " has both its name and its address"
	case t.rival.fit == fitsName && t.node.Match == cloud.Match{}:
		// Without a record, a person may have given the providerID because of that very namesake.
		return ""
	case t.elsewhere(t.server) && t.rival.fit >= t.fit:
		return t.whereItIs(t.server) + ", where " + describe([]candidate{t.rival}) + " fits the Node"
	}
	return ""
}

// farFetched reports whether only a name, or only an address, ties the Node to a server in another network.
func (t tie) farFetched() bool { return t.guessed() && t.fit != fitsBoth && t.elsewhere(t.server) }

// neverSeenRunning reports whether the server is stopped, and the Node has neither a record nor an address from it.
// Such a Node lost its taint while it was labelled as outside the cloud.
func (t tie) neverSeenRunning() bool {
	untouched := t.node.Match == cloud.Match{} && len(t.node.InternalIPs) == 0
	return t.server != nil && !t.running() && t.node.SystemUUID != "" && untouched && !t.confirmed()
}

// doubt says what speaks against the tie, but too weakly to act on.
func (t tie) doubt() string {
	switch {
	// If the server has the --node-ip, the machine is the same under a new UUID.
	case changedMachine(t.node) && t.node.Match.ServerID == t.id && t.fit < fitsAddress:
		return "its system UUID has changed; if the server is the same, run: " + forgetCommand(t.node)
	case t.guessed() && t.wrongUUID():
		return "the server's id is not the Node's system UUID, as it is for the other Nodes; " + confirmIt(t.node, t.id)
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
	t := inv.tieOf(x, node, id)
	if node.Uninitialized && !changedMachine(node) {
		if t.server != nil && !t.running() {
			return fmt.Errorf("%w: it names server %s, which is stopped; start that, or if the kubelet runs on another, correct its --provider-id, then %s",
				ErrMismatch, id, registerAgain(node))
		}
		return nil
	}
	if why := t.replaced(); why != "" {
		return fmt.Errorf("%w: it was matched to server %s, but %s; a providerID cannot change, so %s", ErrMismatch, id, why, registerAgain(node))
	}
	if why := t.outdone(); why != "" {
		return fmt.Errorf("%w: it was matched to server %s, but %s; %s; otherwise %s", ErrMismatch, id, why, confirmIt(node, id), inv.startOver(node))
	}
	if t.neverSeenRunning() {
		return fmt.Errorf("%w: it names server %s, which is stopped, and was never seen to run this kubelet; start that, or %s",
			ErrUnconfirmed, id, inv.startOver(node))
	}
	if t.farFetched() {
		return fmt.Errorf("%w: it was matched to server %s, but %s; %s; otherwise %s",
			ErrUnconfirmed, id, t.whereItIs(t.server), confirmIt(node, id), inv.startOver(node))
	}
	return nil
}

// Check returns what a person should know about a Node and the server that the inventory gave for it: an
// [ErrWrongProviderID] or an [ErrDoubtful]. The Node is served in spite of either. Check makes no call.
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
	t := inv.tieOf(x, node, server.ID)
	t.server = server
	if why := t.doubt(); why != "" {
		return fmt.Errorf("%w, %s: %s; otherwise %s", ErrDoubtful, server.ID, why, inv.startOver(node))
	}
	return nil
}

// MayBeReplaced reports whether the Node has a new system UUID, and the listing could be too old to show the end of its server.
func (inv *Inventory) MayBeReplaced(node cloud.Node, server *cloud.Server) bool {
	x := inv.latest.Load()
	if x == nil || node.SystemUUID == server.ID {
		return false
	}
	newUUID := changedMachine(node) && node.Match.ServerID == server.ID
	if !node.Uninitialized && node.Match == (cloud.Match{}) {
		// Without a record, its system UUID was probably its server's id until now.
		newUUID = inv.tieOf(x, node, server.ID).wrongUUID()
	}
	return newUUID && inv.mayLag(x, node)
}

// Twins returns the names of the other Nodes that have the Node's server too. It makes no call.
func (inv *Inventory) Twins(node cloud.Node, server *cloud.Server) (names []string) {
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

func registerAgain(node cloud.Node) string {
	return fmt.Sprintf("drain the Node, run kubectl delete node %s, and restart its kubelet", node.Name)
}

func confirmIt(node cloud.Node, id string) string {
	return "if the match is right, run: " + annotateCommand(node, id)
}

func forgetCommand(node cloud.Node) string {
	return fmt.Sprintf("kubectl annotate node %s %s-", node.Name, cloud.MatchAnnotation)
}

// startOver is the remedy for a wrong match.
func (inv *Inventory) startOver(node cloud.Node) string {
	if !inv.Understands(node.ProviderID) {
		return "give that annotation the id of the right server; " + labelItOutside(node)
	}
	return fmt.Sprintf("%s with --provider-id=SERVER_ID, or outside the cloud with --node-labels=%s=false", registerAgain(node), cloud.ManagedLabel)
}
