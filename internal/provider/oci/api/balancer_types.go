package api

import (
	"encoding/json"
	"net/netip"
	"time"
)

// These structs serve both LB and NLB; each kind omits the other's fields. An update replaces a whole listener or backend set,
// so they keep every field, including those that Hawser never sets.

// Tags are free-form tags.
type Tags map[string]string

// DefinedTags is keyed by namespace and key. The cloud validates the values.
type DefinedTags map[string]map[string]json.RawMessage

// Balancer states. Only an NLB is ever UPDATING.
const (
	Creating = "CREATING"
	Updating = "UPDATING"
	Deleting = "DELETING"
	Deleted  = "DELETED"
	Failed   = "FAILED"
)

// The address families.
const (
	IPv4      = "IPV4"
	IPv6      = "IPV6"
	DualStack = "IPV4_AND_IPV6"
)

// Attributes are a balancer's updatable fields.
type Attributes struct {
	Name        string      `json:"displayName"`
	Tags        Tags        `json:"freeformTags,omitempty"`
	DefinedTags DefinedTags `json:"definedTags,omitempty"`
	// IPMode is for an LB, where IPV6 means dual-stack. IPVersion is for an NLB.
	IPMode    string `json:"ipMode,omitempty"`
	IPVersion string `json:"nlbIpVersion,omitempty"`
	// LBPrefix or NLBPrefix picks the subnet prefix for a new IPv6 address. They are write-only.
	LBPrefix  netip.Prefix `json:"ipv6SubnetCidr,omitzero"`
	NLBPrefix netip.Prefix `json:"subnetIpv6Cidr,omitzero"`

	DeleteProtection   *bool           `json:"isDeleteProtectionEnabled,omitempty"`
	RequestID          *bool           `json:"isRequestIdEnabled,omitempty"`
	RequestIDHeader    string          `json:"requestIdHeader,omitempty"`
	Transparent        *bool           `json:"isPreserveSourceDestination,omitempty"`
	SymmetricHash      *bool           `json:"isSymmetricHashEnabled,omitempty"`
	SecurityAttributes json.RawMessage `json:"securityAttributes,omitempty"`
}

// Shape is the bandwidth of an LB.
type Shape struct {
	ShapeName string     `json:"shapeName,omitempty"`
	Bandwidth *Bandwidth `json:"shapeDetails,omitempty"`
}

// Flexible is the only shape with a Bandwidth.
const Flexible = "flexible"

// Bandwidth is in Mbps.
type Bandwidth struct {
	Min int `json:"minimumBandwidthInMbps"`
	Max int `json:"maximumBandwidthInMbps"`
}

// Details is a balancer with its children, which are keyed by name.
type Details struct {
	Attributes
	Shape
	Compartment string `json:"compartmentId"`
	Private     bool   `json:"isPrivate"`
	// Subnets is for an LB, and Subnet for an NLB.
	Subnets      []string               `json:"subnetIds,omitempty"`
	Subnet       string                 `json:"subnetId,omitempty"`
	Groups       []string               `json:"networkSecurityGroupIds,omitempty"`
	Listeners    map[string]Listener    `json:"listeners,omitempty"`
	Sets         map[string]BackendSet  `json:"backendSets,omitempty"`
	Certificates map[string]Certificate `json:"certificates,omitempty"`
	RuleSets     map[string]RuleSet     `json:"ruleSets,omitempty"`
}

// SubnetIDs returns the subnets of either kind.
func (t Details) SubnetIDs() []string {
	if t.Subnet != "" {
		return []string{t.Subnet}
	}
	return t.Subnets
}

// CreateRequest creates a balancer with its children.
type CreateRequest struct {
	Details
	ReservedIPs []Reference `json:"reservedIps,omitempty"`
	PrivateIPv4 netip.Addr  `json:"assignedPrivateIpv4,omitzero"`
	IPv6        netip.Addr  `json:"assignedIpv6,omitzero"`
}

// Reference names another resource.
type Reference struct {
	ID string `json:"id"`
}

// Balancer is an LB or an NLB.
type Balancer struct {
	Details
	Kind      Kind      `json:"-"`
	ID        string    `json:"id"`
	State     string    `json:"lifecycleState"`
	Created   time.Time `json:"timeCreated"`
	Addresses []Address `json:"ipAddresses"`
}

// Key returns the OCID.
func (b Balancer) Key() string { return b.ID }

// Address is an IP address of a balancer.
type Address struct {
	IP     netip.Addr `json:"ipAddress"`
	Public bool       `json:"isPublic"`
	// Reserved is empty for an ephemeral address.
	Reserved Reference `json:"reservedIp,omitzero"`
}

// Listener serves one port.
type Listener struct {
	Name       string `json:"name,omitempty"`
	Port       int    `json:"port"`
	Protocol   string `json:"protocol"`
	BackendSet string `json:"defaultBackendSetName"`

	TLS           *TLS        `json:"sslConfiguration,omitempty"`
	Connection    *Connection `json:"connectionConfiguration,omitempty"`
	RuleSets      []string    `json:"ruleSetNames,omitempty"`
	Hostnames     []string    `json:"hostnameNames,omitempty"`
	PathRoutes    string      `json:"pathRouteSetName,omitempty"`
	RoutingPolicy string      `json:"routingPolicyName,omitempty"`

	IPVersion string `json:"ipVersion,omitempty"`
	ProxyV2   *bool  `json:"isPpv2Enabled,omitempty"`
	TCPIdle   int    `json:"tcpIdleTimeout,omitempty"`
	UDPIdle   int    `json:"udpIdleTimeout,omitempty"`
	L3Idle    int    `json:"l3IpIdleTimeout,omitempty"`
}

