package cloud

import "context"

// Leftover is something that Hawser did to a server or a route table, and that no Node needs.
type Leftover struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Server is the id of the server that it leads to or is on.
	Server string `json:"server,omitempty"`
	// Detail says what and where it is.
	Detail string `json:"detail,omitempty"`
	// Spared says why it is only listed, such as that nothing proves it to be Hawser's work.
	Spared string `json:"spared,omitempty"`
	// Remove undoes it, if it is still as it was found. It may be repeated.
	Remove func(ctx context.Context) error `json:"-"`
}

// Leftovers is a provider's side of `hawser orphans` for routes and servers.
type Leftovers interface {
	// Leftovers writes nothing, and returns its findings in the order in which they can be removed.
	// A destroyed cluster has no Nodes.
	Leftovers(ctx context.Context, nodes []Node) ([]Leftover, error)
}
