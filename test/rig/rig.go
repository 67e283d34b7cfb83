// Package rig runs the Huawei provider against the simulated cloud, without Kubernetes. It plays the
// core's part and the nodes', so that a scenario takes milliseconds and still carries real bytes.
package rig

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/servers"
	"hawser.io/hawser/internal/provider/huawei/spec"
	sim "hawser.io/hawser/internal/sandbox/huawei"
	"hawser.io/hawser/internal/sandbox/network"
	"hawser.io/hawser/internal/sandbox/workload"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/internal/transport"
)

// Second is the length of the simulated cloud's second.
const Second = 2 * time.Millisecond

// Rig is one cluster on one cloud. When the test ends it checks that a restarted controller writes
// nothing, deletes every Service, and checks that nothing is left.
type Rig struct {
	T         testing.TB
	Cloud     *sim.Cloud
	Config    *config.Config
	Timing    elb.Timing
	API       *api.Client
	Balancers *huawei.Balancers
	// These go into every snapshot.
	ClusterID, ClusterName string
	Nodes                  []cloud.Node
	Defaults               *setting.Defaults
	Secrets                map[string]cloud.Secret
	// Kept is the number of resources that are meant to outlive the Services.
	Kept int

	tuning   transport.Options
	services []*Service
	running  map[netip.AddrPort]*workload.Server
}

// New returns a rig with the nodes node-1 to node-3, in the first two zones.
func New(t testing.TB, tune ...func(*sim.Options)) *Rig {
	t.Helper()
	timing := elb.Timing{Settle: 20 * time.Millisecond, Poll: 5 * time.Second, Refusal: time.Minute}
	r := build(t, sim.Options{Second: Second}, tune, timing, transport.Options{Rate: 1e6, Backoff: time.Millisecond})
	t.Cleanup(r.finish)
	return r
}

// NewVirtual is New for a [testing/synctest] bubble, where waiting is free: the provider keeps its real
// waits, back-offs and time-outs. The checks at the end are left to the test.
func NewVirtual(t testing.TB, tune ...func(*sim.Options)) *Rig {
	t.Helper()
	// Without latency the clock would stand still, and no read be younger than another. Long seconds mean few probes.
	return build(t, sim.Options{Second: 12 * time.Second, Latency: 20 * time.Millisecond}, tune, elb.DefaultTiming, transport.Options{})
}

func build(t testing.TB, options sim.Options, tune []func(*sim.Options), timing elb.Timing, tuning transport.Options) *Rig {
	t.Helper()
	options.Network = network.New()
	for _, f := range tune {
		f(&options)
	}
	c, err := sim.New(options)
	require.NoError(t, err)
	r := &Rig{
		T: t, Cloud: c, Timing: timing, tuning: tuning, ClusterID: "cluster-1", ClusterName: "kubernetes",
		Defaults: &setting.Defaults{}, Secrets: map[string]cloud.Secret{}, running: map[netip.AddrPort]*workload.Server{},
	}
	t.Cleanup(func() {
		for _, server := range r.running {
			server.Kill()
		}
		c.Close()
	})
	r.Configure()
	for i := range 3 {
		r.AddNode(sim.ServerSpec{Name: fmt.Sprint("node-", i+1), Zone: c.Zones()[i%2], IPv6: true})
	}
	return r
}

// Configure restarts the controller with further lines in its cloud-config, after those of [Global].
func (r *Rig) Configure(lines ...string) {
	r.T.Helper()
	c := r.Cloud
	text := fmt.Sprintf("[Global]\nregion=%s\ncloud=%s\nproject-id=%s\naccess-key=%s\nsecret-key=%s\n", c.Region(), c.Domain(), c.ProjectID(), c.AccessKey(), c.SecretKey())
	if c.Profile() == sim.OTC {
		text += "profile=otc\n"
	}
	var err error
	r.Config, err = config.Parse([]byte(text + strings.Join(lines, "\n")))
	require.NoError(r.T, err)
	r.Restart()
}

