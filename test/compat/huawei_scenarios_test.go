package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// scenario is a Service for the incumbent to serve. Its annotations may name what its user supplies, as ${name}.
type scenario struct {
	name  string
	edits []func(*corev1.Service)
	// supply makes what exists before the Service does.
	supply   func(supplier)
	protocol traffic.Protocol
	// tlsPods is for the pool that the incumbent puts behind a dedicated TLS listener, which speaks HTTPS.
	// Its health check would speak plain HTTP to the same port, so that scenario has none.
	tlsPods bool
	// twins runs the incumbent with --cluster-name=prod.
	twins bool
}

var (
	shared    = harness.Annotate("elb.class", "shared", "elb.lb-algorithm", "ROUND_ROBIN")
	dedicated = harness.Annotate("elb.class", "dedicated", "elb.lb-algorithm", "ROUND_ROBIN", "elb.availability-zones", "${zone}")
	newEIP    = harness.Annotate("elb.eip-auto-create-option", `{"ip_type":"5_bgp","bandwidth_size":5,"share_type":"PER","charge_mode":"traffic"}`)
	ownEIP    = harness.Annotate("elb.eip-id", "${eip.id}")
	ownELB    = harness.Annotate("elb.id", "${balancer.id}")
	withTLS   = harness.Annotate("elb.default-tls-container-ref", "${certificate.id}")
	unprobed  = harness.Annotate("elb.health-check-flag", "off")
	dnat      = harness.Annotate("elb.class", "dnat", "natgateway.id", "${gateway.id}")
)

func withClass(s *corev1.Service) { s.Spec.LoadBalancerClass = ptr.To("huaweicloud.com/elb") }
func overUDP(s *corev1.Service)   { s.Spec.Ports = nil; harness.Port(corev1.ProtocolUDP, 80)(s) }
func atOwnEIP(s *corev1.Service)  { s.Spec.LoadBalancerIP = "${eip.address}" }

var scenarios = []scenario{
	{name: "shared", edits: edits(shared, newEIP, harness.Port(corev1.ProtocolTCP, 81)), protocol: traffic.HTTP},
	{name: "dedicated", edits: edits(dedicated, newEIP, harness.Port(corev1.ProtocolTCP, 81)), protocol: traffic.HTTP},
	{name: "shared-private", edits: edits(shared), protocol: traffic.HTTP},
	{name: "shared-tls", edits: edits(shared, newEIP, withTLS), supply: supplier.certificate, protocol: traffic.HTTPS},
	{name: "dedicated-tls", edits: edits(dedicated, newEIP, withTLS, unprobed), supply: supplier.certificate, protocol: traffic.HTTPS, tlsPods: true},
	{name: "shared-by-id", edits: edits(shared, ownELB, newEIP), supply: supplier.sharedBalancer, protocol: traffic.HTTP},
	{name: "dedicated-by-id", edits: edits(dedicated, ownELB), supply: supplier.dedicatedBalancer, protocol: traffic.HTTP},
	{name: "shared-own-eip", edits: edits(shared, ownEIP), supply: supplier.eip, protocol: traffic.HTTP},
	{name: "dedicated-own-eip", edits: edits(dedicated, ownEIP), supply: supplier.eip, protocol: traffic.HTTP},
	{name: "shared-udp", edits: edits(shared, newEIP, overUDP), protocol: traffic.UDP},
	{name: "dedicated-udp", edits: edits(dedicated, newEIP, overUDP), protocol: traffic.UDP},
	{name: "class", edits: edits(shared, newEIP, withClass), protocol: traffic.HTTP},
	{name: "dnat", edits: edits(dnat, atOwnEIP), supply: supplier.gateway, protocol: traffic.HTTP},
	{name: "twins", edits: edits(shared, newEIP), protocol: traffic.HTTP, twins: true},
}

func (sc scenario) clusterName() string {
	if sc.twins {
		return "prod"
	}
	return "kubernetes"
}

