package cloud

import "hawser.io/hawser/internal/setting"

// Traits say what a provider needs of the cluster. They follow from the RBAC role of the controller that it replaces,
// since Hawser must be able to run under that role.
type Traits struct {
	Settings *setting.Table
	// GatePrefix plus a Service's name is its pods' readiness gate. If it is empty, pods are not watched.
	GatePrefix string
	// EndpointsOptional lets Services be served without the right to read EndpointSlices.
	EndpointsOptional bool
	// SecondLease is set if the replaced controller also writes under a second lease.
	SecondLease bool
	// KeepsAddresses is set if the provider calls [Snapshot.IdentifyNamespace].
	KeepsAddresses bool
	// PodSelector selects the replaced controller's pods.
	PodSelector string
}
