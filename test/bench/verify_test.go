package bench

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// verify checks that the cluster and the cloud hold all that has been asked for, and the cloud nothing else.
func (s *testEnv) verify() error {
	for _, server := range slices.Backward(s.servers) {
		if err := s.verifyNode(server); err != nil {
			return fmt.Errorf("the Node %s: %w", server.name, err)
		}
	}
	var services []exposed
	for name, backends := range s.backends {
		service, err := s.services.Get(name)
		if err != nil {
			return err
		}
		ingress := service.Status.LoadBalancer.Ingress
		if len(ingress) != 1 {
			return fmt.Errorf("the status of the Service %s has %d addresses", name, len(ingress))
		}
		services = append(services, exposed{service, ingress[0].IP, backends})
	}
	return s.cloud.verifyBalancers(s.Sandbox, services)
}

func (s *testEnv) verifyNode(server server) error {
	node, err := s.nodes.Get(server.name)
	has := func(kind corev1.NodeAddressType, address netip.Addr) bool {
		return slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: kind, Address: address.String()})
	}
	switch {
	case err != nil:
		return err
	case len(node.Spec.Taints) > 0:
		return fmt.Errorf("it has the taint %s", node.Spec.Taints[0].Key)
	case !strings.HasSuffix(node.Spec.ProviderID, server.id):
		return fmt.Errorf("its providerID is %q", node.Spec.ProviderID)
	case !has(corev1.NodeInternalIP, server.address), server.public.IsValid() && !has(corev1.NodeExternalIP, server.public):
		return fmt.Errorf("its addresses are %v", node.Status.Addresses)
	}
	return cmp.Or(verifyEntries(node.Labels, server.labels), verifyEntries(node.Annotations, server.annotations))
}

func verifyEntries(has, want map[string]string) error {
	for key, value := range want {
		if has[key] != value {
			return fmt.Errorf("its %s is %q, not %q", key, has[key], value)
		}
	}
	return nil
}

// verifyPods matters to the incumbent, which makes members only of Nodes that have a ready pod.
func (s *testEnv) verifyPods() error {
	ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	for _, server := range s.servers {
		if pod, err := s.pods.Get(server.name); err != nil || !slices.ContainsFunc(pod.Status.Conditions, ready) {
			return fmt.Errorf("the one on %s is not ready", server.name)
		}
	}
	return nil
}

func (s *testEnv) verifyEndpoints(service string) error {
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
