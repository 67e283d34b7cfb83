package lb

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// After a transfer, the former owner's backends serve until one of the new owner's does. They are then drained, and removed.
//
// A set has one health check, and each Service may answer it on another port. Kube-proxy's own port would also pass on a node that
// has no pod to send to. So while a set has backends of both, the check connects to each backend's own port.

func probesOwnPort(h api.HealthChecker) bool { return h.Protocol == spec.TCP && h.Port == 0 }

// formerBackends returns the set's backends that the Service does not ask for. It needs port.backends without them.
func (port *portPlan) formerBackends() []api.Backend {
	return without(port.set.Backends, func(b api.Backend) bool {
		wanted := port.backendFor(b)
		return wanted != nil && wanted.Port == b.Port
	})
}

// handingOver reports whether a set still has backends of the former owner.
func (p *planner) handingOver() bool {
	return p.moving() && slices.ContainsFunc(p.ports, func(port *portPlan) bool { return port.hasFormers || !port.chosen })
}

// handOver adds to the port's backends those of the former owner that must stay, and chooses the health check.
func (p *planner) handOver(ctx context.Context, port *portPlan, room int) {
	has, asked := port.set.HealthChecker, p.spec.Backends.ProbeOf(port.Port)
	formers := port.formerBackends()
	port.hasFormers = len(formers) > 0
	if port.hasFormers || probesOwnPort(has) {
		port.probe = &asked
	}
	kept := without(formers, func(b api.Backend) bool { return !p.stillServesFormer(port, b) })
	// No probe can connect to a UDP port, so there both owners must answer the same one.
	connects := slices.Contains(port.transports(), corev1.ProtocolTCP)
	if len(kept) == 0 || p.plan.Waiting != nil || !connects && has.Port != asked.Port {
		return
	}
	health, err := p.healthOf(ctx, port)
	if err != nil {
		p.warn(cloud.ReasonUpdateFailed, "the former owner's backends of port %s stay until their health can be read: %s", port, cloud.Describe(err))
	}
	replaced := err == nil && slices.ContainsFunc(except(port.set.Backends, formers), health.Passes)
	drained := replaced && time.Since(p.cache.Touched(p.balancer.ID)) > 2*p.timing.Settle
	kept = slices.DeleteFunc(kept, func(b api.Backend) bool {
		if replaced && (b.Drain || b.IsDrain) {
			return drained
		}
		return err == nil && !health.Passes(b)
	})
	// Where not all fit, each owner gets half of the room.
	kept = kept[:min(len(kept), max(room/2, room-len(port.backends)))]
	if len(kept) == 0 {
		return
	}
	port.backends = port.backends[:min(len(port.backends), room-len(kept))]
	for _, b := range kept {
		if err == nil {
			b.Drain, b.IsDrain = replaced && p.spec.Kind == api.LB, replaced && p.spec.Kind == api.NLB
		}
		port.backends = append(port.backends, p.labelled(b))
	}
	port.probe, port.keepsFormers, p.plan.Recheck = &has, true, true
	if connects && !replaced {
		port.probe = &api.HealthChecker{Protocol: spec.TCP, Retries: has.Retries, Timeout: has.Timeout, Interval: has.Interval, PlainText: has.PlainText}
	}
	state := "serve until one of this Service's passes its health check"
	if replaced {
		state = "are being drained"
	}
	p.blockPort(port.ServicePort, cloud.ReasonTransferPending, "the former owner's backends of port %s %s", port, state)
}

// stillServesFormer is false for a node port of this cluster that no Service at the balancer's address has. It could be given to any other.
func (p *planner) stillServesFormer(port *portPlan, b api.Backend) bool {
	switch {
	case b.Offline, b.IsOffline, !p.mayAnswer(port, b):
		return false
	case port.atNodePort(b), len(p.nodesBehind(p.snapshot.Nodes, b)) == 0:
		return true
	}
	return slices.ContainsFunc(p.others(), func(other *corev1.Service) bool {
		hasPort := slices.ContainsFunc(other.Spec.Ports, func(entry corev1.ServicePort) bool { return int(entry.NodePort) == b.Port })
		shown := (&cloud.Snapshot{Service: other}).Published()
		return hasPort && len(except(shown, addressesOf(p.balancer))) < len(shown)
	})
}

// allPortsServe reports whether each port has its listener, and a backend that passes its health check.
func (p *planner) allPortsServe(ctx context.Context) bool {
	return !slices.ContainsFunc(p.ports, func(port *portPlan) bool {
		if !port.hasListener || !port.hasSet {
			return true
		}
		health, err := p.healthOf(ctx, port)
		return err != nil || !slices.ContainsFunc(port.set.Backends, health.Passes)
	})
}
