package orphans_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/servers"
	sim "hawser.io/hawser/sandbox/huawei"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// healthSettles is long enough for every health check to reach a verdict.
const healthSettles = 30 * time.Minute

// account is a simulated cloud with one cluster, in virtual time.
type account struct {
	*rig.Cluster
	t *testing.T
	// connect returns a provider that remembers nothing, like that of a command.
	connect       func() (orphans.Cloud, *inventory.Inventory)
	stop, destroy func(server string)
	// addServer adds one that is no Node, and returns its id.
	addServer func(name string) string
}

type huaweiAccount struct {
	*account
	rig *rig.Rig
}

func onHuawei(t *testing.T, test func(*testing.T, huaweiAccount), tune ...func(*sim.Options)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.NewVirtual(t, tune...)
		a := &account{Cluster: r.Cluster, t: t}
		a.connect = func() (orphans.Cloud, *inventory.Inventory) {
			r.Restart()
			machines := servers.New(r.API, r.Config)
			inv := inventory.New(machines)
			scanners := huawei.Scanners(r.API, r.Config, r.Balancers.(*huawei.Balancers))
			return orphans.Cloud{Balancers: r.Balancers, Servers: machines, Scanners: scanners}, inv
		}
		a.stop = func(id string) { require.NoError(t, r.Cloud.SetServerStatus(id, "SHUTOFF")) }
		a.destroy = func(id string) { require.NoError(t, r.Cloud.DeleteServer(id, sim.Gone)) }
		a.addServer = func(name string) string {
			server, err := r.Cloud.AddServer(sim.ServerSpec{Name: name})
			require.NoError(t, err)
			return server.ID
		}
		// A listing that was shared between callers may outlive them.
		defer time.Sleep(time.Minute)
		test(t, huaweiAccount{a, r})
	})
}

func onBothProfiles(t *testing.T, test func(*testing.T, huaweiAccount)) {
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		t.Run(string(profile), func(t *testing.T) { onHuawei(t, test, func(o *sim.Options) { o.Profile = profile }) })
	}
}

func onOCI(t *testing.T, test func(*testing.T, *account, *rig.OCI)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.NewVirtualOCI(t, func(o *ocisim.Options) { o.ProvisionTime, o.UpdateTime = time.Second, time.Second })
		a := &account{Cluster: r.Cluster, t: t}
		a.connect = func() (orphans.Cloud, *inventory.Inventory) {
			r.Restart()
			return orphans.Cloud{Balancers: r.Provider, Servers: r.Provider.Servers, Scanners: []cloud.Scanner{r.Provider}}, r.Provider.Inventory
		}
		a.stop = func(id string) { require.NoError(t, r.Cloud.SetInstanceState(id, ocisim.Stopped)) }
		a.destroy = func(id string) { require.NoError(t, r.Cloud.SetInstanceState(id, ocisim.Terminated)) }
		a.addServer = func(name string) string {
			instance, err := r.Cloud.AddInstance(ocisim.InstanceSpec{Name: name})
			require.NoError(t, err)
			return instance.ID
		}
		defer time.Sleep(time.Minute)
		test(t, a, r)
	})
}

func onEveryCloud(t *testing.T, test func(*testing.T, *account)) {
	onBothProfiles(t, func(t *testing.T, a huaweiAccount) { test(t, a.account) })
	t.Run("oci", func(t *testing.T) { onOCI(t, func(t *testing.T, a *account, _ *rig.OCI) { test(t, a) }) })
}

func (a *account) context() context.Context { return klog.NewContext(a.t.Context(), klog.Logger{}) }

func (a *account) server(node string) string {
	return strings.TrimPrefix(a.Node(node).ProviderID, "oci://")
}

// destroyNodes deletes the servers of all Nodes but those named.
func (a *account) destroyNodes(except ...string) {
	for _, node := range a.Nodes {
		if !strings.Contains(strings.Join(except, " "), node.Name) {
			a.destroy(a.server(node.Name))
		}
	}
	time.Sleep(healthSettles)
}

func (a *account) addCertificate(secret string) {
	c := traffic.NewCertificate(a.t, "shop.example")
	a.Secrets[secret] = cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key}}
}