// Connection holds the timeout and the proxy protocol of an LB's listener.
type Connection struct {
	IdleSeconds  int      `json:"idleTimeout"`
	ProxyVersion int      `json:"backendTcpProxyProtocolVersion,omitempty"`
	ProxyOptions []string `json:"backendTcpProxyProtocolOptions,omitempty"`
}

// TLS configures an LB's connections to clients or to backends.
type TLS struct {
	Certificate string   `json:"certificateName,omitempty"`
	CipherSuite string   `json:"cipherSuiteName,omitempty"`
	Protocols   []string `json:"protocols,omitempty"`
	// Managed names certificates of the Certificates service.
	Managed     []string `json:"certificateIds,omitempty"`
	VerifyPeer  bool     `json:"verifyPeerCertificate"`
	VerifyDepth int      `json:"verifyDepth"`
	Authorities []string `json:"trustedCertificateAuthorityIds,omitempty"`
	Resumption  *bool    `json:"hasSessionResumption,omitempty"`
	ServerOrder string   `json:"serverOrderPreference,omitempty"`
}

// BackendSet is a group of backends with their health checker.
type BackendSet struct {
	Name          string        `json:"name,omitempty"`
	Policy        string        `json:"policy"`
	Backends      []Backend     `json:"backends"`
	HealthChecker HealthChecker `json:"healthChecker"`

	TLS            *TLS            `json:"sslConfiguration,omitempty"`
	MaxConnections int             `json:"backendMaxConnections,omitempty"`
	AppCookie      json.RawMessage `json:"sessionPersistenceConfiguration,omitempty"`
	OwnCookie      json.RawMessage `json:"lbCookieSessionPersistenceConfiguration,omitempty"`

	IPVersion string `json:"ipVersion,omitempty"`
	// PreserveSource defaults to true on an NLB.
	PreserveSource *bool `json:"isPreserveSource,omitempty"`
	FailOpen       *bool `json:"isFailOpen,omitempty"`
	Failover       *bool `json:"isInstantFailoverEnabled,omitempty"`
	FailoverReset  *bool `json:"isInstantFailoverTcpResetEnabled,omitempty"`
	PreferActive   *bool `json:"areOperationallyActiveBackendsPreferred,omitempty"`
}

// Backend is a member of a backend set. If it has both an IP and an Instance, an NLB may return only the Instance.
type Backend struct {
	// Name identifies the backend in health reports. It is never sent.
	Name     string     `json:"name,omitempty"`
	IP       netip.Addr `json:"ipAddress,omitzero"`
	Instance string     `json:"targetId,omitempty"`
	Port     int        `json:"port"`
	Weight   int        `json:"weight"`

	MaxConnections int  `json:"maxConnections,omitempty"`
	Drain          bool `json:"drain,omitempty"`
	Backup         bool `json:"backup,omitempty"`
	Offline        bool `json:"offline,omitempty"`
	IsDrain        bool `json:"isDrain,omitempty"`
	IsBackup       bool `json:"isBackup,omitempty"`
	IsOffline      bool `json:"isOffline,omitempty"`
}

// At returns the backend's address and port.
func (b Backend) At() netip.AddrPort { return netip.AddrPortFrom(b.IP, uint16(b.Port)) }

// OutOfService reports whether the backend is draining, a backup or offline.
func (b Backend) OutOfService() bool {
	return b.Drain || b.Backup || b.Offline || b.IsDrain || b.IsBackup || b.IsOffline
}

// HealthChecker probes the backends of a set.
type HealthChecker struct {
	Protocol string `json:"protocol"`
	// Port is 0 to probe each backend on its own port.
	Port      int    `json:"port"`
	Path      string `json:"urlPath,omitempty"`
	Status    int    `json:"returnCode,omitempty"`
	BodyRegex string `json:"responseBodyRegex,omitempty"`
	Retries   int    `json:"retries"`
	Timeout   int    `json:"timeoutInMillis"`
	Interval  int    `json:"intervalInMillis"`

	PlainText      bool            `json:"isForcePlainText,omitempty"`
	DynamicWeights bool            `json:"isDynamicBackendWeightEnabled,omitempty"`
	DefaultWeight  int             `json:"defaultWeight,omitempty"`
	Request        []byte          `json:"requestData,omitempty"`
	Response       []byte          `json:"responseData,omitempty"`
	DNS            json.RawMessage `json:"dns,omitempty"`
}

// Certificate is a bundle on an LB. A read returns its public parts.
type Certificate struct {
	Name       string `json:"certificateName"`
	Chain      string `json:"publicCertificate,omitempty"`
	CA         string `json:"caCertificate,omitempty"`
	PrivateKey string `json:"privateKey,omitempty"`
	Passphrase string `json:"passphrase,omitempty"`
}

// RuleSet holds rules as raw JSON, which the cloud validates.
type RuleSet struct {
	Name  string            `json:"name,omitempty"`
	Items []json.RawMessage `json:"items"`
}
