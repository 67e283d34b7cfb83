package dnat

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
)

// health counts a rule's one target as a member. A NAT gateway has no health checks.
func (p *planner) health() (ports []cloud.PortHealth) {
	for _, port := range p.snapshot.Service.Spec.Ports {
		health := cloud.PortHealth{Port: cloud.PortOf(port)}
		if slices.ContainsFunc(p.own, portOf(port).heldBy) {
			health.Members, health.Unchecked = 1, true
		}
		ports = append(ports, health)
	}
	return ports
}
