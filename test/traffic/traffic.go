// Package traffic sends requests over the sandbox's virtual network.
package traffic

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/test/poll"
)

// Internet is the address of a client on the internet.
const Internet = "203.0.113.10"

// requestTimeout is generous, because only a failing test waits that long.
const requestTimeout = 30 * time.Second

// Client is a machine at a virtual address.
type Client struct {
	// TLS is used for HTTPS.
	TLS *tls.Config
	// Jar keeps cookies if it is set.
	Jar http.CookieJar

	t       testing.TB
	network *network.Network
	address netip.Addr
}

// From returns a client at that address.
func From(t testing.TB, n *network.Network, address string) Client {
	return Client{t: t, network: n, address: netip.MustParseAddr(address)}
}

// Protocol is a way of asking.
type Protocol string

// The protocols.
const (
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
	UDP   Protocol = "udp"
)

// Reply is an answer, whose body is the name of whoever gave it.
type Reply struct {
	Name string
	// These are set for HTTP and HTTPS.
	Header http.Header
	Proto  string
	TLS    *tls.ConnectionState
}

// Get makes one request on a connection of its own. Any status but 200 is an error.
func (c Client) Get(url string) (Reply, error) {
	client := c.network.HTTPClient(c.address)
	transport := client.Transport.(*http.Transport)
	transport.TLSClientConfig, transport.ForceAttemptHTTP2, client.Jar = c.TLS.Clone(), true, c.Jar
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return Reply{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %s", response.Status)
	}
	return Reply{strings.TrimSpace(string(body)), response.Header, response.Proto, response.TLS}, err
}

// Ask sends one request.
func (c Client) Ask(protocol Protocol, at netip.AddrPort) (Reply, error) {
	if protocol != UDP {
		return c.Get(fmt.Sprintf("%s://%s/", protocol, at))
	}
	conn, err := c.network.DialUDP(c.address, at)
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	if _, err := conn.Write([]byte("who")); err != nil {
		return Reply{}, err
	}
	// A dropped datagram shows only as silence, and callers ask again.
	if err := conn.SetReadDeadline(time.Now().Add(200 * time.Millisecond)); err != nil {
		return Reply{}, err
	}
	buffer := make([]byte, 512)
	n, err := conn.Read(buffer)
	return Reply{Name: strings.TrimSpace(string(buffer[:n]))}, err
}

// Answer waits for a request to succeed.
func (c Client) Answer(protocol Protocol, at netip.AddrPort) (reply Reply) {
	c.t.Helper()
	poll.Until(c.t, fmt.Sprintf("an answer from %s://%s", protocol, at), func() (err error) {
		reply, err = c.Ask(protocol, at)
		return err
	})
	return reply
}

// Count sends n requests and counts the answers by name. It stops at the first failure.
func (c Client) Count(protocol Protocol, at netip.AddrPort, n int) (map[string]int, error) {
	counts := map[string]int{}
	for range n {
		reply, err := c.Ask(protocol, at)
		if err != nil {
			return counts, err
		}
		counts[reply.Name]++
	}
	return counts, nil
}

// Reaches waits until a run of requests all succeed, and are answered by exactly these names.
func (c Client) Reaches(protocol Protocol, at netip.AddrPort, names ...string) {
	c.t.Helper()
	want := slices.Sorted(slices.Values(names))
	poll.Until(c.t, fmt.Sprintf("%s://%s to reach %v", protocol, at, want), func() error {
		counts, err := c.Count(protocol, at, 8*len(names))
		if got := slices.Sorted(maps.Keys(counts)); err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("it reaches %v", got)
		}
		return err
	})
}

// IsRefused waits until a request fails.
func (c Client) IsRefused(protocol Protocol, at netip.AddrPort) {
	c.t.Helper()
	poll.Until(c.t, fmt.Sprintf("%s://%s to refuse %s", protocol, at, c.address), func() error {
		if reply, err := c.Ask(protocol, at); err == nil {
			return fmt.Errorf("%s answers", reply.Name)
		}
		return nil
	})
}
