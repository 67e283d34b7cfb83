package cloud

import (
	"context"
	"net/netip"
)

// Power is what a server's state means for its Node.
type Power int

const (
	// Running covers every state in which the Node should be left alone.
	Running Power = iota
	// Stopped taints the Node.
	Stopped
	// Gone deletes the Node.
	Gone
)

// Server is a virtual machine as a cloud reports it. Values are shared between callers and never changed.
type Server struct {
	ID, Name           string
	Zone, Region, Type string
	Power              Power
	// MayBeHidden is set with Gone when the cloud only says that it knows no such server.
	// It says the same of one that these credentials cannot see.
	MayBeHidden bool
	// Spot says that the cloud may take the server back at any time: it is a spot or preemptible one.
	Spot bool
	// NICs holds the primary interface first, and the rest in an order that does not depend on the cloud's.
	NICs []NIC
	// Filtered is nil unless the cloud-config has an [AddressFilter].
	Filtered *FilteredAddresses
	// Hostnames are further names that its Node may have, alone or before a domain.
	Hostnames []string
	// Labels and Annotations go on its Node, for the cloud's other components.
	Labels, Annotations map[string]string
}

// NIC is a network interface of a server.
type NIC struct {
	ID string
	// Network is the id of the virtual network (VPC, VCN).
	Network string
	// Subnet is empty where the cloud's listing does not give it.
	Subnet string
	// Primary is false on every interface where the cloud does not say which one it is.
	Primary bool
	// Fixed holds the interface's own addresses, IPv4 first.
	Fixed []netip.Addr
	// Floating holds the public addresses that the cloud translates to this interface.
	Floating []netip.Addr
	// Groups holds the ids of its security groups. It is empty where the cloud's listing does not give them.
	Groups []string
}

// Servers is a provider's view of its virtual machines.
type Servers interface {
	// List returns every server that could be a Node, and as Gone those that the cloud still shows as deleted.
	List(ctx context.Context) ([]*Server, error)
	// Get reads one server, uncached. Only the cloud's own word yields a server whose Power is Gone.
	Get(ctx context.Context, id string) (*Server, error)
	// ServerID extracts the server's id. It reports false for a providerID that another controller wrote.
	ServerID(providerID string) (string, bool)
	// ProviderID is the providerID for a new Node on that server.
	ProviderID(serverID string) string
}

// Confirmer is part of the [Servers] of a cloud that denies a server which it hides in the same words as one
// that is gone.
type Confirmer interface {
	// ConfirmGone returns nil only on proof that the server no longer exists. The annotations are its Node's.
	ConfirmGone(ctx context.Context, id string, annotations map[string]string) error
}
