package cloud

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Lister describes the cloud as it is, for `hawser list`. It also covers paused and invalid Services.
type Lister interface {
	// Marks lists what holds an address for a Service of any cluster. It uses the listings that were made already.
	// services are those of this cluster, which may name further places to search.
	Marks(ctx context.Context, services []*corev1.Service) ([]Marked, []Unlisted, error)
	// Frontend describes a load balancer or public address that Marks has listed, with or without a mark.
	// It is nil for any other id, such as that of a listener.
	Frontend(ctx context.Context, id string) *Frontend
	// Describe finds what serves the Service. The snapshot needs no Secrets, and is never one of a release.
	Describe(ctx context.Context, snapshot *Snapshot) (Description, error)
}

// Marked is a load balancer, a public address, a DNAT rule, or a listener on a load balancer that is not its owner's.
type Marked struct {
	OwnedResource
	// On is the id of the load balancer that has this listener or public address.
	On string
}

// OfServices leaves out what has no mark, or one of a later release.
func OfServices(all []Marked) []Marked {
	return slices.DeleteFunc(all, func(m Marked) bool { return m.Owner.UID == "" || m.Owner.Unknown() })
}

// Description is what the cloud has for one Service.
type Description struct {
	// Frontend is nil if nothing serves it.
	Frontend *Frontend
	// Existing is set if the frontend is not the Service's own.
	Existing     bool
	Health       []PortHealth
	Certificates []ServedCertificate
}

// Frontend is what clients connect to, and what the cloud bills. Its JSON form is part of the output of `hawser list`.
type Frontend struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Class is spelt as in the provider's annotation.
	Class string `json:"class,omitempty"`
	// A load balancer has Flavors on Huawei Cloud, and a Shape on OCI.
	Flavors []string `json:"flavors,omitempty"`
	Shape   string   `json:"shape,omitempty"`
	Zones   []string `json:"zones,omitempty"`
	// Addresses has the public ones first.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Bandwidth Bandwidth    `json:"bandwidth,omitzero"`
}

// Bandwidth is in Mbit/s. It is zero where the cloud sets no limit, or does not tell it.
type Bandwidth struct {
	Min int `json:"minMbps,omitempty"`
	Max int `json:"maxMbps"`
	// Shared is set for a bandwidth that several addresses can use.
	Shared bool `json:"shared,omitempty"`
}
