package services

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

type edit = func(*corev1.Service)

// dialect holds the provider-specific edits and checks that the cloud-neutral scenarios need.
type dialect struct {
	// public asks for an address on the internet, and forUDP for a balancer that carries UDP and keeps clients' addresses.
	public, forUDP edit
	// tls serves port 80 with the Secret named shop.
	tls edit
	// withGroup returns the edit that gives the Service a security group of its own.
	withGroup func(*testing.T) edit
	// keeping asks that one resource outlive the Service, where that exists.
	keeping edit
	// probingPods makes a backend's health that of the pods.
	probingPods edit
	// forOnePod is how many of the three nodes are backends under the policy Local.
	forOnePod int
	// provider is the value of --cloud-provider, and examples the folder of its manifests.
	provider, examples string
	// classes are the values of spec.loadBalancerClass that Hawser serves.
	classes []*string
	words   words

	// destroy deletes a Node's machine.
	destroy       func(*sandbox.Node) error
	backends      func() []netip.Addr
	certificates  func() int
	removeBackend func(*testing.T)
	// exhaust makes the cloud refuse a new Service for want of quota.
	exhaust func() (relieve func())
	// host makes a balancer by hand, and returns the edit that puts a Service on it.
	host func(*testing.T) edit
}

// words are parts of events, plans and reports that name a cloud's own resources.
type words struct {
	nodeAdded, nodeRemoved, quota string
	created, changed, deleted     string
	tcpAdded, udpAdded            string
	// orphans has the number of resources of the Services lost and kept, and orphanMetric a line that counts some.
	orphans      [2]int
	orphanMetric string
	outlive      int
	// quotaMetric is a series that is at 3 with one Service.
	quotaMetric string
}

func dialectOf(a *harness.App) dialect { return dialectIn(a.Cluster) }

func dialectIn(c *harness.Cluster) dialect {
	if c.OCI != nil {
		return ociDialect(c.OCI)
	}
	return huaweiDialect(c.Cloud)
}

func huaweiDialect(c *sim.Cloud) dialect {
	return dialect{
		public: harness.PublicIP, forUDP: harness.Annotate(), tls: harness.Annotate("hawser.io/tls-secret", "shop"),
		withGroup: func(*testing.T) edit { return harness.Annotate("hawser.io/manage-security-group", "true") }, keeping: harness.Annotate("elb.keep-eip", "true"),
		probingPods: harness.Annotate(), forOnePod: 1, provider: "huaweicloud", examples: "examples",
		destroy: func(n *sandbox.Node) error { return c.DeleteServer(n.Server.ID, sim.Gone) },
		classes: []*string{nil, new("huaweicloud.com/elb")},
		words: words{
			nodeAdded: "add members of TCP:80 (node-", nodeRemoved: "remove members of TCP:80 (passing)", quota: "create listener TCP:80",
			created: "+ create listener TCP:80", changed: "~ update listener TCP:80  [could cut traffic]\n      access open -> white list",
			tcpAdded: "create listener TCP:8080", udpAdded: "create listener UDP:53", deleted: "- delete EIP",
			orphans: [2]int{5, 4}, orphanMetric: `hawser_orphaned_resources{kind="EIP"} 2`, outlive: 1,
			quotaMetric: `hawser_quota_used{resource="members"}`,
		},
		backends: func() (all []netip.Addr) {
			for _, m := range c.State().Members {
				all = append(all, m.Address)
			}
			return all
		},
		certificates: func() int { return len(c.State().Certificates) },
		removeBackend: func(t *testing.T) {
			m := c.State().Members[0]
			require.NoError(t, c.Console(http.MethodDelete, "elb", "/v3/{p}/elb/pools/"+m.PoolID+"/members/"+m.ID, nil, nil))
		},
		exhaust: func() func() {
			return c.Inject(sim.Fault{Operation: "CreateListener", Status: http.StatusConflict, Code: "ELB.8905"})
		},
		host: func(t *testing.T) edit {
			var made struct{ LoadBalancer struct{ ID string } }
			require.NoError(t, c.Console(http.MethodPost, "elb", "/v3/{p}/elb/loadbalancers", fmt.Sprintf(
				`{"loadbalancer":{"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]}}`, c.DefaultSubnet().IPv4SubnetID, c.Zones()[0]), &made))
			return harness.Annotate("elb.id", made.LoadBalancer.ID)
		},
	}
}

