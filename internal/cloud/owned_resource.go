package cloud

import (
	"net/netip"
	"time"
)

// OwnedResource is a cloud resource that carries the mark of one of this cluster's Services.
type OwnedResource struct {
	// Owner always has the UID. Its name may be missing or cut short.
	Owner Owner  `json:"-"`
	Kind  string `json:"kind"`
	ID    string `json:"id"`
	// Created is zero where the cloud does not say.
	Created   time.Time    `json:"created,omitzero"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Port is set if other Services have other ports at those addresses, as on a NAT gateway.
	Port Port `json:"-"`
	// Parts are the ids of what is bound to it, such as its public address. They name it too.
	Parts []string `json:"-"`
	// Backends are the addresses that it forwards to.
	Backends []netip.Addr `json:"-"`
}