// service returns the manifest, with fixed node ports so that a fixture comes out the same each time.
func (sc scenario) service(t *testing.T, n names) *corev1.Service {
	t.Helper()
	s := manifest(t, sc.name, n, append(edits(harness.Port(corev1.ProtocolTCP, 80)), sc.edits...))
	if at := slices.IndexFunc(scenarios, func(other scenario) bool { return other.name == sc.name }); at >= 0 {
		for i := range s.Spec.Ports {
			s.Spec.Ports[i].NodePort = int32(30000 + 10*at + i)
		}
	}
	return s
}

// supplier makes a scenario's own resources, and names them.
type supplier struct {
	t     *testing.T
	cloud *sim.Cloud
	names names
	// server is the certificate of TLS listeners.
	server traffic.Certificate
}

// prepare returns the names of everything that exists before the Service does.
func (sc scenario) prepare(t *testing.T, cloud *sim.Cloud, server traffic.Certificate) names {
	t.Helper()
	n := names{"project": cloud.ProjectID(), "zone": cloud.Zones()[0], "vpc": cloud.DefaultVPC().ID, "subnet": cloud.DefaultSubnet().IPv4SubnetID}
	for _, node := range cloud.State().Servers {
		n[node.Name+".address"], n[node.Name+".port"] = node.NICs[0].Address.String(), node.NICs[0].ID
	}
	if sc.supply != nil {
		sc.supply(supplier{t, cloud, n, server})
	}
	return n
}

func (s supplier) create(name, path, body string) {
	var reply json.RawMessage
	require.NoError(s.t, s.cloud.Console(http.MethodPost, "elb", path, s.names.expand(body), &reply))
	s.names.learn(s.t, reply, func(string) string { return name })
}

func (s supplier) certificate() {
	s.create("certificate", "/v3/{p}/elb/certificates", fmt.Sprintf(`{"certificate":{"certificate":%q,"private_key":%q}}`, s.server.Chain, s.server.Key))
}

func (s supplier) sharedBalancer() {
	s.create("balancer", "/v2/{p}/elb/loadbalancers", `{"loadbalancer":{"name":"by-hand","vip_subnet_id":"${subnet}"}}`)
}

func (s supplier) dedicatedBalancer() {
	s.eip()
	s.create("balancer", "/v3/{p}/elb/loadbalancers",
		`{"loadbalancer":{"name":"by-hand","vip_subnet_cidr_id":"${subnet}","availability_zone_list":["${zone}"],"publicip_ids":["${eip.id}"]}}`)
}

func (s supplier) eip() {
	eip, err := s.cloud.AddEIP(sim.EIPSpec{})
	require.NoError(s.t, err)
	s.names["eip.id"], s.names["eip.address"] = eip.ID, eip.Address.String()
}

func (s supplier) gateway() {
	s.eip()
	gateway, err := s.cloud.AddNATGateway("by-hand", "")
	require.NoError(s.t, err)
	s.names["gateway.id"] = gateway.ID
}

// stableResources describes, by id, the resources that a change of controller must not replace.
func stableResources(cloud *sim.Cloud) map[string]string {
	state, parts := cloud.State(), map[string]string{}
	for _, lb := range state.LoadBalancers {
		parts[lb.ID] = fmt.Sprintf("load balancer %s at %s", lb.Name, lb.VIP)
	}
	for _, l := range state.Listeners {
		parts[l.ID] = fmt.Sprintf("listener %s:%d of %s with the pool %s", l.Protocol, l.Port, l.LoadBalancerID, l.PoolID)
	}
	for _, pool := range state.Pools {
		parts[pool.ID] = fmt.Sprintf("%s pool %s", pool.Protocol, pool.Name)
	}
	for _, eip := range state.EIPs {
		parts[eip.ID] = fmt.Sprintf("EIP %s", eip.Address)
	}
	for _, rule := range state.DNATRules {
		parts[rule.ID] = fmt.Sprintf("DNAT rule %s:%d", rule.PublicAddress, rule.ExternalPort)
	}
	for _, certificate := range state.Certificates {
		parts[certificate.ID] = "certificate"
	}
	return parts
}
