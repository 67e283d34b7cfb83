package compat

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/test/traffic"
)

// outsideClient is a client outside every scenario's source ranges.
const outsideClient = "203.0.113.99"

// clientAddressFor is a client that can reach the address, which may be private.
func clientAddressFor(address netip.Addr) string {
	if address.IsPrivate() {
		return "10.0.1.250"
	}
	return traffic.Internet
}

func (s *testEnv) client(of netip.Addr) traffic.Client {
	return traffic.From(s.t, s.Network, clientAddressFor(of)).Trusting(s.certificates...)
}

// requireServes waits until every address in the status leads to the pods on node-1 and node-2, for those whom it should.
func (s *testEnv) requireServes(a *app) {
	s.t.Helper()
	addresses := s.addresses(a)
	require.Contains(s.t, addresses, a.at, a.name)
	for _, at := range addresses {
		visitor := s.client(at.Addr())
		for _, protocol := range a.protocols {
			visitor.Reaches(protocol, at, "on-node-1", "on-node-2")
		}
		if a.check != nil {
			a.check(s.t, visitor.Answer(a.protocols[0], at), clientAddressFor(at.Addr()))
		}
		if a.manifest.Spec.LoadBalancerSourceRanges != nil {
			traffic.From(s.t, s.Network, outsideClient).IsRefused(a.protocols[0], at)
		}
	}
}

// load asks the Services so far in turn, over each of their protocols. stop requires that no request has been lost.
func (s *testEnv) load() (stop func()) {
	var requests []func() (traffic.Reply, error)
	for _, a := range s.apps {
		for _, protocol := range a.protocols {
			name, at := a.name, a.at
			requests = append(requests, func() (traffic.Reply, error) {
				reply, err := s.ask(protocol, at)
				if err != nil {
					err = fmt.Errorf("%s at %s: %w", name, time.Now().Format(time.TimeOnly), err)
				}
				return reply, err
			})
		}
	}
	var turn atomic.Int64
	end := s.InternetClient(s.t).Load(func(traffic.Client) (traffic.Reply, error) { return requests[int(turn.Add(1))%len(requests)]() })
	return func() {
		s.t.Helper()
		tally := end()
		require.Empty(s.t, tally.Failures)
		require.NotEmpty(s.t, tally.Answers)
		s.t.Logf("%d requests, none lost: %v", turn.Load(), tally.Answers)
	}
}

// ask waits long for a datagram, so that a slow answer does not count as a lost one.
func (s *testEnv) ask(protocol traffic.Protocol, at netip.AddrPort) (traffic.Reply, error) {
	if protocol != traffic.UDP {
		return s.client(at.Addr()).Ask(protocol, at)
	}
	conn, err := s.Network.DialUDP(sandbox.InternetClient, at)
	if err != nil {
		return traffic.Reply{}, err
	}
	defer conn.Close()
	_, sendErr := conn.Write([]byte("who"))
	deadlineErr := conn.SetReadDeadline(time.Now().Add(10 * time.Second))
	_, err = conn.Read(make([]byte, 512))
	return traffic.Reply{Name: "a datagram"}, errors.Join(sendErr, deadlineErr, err)
}

// serveTLS answers HTTPS with a name, which the sandbox's own pods cannot.
func serveTLS(t *testing.T, n *network.Network, certificate traffic.Certificate, name string, at netip.AddrPort) {
	t.Helper()
	socket, err := n.ListenTCP(at)
	require.NoError(t, err)
	server := &http.Server{
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate.Pair}},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	go func() { _ = server.ServeTLS(socket, "", "") }()
	t.Cleanup(func() { _ = server.Close() })
}
