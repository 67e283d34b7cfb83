package huawei

import (
	"net/netip"
	"time"
)

const (
	statusActive  = "ACTIVE"
	statusPending = "PENDING_CREATE"
	statusDeleted = "DELETED"
)

// Meta is what every resource has.
type Meta struct {
	ID      string    `json:"id"`
	Created time.Time `json:"-"`
	Updated time.Time `json:"-"`
	// ByAPI is true if a signed call made the resource, and false for set-up and the console.
	ByAPI bool `json:"-"`
}

func (m Meta) meta() Meta { return m }

func (m *Meta) touch() { m.Updated = time.Now().UTC() }

// VPC is a private network.
type VPC struct {
	Meta
	Name string       `json:"name"`
	CIDR netip.Prefix `json:"cidr"`
}

// Subnet has three ids, which differ. ID is the network id, IPv4SubnetID and IPv6SubnetID are Neutron's subnet ids.
type Subnet struct {
	Meta
	Name         string       `json:"name"`
	VPCID        string       `json:"vpc_id"`
	CIDR         netip.Prefix `json:"cidr"`
	IPv6CIDR     netip.Prefix `json:"cidr_v6,omitzero"`
	IPv4SubnetID string       `json:"neutron_subnet_id"`
	IPv6SubnetID string       `json:"neutron_subnet_id_v6,omitempty"`
}

// Port holds an address in a subnet: that of a server's NIC, or one that a load balancer occupies.
type Port struct {
	Meta
	Name             string        `json:"name"`
	NetworkID        string        `json:"network_id"`
	DeviceID         string        `json:"device_id"`
	DeviceOwner      string        `json:"device_owner"`
	MAC              string        `json:"mac_address"`
	SecurityGroupIDs []string      `json:"security_groups"`
	AddressPairs     []AddressPair `json:"allowed_address_pairs"`
	Address          netip.Addr    `json:"-"`
	IPv6Address      netip.Addr    `json:"-"`
	// Primary marks the first NIC of a server.
	Primary bool `json:"-"`
}

// AddressPair lets a port use an address that is not its own.
type AddressPair struct {
	IPAddress string `json:"ip_address"`
	MAC       string `json:"mac_address,omitempty"`
}

// Server is an ECS instance.
type Server struct {
	Meta
	Name, Zone, Flavor, Status, VPCID string
	// Spot says that it is billed as a spot instance.
	Spot bool
	// Address, IPv6Address and PublicAddress are those of the primary NIC. The last two may be zero.
	Address, IPv6Address, PublicAddress netip.Addr
	// NICs has the primary one first.
	NICs []Port

	// listedAsDeleted keeps a deleted server in the listing.
	listedAsDeleted bool
}

// Bandwidth is dedicated to one EIP (PER) or shared by several (WHOLE).
type Bandwidth struct {
	Meta
	Name       string `json:"name"`
	Size       int    `json:"size"`
	ShareType  string `json:"share_type"`
	ChargeMode string `json:"charge_mode"`
}

// EIP is a public address.
type EIP struct {
	Meta
	Address             netip.Addr `json:"public_ip_address"`
	Type                string     `json:"type"`
	Alias               string     `json:"alias,omitempty"`
	Status              string     `json:"status"`
	PortID              string     `json:"port_id,omitempty"`
	BandwidthID         string     `json:"bandwidth_id"`
	EnterpriseProjectID string     `json:"enterprise_project_id,omitempty"`
	Tags                Tags       `json:"-"`
	Order               Order      `json:"profile,omitzero"`
	Bandwidth           Bandwidth  `json:"-"`
}

// SecurityGroup filters the traffic of the ports that carry it.
type SecurityGroup struct {
	Meta
	Name        string              `json:"name"`
	Description string              `json:"description"`
	Rules       []SecurityGroupRule `json:"-"`
	// EnterpriseProjectID is empty for a group that set-up has made.
	EnterpriseProjectID string `json:"enterprise_project_id,omitempty"`
}

// SecurityGroupRule is one rule. An empty Protocol, Ports or remote matches everything.
type SecurityGroupRule struct {
	Meta
	RuleSettings
}

// RuleSettings are the fields of a security group rule that a client sets.
type RuleSettings struct {
	SecurityGroupID string `json:"security_group_id"`
	Description     string `json:"description"`
	Direction       string `json:"direction"`
	EtherType       string `json:"ethertype"`
	Protocol        string `json:"protocol,omitempty"`
	Ports           string `json:"multiport,omitempty"`
	RemotePrefix    string `json:"remote_ip_prefix,omitempty"`
	RemoteGroupID   string `json:"remote_group_id,omitempty"`
	Action          string `json:"action"`
	Priority        int    `json:"priority"`
}

// NATGateway holds DNAT rules.
type NATGateway struct {
	Meta
	Name      string `json:"name"`
	Status    string `json:"status"`
	VPCID     string `json:"router_id"`
	NetworkID string `json:"internal_network_id"`
}

// DNATRule forwards one public port to one private port.
type DNATRule struct {
	Meta
	DNATSettings
	Status        string     `json:"status"`
	PublicAddress netip.Addr `json:"floating_ip_address"`
	// Target is the address behind PortID, or PrivateIP.
	Target netip.Addr `json:"-"`
}

// DNATSettings are the fields of a DNAT rule that a client sets.
type DNATSettings struct {
	GatewayID    string     `json:"nat_gateway_id"`
	EIPID        string     `json:"floating_ip_id"`
	Protocol     string     `json:"protocol"`
	ExternalPort int        `json:"external_service_port"`
	InternalPort int        `json:"internal_service_port"`
	PortID       string     `json:"port_id,omitempty"`
	PrivateIP    netip.Addr `json:"private_ip,omitzero"`
	Description  string     `json:"description"`
}
