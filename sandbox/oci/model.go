package oci

import (
	"crypto/tls"
	"net/netip"
)

// Kind tells the two kinds of load balancer apart. It is also the name of the service.
type Kind string

// The kinds.
const (
	// LB is the Load Balancer, which proxies.
	LB Kind = "lb"
	// NLB is the Network Load Balancer, which forwards packets.
	NLB Kind = "nlb"
)

// The IP versions. An LB with IPv6 has an IPv4 address too.
const (
	IPv4      = "IPV4"
	IPv6      = "IPV6"
	DualStack = "IPV4_AND_IPV6"
)

// Balancer is a load balancer of either kind. The tags of a field tell which kind has it.
type Balancer struct {
	Meta
	Kind      Kind
	Shape     string    `lb:"shapeName,need"`
	Bandwidth Bandwidth `lb:"shapeDetails,omit"`
	// SubnetID is the first of SubnetIDs, and the one that the addresses are in. Both fields are set on both kinds.
	SubnetID  string   `nlb:"subnetId,need"`
	SubnetIDs []string `lb:"subnetIds,need,1..2"`
	Private   bool     `lb:"isPrivate" nlb:"isPrivate,=true"`
	IPVersion string   `lb:"ipMode,=IPV4,IPV4|IPV6" nlb:"nlbIpVersion,=IPV4,IPV4|IPV6|IPV4_AND_IPV6"`
	NSGIDs    []string `api:"networkSecurityGroupIds"`

	DeleteProtected   bool   `lb:"isDeleteProtectionEnabled"`
	RequestIDs        bool   `lb:"isRequestIdEnabled,=true"`
	RequestIDHeader   string `lb:"requestIdHeader,=X-Request-Id"`
	KeepsDestination  bool   `nlb:"isPreserveSourceDestination"`
	HashesSymmetrical bool   `nlb:"isSymmetricHashEnabled"`

	// Addresses are those that the API shows. A public LB hides its PrivateAddress and does not listen on it.
	Addresses                                  []Address    `api:"ipAddresses,ro"`
	ReservedIPs                                []ReservedIP `api:"reservedIps,wo,0..3"`
	PrivateAddress, PublicAddress, IPv6Address netip.Addr

	Listeners    map[string]Listener    `api:"listeners"`
	BackendSets  map[string]BackendSet  `api:"backendSets"`
	Certificates map[string]Certificate `lb:"certificates"`
	RuleSets     map[string]RuleSet     `lb:"ruleSets"`
	Hostnames    map[string]Hostname    `lb:"hostnames"`
}

// Bandwidth is the range of the flexible shape, in Mbps.
type Bandwidth struct {
	Min int `api:"minimumBandwidthInMbps,need,10..8000"`
	Max int `api:"maximumBandwidthInMbps,need,10..8000"`
}

// Address is one address of a load balancer.
type Address struct {
	IP        netip.Addr `api:"ipAddress"`
	Public    bool       `api:"isPublic"`
	IPVersion string     `nlb:"ipVersion"`
	Reserved  ReservedIP `api:"reservedIp,omit"`
}

// ReservedIP names a PublicIP or a ReservedAddress.
type ReservedIP struct {
	ID string `api:"id,need"`
}

// Listener is a port of a load balancer.
type Listener struct {
	Name       string `api:"name"`
	BackendSet string `api:"defaultBackendSetName,need"`
	Port       int    `api:"port,need,1..65535"`
	Protocol   string `lb:"protocol,need" nlb:"protocol,need,TCP|UDP|TCP_AND_UDP"`

	TLS        *TLS       `lb:"sslConfiguration,omit"`
	Connection Connection `lb:"connectionConfiguration"`
	RuleSets   []string   `lb:"ruleSetNames"`
	Hostnames  []string   `lb:"hostnameNames"`

	IPVersion     string `nlb:"ipVersion,=IPV4,IPV4|IPV6"`
	ProxyProtocol bool   `nlb:"isPpv2Enabled"`
	TCPIdle       int    `nlb:"tcpIdleTimeout,=360,120..1800"`
	UDPIdle       int    `nlb:"udpIdleTimeout,=120,120..1800"`
}

// Connection tunes the connections of an LB's listener.
type Connection struct {
	// Idle is in seconds.
	Idle                 int      `api:"idleTimeout,need,1..7200"`
	ProxyProtocol        int      `api:"backendTcpProxyProtocolVersion,omit,1..2"`
	ProxyProtocolOptions []string `api:"backendTcpProxyProtocolOptions,omit"`
}

// TLS is how a listener or backend set of an LB encrypts.
type TLS struct {
	Certificate    string   `api:"certificateName,omit"`
	CertificateIDs []string `api:"certificateIds,0..1"`
	AuthorityIDs   []string `api:"trustedCertificateAuthorityIds"`
	VerifyPeer     bool     `api:"verifyPeerCertificate"`
	VerifyDepth    int      `api:"verifyDepth,=1,0..100"`
	Resumption     bool     `api:"hasSessionResumption"`
	CipherSuite    string   `api:"cipherSuiteName,=oci-default-ssl-cipher-suite-v1"`
	Protocols      []string `api:"protocols,TLSv1|TLSv1.1|TLSv1.2|TLSv1.3"`
	ServerOrder    string   `api:"serverOrderPreference,=ENABLED,ENABLED|DISABLED"`
}

