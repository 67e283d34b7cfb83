package soak

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
)

const (
	ruleModeKey   = "oci.oraclecloud.com/security-rule-management-mode"
	kubeProxyPort = 10256
)

var (
	nlb = harness.Annotate("oci.oraclecloud.com/load-balancer-type", "nlb",
		"oci-network-load-balancer.oraclecloud.com/security-list-management-mode", "All")
	internal = harness.Annotate("service.beta.kubernetes.io/oci-load-balancer-internal", "true")
)

type oracleCloud struct {
	*world
	// existingLB is a foreign load balancer that Services may name.
	existingLB string
	// nodeGroup is the network security group for the rules of the nodes.
	nodeGroup string
}

func (*oracleCloud) steadyServices() map[string][]edit {
	// The cloud cuts the connections of a backend that is removed. Under this policy a transient Node gets none.
	return map[string][]edit{"lb-local": {local}, "nlb-local": {nlb, local}}
}

func (w *oracleCloud) transientServices() [][]edit {
	return [][]edit{
		{}, {internal}, {restricted}, {nlb}, {nlb, local}, {harness.Annotate("hawser.io/load-balancer-id", w.existingLB)},
		{restricted, harness.Annotate(ruleModeKey, "NSG", "oci.oraclecloud.com/oci-backend-network-security-group", w.nodeGroup)},
	}
}

func (w *oracleCloud) nodeOptions(name string) sandbox.NodeOptions {
	if w.nodeGroup == "" {
		group, err := w.OCI.AddSecurityGroup("nodes")
		require.NoError(w.t, err)
		w.nodeGroup = group.ID
	}
	return sandbox.NodeOptions{Name: name, Instance: sim.InstanceSpec{VNICSpec: sim.VNICSpec{NSGIDs: []string{w.nodeGroup}}}}
}

func (w *oracleCloud) isMember(node *sandbox.Node) bool {
	for name := range w.steadyServices() {
		for _, set := range w.OCI.ShallowState().Balancer(w.addresses[w.service(name).UID]).BackendSets {
			if slices.ContainsFunc(set.Backends, func(b sim.Backend) bool { return b.Address == node.Instance.Address }) {
				return true
			}
		}
	}
	return false
}

func (w *oracleCloud) deleteServer(node *sandbox.Node) error {
	if w.random.IntN(2) == 0 {
		return w.OCI.RemoveInstance(node.Instance.ID)
	}
	return w.OCI.SetInstanceState(node.Instance.ID, sim.Terminated)
}

func (w *oracleCloud) compare(services []corev1.Service) error {
	type resourceCounts struct{ balancers, listeners, sets, groups int }
	state := w.OCI.ShallowState()
	// Each of the two foreign load balancers has a listener and a set.
	want := resourceCounts{listeners: 2, sets: 2}
	needed, allowed := sets.New[int](), sets.New[int]()
	for _, s := range services {
		lb := state.Balancer(s.Status.LoadBalancer.Ingress[0].IP)
		for _, port := range s.Spec.Ports {
			if lb == nil || !listensOn(lb, int(port.Port)) {
				return fmt.Errorf("nothing listens on port %d of %s", port.Port, s.Name)
			}
			want.listeners++
			want.sets++
			needed.Insert(int(port.Port), int(port.NodePort))
		}
		allowed.Insert(kubeProxyPort, int(s.Spec.HealthCheckNodePort))
		if lb.ID != w.existingLB {
			want.balancers++
		}
		if s.Annotations[ruleModeKey] != "" {
			want.groups++
		}
	}
	got := resourceCounts{
		balancers: count(state.Balancers, func(lb sim.Balancer) bool { return lb.ByAPI }),
		groups:    count(state.SecurityGroups, func(g sim.SecurityGroup) bool { return g.ByAPI }),
	}
	for _, lb := range state.Balancers {
		got.listeners += len(lb.Listeners)
		got.sets += len(lb.BackendSets)
	}
	if got != want {
		return fmt.Errorf("the Services need %+v, but the cloud has %+v: %v", want, got, w.OCI.Leftovers())
	}
	open := openedPorts(state)
	missing, surplus := needed.Difference(open), open.Difference(needed).Difference(allowed)
	if len(missing)+len(surplus) > 0 {
		return fmt.Errorf("the ports %v have no security rule, and %v have one that no Service needs", sets.List(missing), sets.List(surplus))
	}
	return nil
}

func listensOn(lb *sim.Balancer, port int) bool {
	for _, listener := range lb.Listeners {
		if listener.Port == port {
			return true
		}
	}
	return false
}

// openedPorts returns the ports of the security rules that the controller wrote.
func openedPorts(state sim.State) sets.Set[int] {
	var rules []sim.SecurityRule
	for _, list := range state.SecurityLists {
		rules = slices.Concat(rules, list.Ingress, list.Egress)
	}
	for _, group := range state.SecurityGroups {
		rules = append(rules, group.Rules...)
	}
	ports := sets.New[int]()
	for _, rule := range rules {
		if rule.ByAPI && rule.TCP != nil && rule.TCP.Destination != nil {
			ports.Insert(rule.TCP.Destination.Min)
		}
	}
	return ports
}

func (w *oracleCloud) addBalancer(name, tags string) (id string) {
	var made struct{ ID string }
	require.NoError(w.t, w.OCI.Console(http.MethodPost, "lb", "/loadBalancers", fmt.Sprintf(
		`{"compartmentId":%q,"displayName":%q,"freeformTags":{%s},"subnetIds":[%q],"shapeName":"flexible",
		"shapeDetails":{"minimumBandwidthInMbps":10,"maximumBandwidthInMbps":10},
		"listeners":{"theirs":{"port":443,"protocol":"TCP","defaultBackendSetName":"theirs"}},
		"backendSets":{"theirs":{"policy":"ROUND_ROBIN","healthChecker":{"protocol":"TCP"}}}}`,
		w.OCI.CompartmentID(), name, tags, w.OCI.BalancerSubnet().ID), &made))
	return made.ID
}

func (w *oracleCloud) addForeignResources() (touches func(calls.Call) bool, describe func() any) {
	twin := w.addBalancer(foreignUID, fmt.Sprintf(`"hawser-v1":%q`, foreignMark("lb-local")))
	w.existingLB = w.addBalancer("lent", "")
	w.await("the foreign load balancers", func() error {
		if w.OCI.Busy() {
			return errors.New("they are being created")
		}
		return nil
	})
	touches = func(call calls.Call) bool { return mentions(call, []string{twin, "/theirs"}) }
	return touches, func() any { return w.OCI.State().Balancers }
}
