package datapath

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/sandbox/network"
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
	waiting [][]Config
	applied map[string]Config
	hosts   Hosts
	sockets map[socketKey]*socket
	// unopened are the sockets that listeners need and that could not be opened yet.
	unopened map[binding]*Listener
	pools    map[string]*pool
	members  map[string]*member
}

// binding is a socket and the listener that needs it.
type binding struct {
	socketKey
	listenerID string
}

// New returns a plane on which each configuration takes effect lag after it is applied.
func New(n *network.Network, lag time.Duration) *Plane {
	ctx, cancel := context.WithCancel(context.Background())
	return &Plane{
		network: n, lag: lag, ctx: ctx, cancel: cancel, applied: map[string]Config{}, hosts: Hosts{},
		sockets: map[socketKey]*socket{}, unopened: map[binding]*Listener{}, pools: map[string]*pool{}, members: map[string]*member{},
	}
}

// Apply converges on configs, each in place of the last one of its owner. Without a lag that is done when it returns.
func (p *Plane) Apply(configs ...Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lag <= 0 {
		p.converge(configs)
		return
	}
	p.waiting = append(p.waiting, configs)
	// Timers may fire out of order, so each takes the oldest configuration and not its own.
	time.AfterFunc(p.lag, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		next := p.waiting[0]
		p.waiting = p.waiting[1:]
		p.converge(next)
	})
}

// SetHosts replaces the given hosts at once, and cuts the connections to servers that are down.
func (p *Plane) SetHosts(hosts Hosts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.hosts, hosts)
	if !slices.ContainsFunc(slices.Collect(maps.Values(hosts)), func(h Host) bool { return h.Down }) {
		return
	}
	for _, m := range p.members {
		if hosts[m.Addr.Addr()].Down {
			m.conns.cut()
		}
	}
}

// Health reports whether a member is healthy. healthKnown is false until enough probes have passed or failed to tell.
func (p *Plane) Health(memberID string) (healthy, healthKnown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.members[memberID]; m != nil {
		return m.healthy, m.healthKnown
	}
	return false, false
}

// Close closes every socket and connection, and ends the probes.
func (p *Plane) Close() {
	p.mu.Lock()
	var nothing []Config
	for owner := range p.applied {
		nothing = append(nothing, Config{Owner: owner})
	}
	p.converge(nothing)
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}

func (p *Plane) converge(configs []Config) {
	if p.ctx.Err() != nil {
		return
	}
	for _, config := range configs {
		before := p.applied[config.Owner]
		p.convergePools(before.Pools, config.Pools)
		p.convergeSockets(bindingsOf(before.Listeners), bindingsOf(config.Listeners))
		if p.applied[config.Owner] = config; len(config.Listeners)+len(config.Pools) == 0 {
			delete(p.applied, config.Owner)
		}
	}
	// Sockets open last, since an address may have moved from one owner to another. If the address is still in use, the
	// socket stays closed and is tried again at the next change.
	for c, l := range p.unopened {
		if s, err := p.open(c.socketKey, l); err == nil {
			p.sockets[c.socketKey] = s
			delete(p.unopened, c)
		}
	}
}

func bindingsOf(listeners []*Listener) map[binding]*Listener {
	bindings := map[binding]*Listener{}
	for _, l := range listeners {
		for _, addr := range l.Addresses {
			bindings[binding{socketKey{netip.AddrPortFrom(addr, l.Port), l.Protocol == UDP}, l.ID}] = l
		}
	}
	return bindings
}

func (p *Plane) socketOf(c binding) *socket {
	if s := p.sockets[c.socketKey]; s != nil && s.config.ID == c.listenerID {
		return s
	}
	return nil
}

func (p *Plane) convergeSockets(before, wanted map[binding]*Listener) {
	for c := range before {
		delete(p.unopened, c)
		if s, l := p.socketOf(c), wanted[c]; s != nil && (l == nil || l.Protocol != s.config.Protocol) {
			s.close()
			delete(p.sockets, c.socketKey)
		}
	}
	for c, l := range wanted {
		if s := p.socketOf(c); s != nil {
			s.reconfigure(l)
		} else {
			p.unopened[c] = l
		}
	}
}
