package huawei

import (
	"net/netip"
	"slices"
	"time"
)

// The health of a member, as operating_status spells it.
const (
	HealthOnline    = "ONLINE"
	HealthOffline   = "OFFLINE"
	HealthInitial   = "INITIAL"
	HealthNoMonitor = "NO_MONITOR"
)

// Protection blocks edits in the real console only. The API stores it and ignores it.
type Protection struct {
	ProtectionStatus string `json:"protection_status,omitempty"`
	ProtectionReason string `json:"protection_reason,omitempty"`
}

// LoadBalancer is a shared or dedicated ELB.
type LoadBalancer struct {
	Meta
	LoadBalancerSettings
	Dedicated bool   `json:"guaranteed"`
	Status    string `json:"provisioning_status"`
	VPCID     string `json:"vpc_id"`
	// SubnetID is the IPv4 subnet id of the VIP. Without it there is no private IPv4 address.
	SubnetID            string     `json:"vip_subnet_cidr_id,omitempty"`
	VIP                 netip.Addr `json:"vip_address,omitzero"`
	VIPPortID           string     `json:"vip_port_id,omitempty"`
	IPv6VIP             netip.Addr `json:"ipv6_vip_address,omitzero"`
	IPv6PortID          string     `json:"ipv6_vip_port_id,omitempty"`
	Zones               []string   `json:"availability_zone_list"`
	EnterpriseProjectID string     `json:"enterprise_project_id,omitempty"`
	BillingInfo         string     `json:"billing_info,omitempty"`
	Tags                Tags       `json:"-"`
	// Source and IPv6Source are where probes come from, and traffic that does not keep the client's address.
	Source     netip.Addr `json:"-"`
	IPv6Source netip.Addr `json:"-"`

	EIP       *EIP       `json:"-"`
	Listeners []Listener `json:"-"`
	Pools     []Pool     `json:"-"`
}

// LoadBalancerSettings are the fields of a load balancer that can be updated.
type LoadBalancerSettings struct {
	Name               string        `json:"name"`
	Description        string        `json:"description"`
	AdminStateUp       bool          `json:"admin_state_up"`
	L4FlavorID         string        `json:"l4_flavor_id,omitempty"`
	L7FlavorID         string        `json:"l7_flavor_id,omitempty"`
	IPv6NetworkID      string        `json:"ipv6_vip_virsubnet_id,omitempty"`
	IPv6Bandwidth      BandwidthLink `json:"ipv6_bandwidth,omitzero"`
	BackendNetworkIDs  []string      `json:"elb_virsubnet_ids"`
	IPTargets          bool          `json:"ip_target_enable"`
	DeletionProtection bool          `json:"deletion_protection_enable"`
	Protection
}

// BandwidthLink names a shared bandwidth.
type BandwidthLink struct {
	ID string `json:"id"`
}

// Listener returns the listener with the given protocol and port, or nil.
func (lb LoadBalancer) Listener(protocol string, port int) *Listener {
	i := slices.IndexFunc(lb.Listeners, func(l Listener) bool { return l.Protocol == protocol && l.Port == port })
	if i < 0 {
		return nil
	}
	return &lb.Listeners[i]
}

// Listener is a port of a load balancer.
type Listener struct {
	Meta
	ListenerSettings
	LoadBalancerID string `json:"-"`
	Protocol       string `json:"protocol"`
	Port           int    `json:"protocol_port"`
	Tags           Tags   `json:"-"`

	Pool    *Pool    `json:"-"`
	IPGroup *IPGroup `json:"-"`
}

// ListenerSettings are the fields of a listener that can be updated.
type ListenerSettings struct {
	Name              string        `json:"name"`
	Description       string        `json:"description"`
	AdminStateUp      bool          `json:"admin_state_up"`
	PoolID            string        `json:"default_pool_id,omitempty"`
	CertificateID     string        `json:"default_tls_container_ref,omitempty"`
	ClientCAID        string        `json:"client_ca_tls_container_ref,omitempty"`
	SNICertificateIDs []string      `json:"sni_container_refs"`
	SNIMatch          string        `json:"sni_match_algo,omitempty"`
	TLSPolicy         string        `json:"tls_ciphers_policy,omitempty"`
	SecurityPolicyID  string        `json:"security_policy_id,omitempty"`
	HTTP2             bool          `json:"http2_enable"`
	Gzip              bool          `json:"gzip_enable"`
	InsertHeaders     InsertHeaders `json:"insert_headers"`
	MemberRetry       bool          `json:"enable_member_retry"`
	KeepaliveTimeout  int           `json:"keepalive_timeout,omitempty"`
	ClientTimeout     int           `json:"client_timeout,omitempty"`
	MemberTimeout     int           `json:"member_timeout,omitempty"`
	AccessList        AccessList    `json:"ipgroup,omitzero"`
	KeepClientAddress bool          `json:"transparent_client_ip_enable"`
	ProxyProtocol     bool          `json:"proxy_protocol_enable"`
	EnhancedPolicies  bool          `json:"enhance_l7policy_enable"`
	Protection
}