// BackendSet is a group of backends with a policy and a health check.
type BackendSet struct {
	Name          string        `api:"name"`
	Policy        string        `lb:"policy,need,ROUND_ROBIN|LEAST_CONNECTIONS|IP_HASH" nlb:"policy,=FIVE_TUPLE,FIVE_TUPLE|THREE_TUPLE|TWO_TUPLE"`
	HealthChecker HealthChecker `api:"healthChecker,need"`
	Backends      []Backend     `api:"backends"`

	TLS            *TLS       `lb:"sslConfiguration,omit"`
	MaxConnections int        `lb:"backendMaxConnections,omit"`
	AppCookie      *AppCookie `lb:"sessionPersistenceConfiguration,omit"`
	OwnCookie      *OwnCookie `lb:"lbCookieSessionPersistenceConfiguration,omit"`

	IPVersion       string `nlb:"ipVersion,=IPV4,IPV4|IPV6"`
	PreserveSource  bool   `nlb:"isPreserveSource,=true"`
	FailOpen        bool   `nlb:"isFailOpen"`
	InstantFailover bool   `nlb:"isInstantFailoverEnabled"`
	ResetOnFailover bool   `nlb:"isInstantFailoverTcpResetEnabled,=true"`
	PreferActive    bool   `nlb:"areOperationallyActiveBackendsPreferred"`
}

// AppCookie ties clients to backends by a cookie of the application.
type AppCookie struct {
	Name       string `api:"cookieName,need"`
	NoFallback bool   `api:"disableFallback"`
}

// OwnCookie ties clients to backends by a cookie of the load balancer.
type OwnCookie struct {
	Name       string `api:"cookieName,=X-Oracle-BMC-LBS-Route"`
	NoFallback bool   `api:"disableFallback"`
	Domain     string `api:"domain,omit"`
	Path       string `api:"path,=/"`
	MaxAge     int    `api:"maxAgeInSeconds,omit"`
	Secure     bool   `api:"isSecure"`
	HTTPOnly   bool   `api:"isHttpOnly"`
}

// HealthChecker is how the backends of a set are probed. Its times are in milliseconds.
type HealthChecker struct {
	Protocol string `lb:"protocol,need,HTTP|TCP" nlb:"protocol,need,HTTP|HTTPS|TCP|UDP"`
	// Port is zero for each backend's own.
	Port       int    `api:"port,0..65535"`
	Path       string `api:"urlPath,omit"`
	ReturnCode int    `lb:"returnCode,=200,100..599" nlb:"returnCode,omit,100..599"`
	BodyRegex  string `lb:"responseBodyRegex" nlb:"responseBodyRegex,omit"`
	Retries    int    `api:"retries,=3,1..100"`
	Timeout    int    `api:"timeoutInMillis,=3000,1..600000"`
	Interval   int    `lb:"intervalInMillis,=10000,1000..1800000" nlb:"intervalInMillis,=10000,10000..1800000"`

	PlainText     bool `lb:"isForcePlainText"`
	DynamicWeight bool `lb:"isDynamicBackendWeightEnabled"`
	DefaultWeight int  `lb:"defaultWeight,omit,1..100"`

	Request  []byte `nlb:"requestData,omit"`
	Response []byte `nlb:"responseData,omit"`
}

// Backend is a destination of a backend set.
type Backend struct {
	Name    string     `lb:"name,ro" nlb:"name"`
	Address netip.Addr `lb:"ipAddress,need" nlb:"ipAddress"`
	// TargetID is an instance.
	TargetID string `nlb:"targetId,omit"`
	Port     int    `api:"port,need,1..65535"`
	BackendSettings
	// Health is set in a State.
	Health Health
}

// BackendSettings are the part of a backend that can change.
type BackendSettings struct {
	Weight         int  `api:"weight,=1,1..100"`
	Backup         bool `lb:"backup" nlb:"isBackup"`
	Drain          bool `lb:"drain" nlb:"isDrain"`
	Offline        bool `lb:"offline" nlb:"isOffline"`
	MaxConnections int  `lb:"maxConnections,omit"`
}

// Certificate is a bundle in PEM. Once stored, it has neither key nor passphrase.
type Certificate struct {
	Name       string `api:"certificateName,need"`
	Public     string `api:"publicCertificate"`
	CA         string `api:"caCertificate"`
	PrivateKey string `api:"privateKey,wo"`
	Passphrase string `api:"passphrase,wo"`

	pair *tls.Certificate
}

// Hostname is a virtual host. It is stored, and has no effect on traffic.
type Hostname struct {
	Name     string `api:"name"`
	Hostname string `api:"hostname,need,1..255"`
}

func (l Listener) key() string       { return l.Name }
func (s BackendSet) key() string     { return s.Name }
func (b Backend) key() string        { return b.Name }
func (cert Certificate) key() string { return cert.Name }
func (h Hostname) key() string       { return h.Name }
