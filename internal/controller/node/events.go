package node

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.io/hawser/internal/cloud/inventory"
)

// The reasons of the Warning events on a Node.
const (
	ReasonServerNotFound     = "ServerNotFound"
	ReasonServerAmbiguous    = "ServerAmbiguous"
	ReasonServerHasNoAddress = "ServerHasNoAddress"
	ReasonServerLookupFailed = "ServerLookupFailed"
	ReasonServerMismatch     = "ServerMismatch"
	ReasonServerUnconfirmed  = "ServerUnconfirmed"
	ReasonServerShared       = "ServerShared"
	ReasonOutsideCloud       = "OutsideCloud"
	ReasonInvalidLabel       = "InvalidLabel"
	ReasonServerHidden       = "ServerHidden"
	ReasonProjectUnconfirmed = "ProjectUnconfirmed"
	ReasonNeverInitialized   = "NeverInitialized"
)

// quiet is how long a reason is not repeated. The framework retries within milliseconds at first,
// which would use up the Node's allowance of events.
const quiet = 5 * time.Minute

var errNoAddress = errors.New("the Node has no usable address")

// warn shows err on the Node and returns it.
func (n *Nodes) warn(ctx context.Context, node *corev1.Node, consequence string, err error) error {
	if ctx.Err() != nil {
		return err
	}
	type topic struct {
		node         types.UID
		name, reason string
	}
	key := topic{node.UID, node.Name, reasonOf(err)}
	if _, told := n.told.Get(key); !told {
		n.told.Set(key, nil, quiet)
		n.events.Eventf(node, corev1.EventTypeWarning, key.reason, "%s: %v", consequence, err)
	}
	return err
}

func reasonOf(err error) string {
	switch {
	case errors.Is(err, inventory.ErrMismatch), errors.Is(err, inventory.ErrWrongProviderID):
		return ReasonServerMismatch
	case errors.Is(err, inventory.ErrTooEarly), errors.Is(err, inventory.ErrUnconfirmed), errors.Is(err, inventory.ErrDoubtful):
		return ReasonServerUnconfirmed
	case errors.Is(err, errShared):
		return ReasonServerShared
	case errors.Is(err, errOtherCloud):
		return ReasonOutsideCloud
	case errors.Is(err, errBadLabel):
		return ReasonInvalidLabel
	case errors.Is(err, inventory.ErrNoServer):
		return ReasonServerNotFound
	case errors.Is(err, inventory.ErrAmbiguous):
		return ReasonServerAmbiguous
	case errors.Is(err, errHidden):
		return ReasonServerHidden
	case errors.Is(err, errUnproven):
		return ReasonProjectUnconfirmed
	case errors.Is(err, errNeverInitialized):
		return ReasonNeverInitialized
	case errors.Is(err, errNoAddress):
		return ReasonServerHasNoAddress
	}
	return ReasonServerLookupFailed
}

// unmatched reports whether the cloud answered, but with no single server.
func unmatched(err error) bool {
	return errors.Is(err, inventory.ErrNoServer) || errors.Is(err, inventory.ErrAmbiguous)
}
