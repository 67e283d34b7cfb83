package build

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// Health counts the members that each of the Service's ports has in the cloud.
func (r *Result) Health() (ports []cloud.PortHealth) {
	b := r.builder
	// The later entries are ports that the Service no longer has.
	for _, p := range b.ports[:min(len(b.ports), len(b.spec.Ports))] {
		ports = append(ports, p.health())
	}
	return ports
}

func (p *port) health() cloud.PortHealth {
	health := cloud.PortHealth{Port: cloud.PortOf(p.ServicePort)}
	if p.listener == nil || p.pool == nil || p.listener.PoolID != p.pool.ID {
		return health
	}
	wanted := sets.New[netip.AddrPort]()
	for _, m := range p.members {
		if !m.Leaving {
			wanted.Insert(m.At)
		}
	}
	for _, m := range p.present() {
		// A member that is on its way out, such as a node whose last pod is terminating, is meant to fail.
		leaving := len(wanted) > 0 && !wanted.Has(m.At())
		if m.Weight == 0 && !wanted.Has(m.At()) || leaving && !m.Online() {
			continue
		}
		health.Count(p.hasMonitor() && m.Online(), p.hasMonitor() && m.Failing())
	}
	health.Unchecked = health.Members > 0 && !p.hasMonitor()
	return health
}
