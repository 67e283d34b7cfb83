package network

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

// flowIdleTimeout is how long a silent UDP flow is kept, as by Linux's conntrack.
const flowIdleTimeout = 30 * time.Second

// Serve calls handle for each connection, in a goroutine of its own, until
// the listener is closed. It does not wait for the handlers.
func Serve(l net.Listener, handle func(net.Conn)) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		go handle(c)
	}
}

// Splice copies both ways until both directions have ended, passing on a half
// close, and then closes both connections. Closing either one ends it.
func Splice(a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	pump := func(dst, src net.Conn) {
		_, err := io.Copy(dst, src)
		half, ok := dst.(interface{ CloseWrite() error })
		if err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { pump(a, b) })
	pump(b, a)
	wg.Wait()
}

// RelayUDP forwards the datagrams that reach front, and their answers, until
// front is closed. It calls dial once for each flow, that is, client address
// and port; an error drops the datagram. A flow ends when it has been idle for
// 30 seconds, or its connection is closed or refused.
func RelayUDP(front net.PacketConn, dial func(client netip.AddrPort) (net.Conn, error)) {
	r := &udpRelay{front: front, dial: dial, flows: map[netip.AddrPort]net.Conn{}}
	defer r.close()
	buf := make([]byte, MaxDatagram)
	for {
		n, client, err := front.ReadFrom(buf)
		if err != nil {
			return
		}
		r.forward(client, buf[:n])
	}
}

type udpRelay struct {
	front   net.PacketConn
	dial    func(netip.AddrPort) (net.Conn, error)
	answers sync.WaitGroup

	mu    sync.Mutex
	flows map[netip.AddrPort]net.Conn
}

func (r *udpRelay) forward(client net.Addr, payload []byte) {
	key := AddrPort(client)
	r.mu.Lock()
	back := r.flows[key]
	r.mu.Unlock()
	if back != nil && send(back, payload) {
		return
	}
	back, err := r.dial(key)
	if err != nil || !send(back, payload) {
		return
	}
	r.mu.Lock()
	r.flows[key] = back
	r.mu.Unlock()
	r.answers.Go(func() { r.answer(client, back) })
}

// send closes the flow if it cannot take the datagram.
func send(back net.Conn, payload []byte) bool {
	_ = back.SetReadDeadline(time.Now().Add(flowIdleTimeout))
	if _, err := back.Write(payload); err != nil {
		_ = back.Close()
		return false
	}
	return true
}

func (r *udpRelay) answer(client net.Addr, back net.Conn) {
	buf := make([]byte, MaxDatagram)
	for {
		n, err := back.Read(buf)
		if err != nil {
			break
		}
		_, _ = r.front.WriteTo(buf[:n], client)
	}
	_ = back.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := AddrPort(client); r.flows[key] == back {
		delete(r.flows, key)
	}
}

func (r *udpRelay) close() {
	r.mu.Lock()
	for _, back := range r.flows {
		_ = back.Close()
	}
	r.mu.Unlock()
	r.answers.Wait()
}
