// Package datapath carries the traffic of the simulated load balancers and DNAT rules on the virtual network. It knows
// nothing of the API: it is handed configurations and converges on them, keeping the connections that may stay.
package datapath

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// Protocol is what a listener, pool or probe speaks.
type Protocol string

// The protocols.
const (
	TCP   Protocol = "TCP"
	UDP   Protocol = "UDP"
	TLS   Protocol = "TLS"
	HTTP  Protocol = "HTTP"
	HTTPS Protocol = "HTTPS"
)

// Config is the listeners and pools of one load balancer or DNAT rule. It must not be changed once applied.
type Config struct {
	// Owner is a load balancer or DNAT rule. No listener, pool or member moves from one owner to another.
	Owner     string
	Listeners []*Listener
	Pools     []*Pool
}

// Listener is one port on several addresses.
type Listener struct {
	ID, LoadBalancerID, PoolID string
	Protocol                   Protocol
	Addresses                  []netip.Addr
	// PublicAddress is the one of Addresses that is an EIP, if any.
	PublicAddress netip.Addr
	Port          uint16
	// Access is nil if every client is admitted.
	Access *Access
	// KeepClient shows members the client's address instead of the pool's source.
	KeepClient bool
	// FilterAtMembers subjects client traffic to the members' security groups.
	FilterAtMembers bool
	// FilterAtListener subjects clients to the rules of the host at the listener's own address.
	FilterAtListener bool
	// Proxied makes a TCP listener open connections of its own, so that it reaches members of either IP family.
	Proxied bool
	// ProxyProtocol is the version of the header that members get, or zero.
	ProxyProtocol byte
	// Pause is how long traffic is cut when KeepClient changes.
	Pause time.Duration
	// The timeouts. Zero means none.
	Idle, ClientTimeout, MemberTimeout time.Duration
	// Retry tries other members when an HTTP request without a body gets no answer.
	Retry   bool
	Headers Headers
	TLS     Termination
	// EditRequest and EditResponse, if set, change the headers of HTTP messages.
	EditRequest, EditResponse func(http.Header)
}

// Access is a white or black list of clients.
type Access struct {
	Denylist bool
	Ranges   []netip.Prefix
}

func (a *Access) admits(client netip.Addr) bool {
	return a == nil || within(a.Ranges, client) != a.Denylist
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Headers selects the optional headers that are added to HTTP requests.
type Headers struct {
	ELBIP, Port, ForPort, Host, Proto, RealIP, ELBID, CertificateID, TLSProtocol, TLSCipher bool
}

// Termination is how a listener speaks TLS.
type Termination struct {
	Default Certificate
	SNI     []Certificate
	// ClientCAs is nil without mutual TLS.
	ClientCAs              *x509.CertPool
	MinVersion, MaxVersion uint16
	HTTP2                  bool
}

// Certificate is a key pair and the names that select it.
type Certificate struct {
	ID      string
	Domains []string
	Pair    *tls.Certificate
}

// Algorithm is how a pool picks a member.
type Algorithm string

// The algorithms.
const (
	RoundRobin       Algorithm = "ROUND_ROBIN"
	LeastConnections Algorithm = "LEAST_CONNECTIONS"
	SourceIP         Algorithm = "SOURCE_IP"
)

// Stickiness is what ties a client to a member. Empty means nothing.
type Stickiness string

// The kinds of stickiness.
const (
	ByAddress   Stickiness = "SOURCE_IP"
	ByOwnCookie Stickiness = "HTTP_COOKIE"
	ByAppCookie Stickiness = "APP_COOKIE"
)

// Pool is a set of members.
type Pool struct {
	ID         string
	Protocol   Protocol
	Algorithm  Algorithm
	Stickiness Stickiness
	CookieName string
	StickyFor  time.Duration
	// Drain is how long the connections of a member that leaves may go on. Zero cuts them when it is removed.
	Drain time.Duration
	// Source and IPv6Source are the load balancer's own addresses towards members.
	Source, IPv6Source netip.Addr
	// Monitor is nil if members are not probed.
	Monitor *Monitor
	Members []Member
	// FailOpen uses unhealthy members when there is no healthy one.
	FailOpen bool
	// HTTP2 uses only HTTP/2 towards the members, as gRPC needs.
	HTTP2 bool
}

func (p *Pool) sourceFor(member netip.Addr) netip.Addr {
	if member.Is6() {
		return p.IPv6Source
	}
	return p.Source
}

// Member is a destination.
type Member struct {
	ID     string
	Addr   netip.AddrPort
	Weight int
	// HidesClient marks an IP backend, which never sees the client's address.
	HidesClient bool
	// A Backup gets traffic only while no other member does. One that is Drained gets no new connection, and one that is
	// Offline loses its open ones too.
	Backup, Drained, Offline bool
}

// Monitor is a health check.
type Monitor struct {
	Protocol Protocol
	// Port is zero for the member's own.
	Port               uint16
	Interval, Timeout  time.Duration
	Rise, Fall         int
	Method, Host, Path string
	Codes              Spans
	// Body, if set, is a regular expression that an HTTP answer must match.
	Body string
	// Send, if set, is the payload of a TCP or UDP probe, and Expect is what the reply must start with.
	Send, Expect []byte
	// Ping needs ICMP to be admitted too.
	Ping bool
	// TrustFirst marks a new member healthy if its first probe passes, without waiting for Rise probes.
	TrustFirst bool
}

// Span is a range of ports or status codes, ends included.
type Span struct{ Low, High int }

// Spans is a set of numbers.
type Spans []Span

func (s Spans) contain(n int) bool {
	return slices.ContainsFunc(s, func(span Span) bool { return span.Low <= n && n <= span.High })
}
