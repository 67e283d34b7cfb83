package kubelet

import (
	"fmt"
	"net/netip"
	"sync"
)

// addressPool hands out pod addresses in rotation, as the host-local CNI plugin
// does, so that a stale endpoint does not lead to the next pod.
type addressPool struct {
	mu    sync.Mutex
	taken map[netip.Addr]bool
	last  map[netip.Prefix]netip.Addr
}

// take returns one address from each range, or none at all.
func (p *addressPool) take(ranges []netip.Prefix) ([]netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken == nil {
		p.taken, p.last = map[netip.Addr]bool{}, map[netip.Prefix]netip.Addr{}
	}
	var addresses []netip.Addr
	for _, r := range ranges {
		addr, ok := p.next(r)
		if !ok {
			return nil, fmt.Errorf("the pod range %s has no free address: use a larger one", r)
		}
		addresses = append(addresses, addr)
	}
	for i, addr := range addresses {
		p.taken[addr], p.last[ranges[i]] = true, addr
	}
	return addresses, nil
}

// next leaves out the network, gateway and broadcast addresses.
func (p *addressPool) next(r netip.Prefix) (netip.Addr, bool) {
	gateway := r.Masked().Addr().Next()
	for _, after := range []netip.Addr{p.last[r], gateway} {
		for addr := after.Next(); r.Contains(addr.Next()); addr = addr.Next() {
			if !p.taken[addr] {
				return addr, true
			}
		}
	}
	return netip.Addr{}, false
}

func (p *addressPool) release(addresses []netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, addr := range addresses {
		delete(p.taken, addr)
	}
}
