package rig

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/oci"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/lb"
	sim "hawser.io/hawser/sandbox/oci"
)

// OCI is a cluster on Oracle Cloud.
type OCI struct {
	*Cluster
	Cloud    *sim.Cloud
	Config   *config.Config
	Timing   lb.Timing
	Provider *oci.Provider

	tuning transport.Options
}

// NewOCI returns a rig with the nodes node-1 to node-3, in the first two zones.
func NewOCI(t testing.TB, tune ...func(*sim.Options)) *OCI {
	t.Helper()
	options := sim.Options{Second: Second, ProvisionTime: 4 * time.Millisecond, UpdateTime: 2 * time.Millisecond}
	r := buildOCI(t, options, tune, lb.Timing{Settle: 20 * time.Millisecond, Poll: time.Millisecond}, transport.Options{Rate: 1e6, Backoff: time.Millisecond})
	t.Cleanup(r.finish)
	return r
}

// NewVirtualOCI is to NewOCI as [NewVirtual] is to [New]. Work requests take as long as the real ones.
func NewVirtualOCI(t testing.TB, tune ...func(*sim.Options)) *OCI {
	t.Helper()
	options := sim.Options{Second: 6 * time.Second, Latency: 20 * time.Millisecond, ProvisionTime: 20 * time.Second, UpdateTime: 20 * time.Second}
	return buildOCI(t, options, tune, lb.DefaultTiming, transport.Options{})
}

func buildOCI(t testing.TB, options sim.Options, tune []func(*sim.Options), timing lb.Timing, tuning transport.Options) *OCI {
	t.Helper()
	for _, f := range tune {
		f(&options)
	}
	c, err := sim.New(options)
	require.NoError(t, err)
	r := &OCI{Cloud: c, Timing: timing, tuning: tuning}
	r.Cluster = newCluster(t, c, r.connect)
	r.Configure()
	for i := range 3 {
		r.AddNode(sim.InstanceSpec{Name: fmt.Sprint("node-", i+1), AvailabilityDomain: c.Zones()[i%2], VNICSpec: sim.VNICSpec{IPv6: true}})
	}
	return r
}

// Configure restarts the controller with further lines in the loadBalancer block of its cloud-config.
func (r *OCI) Configure(lines ...string) {
	r.T.Helper()
	// A parallel test cannot describe the region in the environment.
	text := strings.Replace(r.Cloud.Config(sim.ConfigOptions{LoadBalancer: lines}), "region: "+r.Cloud.Region(), "region: us-phoenix-1", 1)
	var err error
	r.Config, err = config.Parse([]byte(text))
	require.NoError(r.T, err)
	r.Config.Region, r.Config.Domain = r.Cloud.Region(), r.Cloud.Domain()
	r.Restart()
}

func (r *OCI) connect() (cloud.Balancers, *inventory.Inventory) {
	r.T.Helper()
	client, err := api.New(r.Config, wire{r.Cloud}, r.tuning)
	require.NoError(r.T, err)
	r.Provider = oci.New(client, r.Config, r.Timing)
	return r.Provider, r.Provider.Inventory
}

// AddNode adds an instance and its initialised Node.
func (r *OCI) AddNode(instance sim.InstanceSpec) sim.Instance {
	r.T.Helper()
	added, err := r.Cloud.AddInstance(instance)
	require.NoError(r.T, err)
	_, zone, _ := strings.Cut(added.AvailabilityDomain, ":")
	node := cloud.Node{Name: added.Name, ProviderID: "oci://" + added.ID, Zone: zone, Ready: true, InternalIPs: []netip.Addr{added.Address}}
	if added.IPv6Address.IsValid() {
		node.InternalIPs = append(node.InternalIPs, added.IPv6Address)
	}
	r.Nodes = append(r.Nodes, node)
	return added
}

// Balancer is the one that answers on a Service's address.
func (r *OCI) Balancer(s *Service) *sim.Balancer {
	r.T.Helper()
	b := r.Cloud.State().Balancer(s.Address().String())
	require.NotNil(r.T, b, "a balancer has the Service's address")
	return b
}

// Console makes a change as a person would. service is iaas, lb or nlb.
func (r *OCI) Console(method, service, path, body string, args ...any) {
	r.T.Helper()
	require.NoError(r.T, r.Cloud.Console(method, service, path, fmt.Sprintf(body, args...), nil))
}