// Restart replaces the provider with one that remembers nothing.
func (r *Rig) Restart() {
	r.T.Helper()
	client, err := api.New(r.Config, api.WithTransport(wire{r.Cloud}), api.WithTuning(r.tuning))
	require.NoError(r.T, err)
	r.API = client
	r.Balancers = huawei.NewBalancers(client, r.Config, inventory.New(servers.New(client, r.Config)), r.Timing)
}

// AddNode adds a server and its initialised Node.
func (r *Rig) AddNode(server sim.ServerSpec) sim.Server {
	r.T.Helper()
	s, err := r.Cloud.AddServer(server)
	require.NoError(r.T, err)
	node := cloud.Node{Name: s.Name, ProviderID: s.ID, Zone: s.Zone, Ready: true}
	for _, nic := range s.NICs {
		node.InternalIPs = append(node.InternalIPs, nic.Address)
		if nic.IPv6Address.IsValid() {
			node.InternalIPs = append(node.InternalIPs, nic.IPv6Address)
		}
	}
	r.Nodes = append(r.Nodes, node)
	return s
}

// Node returns a Node to change.
func (r *Rig) Node(name string) *cloud.Node {
	return &r.Nodes[slices.IndexFunc(r.Nodes, func(n cloud.Node) bool { return n.Name == name })]
}

// SetDefaults sets the ConfigMap's loadBalancerOption.
func (r *Rig) SetDefaults(document string) {
	r.T.Helper()
	defaults, findings := spec.Table.ParseDefaults(map[string]string{"loadBalancerOption": document})
	require.Empty(r.T, findings)
	r.Defaults = defaults
}

// Console makes a change as a person would, and returns the id of the object under key in the reply.
func (r *Rig) Console(method, path, key, body string) string {
	r.T.Helper()
	service := "vpc"
	if strings.Contains(path, "/elb/") || strings.Contains(path, "/loadbalancers") {
		service = "elb"
	} else if strings.Contains(path, "nat") {
		service = "nat"
	}
	if key == "" {
		require.NoError(r.T, r.Cloud.Console(method, service, path, body, nil))
		return ""
	}
	var reply map[string]any
	require.NoError(r.T, r.Cloud.Console(method, service, path, fmt.Sprintf("{%q:%s}", key, body), &reply))
	return reply[key].(map[string]any)["id"].(string)
}

// Writes returns the operations of the cloud writes since the last call of it.
func (r *Rig) Writes() (operations []string) {
	for _, call := range r.Cloud.Writes() {
		operations = append(operations, call.Operation)
	}
	r.Cloud.ResetCalls()
	return operations
}

// run starts a program that answers with name on the address, unless one is there.
func (r *Rig) run(name string, at netip.AddrPort) {
	if r.running[at] != nil {
		return
	}
	server, err := workload.Start(r.Cloud.Network(), workload.Config{Pod: name, TCP: []netip.AddrPort{at}, UDP: []netip.AddrPort{at}})
	require.NoError(r.T, err)
	r.running[at] = server
}

// Silence stops the program on an address. A later sync does not start it again.
func (r *Rig) Silence(at netip.AddrPort) {
	r.run("", at)
	r.running[at].Kill()
}

func (r *Rig) finish() {
	if r.T.Failed() {
		var tree strings.Builder
		r.Cloud.Tree(&tree)
		r.T.Log("\n" + tree.String())
		return
	}
	r.Restart()
	for _, s := range r.services {
		if !s.deleted && !s.Unsettled {
			require.Empty(r.T, Texts(s.Plan().Steps), "after a restart, %s needs nothing", s.Name)
		}
	}
	for _, s := range slices.Backward(r.services) {
		s.Delete()
	}
	require.Len(r.T, r.Cloud.Leftovers(), r.Kept)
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
