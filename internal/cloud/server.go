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

// Server is a virtual machine. Values are shared and read-only.
type Server struct {
	ID, Name           string
	Zone, Region, Type string
	Power              Power
	// MayBeHidden is set with Gone if "not found" could also mean that these credentials cannot see the server.
	MayBeHidden bool
	// Spot is set for a spot or preemptible server.
	Spot bool
	// NICs holds the primary interface first, and the rest in a stable order.
	NICs []NIC
	// Filtered is nil unless the cloud-config has an [AddressFilter].
	Filtered *FilteredAddresses
	// Hostnames are further names that its Node may have, alone or before a domain.
	Hostnames []string
	// Labels and Annotations go on its Node, for the cloud's other components.
	Labels, Annotations map[string]string
}

// FixedIPs returns the addresses of all interfaces. The server may be nil.
func (s *Server) FixedIPs() (ips []netip.Addr) {
	if s == nil {
		return nil
	}
	for _, nic := range s.NICs {
		ips = append(ips, nic.Fixed...)
	}
	return ips
}

// NIC is a network interface of a server.
type NIC struct {
	ID string
	// Network is the id of the virtual network (VPC, VCN).
	Network string
	// Subnet is empty if the cloud's listing omits it.
	Subnet string
	// Primary is false on all interfaces if the cloud does not name one.
	Primary bool
	// Fixed holds the interface's own addresses, IPv4 first.
	Fixed []netip.Addr
	// Floating holds its public addresses.
	Floating []netip.Addr
	// Groups holds security group ids, unless the cloud's listing omits them.
	Groups []string
}

// Servers is a provider's view of its virtual machines.
type Servers interface {
	// List returns every server that could be a Node. Those listed as deleted are Gone.
	List(ctx context.Context) ([]*Server, error)
	// Get reads one server, uncached. Its Power is Gone only if the cloud says so.
	Get(ctx context.Context, id string) (*Server, error)
	// ServerID parses a providerID. It reports false for another controller's.
	ServerID(providerID string) (string, bool)
	// ProviderID is the providerID for a new Node on that server.
	ProviderID(serverID string) string
}

// Confirmer is implemented by the [Servers] of a cloud that answers "not found" for hidden and deleted servers alike.
type Confirmer interface {
	// ConfirmGone returns nil only on proof that the server no longer exists. The annotations are its Node's.
	ConfirmGone(ctx context.Context, id string, annotations map[string]string) error
}

// SecuredNIC is a network interface with the ids of its server and security groups.
type SecuredNIC struct {
	Server string
	Groups []string
}

// HomeNetwork is the virtual network that the cloud-config gives for the cluster.
type HomeNetwork struct {
	// Setting quotes the key and its value, or is empty if no key names the network directly.
	Setting string
	// ID is empty if the cloud-config gives no network, or one that does not exist.
	ID string
}
