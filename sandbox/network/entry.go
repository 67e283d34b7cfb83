package network

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

const requestTimeout = 30 * time.Second

// HTTPClient returns a client at the virtual address from. URLs must name an
// IP address. Each request has a connection of its own, so that it is balanced
// afresh. The client's Transport is an *http.Transport, which callers may tune.
func (n *Network) HTTPClient(from netip.Addr) *http.Client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, fmt.Errorf("the virtual network has no DNS: use an IP address instead of %q", address)
		}
		return n.DialTCP(ctx, from, to)
	}
	return &http.Client{
		Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
		Timeout:   requestTimeout,
	}
}

// Forwarder is a real loopback port that leads to a virtual address.
type Forwarder struct {
	listener net.Listener
	cancel   context.CancelFunc
	serving  sync.WaitGroup
}

// Forward opens a free TCP port on 127.0.0.1. Its connections reach to, and
// appear there to come from the virtual address from.
func (n *Network) Forward(from netip.Addr, to netip.AddrPort) (*Forwarder, error) {
	ctx, cancel := context.WithCancel(context.Background())
	l, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		cancel()
		return nil, fmt.Errorf("open a loopback port for %s: %w", to, err)
	}
	f := &Forwarder{listener: l, cancel: cancel}
	f.serving.Go(func() {
		Serve(l, func(outside net.Conn) {
			inside, err := n.DialTCP(ctx, from, to)
			if err != nil {
				_ = outside.Close()
				return
			}
			defer context.AfterFunc(ctx, func() { _, _ = outside.Close(), inside.Close() })()
			Splice(outside, inside)
		})
	})
	return f, nil
}

// Addr returns the loopback address and port.
func (f *Forwarder) Addr() netip.AddrPort { return AddrPort(f.listener.Addr()) }

// Close closes the port and the connections through it.
func (f *Forwarder) Close() error {
	f.cancel()
	err := f.listener.Close()
	f.serving.Wait()
	return err
}
