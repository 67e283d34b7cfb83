package state

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Desired is what the cloud should have for one owner. It knows nothing of Services. A field that must not change holds
// the observed value.
type Desired struct {
	Owner               cloud.Owner
	EnterpriseProjectID string

	// Balancer is nil if the load balancer itself is not to be created or changed.
	Balancer *Balancer
	// EIP is nil if none is to be allocated or bound. One that is bound already then stays.
	EIP *EIP
	// Unpublish is what makes the load balancer private.
	Unpublish Unpublish
	// TakesKeptEIP is set while a kept EIP is to become the owner's. MarkEIP gives it its mark.
	TakesKeptEIP bool
	MarkEIP      *model.EIP
	// AdoptEIP gives [Observed.AdoptedEIP] its mark.
	AdoptEIP bool
	Edits    Edits
	// Descriptions has new descriptions by load balancer or listener id. Each is written first and on its own, so that
	// no other change holds it up.
	Descriptions map[string]string
	// Names has new names by id, for objects in [Observed.Moves].
	Names map[string]string

	// IPGroup is nil if there are no source ranges to enforce.
	IPGroup      *IPGroup
	Certificates []Certificate
	Listeners    []Listener
	// Pools is keyed by [Listener.Pool].
	Pools map[string]Pool

	// Keep has the ids of the owner's objects that must not be deleted, even if nothing above asks for them.
	Keep sets.Set[string]
}

// Balancer is the load balancer itself.
type Balancer struct {
	Dedicated         bool
	Name, Description string
	// Tags are added along with the owner's mark, if that is missing from them.
	Tags []model.Tag
	// Subnet is required for a new load balancer. It holds the private address if IPv4 is set.
	Subnet *model.Subnet
	IPv4   bool

	// These count only when the load balancer is created.
	Address netip.Addr
	// AddressOptional lets the cloud choose another address if that one is taken.
	AddressOptional          bool
	Zones, BackendNetworkIDs []string

	// A dedicated load balancer can get these at creation or later, but cannot lose them. Only [Edits] replace a flavor.
	Flavors Flavors
	// FallbackFlavors are tried if the cloud refuses Flavors.
	FallbackFlavors Flavors
	// SpareFlavors are for a layer that no listener needs yet. They are left out if the cloud refuses them.
	SpareFlavors  Flavors
	IPTargets     bool
	SubnetV6      *model.Subnet
	BandwidthV6ID string
}

// Flavors has the id of a flavor for each layer, or none.
type Flavors struct{ L4, L7 string }

// EIP is the public address.
type EIP struct {
	// Existing is nil if the EIP has to be allocated with Request.
	Existing *model.EIP
	Request  model.EIPRequest
	// Unbound keeps the EIP off the load balancer for now.
	Unbound bool
}

// Unpublish names the public addresses that the load balancer in use must lose.
type Unpublish struct {
	EIP *model.EIP
	// IPv6 takes the IPv6 address out of its shared bandwidth. The load balancer keeps the address.
	IPv6 bool
}

