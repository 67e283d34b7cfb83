package process

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

const portAttempts = 5

// StartServer starts the command on a free loopback address and waits until it is ready. If another process takes the
// port first, it tries another port. So ready must fail for any server but this one.
func StartServer(ctx context.Context, command func(netip.AddrPort) Command,
	ready func(context.Context, netip.AddrPort) error,
) (*Process, netip.AddrPort, error) {
	for attempt := 1; ; attempt++ {
		addr, err := freeAddress()
		if err != nil {
			return nil, addr, err
		}
		p, err := Start(command(addr))
		if err != nil {
			return nil, addr, err
		}
		if err = p.Await(ctx, func(ctx context.Context) error { return ready(ctx, addr) }); err == nil {
			return p, addr, nil
		}
		p.Kill()
		if attempt == portAttempts || !strings.Contains(p.tail(), syscall.EADDRINUSE.Error()) {
			return nil, addr, err
		}
	}
}

func freeAddress() (netip.AddrPort, error) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("find a free loopback port: %w", err)
	}
	defer l.Close()
	return netip.ParseAddrPort(l.Addr().String())
}