// The prefixes of Oracle's annotations.
const (
	ociLB  = "service.beta.kubernetes.io/oci-load-balancer-"
	oracle = "oci.oraclecloud.com/"
)

var ociNLB = harness.Annotate(oracle+"load-balancer-type", "nlb", oracle+"security-rule-management-mode", "SL-All")

// ociOwnGroup also puts the nodes into a group, without which the balancer could not reach them.
func ociOwnGroup(t *testing.T, c *oci.Cloud) edit {
	group, err := c.AddSecurityGroup("nodes")
	require.NoError(t, err)
	for _, instance := range c.State().Instances {
		require.NoError(t, c.SetInstanceGroups(instance.ID, group.ID))
	}
	return harness.Annotate(oracle+"security-rule-management-mode", "NSG", oracle+"oci-backend-network-security-group", group.ID)
}

func ociDialect(c *oci.Cloud) dialect {
	return dialect{
		public: harness.Annotate(), forUDP: ociNLB, tls: harness.Annotate(ociLB+"ssl-ports", "80", ociLB+"tls-secret", "shop"),
		withGroup: func(t *testing.T) edit { return ociOwnGroup(t, c) }, keeping: ociNLB,
		probingPods: harness.Annotate("hawser.io/health-check-protocol", "TCP", "hawser.io/health-check-port", "node-port"),
		forOnePod:   3, provider: "oci", examples: "examples/oci",
		destroy: func(n *sandbox.Node) error { return c.RemoveInstance(n.Instance.ID) },
		classes: []*string{nil},
		words: words{
			nodeAdded: "update backend set TCP-80 (add node-", nodeRemoved: "update backend set TCP-80 (remove 10.0.16.", quota: "lb-flexible-count",
			created: "+ create network load balancer", changed: "~ update security list balancers  [could cut traffic]",
			tcpAdded: "create listener TCP-8080", udpAdded: "create listener UDP-53", deleted: "- delete network load balancer",
			orphans: [2]int{2, 3}, orphanMetric: `hawser_orphaned_resources{kind="network load balancer"} 1`,
			quotaMetric: `hawser_quota_used{resource="security_list_rules"}`,
		},
		backends: func() (all []netip.Addr) {
			for _, b := range c.State().Balancers {
				for _, name := range slices.Sorted(maps.Keys(b.BackendSets)) {
					for _, backend := range b.BackendSets[name].Backends {
						all = append(all, backend.Address)
					}
				}
			}
			return all
		},
		certificates: func() (n int) {
			for _, b := range c.State().Balancers {
				n += len(b.Certificates)
			}
			return n
		},
		removeBackend: func(t *testing.T) {
			all := c.State().Balancers
			b := all[len(all)-1]
			require.NoError(t, c.Console(http.MethodDelete, "lb",
				"/loadBalancers/"+b.ID+"/backendSets/TCP-80/backends/"+b.BackendSets["TCP-80"].Backends[0].Name, nil, nil))
		},
		exhaust: func() func() {
			c.SetLimit(oci.Count100Mbps, 0)
			c.SetLimit(oci.CountFlexible, 0)
			return func() {
				c.SetLimit(oci.Count100Mbps, 100)
				c.SetLimit(oci.CountFlexible, 100)
			}
		},
		host: func(t *testing.T) edit {
			var made struct{ ID string }
			require.NoError(t, c.Console(http.MethodPost, "lb", "/loadBalancers", fmt.Sprintf(
				`{"compartmentId":%q,"displayName":"by-hand","shapeName":"100Mbps","subnetIds":[%q]}`, c.CompartmentID(), c.BalancerSubnet().ID), &made))
			return harness.Annotate("hawser.io/load-balancer-id", made.ID)
		},
	}
}

func awaitBackends(t *testing.T, a *harness.App, want int) {
	t.Helper()
	poll.Until(t, fmt.Sprint(want, " backends"), func() error {
		if all := dialectOf(a).backends(); len(all) != want {
			return fmt.Errorf("they are %v", all)
		}
		return nil
	})
}
