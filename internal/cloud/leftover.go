package cloud

import (
	"context"
	"net/netip"
	"time"
)

// Scanner is a provider's side of `hawser orphans`, for all that [Balancers.OwnedResources] does not tell.
type Scanner interface {
	// Scan adds its findings to the survey. It writes nothing.
	Scan(ctx context.Context, s *OrphanScan) error
}

// OrphanScan is a search for the traces of one cluster.
type OrphanScan struct {
	// Cluster is empty in a search for Owners alone.
	Cluster   string
	NotBefore time.Time
	// NodeOf holds the names of the Nodes by the ids of their servers. Both are nil for a cluster that is gone.
	Nodes  []Node
	NodeOf map[string]string
	// NeedsLinks asks for Links even where they cost further calls.
	NeedsLinks bool

	// Leftovers are in an order in which they can be removed, after the resources of Services.
	Leftovers []Leftover
	Links     []Link
	// Owners has an entry for each marked resource of any cluster.
	Owners   []Owner
	Unlisted []Unlisted
}

// Unlisted is a kind of resource that could not be searched.
type Unlisted struct {
	Kind  string `json:"kind"`
	Error string `json:"error"`
	// Needed is set if the cluster is likely to have such resources. Otherwise the key could not have made any.
	Needed bool `json:"needed"`
}

// NoteRefusal records that the key may not list a kind of resource, if err says so.
func (s *OrphanScan) NoteRefusal(kind string, err error) {
	if Is(err, Forbidden) {
		s.Unlisted = append(s.Unlisted, Unlisted{Kind: kind, Error: Describe(err)})
	}
}

// NoteFailure records that a kind of resource which the cluster is likely to have could not be listed.
func (s *OrphanScan) NoteFailure(kind string, err error) {
	s.Unlisted = append(s.Unlisted, Unlisted{Kind: kind, Error: Describe(err), Needed: true})
}

// Feature is what a [Leftover] was made for.
type Feature string

// The features that leave something on servers or in route tables.
const (
	FeatureRoutes Feature = "routes"
	FeatureGroups Feature = "groups"
)

// Leftover is something that Hawser did for a cluster as a whole, or for its Nodes.
type Leftover struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Server is the id of the server that it leads to or is on.
	Server string `json:"server,omitempty"`
	// Detail says what and where it is.
	Detail string `json:"detail,omitempty"`
	// KeepReason says why it is only listed, and what a person can do.
	KeepReason string  `json:"spared,omitempty"`
	Feature    Feature `json:"-"`
	// Destination is that of a route.
	Destination netip.Prefix `json:"-"`
	// Configured is set if a controller with this cloud-config would keep it up for a Node.
	Configured bool `json:"-"`
	// ForServices is set if it is needed for as long as any Service has a load balancer.
	ForServices bool `json:"-"`
	// OnNonNode is set if the group that Services need is on a server that is no Node's. Without Services it goes with the group.
	OnNonNode bool `json:"-"`
	// Remove undoes it, or returns a [StillNeeded]. It may be repeated. It is nil if the provider has set Spared.
	Remove func(ctx context.Context) error `json:"-"`
}

// StillNeeded is the reason why a [Leftover] turned out to be still needed.
type StillNeeded string

func (k StillNeeded) Error() string { return string(k) }

// Link leads from a resource of the cluster to a machine. The first of Server, NIC and Address that is set names the machine.
// With none of them, it leads to every server in Network or Subnet.
type Link struct {
	// Role completes "the server ...", as in "is a member of pool X".
	Role        string
	Server, NIC string
	Address     netip.Addr
	// Network is empty if the address may be in any.
	Network, Subnet string
	// Exists is set if the cloud has just listed the interface.
	Exists bool
	// Pod is set if the address is a pod's, and so need not be one of a server.
	Pod bool
	// Empty is set if it stands for a pool without members, which tells only its Network.
	Empty bool
	// Healthy is set if the address passes a health check.
	Healthy bool
	// Guess is set if a server of another cluster could have that role too.
	Guess bool
}

// MemberLink is the link to a member of a load balancer.
func MemberLink(of string, at netip.AddrPort, network string, healthy bool) Link {
	// Kubernetes gives out node ports from this range, unless the API server is told otherwise.
	const firstNodePort, lastNodePort = 30000, 32767
	return Link{
		Role: "is a member of " + of, Address: at.Addr(), Network: network,
		Pod: at.Port() < firstNodePort || at.Port() > lastNodePort, Healthy: healthy,
	}
}
