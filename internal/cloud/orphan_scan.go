package cloud

import (
	"context"
	"net/netip"
	"time"
)

// Scanner finds, for `hawser orphans`, the resources that [Balancers.OwnedResources] does not list.
type Scanner interface {
	// Scan adds its findings to s. It only reads the cloud.
	Scan(ctx context.Context, s *OrphanScan) error
}

// OrphanScan is the input and the result of a search for one cluster's resources.
type OrphanScan struct {
	// Cluster is empty if only Owners are wanted.
	Cluster   string
	NotBefore time.Time
	// NodeOf maps server ids to Node names. Nodes and NodeOf are nil if the cluster is gone.
	Nodes  []Node
	NodeOf map[string]string
	// NeedsLinks asks for Links even where they cost further calls.
	NeedsLinks bool

	// Leftovers can be removed in this order, once the Services' resources are gone.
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
	// Needed is set if the cluster probably has such resources. Otherwise these credentials could not have made any.
	Needed bool `json:"needed"`
}

// NoteRefusal records a kind of resource as unlisted if err is [Forbidden].
func (s *OrphanScan) NoteRefusal(kind string, err error) {
	if Is(err, Forbidden) {
		s.Unlisted = append(s.Unlisted, Unlisted{Kind: kind, Error: Describe(err)})
	}
}

// NoteFailure records a kind of resource as unlisted and [Unlisted.Needed].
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

// Leftover is something that Hawser made for the cluster or its Nodes rather than for a Service.
type Leftover struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Server is the id of the server that it points to or is on.
	Server string `json:"server,omitempty"`
	Detail string `json:"detail,omitempty"`
	// KeepReason says why it cannot be removed, and what a person can do.
	KeepReason string  `json:"spared,omitempty"`
	Feature    Feature `json:"-"`
	// Destination is set for a route.
	Destination netip.Prefix `json:"-"`
	// Configured is set if a controller with this cloud-config would maintain it.
	Configured bool `json:"-"`
	// ForServices is set if it is needed while any Service has a load balancer.
	ForServices bool `json:"-"`
	// OnNonNode marks the Services' security group on a server that is not a Node. It is detached when the group is
	// deleted, after the last Service.
	OnNonNode bool `json:"-"`
	// Remove deletes it, or returns [StillNeeded]. It may be repeated. It is nil if the provider has set KeepReason.
	Remove func(ctx context.Context) error `json:"-"`
}

// StillNeeded says why a [Leftover] could not be removed after all.
type StillNeeded string

func (k StillNeeded) Error() string { return string(k) }

// Link is evidence that a machine belongs to the cluster: a resource of the cluster points at it. The machine is the
// first of Server, NIC and Address that is set, or else every server in Network or Subnet.
type Link struct {
	// Role completes "the server ...", as in "is a member of pool X".
	Role        string
	Server, NIC string
	Address     netip.Addr
	// Network is empty if the address may be in any network.
	Network, Subnet string
	// Exists is set if the cloud has just listed the interface.
	Exists bool
	// Pod is set if the address is a pod's, so that no server need have it.
	Pod bool
	// Empty is set for a pool without members, of which only Network is known.
	Empty bool
	// Healthy is set if the address passes a health check.
	Healthy bool
	// Unchecked is set if no health check has judged the address.
	Unchecked bool
	// Guess is set if a server of another cluster could have that role too.
	Guess bool
}

// MemberLink is the link to a member of a load balancer.
func MemberLink(of string, at netip.AddrPort, network string, healthy bool) Link {
	return Link{Role: "is a member of " + of, Address: at.Addr(), Network: network, Pod: !IsNodePort(at.Port()), Healthy: healthy}
}

// IsNodePort reports whether a port is in Kubernetes' default range of node ports.
func IsNodePort(port uint16) bool { return 30000 <= port && port <= 32767 }
