package traffic

import (
	"bufio"
	"crypto/tls"
	"net"
)

// peekedConn reads through the buffer that holds the first bytes.
type peekedConn struct {
	net.Conn
	buffered *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.buffered.Read(p) }

// Accept is the server's side of a connection whose client may or may not speak TLS. It waits for the first byte.
func (c Certificate) Accept(conn net.Conn) (_ net.Conn, encrypted bool) {
	const handshakeRecord = 22
	peeked := peekedConn{conn, bufio.NewReaderSize(conn, 0)}
	if first, err := peeked.buffered.Peek(1); err != nil || first[0] != handshakeRecord {
		return peeked, false
	}
	// This curve is the cheapest.
	config := &tls.Config{Certificates: []tls.Certificate{c.Pair}, CurvePreferences: []tls.CurveID{tls.X25519}, SessionTicketsDisabled: true}
	return tls.Server(peeked, config), true
}
