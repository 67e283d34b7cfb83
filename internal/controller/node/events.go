package node

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

var errNoAddress = errors.New("the Node has no usable address")

// reasons maps errors to event reasons. The first match counts, since many errors wrap ErrNoServer.
var reasons = []struct {
	err    error
	reason cloud.Reason
}{
	{inventory.ErrMismatch, "ServerMismatch"},
	{inventory.ErrWrongProviderID, "ServerMismatch"},
	{inventory.ErrTooEarly, "ServerUnconfirmed"},
	{inventory.ErrUnconfirmed, "ServerUnconfirmed"},
	{inventory.ErrDoubtful, "ServerUnconfirmed"},
	{errShared, "ServerShared"},
	{errOtherCloud, "OutsideCloud"},
	{errBadLabel, "InvalidLabel"},
	{inventory.ErrNoServer, "ServerNotFound"},
	{inventory.ErrAmbiguous, "ServerAmbiguous"},
	{errHidden, "ServerHidden"},
	{errUnproven, "ProjectUnconfirmed"},
	{errNeverInitialized, "NeverInitialized"},
	{errNoAddress, "ServerHasNoAddress"},
}

func reasonOf(err error) cloud.Reason {
	for _, r := range reasons {
		if errors.Is(err, r.err) {
			return r.reason
		}
	}
	return "ServerLookupFailed"
}

func (n *Nodes) warn(ctx context.Context, node *corev1.Node, consequence string, err error) {
	if reason := reasonOf(err); ctx.Err() == nil && n.warned.IsNew(node, cloud.Problem{Reason: reason}) {
		n.recorder.Eventf(node, corev1.EventTypeWarning, string(reason), "%s: %v", consequence, err)
	}
}

// Dedup keeps retries from repeating an event, which would use up the rate limit for that object's events.
type Dedup struct{ seen *cache.Expiring }

// NewDedup returns an empty Dedup.
func NewDedup() Dedup { return Dedup{cache.NewExpiring()} }

// IsNew is true once in five minutes for the same Node and problem.
func (d Dedup) IsNew(node *corev1.Node, problem cloud.Problem) bool {
	key := [...]any{node.Name, node.UID, problem}
	_, seen := d.seen.Get(key)
	if !seen {
		d.seen.Set(key, nil, 5*time.Minute)
	}
	return !seen
}

// LogError logs an error about a Node, unless it is nil or the controller is stopping.
func LogError(ctx context.Context, err error, message string, node *corev1.Node) {
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).WithCallDepth(1).Error(err, message, "node", klog.KObj(node))
	}
}

// unmatched reports whether the cloud answered, but with no single server.
func unmatched(err error) bool {
	return errors.Is(err, inventory.ErrNoServer) || errors.Is(err, inventory.ErrAmbiguous)
}
