package huawei

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// anySource is the address pair that switches a port's source/destination check off.
const anySource = "1.1.1.1/0"

// PodAddress is an address on a server that the VPC did not give out, such as that of a pod without an overlay.
type PodAddress struct {
	ServerID string
	Address  netip.Addr
}

// DialPodToPod opens a TCP connection between pods on two servers. It fails with EHOSTUNREACH unless, in both
// directions, the sender's subnet routes the address to the receiver's server and the ports let it pass. Security
// groups are not consulted.
func (c *Cloud) DialPodToPod(ctx context.Context, from, to PodAddress, port uint16) (net.Conn, error) {
	c.mu.Lock()
	err := c.deliver(from, to)
	if err == nil {
		err = c.deliver(to, from)
	}
	c.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", syscall.EHOSTUNREACH, err)
	}
	return c.opts.Network.DialTCP(ctx, from.Address, netip.AddrPortFrom(to.Address, port))
}

// deliver checks that one packet can get from one pod to the other.
func (c *Cloud) deliver(from, to PodAddress) error {
	exit, ok := c.nextHopPort(Route{Type: hopServer, NextHop: from.ServerID})
	if !ok || !c.runs(from.ServerID) {
		return fmt.Errorf("server %s does not run", from.ServerID)
	}
	if from.ServerID == to.ServerID {
		return nil
	}
	t := c.routeTableOf(exit.NetworkID)
	var best Route
	for _, route := range append(c.localRoutes(t.VPCID), t.Routes...) {
		if route.Destination.Contains(to.Address) && route.Destination.Bits() > best.Destination.Bits() {
			best = route
		}
	}
	entry, ok := c.nextHopPort(best)
	if !ok || entry.DeviceID != to.ServerID {
		return fmt.Errorf("route table %s does not route %s to server %s", t.Name, to.Address, to.ServerID)
	}
	for _, port := range []Port{exit, entry} {
		if !slices.ContainsFunc(port.AddressPairs, func(pair AddressPair) bool { return pair.IPAddress == anySource }) {
			return fmt.Errorf("port %s has the source/destination check on", port.ID)
		}
	}
	return nil
}
