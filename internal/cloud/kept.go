package cloud

import (
	"context"
	"time"
)

// KeptLister is implemented by [Balancers] that can recognise what deleted Services have kept.
type KeptLister interface {
	// KeptResources lists what the Services of any cluster have kept, and nothing uses. It is still billed.
	// A kept load balancer stands for its public address too.
	//
	// Each Owner has no UID, and its name may be cut short. It has Cluster if it was of that cluster, Digest if it
	// was of another, and neither if the cloud does not say.
	KeptResources(ctx context.Context, cluster string, notBefore time.Time) ([]OwnedResource, error)
}
