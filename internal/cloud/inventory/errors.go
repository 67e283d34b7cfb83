package inventory

import (
	"errors"
	"fmt"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

// The ways in which a Node can fail to have exactly one server.
var (
	ErrNoServer  = errors.New("no server matches the Node")
	ErrAmbiguous = errors.New("more than one server matches the Node")
	// ErrMayBeHidden means that the server is [cloud.Server.MayBeHidden].
	ErrMayBeHidden = fmt.Errorf("%w", ErrNoServer)
	// ErrDeleted means that the cloud shows the server as deleted.
	ErrDeleted = fmt.Errorf("%w", ErrNoServer)
	// ErrOutside means that the Node is [Inventory.Outside].
	ErrOutside = fmt.Errorf("%w, since it is outside this cloud", ErrNoServer)
	// ErrMismatch means that the Node's providerID or addresses lead to another machine. That machine gets no writes,
	// and the Node's addresses no traffic.
	ErrMismatch = fmt.Errorf("%w", ErrNoServer)
	// ErrUnconfirmed means that the match is unlikely. Until a person confirms it, the Node keeps what it has and the
	// server gets no new writes.
	ErrUnconfirmed = fmt.Errorf("%w for certain", ErrNoServer)
	// ErrTooEarly means that the listing may not show the Node's server yet.
	ErrTooEarly = fmt.Errorf("%w yet", ErrNoServer)
)

// The findings of [Inventory.Check] about a Node that has a server.
var (
	ErrWrongProviderID = errors.New("its providerID names another server than the one that it runs on")
	ErrDoubtful        = errors.New("it may not run on the server that it was matched to")
)

// Contradicted reports whether the Node leads to a server, but the evidence is against that server.
func Contradicted(err error) bool {
	return errors.Is(err, ErrMismatch) || errors.Is(err, ErrUnconfirmed)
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

// LabelOutsideCommand returns the kubectl command that marks a Node as outside the cloud.
func LabelOutsideCommand(name string) string {
	return fmt.Sprintf("kubectl label node %s %s=false --overwrite", name, cloud.ManagedLabel)
}

func labelItOutside(node cloud.Node) string {
	return "for a machine outside the cloud, run: " + LabelOutsideCommand(node.Name)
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
		parts = append(parts, server.String())
	}
	if len(servers) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(servers)-most))
	}
	return strings.Join(parts, ", ")
}

func registerAgain(node cloud.Node) string {
	return fmt.Sprintf("drain the Node, run kubectl delete node %s, and restart its kubelet", node.Name)
}

func confirmIt(node cloud.Node, id string) string {
	return "if the match is right, run: " + annotateCommand(node, id)
}

// startOver is the remedy for a wrong match.
func (inv *Inventory) startOver(node cloud.Node) string {
	if !inv.Understands(node.ProviderID) {
		return "give that annotation the id of the right server; " + labelItOutside(node)
	}
	return fmt.Sprintf("%s with --provider-id=SERVER_ID, or outside the cloud with --node-labels=%s=false", registerAgain(node), cloud.ManagedLabel)
}
