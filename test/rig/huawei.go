package rig

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/elb"
	"hawser.io/hawser/internal/provider/huawei/servers"
	"hawser.io/hawser/internal/provider/huawei/spec"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/network"
)

// Rig is a cluster on Huawei Cloud or a partner cloud.
type Rig struct {
	*Cluster
	Cloud  *sim.Cloud
	Config *config.Config
	Timing elb.Timing
	API    *api.Client

	tuning transport.Options
}

// ClosedSecurityGroup gives the servers a security group as the cloud makes it, which admits only its own members.
func ClosedSecurityGroup(o *sim.Options) { o.OpenDefaultGroup = false }

// New returns a rig with the nodes node-1 to node-3, in the first two zones. Their security group admits everything, unless tuned with [ClosedSecurityGroup].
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
	options.Network, options.OpenDefaultGroup = network.New(), true
	for _, f := range tune {
		f(&options)
	}
	c, err := sim.New(options)
	require.NoError(t, err)
	timing.Switch.Second = options.Second
	r := &Rig{Cloud: c, Timing: timing, tuning: tuning}
	r.Cluster = newCluster(t, c, r.connect)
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
	text := fmt.Sprintf("[Global]\nregion=%s\ncloud=%s\nproject-id=%s\naccess-key=%s\nsecret-key=%s\n",
		c.Region(), c.Domain(), c.ProjectID(), c.AccessKey(), c.SecretKey())
	if c.Profile() == sim.OTC {
		text += "profile=otc\n"
	}
	var err error
	r.Config, err = config.Parse([]byte(text + strings.Join(lines, "\n")))
	require.NoError(r.T, err)
	r.Restart()
}

func (r *Rig) connect() (cloud.Balancers, *inventory.Inventory) {
	r.T.Helper()
	client, err := api.New(r.Config, api.WithTransport(wire{r.Cloud}), api.WithTuning(r.tuning))
	require.NoError(r.T, err)
	r.API = client
	inv := inventory.New(servers.New(client, r.Config))
	return huawei.NewBalancers(client, r.Config, inv, r.Timing), inv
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

// Balancer is the load balancer that answers on that address.
func (s *Service) Balancer() *sim.LoadBalancer {
	s.rig.T.Helper()
	for _, lb := range s.rig.Simulator.(*sim.Cloud).State().LoadBalancers {
		if a := s.Address(); a == lb.VIP || a == lb.IPv6VIP || lb.EIP != nil && a == lb.EIP.Address {
			return &lb
		}
	}
	require.FailNow(s.rig.T, "no load balancer has the Service's address", s.Address())
	return nil
}

// Listener is the first listener on a port of that load balancer.
func (s *Service) Listener(port int) sim.Listener {
	s.rig.T.Helper()
	listeners := s.Balancer().Listeners
	i := slices.IndexFunc(listeners, func(l sim.Listener) bool { return l.Port == port })
	require.GreaterOrEqual(s.rig.T, i, 0, "there is a listener on port %d", port)
	return listeners[i]
}
