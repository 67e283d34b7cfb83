// Package kubeproxy simulates the kube-proxy of every node: node ports and
// health check node ports on the virtual network. All nodes share one set of
// informers and one table of rules.
package kubeproxy

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	discoverylisters "k8s.io/client-go/listers/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/sandbox/network"
)

// pendingChanges is the size of the queue of changes that wait out the lag. When it is full, the informers' handlers block.
const pendingChanges = 1 << 14

// Proxy is the kube-proxy of all nodes.
type Proxy struct {
	network  *network.Network
	services corelisters.ServiceLister
	slices   discoverylisters.EndpointSliceLister
	lag      atomic.Int64

	// observing keeps the changes in the order in which they were read.
	observing sync.Mutex
	// missed holds the Services that have changed during a hold, and is nil at other times.
	missed  sets.Set[cache.ObjectName]
	changes chan change
	stopped chan struct{}

	mu    sync.RWMutex
	rules map[port]*rule
	nodes map[string]*node
}

// change is all rules of one Service, as they stood at one moment.
type change struct {
	service cache.ObjectName
	rules   map[port]*rule
	due     time.Time
}

// New registers with the factory's informers, which the caller then starts.
func New(n *network.Network, factory informers.SharedInformerFactory) (*Proxy, error) {
	services, slices := factory.Core().V1().Services(), factory.Discovery().V1().EndpointSlices()
	p := &Proxy{
		network: n, services: services.Lister(), slices: slices.Lister(),
		changes: make(chan change, pendingChanges), stopped: make(chan struct{}),
		rules: map[port]*rule{}, nodes: map[string]*node{},
	}
	for _, informer := range []cache.SharedIndexInformer{services.Informer(), slices.Informer()} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: p.observe, DeleteFunc: p.observe, UpdateFunc: func(_, object any) { p.observe(object) },
		})
		if err != nil {
			return nil, fmt.Errorf("watch Services and EndpointSlices: %w", err)
		}
	}
	return p, nil
}

// SetLag sets how long after the API server the nodes learn of a change.
func (p *Proxy) SetLag(lag time.Duration) { p.lag.Store(int64(lag)) }

// Run applies changes until ctx ends.
func (p *Proxy) Run(ctx context.Context) {
	defer close(p.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-p.changes:
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(c.due)):
				p.apply(c)
			}
		}
	}
}

func (p *Proxy) observe(object any) {
	var name cache.ObjectName
	switch o := object.(type) {
	case cache.DeletedFinalStateUnknown:
		p.observe(o.Obj)
		return
	case *corev1.Service:
		name = cache.MetaObjectToName(o)
	case *discoveryv1.EndpointSlice:
		name = cache.NewObjectName(o.Namespace, o.Labels[discoveryv1.LabelServiceName])
	}
	p.observing.Lock()
	defer p.observing.Unlock()
	if p.missed != nil {
		p.missed.Insert(name)
		return
	}
	p.queue(name)
}

// Hold keeps the rules as they are, as kube-proxy does while it cannot reach the API server.
// After resume it has the rules of that moment, and never those in between.
func (p *Proxy) Hold() (resume func()) {
	p.observing.Lock()
	defer p.observing.Unlock()
	p.missed = sets.New[cache.ObjectName]()
	return func() {
		p.observing.Lock()
		defer p.observing.Unlock()
		for name := range p.missed {
			p.queue(name)
		}
		p.missed = nil
	}
}

// queue reads a Service's rules. The caller holds the mutex observing.
func (p *Proxy) queue(name cache.ObjectName) {
	c := change{service: name, due: time.Now().Add(time.Duration(p.lag.Load()))}
	// A lister's only error is that the object is gone.
	if service, err := p.services.Services(name.Namespace).Get(name.Name); err == nil {
		slices, _ := p.slices.EndpointSlices(name.Namespace).List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: name.Name}))
		c.rules = rulesFor(service, slices)
	}
	select {
	case p.changes <- c:
	case <-p.stopped:
	}
}

func (p *Proxy) apply(c change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	set := func(at port, r *rule) {
		if p.rules[at] = r; r == nil {
			delete(p.rules, at)
		}
		for _, n := range p.nodes {
			n.sync(at, r)
		}
	}
	for at, r := range p.rules {
		if r.service == c.service && c.rules[at] == nil {
			set(at, nil)
		}
	}
	for at, r := range c.rules {
		set(at, r)
	}
}

func (p *Proxy) rule(at port) *rule {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.rules[at]
}

// AddNode opens the node ports on a node's addresses. The returned function
// closes them and cuts the connections through them.
func (p *Proxy) AddNode(name string, addresses []netip.Addr) (remove func()) {
	ctx, cancel := context.WithCancel(context.Background())
	n := &node{proxy: p, ctx: ctx, name: name, addresses: addresses, sockets: map[port][]io.Closer{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.nodes[name] = n
	ownPorts := n.openOwnHealthPort()
	for at, r := range p.rules {
		n.sync(at, r)
	}
	return func() {
		cancel()
		for _, socket := range ownPorts {
			_ = socket.Close()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.nodes[name] == n {
			delete(p.nodes, name)
		}
		for at := range n.sockets {
			n.sync(at, nil)
		}
	}
}
