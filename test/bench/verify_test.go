package bench

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	sim "hawser.io/hawser/internal/sandbox/huawei"
)

// verify checks that the cluster and the cloud hold all that has been asked for, and the cloud nothing else.
func (s *stage) verify() error {
	for _, server := range slices.Backward(s.servers) {
		if err := s.verifyNode(server); err != nil {
			return fmt.Errorf("the Node %s: %w", server.Name, err)
		}
	}
	state := s.Cloud.State()
	for name := range s.backends {
		if err := s.verifyService(state, name); err != nil {
			return fmt.Errorf("the Service %s: %w", name, err)
		}
	}
	if n := len(s.backends); len(state.LoadBalancers) != n || len(state.Listeners) != n*len(ports) || len(state.Pools) != n*len(ports) {
		return fmt.Errorf("%d Services have %d load balancers, %d listeners and %d pools", n, len(state.LoadBalancers), len(state.Listeners), len(state.Pools))
	}
	return nil
}

func (s *stage) verifyNode(server sim.Server) error {
	node, err := s.nodes.Get(server.Name)
	switch {
	case err != nil:
		return err
	case len(node.Spec.Taints) > 0:
		return fmt.Errorf("it has the taint %s", node.Spec.Taints[0].Key)
	case !strings.HasSuffix(node.Spec.ProviderID, server.ID):
		return fmt.Errorf("its providerID is %q", node.Spec.ProviderID)
	case !slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: server.Address.String()}):
		return fmt.Errorf("its addresses are %v", node.Status.Addresses)
	}
	return nil
}

func (s *stage) verifyService(state sim.State, name string) error {
	service, err := s.services.Get(name)
	if err != nil {
		return err
	}
	ingress := service.Status.LoadBalancer.Ingress
	if len(ingress) != 1 {
		return fmt.Errorf("its status has %d addresses", len(ingress))
	}
	lb := state.LoadBalancer(ingress[0].IP)
	if lb == nil || !lb.Dedicated || lb.Status != "ACTIVE" {
		return fmt.Errorf("no dedicated load balancer is active at %s", ingress[0].IP)
	}
	for _, port := range service.Spec.Ports {
		if err := verifyListener(lb.Listener("TCP", int(port.Port)), s.backends[name], uint16(port.NodePort)); err != nil {
			return fmt.Errorf("port %d: %w", port.Port, err)
		}
	}
	return nil
}

func verifyListener(listener *sim.Listener, backends []sim.Server, nodePort uint16) error {
	if listener == nil || listener.Pool == nil || listener.Pool.Monitor == nil {
		return errors.New("it lacks a listener, a pool or a health check")
	}
	members := listener.Pool.Members
	if len(members) != len(backends) {
		return fmt.Errorf("it has %d members, not %d", len(members), len(backends))
	}
	for _, server := range backends {
		if !slices.ContainsFunc(members, func(m sim.Member) bool { return m.Address == server.Address && m.Port == int(nodePort) && m.Weight > 0 }) {
			return fmt.Errorf("no member sends traffic to %s", netip.AddrPortFrom(server.Address, nodePort))
		}
	}
	return nil
}

// verifyPods matters to the incumbent, which makes members only of Nodes that have a ready pod.
func (s *stage) verifyPods() error {
	ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	for _, server := range s.servers {
		if pod, err := s.pods.Get(server.Name); err != nil || !slices.ContainsFunc(pod.Status.Conditions, ready) {
			return fmt.Errorf("the one on %s is not ready", server.Name)
		}
	}
	return nil
}

func (s *stage) verifyEndpoints(service string) error {
	found, err := s.endpointSlices.List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service}))
	endpoints := 0
	for _, slice := range found {
		endpoints += len(slice.Endpoints)
	}
	if want := len(s.backends[service]); err == nil && endpoints != want {
		return fmt.Errorf("%s has %d, not %d", service, endpoints, want)
	}
	return err
}
