// Package rig runs a provider against its simulated cloud, without Kubernetes. It plays the core's part and
// the nodes', so that a scenario takes milliseconds and still carries real bytes.
package rig

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/reconcile"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/sandbox/calls"
	"hawser.io/hawser/sandbox/network"
	"hawser.io/hawser/sandbox/workload"
)

// Second is the length of the simulated cloud's second.
const Second = 2 * time.Millisecond

// Simulator is what every simulated cloud can do.
type Simulator interface {
	Network() *network.Network
	Calls() []calls.Call
	Writes() []calls.Call
	ResetCalls()
	OnWrite(func(calls.Call)) (remove func())
	Inject(calls.Fault) (remove func())
	SetListLag(time.Duration)
	Leftovers() []string
	Tree(io.Writer)
	Close()
}

// Cluster is the part of a rig that is the same on every cloud. When the test ends it checks that a restarted
// controller writes nothing, deletes every Service, and checks that nothing is left.
type Cluster struct {
	T         testing.TB
	Simulator Simulator
	Balancers cloud.Balancers
	// Inventory is the one that Balancers uses.
	Inventory *inventory.Inventory
	// These go into every snapshot.
	ClusterID, ClusterName string
	Nodes                  []cloud.Node
	Defaults               *setting.Defaults
	Secrets                map[string]cloud.Secret
	ConfigMaps             map[string]cloud.ConfigMap
	EndpointsUnknown       bool
	// NamespaceID, if set, replaces the ids of all namespaces, which otherwise never change.
	NamespaceID func() (cloud.NamespaceID, error)
	// Kept is the number of resources that are meant to outlive the Services.
	Kept int
	// OwnPrograms is set by a test that runs the programs on nodes and pods itself.
	OwnPrograms bool
	// Reconcile is [reconcile.Run]. A test with several workers wraps it, to give each job a Locker.
	Reconcile func(context.Context, reconcile.Job) (reconcile.Result, error)

	connect  func() (cloud.Balancers, *inventory.Inventory)
	services []*Service
	// beside holds the further clusters on the same cloud.
	beside  []*Cluster
	running map[netip.AddrPort]*workload.Server
}

func newCluster(t testing.TB, simulator Simulator, connect func() (cloud.Balancers, *inventory.Inventory)) *Cluster {
	r := &Cluster{
		T: t, Simulator: simulator, connect: connect, Reconcile: reconcile.Run, ClusterID: "cluster-1", ClusterName: "kubernetes",
		Defaults: &setting.Defaults{}, Secrets: map[string]cloud.Secret{}, ConfigMaps: map[string]cloud.ConfigMap{},
		running: map[netip.AddrPort]*workload.Server{},
	}
	t.Cleanup(func() {
		for _, server := range r.running {
			server.Kill()
		}
		simulator.Close()
	})
	return r
}

// Restart replaces the provider with one that remembers nothing.
func (r *Cluster) Restart() { r.Balancers, r.Inventory = r.connect() }

// Node returns a Node to change.
func (r *Cluster) Node(name string) *cloud.Node {
	return &r.Nodes[slices.IndexFunc(r.Nodes, func(n cloud.Node) bool { return n.Name == name })]
}

// Writes returns the operations of the cloud writes since the last call of it.
func (r *Cluster) Writes() (operations []string) {
	for _, call := range r.Simulator.Writes() {
		operations = append(operations, call.Operation)
	}
	r.Simulator.ResetCalls()
	return operations
}

// run starts a program that answers with name on the address, unless one is there.
func (r *Cluster) run(name string, at netip.AddrPort) {
	if r.running[at] != nil {
		return
	}
	server, err := workload.Start(r.Simulator.Network(), workload.Config{Pod: name, TCP: []netip.AddrPort{at}, UDP: []netip.AddrPort{at}})
	require.NoError(r.T, err)
	r.running[at] = server
}

// Silence stops the program on an address. A later sync does not start it again.
func (r *Cluster) Silence(at netip.AddrPort) {
	r.run("", at)
	r.running[at].Kill()
}

func (r *Cluster) finish() {
	if r.T.Failed() {
		var tree strings.Builder
		r.Simulator.Tree(&tree)
		r.T.Log("\n" + tree.String())
		return
	}
	var services []*Service
	for _, cluster := range append([]*Cluster{r}, r.beside...) {
		cluster.Restart()
		services = append(services, cluster.services...)
	}
	services = slices.DeleteFunc(services, func(s *Service) bool { return s.vanished })
	for _, s := range services {
		if !s.deleted && !s.Unsettled {
			require.Empty(r.T, Texts(s.Plan().Steps), "after a restart, %s needs nothing", s.Name)
		}
	}
	for _, s := range slices.Backward(services) {
		s.Delete()
	}
	require.Len(r.T, r.Simulator.Leftovers(), r.Kept)
}

// Texts describes steps.
func Texts(steps []cloud.Step) (texts []string) {
	for _, step := range steps {
		texts = append(texts, step.String())
	}
	return texts
}

// Messages joins a plan's problems, each as "Reason: message" on a line.
func Messages(plan *cloud.Plan) string {
	var b strings.Builder
	for _, p := range plan.Problems {
		fmt.Fprintf(&b, "%s: %s\n", p.Reason, p.Message)
	}
	return b.String()
}
