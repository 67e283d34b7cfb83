package datapath

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	proxyproto "github.com/pires/go-proxyproto"

	"hawser.io/hawser/sandbox/network"
)

var (
	errNoMember = errors.New("no member can take the traffic")
	errDropped  = errors.New("the traffic is dropped")
)

type socketKey struct {
	addr netip.AddrPort
	udp  bool
}

// socket is one address of a listener. It stays open while the listener's settings change.
type socket struct {
	socketKey
	plane       *Plane
	front       io.Closer
	clients     connSet
	config      *Listener
	pausedUntil time.Time
	closed      bool
}

func (p *Plane) open(key socketKey, config *Listener) (*socket, error) {
	s := &socket{socketKey: key, plane: p, config: config}
	if key.udp {
		front, err := p.network.ListenUDP(key.addr)
		if err != nil {
			return nil, err
		}
		s.front = front
		p.running.Go(func() { network.RelayUDP(filteredPacketConn{front, s}, s.openFlow) })
		return s, nil
	}
	front, err := p.network.ListenTCP(key.addr)
	if err != nil {
		return nil, err
	}
	s.front = front
	p.running.Go(func() { network.Serve(front, s.accept) })
	return s, nil
}

func (s *socket) reconfigure(config *Listener) {
	if config.KeepClient != s.config.KeepClient {
		s.pausedUntil = time.Now().Add(config.Pause)
		s.clients.cut()
	}
	s.config = config
}

func (s *socket) close() {
	s.closed = true
	_ = s.front.Close()
	s.clients.cut()
}

func (s *socket) admits(client netip.Addr) bool {
	if f := (flow{sender: client, from: client, to: s.addr, udp: s.udp, filtered: true}); s.config.FilterAtListener && !s.plane.hosts.admit(f.protocol(), f) {
		return false
	}
	return !s.closed && s.config.Access.admits(client) && !time.Now().Before(s.pausedUntil)
}

// filteredPacketConn drops the datagrams of clients that are not admitted, even in a flow that is already open.
type filteredPacketConn struct {
	net.PacketConn
	socket *socket
}

func (g filteredPacketConn) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := g.PacketConn.ReadFrom(b)
		if err != nil {
			return n, from, err
		}
		g.socket.plane.mu.Lock()
		admitted := g.socket.admits(network.AddrPort(from).Addr())
		g.socket.plane.mu.Unlock()
		if admitted {
			return n, from, nil
		}
	}
}

func (s *socket) openFlow(client netip.AddrPort) (net.Conn, error) {
	to, err := s.connect(client.Addr(), "", nil)
	return to.conn, err
}

func (s *socket) accept(conn net.Conn) {
	client := network.AddrPort(conn.RemoteAddr())
	s.plane.mu.Lock()
	config, admitted := s.config, s.admits(client.Addr())
	conn = s.clients.track(conn, 0)
	s.plane.mu.Unlock()
	if !admitted {
		_ = conn.Close()
		return
	}
	var certificateID string
	if config.Protocol == TLS || config.Protocol == HTTPS {
		secure := tls.Server(conn, config.TLS.serverConfig(&certificateID))
		if err := secure.HandshakeContext(s.plane.ctx); err != nil {
			_ = conn.Close()
			return
		}
		conn = secure
	}
	if config.layer7() {
		s.serveHTTP(conn, config, certificateID)
	} else {
		s.serveStream(conn, config, client)
	}
}

func (l *Listener) layer7() bool { return l.Protocol == HTTP || l.Protocol == HTTPS }

// proxies tells whether the listener ends the client's connection and opens one of its own.
func (l *Listener) proxies() bool { return l.Proxied || l.Protocol != TCP && l.Protocol != UDP }

func (s *socket) serveStream(conn net.Conn, config *Listener, client netip.AddrPort) {
	to, err := s.connect(client.Addr(), "", nil)
	if err != nil {
		_ = conn.Close()
		return
	}
	if config.ProxyProtocol != 0 {
		// If this write fails, so does the Splice below, which closes both connections.
		_, _ = proxyproto.HeaderProxyFromAddrs(config.ProxyProtocol, conn.RemoteAddr(), conn.LocalAddr()).WriteTo(to.conn)
	}
	if to.pool.Protocol == TLS {
		to.conn = tls.Client(to.conn, memberTLS())
	}
	network.Splice(conn, to.conn)
}

// backend is an open connection to a member, and the settings under which it was made.
type backend struct {
	conn   net.Conn
	member *member
	pool   *Pool
}

// connect picks a member that is not among tried and dials it. The result names the member even if that fails.
// Dialling never blocks on the virtual network, so the lock is held throughout and no removal can slip in between.
func (s *socket) connect(client netip.Addr, session string, tried []*member) (backend, error) {
	s.plane.mu.Lock()
	defer s.plane.mu.Unlock()
	config, members := s.config, s.plane.pools[s.config.PoolID]
	if members == nil || s.closed {
		return backend{}, errNoMember
	}
	keepsClient := func(m *member) bool { return config.KeepClient && !config.proxies() && !m.HidesClient }
	// No hairpinning: a member that is also the client would answer itself directly, bypassing the load balancer.
	if slices.ContainsFunc(members.members, func(m *member) bool { return keepsClient(m) && m.Addr.Addr() == client }) {
		return backend{}, errDropped
	}
	m := members.pick(client, session, func(m *member) bool {
		return !slices.Contains(tried, m) && (config.proxies() || m.Addr.Addr().Is6() == s.addr.Addr().Is6())
	})
	if m == nil {
		return backend{}, errNoMember
	}
	path := flow{sender: members.sourceFor(m.Addr.Addr()), from: client, to: m.Addr, udp: s.udp, filtered: config.FilterAtMembers}
	if !keepsClient(m) {
		path.from, path.filtered = path.sender, true
	}
	conn, err := s.plane.dial(s.plane.ctx, s.plane.hosts, path)
	if err != nil {
		return backend{member: m}, err
	}
	idle := config.Idle
	if config.layer7() {
		idle = 0
	}
	return backend{m.conns.track(conn, idle), m, members.Pool}, nil
}

// dial fails at once where the real network would drop the packets and time out.
func (p *Plane) dial(ctx context.Context, hosts Hosts, f flow) (net.Conn, error) {
	switch {
	case !hosts.admit(f.protocol(), f):
		return nil, errDropped
	case f.udp:
		return p.network.DialUDP(f.from, f.to)
	}
	return p.network.DialTCP(ctx, f.from, f.to)
}