// InsertHeaders selects the headers that an HTTP listener adds to requests.
type InsertHeaders struct {
	ELBIP         bool `json:"X-Forwarded-ELB-IP"`
	Port          bool `json:"X-Forwarded-Port"`
	ForPort       bool `json:"X-Forwarded-For-Port"`
	Host          bool `json:"X-Forwarded-Host"`
	Proto         bool `json:"X-Forwarded-Proto"`
	RealIP        bool `json:"X-Real-IP"`
	ELBID         bool `json:"X-Forwarded-ELB-ID"`
	CertificateID bool `json:"X-Forwarded-TLS-Certificate-ID"`
	TLSProtocol   bool `json:"X-Forwarded-TLS-Protocol"`
	TLSCipher     bool `json:"X-Forwarded-TLS-Cipher"`
}

// AccessList ties an IP group to a listener. Type is white or black.
type AccessList struct {
	IPGroupID string `json:"ipgroup_id"`
	Enabled   bool   `json:"enable_ipgroup"`
	Type      string `json:"type"`
}

// Pool is a backend server group.
type Pool struct {
	Meta
	PoolSettings
	LoadBalancerID string `json:"-"`
	Protocol       string `json:"protocol"`
	IPVersion      string `json:"ip_version"`

	Members []Member `json:"-"`
	Monitor *Monitor `json:"-"`
}

// PoolSettings are the fields of a pool that can be updated.
type PoolSettings struct {
	Name             string     `json:"name"`
	Description      string     `json:"description"`
	AdminStateUp     bool       `json:"admin_state_up"`
	Algorithm        string     `json:"lb_algorithm"`
	Stickiness       Stickiness `json:"session_persistence,omitzero"`
	Drain            Drain      `json:"connection_drain,omitzero"`
	SlowStart        SlowStart  `json:"slow_start,omitzero"`
	MemberProtection bool       `json:"member_deletion_protection_enable"`
	VPCID            string     `json:"vpc_id"`
	Type             string     `json:"type"`
	Protection
}

// Stickiness keeps a client with one member. An empty Type means none.
type Stickiness struct {
	Type       string `json:"type"`
	CookieName string `json:"cookie_name,omitempty"`
	Minutes    int    `json:"persistence_timeout,omitempty"`
}

// Drain lets the connections of a member that leaves run on for Timeout seconds.
type Drain struct {
	Enabled bool `json:"enable"`
	Timeout int  `json:"timeout"`
}

// SlowStart is stored and checked, but does not shape traffic.
type SlowStart struct {
	Enabled  bool `json:"enable"`
	Duration int  `json:"duration"`
}

// Member is an address and port in a pool.
type Member struct {
	Meta
	PoolID  string     `json:"pool_id"`
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	Port    int        `json:"protocol_port"`
	Weight  int        `json:"weight"`
	// SubnetID is empty for an IP backend.
	SubnetID string `json:"subnet_cidr_id,omitempty"`
	ServerID string `json:"instance_id,omitempty"`
	Health   string `json:"operating_status"`
}

// Monitor is the health check of a pool.
type Monitor struct {
	Meta
	MonitorSettings
	PoolID string `json:"-"`
	// knownBefore keeps the health of earlier members known when the settings change, where no probes are sent.
	knownBefore time.Time
}

// MonitorSettings are the fields of a monitor that can be updated.
type MonitorSettings struct {
	Name           string `json:"name"`
	AdminStateUp   bool   `json:"admin_state_up"`
	Type           string `json:"type"`
	Delay          int    `json:"delay"`
	Timeout        int    `json:"timeout"`
	MaxRetries     int    `json:"max_retries"`
	MaxRetriesDown int    `json:"max_retries_down"`
	// Port is zero when each member is probed on its own port.
	Port          int    `json:"monitor_port,omitempty"`
	Path          string `json:"url_path,omitempty"`
	Method        string `json:"http_method,omitempty"`
	DomainName    string `json:"domain_name,omitempty"`
	ExpectedCodes string `json:"expected_codes,omitempty"`
}

// IPGroup is a list of client addresses.
type IPGroup struct {
	Meta
	Name                string    `json:"name"`
	Description         string    `json:"description"`
	Entries             []IPEntry `json:"ip_list"`
	EnterpriseProjectID string    `json:"enterprise_project_id,omitempty"`
}

// IPEntry is an address or a CIDR.
type IPEntry struct {
	IP          string `json:"ip"`
	Description string `json:"description"`
}

// IPs returns the entries as they were written.
func (g IPGroup) IPs() []string {
	return mapped(g.Entries, func(e IPEntry) string { return e.IP })
}

// Certificate is a server certificate with its key, or (Type client) an authority for mutual TLS.
type Certificate struct {
	Meta
	CertificateSettings
	Type                string `json:"type"`
	EnterpriseProjectID string `json:"enterprise_project_id,omitempty"`
}

// CertificateSettings are the fields of a certificate that can be updated.
type CertificateSettings struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Domain lists, with commas, the names for which SNI selects the certificate.
	Domain     string `json:"domain"`
	PEM        string `json:"certificate"`
	PrivateKey string `json:"private_key,omitempty"`
}

// Flavor is a size of dedicated load balancer. Type is L4, L7, L4_elastic_max or L7_elastic_max.
type Flavor struct {
	Meta
	Name    string `json:"name"`
	Type    string `json:"type"`
	SoldOut bool   `json:"flavor_sold_out"`
}

// Tags are the tags of a resource, by key.
type Tags map[string]string
