package oci

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"time"

	"hawser.io/hawser/sandbox/datapath"
)

// minProbeTimeout keeps a busy machine from failing probes when the cloud's seconds are short.
const minProbeTimeout = time.Second

// algorithms leave out FIVE_TUPLE, for which round robin stands in: every connection has another source port.
var algorithms = map[string]datapath.Algorithm{
	"LEAST_CONNECTIONS": datapath.LeastConnections, "IP_HASH": datapath.SourceIP, "TWO_TUPLE": datapath.SourceIP, "THREE_TUPLE": datapath.SourceIP,
}

var tlsVersions = map[string]uint16{"TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13}

func (c *Cloud) trafficOff(lb Balancer) bool {
	return c.opts.CarriesTraffic != nil && !c.opts.CarriesTraffic(lb.Name)
}

// memberID returns an id that is valid as the value of a cookie.
func memberID(lb Balancer, set BackendSet, b Backend) string {
	return fmt.Sprintf("%x", sha256.Sum224([]byte(lb.ID+"/"+set.Name+"/"+b.addrPort().String())))
}

// balancerConfig returns a load balancer's data path configuration.
func (c *Cloud) balancerConfig(lb Balancer) datapath.Config {
	config := datapath.Config{Owner: lb.ID}
	if len(lb.Addresses) == 0 || c.trafficOff(lb) {
		return config
	}
	for _, set := range sorted(lb.BackendSets) {
		config.Pools = append(config.Pools, c.poolConfig(lb, set))
	}
	for _, l := range sorted(lb.Listeners) {
		if lb.Kind == LB {
			config.Listeners = append(config.Listeners, c.lbListenerConfig(lb, l))
			continue
		}
		if l.carriesTCP() {
			config.Listeners = append(config.Listeners, c.nlbListenerConfig(lb, l, datapath.TCP, l.TCPIdle))
		}
		if l.carriesUDP() {
			config.Listeners = append(config.Listeners, c.nlbListenerConfig(lb, l, datapath.UDP, l.UDPIdle))
		}
	}
	return config
}

func (c *Cloud) poolConfig(lb Balancer, set BackendSet) *datapath.Pool {
	pool := &datapath.Pool{
		ID: lb.ID + "/" + set.Name, Protocol: datapath.TCP, Algorithm: cmp.Or(algorithms[set.Policy], datapath.RoundRobin),
		Source: lb.PrivateAddress, IPv6Source: lb.IPv6Address, Monitor: c.monitorConfig(set), FailOpen: set.FailOpen, StickyFor: c.seconds(24 * 3600),
	}
	for _, l := range where(sorted(lb.Listeners), func(l Listener) bool { return l.BackendSet == set.Name }) {
		pool.HTTP2 = l.Protocol == "GRPC"
		switch {
		case l.Protocol == "UDP":
			pool.Protocol = datapath.UDP
		case set.TLS != nil && l.Protocol == "TCP":
			pool.Protocol = datapath.TLS
		case set.TLS != nil:
			pool.Protocol = datapath.HTTPS
		}
	}
	if set.OwnCookie != nil {
		pool.Stickiness = datapath.ByOwnCookie
	} else if set.AppCookie != nil {
		pool.Stickiness, pool.CookieName = datapath.ByAppCookie, set.AppCookie.Name
	}
	pool.Members = mapped(set.Backends, func(b Backend) datapath.Member {
		return datapath.Member{
			ID: memberID(lb, set, b), Addr: b.addrPort(), Weight: b.Weight, Backup: b.Backup, Drained: b.Drain, Offline: b.Offline,
			// No reference promises the client's address to a backend that is not named by its instance.
			HidesClient: b.TargetID == "" && b.Address.Is4(),
		}
	})
	return pool
}

func (c *Cloud) monitorConfig(set BackendSet) *datapath.Monitor {
	h := set.HealthChecker
	code := cmp.Or(h.ReturnCode, http.StatusOK)
	monitor := &datapath.Monitor{
		Protocol: datapath.Protocol(h.Protocol), Port: uint16(h.Port), Rise: h.Retries, Fall: h.Retries, TrustFirst: true,
		Interval: c.seconds(h.Interval) / 1000, Timeout: max(c.seconds(h.Timeout)/1000, minProbeTimeout),
		Method: http.MethodGet, Path: h.Path, Codes: datapath.Spans{{Low: code, High: code}}, Body: h.BodyRegex, Send: h.Request, Expect: h.Response,
	}
	if monitor.Protocol == datapath.HTTP && set.TLS != nil && !h.PlainText {
		monitor.Protocol = datapath.HTTPS
	}
	return monitor
}

func listenerConfig(lb Balancer, l Listener, protocol datapath.Protocol, idle time.Duration) *datapath.Listener {
	path := &datapath.Listener{
		ID: lb.ID + "/" + l.Name, LoadBalancerID: lb.ID, PoolID: lb.ID + "/" + l.BackendSet, Protocol: protocol,
		Port: uint16(l.Port), FilterAtListener: true, FilterAtMembers: true, Idle: idle,
	}
	for _, a := range lb.Addresses {
		if lb.Kind == LB || a.IPVersion == l.IPVersion {
			path.Addresses = append(path.Addresses, a.IP)
		}
	}
	return path
}

func (c *Cloud) nlbListenerConfig(lb Balancer, l Listener, protocol datapath.Protocol, idle int) *datapath.Listener {
	path := listenerConfig(lb, l, protocol, c.seconds(idle))
	if path.KeepClient = lb.BackendSets[l.BackendSet].PreserveSource; l.ProxyProtocol {
		path.ProxyProtocol = 2
	}
	return path
}

func (c *Cloud) lbListenerConfig(lb Balancer, l Listener) *datapath.Listener {
	plain, secure := datapath.HTTP, datapath.HTTPS
	if l.Protocol == "TCP" {
		plain, secure = datapath.TCP, datapath.TLS
	}
	path := listenerConfig(lb, l, plain, c.seconds(l.Connection.Idle))
	rules := slices.Concat(mapped(l.RuleSets, func(name string) []Rule { return lb.RuleSets[name].Rules })...)
	path.Proxied, path.ProxyProtocol, path.Retry = true, byte(l.Connection.ProxyProtocol), true
	path.Headers = datapath.Headers{Port: true, Host: true, Proto: true, RealIP: true}
	path.Access, path.EditRequest, path.EditResponse = accessOf(rules), headerEditor(rules, "REQUEST"), headerEditor(rules, "RESPONSE")
	if l.TLS != nil {
		path.Protocol, path.TLS = secure, termination(l, c.servedBy(lb, l))
	}
	return path
}

// termination uses Go's own cipher suites.
func termination(l Listener, cert Certificate) datapath.Termination {
	versions := mapped(l.TLS.Protocols, func(name string) uint16 { return tlsVersions[name] })
	t := datapath.Termination{
		Default: datapath.Certificate{ID: cert.Name, Pair: cert.pair}, MinVersion: slices.Min(versions), MaxVersion: slices.Max(versions), HTTP2: l.speaksHTTP2(),
	}
	if l.TLS.VerifyPeer {
		t.ClientCAs = x509.NewCertPool()
		t.ClientCAs.AppendCertsFromPEM([]byte(cert.CA))
	}
	return t
}
