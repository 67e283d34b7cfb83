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

// StartServer starts the command for a free loopback address and waits until
// it is ready. Somebody else may take the port before the process binds it;
// then it tries another. So ready must be able to tell this server from a
// stranger's.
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
