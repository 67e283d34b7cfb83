package bench

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/calls"
)

// suite is the benchmark of one cloud.
type suite struct {
	name string
	// peer is the binary of that cloud's own controller, or empty.
	peer string
	// tuning holds the options of the contender "tuned".
	tuning sandbox.ControllerOptions
	series []series
}

func (s suite) String() string { return s.name }

// cloud is all that the benchmark does differently from cloud to cloud.
type cloud interface {
	configure(*sandbox.Options, timings)
	// prepare adds the cloud resources that the works need, and returns a copy that holds their ids.
	prepare(*sandbox.Sandbox) (cloud, error)
	// configLines go into the cloud-config of every contender.
	configLines(*sandbox.Sandbox) []string
	addServer(box *sandbox.Sandbox, name string) (server, error)
	annotate(*sandbox.Sandbox, *corev1.Service)
	// verifyBalancers checks that the cloud has a whole load balancer for each Service, and nothing else.
	verifyBalancers(*sandbox.Sandbox, []exposed) error
	// refreshes reports whether a call may be one of those with which a contender keeps its Nodes up to date.
	refreshes(calls.Call) bool
	// pollInterval is the longest that a contender waits before it asks how a write has ended.
	pollInterval(timings) time.Duration
}

// server is a machine of either cloud.
type server struct {
	id, name, zone string
	address        netip.Addr
	// public, labels and annotations are what else its Node must get, if anything.
	public              netip.Addr
	labels, annotations map[string]string
	startKubelet        func(context.Context) error
}

// exposed is a Service that has an address, and the servers that run its pods.
type exposed struct {
	*corev1.Service
	address  string
	backends []server
}

// verifyPorts passes each port and its node port to check.
func (e exposed) verifyPorts(check func(port, nodePort int) error) error {
	for _, port := range e.Spec.Ports {
		if err := check(int(port.Port), int(port.NodePort)); err != nil {
			return fmt.Errorf("the Service %s: port %d: %w", e.Name, port.Port, err)
		}
	}
	return nil
}

// verifyMembers checks that the members are the backends' node port and nothing else. target gives the zero value for
// a member that gets no traffic.
func verifyMembers[T any](members []T, target func(T) netip.AddrPort, backends []server, nodePort int) error {
	if len(members) != len(backends) {
		return fmt.Errorf("it has %d members, not %d", len(members), len(backends))
	}
	for _, backend := range backends {
		want := netip.AddrPortFrom(backend.address, uint16(nodePort))
		if !slices.ContainsFunc(members, func(m T) bool { return target(m) == want }) {
			return fmt.Errorf("no member sends traffic to %s", want)
		}
	}
	return nil
}
