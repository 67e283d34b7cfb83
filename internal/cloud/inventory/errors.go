package inventory

import (
	"errors"
	"fmt"
)

// The ways in which a Node can fail to have exactly one server.
var (
	ErrNoServer  = errors.New("no server matches the Node")
	ErrAmbiguous = errors.New("more than one server matches the Node")
	// ErrUnseen is ErrNoServer for a server that is [cloud.Server.MayBeHidden].
	ErrUnseen = fmt.Errorf("%w", ErrNoServer)
	// ErrDeleted is ErrNoServer for a server that the cloud itself shows in a deleted state.
	ErrDeleted = fmt.Errorf("%w", ErrNoServer)
	// ErrOutside is ErrNoServer for a Node that is [Inventory.Outside].
	ErrOutside = fmt.Errorf("%w, since it is outside this cloud", ErrNoServer)
	// ErrMismatch is ErrNoServer for a Node whose providerID or addresses lead to another machine.
	// Nothing is written to that machine, and no traffic goes to the Node's addresses.
	ErrMismatch = fmt.Errorf("%w", ErrNoServer)
	// ErrUnconfirmed is ErrNoServer for a Node whose match is unlikely, until a person confirms it.
	// The Node keeps what it has, and nothing new is written to that server.
	ErrUnconfirmed = fmt.Errorf("%w for certain", ErrNoServer)
	// ErrTooEarly is ErrNoServer for a Node that waits, because the listing may not show its own server yet.
	ErrTooEarly = fmt.Errorf("%w yet", ErrNoServer)
)

// The findings of [Inventory.Check] about a Node that has a server.
var (
	ErrWrongProviderID = errors.New("its providerID names another server than the one that it runs on")
	ErrDoubtful        = errors.New("it may not run on the server that it was matched to")
)

// Contradicted reports whether an error says that something speaks against the server that a Node leads to.
func Contradicted(err error) bool {
	return errors.Is(err, ErrMismatch) || errors.Is(err, ErrUnconfirmed)
}
