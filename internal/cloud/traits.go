package cloud

import "hawser.io/hawser/internal/setting"

// Traits say what a provider needs of the cluster. They follow from the RBAC role of the controller that it replaces,
// since Hawser must be able to run under that role.
type Traits struct {
	// Settings declares the provider's annotations.
	Settings *setting.Table
	// GatePrefix, followed by a Service's name, is the type of its pods' readiness gate. Without one, no pod is watched.
	GatePrefix string
	// EndpointsOptional lets Services be served without the right to read EndpointSlices.
	EndpointsOptional bool
	// SecondLease is set if the controller that it replaces writes under a lease other than the main one.
	SecondLease bool
	// PodSelector selects the pods of that controller's manifests.
	PodSelector string
}
