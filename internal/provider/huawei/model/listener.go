package model

// Protocol is what a listener speaks.
type Protocol string

// The protocols of listeners.
const (
	TCP   Protocol = "TCP"
	UDP   Protocol = "UDP"
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS"
	TLS   Protocol = "TLS"
)

// IsHTTP reports whether the listener reads requests, which takes a layer 7 flavor.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTPS }

// IsLayer4 reports whether the listener passes connections on as they are.
func (p Protocol) IsLayer4() bool { return p == TCP || p == UDP }

// EndsTLS reports whether the listener needs a certificate.
func (p Protocol) EndsTLS() bool { return p == HTTPS || p == TLS }

// Listener is a port of a load balancer.
type Listener struct {
	Created Time `json:"created_at"`
	// Enabled is nil where the cloud does not say.
	Enabled          *bool    `json:"admin_state_up"`
	ID               string   `json:"id"`
	Name             string   `json:"name"`
	Description      string   `json:"description"`
	Tags             []Tag    `json:"tags"`
	Balancers        []Ref    `json:"loadbalancers"`
	Protocol         string   `json:"protocol"`
	Port             int      `json:"protocol_port"`
	PoolID           string   `json:"default_pool_id"`
	CertificateID    string   `json:"default_tls_container_ref"`
	ClientCAID       string   `json:"client_ca_tls_container_ref"`
	SNI              []string `json:"sni_container_refs"`
	TLSPolicy        string   `json:"tls_ciphers_policy"`
	SecurityPolicyID string   `json:"security_policy_id"`
	HTTP2            bool     `json:"http2_enable"`
	Headers          Headers  `json:"insert_headers"`
	KeepaliveTimeout int      `json:"keepalive_timeout"`
	ClientTimeout    int      `json:"client_timeout"`
	MemberTimeout    int      `json:"member_timeout"`
	Access           Access   `json:"ipgroup"`
	TransparentIP    bool     `json:"transparent_client_ip_enable"`
	ProxyProtocol    bool     `json:"proxy_protocol_enable"`
}

// Key returns the id.
func (l Listener) Key() string { return l.ID }

// Headers says which headers an HTTP listener adds to requests.
type Headers struct {
	Host    bool `json:"X-Forwarded-Host"`
	Port    bool `json:"X-Forwarded-Port"`
	ForPort bool `json:"X-Forwarded-For-Port"`
	Proto   bool `json:"X-Forwarded-Proto"`
	RealIP  bool `json:"X-Real-IP"`
}

// HeaderFields writes [Headers]. Not every cloud knows every header, so each is sent only if needed.
type HeaderFields struct {
	Host    Field[bool] `json:"X-Forwarded-Host,omitzero"`
	Port    Field[bool] `json:"X-Forwarded-Port,omitzero"`
	ForPort Field[bool] `json:"X-Forwarded-For-Port,omitzero"`
	Proto   Field[bool] `json:"X-Forwarded-Proto,omitzero"`
	RealIP  Field[bool] `json:"X-Real-IP,omitzero"`
}

// Access is a listener's access list.
type Access struct {
	// GroupID holds one id, or on a dedicated load balancer several, separated by commas.
	GroupID string `json:"ipgroup_id"`
	Enabled bool   `json:"enable_ipgroup"`
	Type    string `json:"type"`
}

// The types of access list.
const (
	AllowList = "white"
	DenyList  = "black"
)

// ListenerFields creates or updates a listener.
type ListenerFields struct {
	Enabled          bool            `json:"admin_state_up,omitzero"`
	BalancerID       string          `json:"loadbalancer_id,omitzero"`
	Name             string          `json:"name,omitzero"`
	Description      Field[string]   `json:"description,omitzero"`
	Tags             []Tag           `json:"tags,omitempty"`
	Protocol         string          `json:"protocol,omitzero"`
	Port             int             `json:"protocol_port,omitzero"`
	PoolID           string          `json:"default_pool_id,omitzero"`
	CertificateID    string          `json:"default_tls_container_ref,omitzero"`
	ClientCAID       Field[string]   `json:"client_ca_tls_container_ref,omitzero"`
	SNI              Field[[]string] `json:"sni_container_refs,omitzero"`
	TLSPolicy        Field[string]   `json:"tls_ciphers_policy,omitzero"`
	SecurityPolicyID Field[string]   `json:"security_policy_id,omitzero"`
	HTTP2            Field[bool]     `json:"http2_enable,omitzero"`
	Headers          HeaderFields    `json:"insert_headers,omitzero"`
	KeepaliveTimeout Field[int]      `json:"keepalive_timeout,omitzero"`
	ClientTimeout    Field[int]      `json:"client_timeout,omitzero"`
	MemberTimeout    Field[int]      `json:"member_timeout,omitzero"`
	Access           Access          `json:"ipgroup,omitzero"`
	TransparentIP    Field[bool]     `json:"transparent_client_ip_enable,omitzero"`
	ProxyProtocol    Field[bool]     `json:"proxy_protocol_enable,omitzero"`
}

// IPGroup is a list of address ranges that listeners filter by.
type IPGroup struct {
	Created     Time      `json:"created_at"`
	Name        string    `json:"name"`
	ID          string    `json:"id"`
	Description string    `json:"description"`
	Entries     []IPEntry `json:"ip_list"`
}

// IPEntry is an address or a CIDR range.
type IPEntry struct {
	IP string `json:"ip"`
}

// Key returns the id.
func (g IPGroup) Key() string { return g.ID }

// IPGroupFields creates or updates an IP group. An update replaces the whole list at once.
type IPGroupFields struct {
	Name                string    `json:"name,omitzero"`
	Description         string    `json:"description,omitzero"`
	Entries             []IPEntry `json:"ip_list,omitzero"`
	EnterpriseProjectID string    `json:"enterprise_project_id,omitzero"`
}

// Certificate leaves out the PEM blocks that the cloud returns, the private key among them.
type Certificate struct {
	Expires     Time   `json:"expire_time"`
	Created     Time   `json:"created_at"`
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// Type is "server", or "client" for an authority.
	Type string `json:"type"`
	// Domains is separated by commas.
	Domains string `json:"domain"`
}

// Key returns the id.
func (c Certificate) Key() string { return c.ID }

// CertificateFields uploads a certificate, or changes its name and description.
type CertificateFields struct {
	Name                string `json:"name"`
	Description         string `json:"description"`
	Type                string `json:"type,omitzero"`
	Domains             string `json:"domain,omitzero"`
	Chain               string `json:"certificate,omitzero"`
	PrivateKey          string `json:"private_key,omitzero"`
	EnterpriseProjectID string `json:"enterprise_project_id,omitzero"`
}