// IPGroupNames returns each [Listener.IPGroupName] that needs a group.
func (d *Desired) IPGroupNames() (names []string) {
	if d.IPGroup == nil {
		return nil
	}
	for _, l := range d.Listeners {
		names = append(names, l.IPGroupName)
	}
	if len(names) == 0 {
		return []string{""}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// IPGroup holds the ranges of the clients that are admitted.
type IPGroup struct {
	Ranges []netip.Prefix
	// OnlyNarrow forbids admitting new clients.
	OnlyNarrow bool
}

// Certificate is uploaded if a listener refers to it.
type Certificate struct {
	// Secret is its logical name.
	Secret string
	// Digest ends its name in the cloud, so that a renewal is a new certificate beside the old one.
	Digest                     string
	Domains, Chain, PrivateKey string
}

// Uploaded returns the id of the certificate in the cloud, or nothing.
func (o *Observed) Uploaded(c Certificate) string {
	for _, has := range o.Certificates {
		if strings.HasSuffix(has.Name, c.Digest) {
			return has.ID
		}
	}
	return ""
}

// Listener is a port of the load balancer. The protocol and port identify it.
type Listener struct {
	// The embedded pool and certificates are ignored in favour of the fields below.
	model.Listener
	// Key is its logical name, such as "TCP:80".
	Key string
	// Pool is the key of its default pool, or empty.
	Pool string
	// NextPool is the key of a pool that is made and filled without a listener, to replace Pool later. It may be empty.
	NextPool string
	// KeepLink leaves the listener's present default pool, even if that is not Pool.
	KeepLink bool
	// UsesIPGroup makes [Desired.IPGroup] its allow list, in place of Access.
	UsesIPGroup bool
	// IPGroupName is set if the listener has those ranges in a group of its own, and is empty if it shares the owner's.
	IPGroupName string
	TLS         TLS
	// Renewed is the part of TLS that is written even if the cloud refuses the other changes.
	Renewed TLS
}

// DefaultListener returns the cloud's defaults for a listener of that protocol.
func DefaultListener(protocol model.Protocol) model.Listener {
	l := model.Listener{KeepaliveTimeout: 300, ClientTimeout: 60, MemberTimeout: 60}
	if protocol.IsHTTP() {
		l.KeepaliveTimeout = 60
	}
	return l
}

// TLS has the certificates of a listener.
type TLS struct {
	Default    CertificateRef
	SNI        []CertificateRef
	ClientCAID string
}

// CertificateRef names one of [Desired.Certificates] by its Secret, or any certificate by its id.
// With both, ID is the certificate that is renewed, and stays if the upload fails.
type CertificateRef struct{ Secret, ID string }

// Refs returns the default certificate and those for SNI.
func (t TLS) Refs() []CertificateRef { return append([]CertificateRef{t.Default}, t.SNI...) }

// Resolve replaces each Secret that is in ids with its certificate id.
func (t TLS) Resolve(ids map[string]string) TLS {
	refs := t.Refs()
	for i, ref := range refs {
		if id := ids[ref.Secret]; id != "" {
			refs[i] = CertificateRef{ID: id}
		}
	}
	return TLS{refs[0], refs[1:], t.ClientCAID}
}

// On returns l with these certificates.
func (t TLS) On(l model.Listener) model.Listener {
	l.CertificateID = t.Default.ID
	l.SNI = model.Distinct(model.Texts(t.SNI, func(ref CertificateRef) string { return ref.ID }))
	l.ClientCAID = t.ClientCAID
	return l
}

// Pool is a group of members with its health check.
type Pool struct {
	model.Pool
	IPVersion string
	// Monitor is nil if the members are not to be health-checked.
	Monitor *model.Monitor
	// MonitorBroken is set if the present health check probes a dead port, so that a change cuts no traffic.
	MonitorBroken bool
	// EndsFastProbe is set if the present health check has the pace of a new pool, and is due for the lasting one.
	EndsFastProbe bool

	Members []Member
	// KeepWeights changes no weight, except to drain a member or to stop draining it.
	KeepWeights bool
	// Unwanted describes each present member that is not in Members, or is leaving.
	Unwanted map[netip.AddrPort]Unwanted
	// KeepUnwanted removes only the unwanted members that cannot serve, since the others may be all that works.
	KeepUnwanted bool
	// MembersUnknown is set if the look-up of backends failed. Then only members with PortRevoked or WrongMachine go.
	MembersUnknown bool
}

// Member is an address that a pool should send traffic to.
type Member struct {
	// Backend is the name of its node or pod.
	Backend string
	At      netip.AddrPort
	// SubnetID is empty for an IP as backend.
	// The sources disagree on which id an IPv6 member takes, so OtherSubnetID is tried if the cloud refuses the first.
	SubnetID, OtherSubnetID string
	Weight                  int
	// Leaving is set if it has only terminating pods. It is not added, and is drained if it is a member.
	Leaving bool
}

// Unwanted describes a member that is to be removed.
type Unwanted struct {
	// Reason is shown in the step that removes it.
	Reason string
	// PortRevoked is set if its node port may now lead to another Service's pods.
	PortRevoked bool
	// WrongMachine is set if its address may lead to a machine that must not get this traffic.
	WrongMachine bool
	// Gone is set if the cluster no longer has its node or pod.
	Gone       bool
	ServerDown bool
	// Contested is set if a second writer would only add it again. It then stays.
	Contested bool
}

// Limits is the room that the cloud has for members.
type Limits struct {
	// PerPool is the most members that a pool takes. A value below 1 is no limit.
	PerPool int
	// Free is what is left of the account's quota, or negative without a quota.
	Free int
	// Shares is the number of pools that split Free evenly when it is not enough for all.
	Shares int
}
