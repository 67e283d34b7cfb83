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

// NamespaceID tells a namespace from a later one of the same name. Nobody can choose it.
type NamespaceID struct {
	// UID is empty if the id is unknown. WhyUnknown then gives cause and remedy.
	UID, WhyUnknown string
}

// IdentifyNamespace returns the id of the Service's namespace. It calls the API server, so a plan for a Service that
// needs no change must not use it. After an error a later call may succeed.
func (s *Snapshot) IdentifyNamespace(ctx context.Context) (NamespaceID, error) {
	if s.NamespaceID == nil || s.Orphan {
		return NamespaceID{WhyUnknown: "nothing shows that its namespace is still the same"}, nil
	}
	return s.NamespaceID(ctx)
}