func (a *account) destroyed(tune ...func(*orphans.Destroyed)) (*orphans.Destroyed, *orphans.Report) {
	a.t.Helper()
	provider, _ := a.connect()
	d := &orphans.Destroyed{Cloud: provider, ClusterID: a.ClusterID, ClusterName: a.ClusterName}
	for _, f := range tune {
		f(d)
	}
	a.Simulator.ResetCalls()
	report, err := d.Search(a.context())
	require.NoError(a.t, err)
	require.Empty(a.t, a.Writes(), "a search writes nothing")
	return d, report
}

// clean is a confirmed deletion of a destroyed cluster.
func (a *account) clean(tune ...func(*orphans.Destroyed)) *orphans.Report {
	a.t.Helper()
	d, report := a.destroyed(tune...)
	d.Delete(a.context(), report, silently)
	return report
}

func (a *account) requireCleaned(tune ...func(*orphans.Destroyed)) {
	a.t.Helper()
	report := a.clean(tune...)
	require.Empty(a.t, a.Simulator.Leftovers(), text(report))
	require.NotContains(a.t, text(report), "spared:")
	require.False(a.t, report.Failed(), text(report))
}

func (a *account) requireRefused(why string, tune ...func(*orphans.Destroyed)) {
	a.t.Helper()
	report := a.clean(tune...)
	require.NotEmpty(a.t, report.Refused, text(report))
	require.Contains(a.t, text(report), why)
	require.Empty(a.t, a.Writes())
}

func ignoring(ids ...string) func(*orphans.Destroyed) {
	return func(d *orphans.Destroyed) { d.IgnoredServers = ids }
}

func silently(string) {}

func text(report *orphans.Report) string {
	var b strings.Builder
	_ = report.WriteText(&b)
	return b.String()
}

func (a huaweiAccount) table() string { return a.rig.Cloud.RouteTables()[0].ID }

func (a huaweiAccount) port(server string) sim.Port {
	for _, s := range a.rig.Cloud.State().Servers {
		if s.ID == server {
			return s.NICs[0]
		}
	}
	require.FailNow(a.t, "there is no such server", server)
	return sim.Port{}
}

func (a huaweiAccount) addRoute(table, destination, server, description string) {
	a.rig.Console(http.MethodPut, "/v1/{p}/routetables/"+table, "routetable",
		fmt.Sprintf(`{"routes":{"add":[{"type":"ecs","destination":%q,"nexthop":%q,"description":%q}]}}`, destination, server, description))
}

// routeNode gives a Node a route and the address pair. With recorded, the route says that Hawser added the pair.
func (a huaweiAccount) routeNode(node, destination string, recorded bool) {
	port, mark := a.port(a.server(node)).ID, "hawser/v1 cluster="+a.ClusterID+" node="+node
	if recorded {
		mark += " pair=" + port
	}
	a.addRoute(a.table(), destination, a.server(node), mark)
	a.rig.Console(http.MethodPut, "/v2.0/ports/"+port, "port", `{"allowed_address_pairs":[{"ip_address":"1.1.1.1/0"},{"ip_address":"10.9.9.9"}]}`)
}

func (a huaweiAccount) destinations() (all []string) {
	for _, table := range a.rig.Cloud.RouteTables() {
		for _, route := range table.Routes {
			all = append(all, route.Destination.String())
		}
	}
	return all
}

func (a huaweiAccount) pairs(node string) (all []string) {
	for _, pair := range a.port(a.server(node)).AddressPairs {
		all = append(all, pair.IPAddress)
	}
	return all
}

// forwarded adds a Service of class dnat with a pod on node-1.
func (a huaweiAccount) forwarded() *rig.Service {
	gateway, err := a.rig.Cloud.AddNATGateway("nat", "")
	require.NoError(a.t, err)
	eip, err := a.rig.Cloud.AddEIP(sim.EIPSpec{})
	require.NoError(a.t, err)
	s := a.Service("forwarded", "elb.class", "dnat", "natgateway.id", gateway.ID).AddPod("a", "node-1", "172.16.0.1")
	s.Spec.LoadBalancerIP = eip.Address.String()
	return s
}
