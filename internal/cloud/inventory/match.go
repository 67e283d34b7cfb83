package inventory

import (
	"fmt"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

func (inv *Inventory) match(x *index, node cloud.Node) (*cloud.Server, error) {
	server, err := inv.choose(x, node)
	// A Node whose providerID does not name its server may lack a record of the match until its next refresh. A
	// NotReady one may be dead, and match only because its address was reused.
	if err == nil && node.Ready && !isNew(node) && !strings.HasSuffix(node.ProviderID, server.ID) {
		inv.lastUUID.put(server.ID, node.SystemUUID)
	}
	return server, err
}

func (inv *Inventory) choose(x *index, node cloud.Node) (*cloud.Server, error) {
	if inv.Outside(node) {
		return nil, ErrOutside
	}
	id, named := inv.namedID(x, node)
	if !named {
		return inv.guess(x, node)
	}
	if err := inv.contradiction(x, node, id); err != nil {
		return nil, err
	}
	if server := x.byID[id]; server != nil {
		return server, nil
	}
	if x.deleted[id] {
		return nil, fmt.Errorf("%w: the cloud shows its server %s as deleted", ErrDeleted, id)
	}
	return nil, fmt.Errorf("%w: the cloud does not list its server %s", ErrNoServer, id)
}

// namedID returns the server that the Node names by its system UUID, its providerID or an annotation, in that order.
func (inv *Inventory) namedID(x *index, node cloud.Node) (id string, named bool) {
	// The system UUID comes from the machine that runs the kubelet now. The providerID may be an earlier machine's.
	uuid := node.SystemUUID
	if uuid != "" && (x.lists(uuid) || node.Match.ServerID == uuid) {
		return uuid, true
	}
	if id, ok := inv.servers.ServerID(node.ProviderID); ok {
		return id, true
	}
	// A server that was named for an earlier machine says nothing of this one.
	outdated := changedMachine(node) && node.ServerID == node.Match.ServerID
	if node.ServerID != "" && !outdated {
		return node.ServerID, true
	}
	// The record of a Node without a providerID may be a guess that has since been ruled out.
	if sameMachine(node) && node.ProviderID != "" {
		return node.Match.ServerID, true
	}
	return "", false
}

func neverInitialized(node cloud.Node) bool { return !node.Uninitialized && node.ProviderID == "" }

// isNew reports whether the Node's present machine has never been matched.
func isNew(node cloud.Node) bool { return node.Uninitialized || changedMachine(node) }

// unrecorded reports whether the Node lacks [cloud.MatchAnnotation].
func unrecorded(node cloud.Node) bool { return node.Match == cloud.Match{} }

// sameMachine reports whether the kubelet still runs on the matched machine.
func sameMachine(node cloud.Node) bool {
	return node.SystemUUID != "" && node.SystemUUID == node.Match.SystemUUID
}

// changedMachine reports whether the kubelet has moved off the matched machine.
func changedMachine(node cloud.Node) bool {
	return node.SystemUUID != "" && node.Match.SystemUUID != "" && node.SystemUUID != node.Match.SystemUUID
}

// RunsOn reports whether the Node's system UUID shows that its kubelet still runs on that server.
func RunsOn(node cloud.Node, serverID string) bool {
	return node.SystemUUID == serverID || sameMachine(node) && node.Match.ServerID == serverID
}

// RunsElsewhere reports whether the Node's system UUID shows that its kubelet does not run on that server.
func (inv *Inventory) RunsElsewhere(node cloud.Node, serverID string) bool {
	switch {
	// The system UUID is its server's id, so no record is needed.
	case node.SystemUUID != "" && strings.HasSuffix(node.ProviderID, node.SystemUUID):
		return node.SystemUUID != serverID
	case node.Match.ServerID == serverID:
		return changedMachine(node)
	case unrecorded(node) && node.SystemUUID != "":
		uuid, _ := inv.lastUUID.peek(serverID)
		return uuid != "" && uuid != node.SystemUUID
	}
	return sameMachine(node)
}
