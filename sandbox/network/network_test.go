package network_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/net/nettest"

	"hawser.io/hawser/sandbox/network"
)

var (
	client = netip.MustParseAddr("203.0.113.1")
	front  = netip.MustParseAddrPort("198.18.0.1:80")
	back   = netip.MustParseAddrPort("[fd00::1]:8080")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T, n *network.Network, addr netip.AddrPort) net.Listener {
	t.Helper()
	l, err := n.ListenTCP(addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestConnectionsKeepTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
		n := network.New()
		l := listen(t, n, front)
		if near, err = n.DialTCP(t.Context(), client, front); err == nil {
			far, err = l.Accept()
		}
		return near, far, func() { _, _ = near.Close(), far.Close() }, err
	})
}

func TestOnlyAListeningAddressAnswers(t *testing.T) {
	n := network.New()
	l := listen(t, n, front)
	_, err := n.ListenTCP(netip.MustParseAddrPort("[::ffff:198.18.0.1]:80"))
	require.ErrorIs(t, err, network.ErrInUse)
	_, err = n.DialUDP(client, front)
	require.ErrorIs(t, err, network.ErrRefused)

	require.NoError(t, l.Close())
	_, err = n.DialTCP(t.Context(), client, front)
	require.ErrorIs(t, err, network.ErrRefused)

	listen(t, n, front)
	require.NoError(t, l.Close(), "a second Close leaves the address's next listener alone")
	_, err = n.DialTCP(t.Context(), client, front)
	require.NoError(t, err)
}

func TestForwardCarriesALargeBodyAndAHalfClose(t *testing.T) {
	n := network.New()
	go network.Serve(listen(t, n, back), func(c net.Conn) {
		defer c.Close()
		all, _ := io.ReadAll(c)
		_, _ = c.Write(append(all, network.AddrPort(c.RemoteAddr()).Addr().String()...))
	})
	port, err := n.Forward(client, back)
	require.NoError(t, err)
	defer port.Close()
	require.True(t, port.Addr().Addr().IsLoopback())

	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(port.Addr()))
	require.NoError(t, err)
	defer conn.Close()
	sent := bytes.Repeat([]byte(rand.Text()), 100_000)
	_, err = conn.Write(sent)
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	received, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.True(t, bytes.Equal(append(sent, client.String()...), received))
}

func TestHTTPClientResolvesNoNames(t *testing.T) {
	_, err := network.New().HTTPClient(client).Transport.(*http.Transport).DialContext(t.Context(), "tcp", "localhost:80")
	require.ErrorContains(t, err, "has no DNS")
}

func TestRelayKeepsAFlowUntilItsBackendIsGone(t *testing.T) {
	n := network.New()
	echo := func(addr netip.AddrPort) net.PacketConn {
		socket, err := n.ListenUDP(addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		go func() {
			for {
				_, from, err := socket.ReadFrom(nil)
				if err != nil {
					return
				}
				_, _ = socket.WriteTo([]byte(addr.String()), from)
			}
		}()
		return socket
	}
	backends := []netip.AddrPort{back, netip.MustParseAddrPort("10.0.0.2:53")}
	first := echo(backends[0])
	echo(backends[1])
	socket, err := n.ListenUDP(front)
	require.NoError(t, err)
	var flows atomic.Int32
	go network.RelayUDP(socket, func(from netip.AddrPort) (net.Conn, error) { return n.DialUDP(from.Addr(), backends[flows.Add(1)-1]) })

	conn, err := n.DialUDP(client, front)
	require.NoError(t, err)
	ask := func() string {
		_, err := conn.Write([]byte("who"))
		require.NoError(t, err)
		answer := make([]byte, 64)
		size, err := conn.Read(answer)
		require.NoError(t, err)
		return string(answer[:size])
	}
	require.Equal(t, backends[0].String(), ask())
	require.Equal(t, backends[0].String(), ask())
	require.NoError(t, first.Close())
	require.Equal(t, backends[1].String(), ask())

	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Millisecond)))
	_, err = conn.Read(nil)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, socket.Close())
	_, err = conn.Write([]byte("who"))
	require.ErrorIs(t, err, network.ErrRefused)
}
