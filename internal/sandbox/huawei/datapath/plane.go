package datapath

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"hawser.io/hawser/internal/sandbox/network"
)

// Plane forwards traffic. It is safe for concurrent use.
type Plane struct {
	network *network.Network
	lag     time.Duration
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// mu guards the fields below, and every socket, pool and member.
	mu      sync.Mutex
	waiting []Config
	hosts   Hosts
	sockets map[socketKey]*socket
	pools   map[string]*pool
	members map[string]*member
}

// New returns a plane on which each configuration takes effect lag after it is applied.
func New(n *network.Network, lag time.Duration) *Plane {
	ctx, cancel := context.WithCancel(context.Background())
	return &Plane{network: n, lag: lag, ctx: ctx, cancel: cancel, sockets: map[socketKey]*socket{}}
}

// Apply converges on config. Without a lag that is done when it returns.
func (p *Plane) Apply(config Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lag <= 0 {
		p.converge(config)
		return
	}
	p.waiting = append(p.waiting, config)
	// Timers may fire out of order, so each takes the oldest configuration and not its own.
	time.AfterFunc(p.lag, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		next := p.waiting[0]
		p.waiting = p.waiting[1:]
		p.converge(next)
	})
}

// SetHosts takes effect at once, and cuts the connections to servers that are down.
func (p *Plane) SetHosts(hosts Hosts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts = hosts
	for _, m := range p.members {
		if hosts[m.Addr.Addr()].Down {
			m.conns.cut()
		}
	}
}

// Health tells whether a member is healthy, and whether its probes have reached a verdict at all.
func (p *Plane) Health(memberID string) (healthy, judged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.members[memberID]; m != nil {
		return m.healthy, m.judged
	}
	return false, false
}

// Close closes every socket and connection, and ends the probes.
func (p *Plane) Close() {
	p.mu.Lock()
	p.converge(Config{})
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}

func (p *Plane) converge(config Config) {
	if p.ctx.Err() != nil {
		return
	}
	p.convergePools(config.Pools)
	wanted := map[socketKey]*Listener{}
	for _, l := range config.Listeners {
		for _, addr := range l.Addresses {
			wanted[socketKey{netip.AddrPortFrom(addr, l.Port), l.Protocol == UDP}] = l
		}
	}
	for key, s := range p.sockets {
		if l := wanted[key]; l == nil || l.ID != s.config.ID || l.Protocol != s.config.Protocol {
			s.close()
			delete(p.sockets, key)
		}
	}
	for key, l := range wanted {
		if s := p.sockets[key]; s != nil {
			s.reconfigure(l)
		} else if s, err := p.open(key, l); err == nil {
			// An address that something else on the network holds stays dark, and is tried again at the next change.
			p.sockets[key] = s
		}
	}
}
