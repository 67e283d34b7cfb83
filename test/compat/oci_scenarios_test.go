package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// ociScenario is a Service for Oracle's controller to serve, on the instances node-1 to node-3.
type ociScenario struct {
	name           string
	port, nodePort int32
	// edits may name what supply adds to the names, as ${name}.
	edits     []func(*corev1.Service)
	supply    func(*testing.T, *oci.Cloud, names)
	protocols []traffic.Protocol
	check     replyCheck
}

const (
	ociLB     = "service.beta.kubernetes.io/oci-load-balancer-"
	ociNLB    = "oci-network-load-balancer.oraclecloud.com/"
	ociCommon = "oci.oraclecloud.com/"
	// ociMark is the tag that Hawser gives a balancer.
	ociMark = "hawser-v1"
	// The Secret of the scenario "tls".
	ociSecretNamespace, ociSecretName = "certificates", "shop"
)

var (
	ociFlexible    = harness.Annotate(ociLB+"shape", "flexible", ociLB+"shape-flex-min", "10", ociLB+"shape-flex-max", "100")
	ociNetworkType = harness.Annotate(ociCommon+"load-balancer-type", "nlb")
	ociOwnGroup    = harness.Annotate(ociCommon+"security-rule-management-mode", "NSG", ociCommon+"oci-backend-network-security-group", "${nodeGroup.id}")
	ociNLBRules    = harness.Annotate(ociNLB+"security-list-management-mode", "All")
)

var ociScenarios = []ociScenario{
	{name: "fixed", port: 80, nodePort: 30001},
	{name: "flexible", port: 80, nodePort: 30002, edits: edits(ociFlexible)},
	{name: "tls", port: 443, nodePort: 30003, protocols: []traffic.Protocol{traffic.HTTPS},
		edits: edits(ociFlexible, harness.Annotate(ociLB+"ssl-ports", "443", ociLB+"tls-secret", ociSecretNamespace+"/"+ociSecretName))},
	{name: "http", port: 80, nodePort: 30004, edits: edits(ociFlexible, harness.Annotate(
		ociLB+"backend-protocol", "HTTP", ociLB+"connection-idle-timeout", "120", ociLB+"connection-proxy-protocol-version", "2",
		ociCommon+"oci-load-balancer-rule-sets", `{"team":{"items":[{"action":"ADD_HTTP_REQUEST_HEADER","header":"X-Team","value":"blue"}]}}`)),
		check: func(t *testing.T, r traffic.Reply, _ string) {
			require.Equal(t, "blue", r.Header.Get(workload.RequestHeaderPrefix+"X-Team"))
		}},
	{name: "proxy", port: 80, nodePort: 30005, check: seesTheClient, edits: edits(ociFlexible, harness.Annotate(ociLB+"connection-proxy-protocol-version", "2"))},
	// The subnet's rules are for all load balancers in it, so this one needs a port of its own.
	{name: "ranges", port: 8000, nodePort: 30006,
		edits: edits(ociFlexible, func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32"} })},
	{name: "reserved-ip", port: 80, nodePort: 30007, supply: supplyReservedIP,
		edits: edits(ociFlexible, func(s *corev1.Service) { s.Spec.LoadBalancerIP = "${reserved.address}" })},
	{name: "internal", port: 80, nodePort: 30008, edits: edits(ociFlexible, harness.Annotate(ociLB+"internal", "true"))},
	{name: "nsg", port: 8001, nodePort: 30009, supply: supplyNodeGroup, edits: edits(ociFlexible, ociOwnGroup)},
	{name: "nlb", port: 80, nodePort: 30010, edits: edits(ociNetworkType, ociNLBRules)},
	// Oracle's controller writes no rule for UDP, so the operator's own group admits the traffic.
	{name: "nlb-tcp-udp", port: 53, nodePort: 30011, supply: supplyOpenGroup, protocols: []traffic.Protocol{traffic.HTTP, traffic.UDP},
		edits: edits(ociNetworkType, harness.Annotate(ociNLB+"oci-network-security-groups", "${openGroup.id}"))},
	{name: "nlb-local", port: 80, nodePort: 30012, check: seesTheClient, edits: edits(ociNetworkType, ociNLBRules, ociLocal)},
	// Oracle's controller accepts these values silently, and leaves both the proxy protocol and source preservation off.
	{name: "nlb-odd-values", port: 80, nodePort: 30013, edits: edits(ociNLBRules, ociLocal, harness.Annotate(
		ociCommon+"load-balancer-type", "NLB", ociNLB+"is-ppv2-enabled", "1", ociNLB+"external-ip-only", "t", ociNLB+"internal", "F"))},
}

func ociLocal(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, s.Spec.Ports[0].NodePort+100
}

func seesTheClient(t *testing.T, r traffic.Reply, client string) {
	require.Equal(t, client, r.Header.Get(workload.ClientHeader))
}

func supplyReservedIP(t *testing.T, cloud *oci.Cloud, n names) {
	ip, err := cloud.AddReservedIP("")
	require.NoError(t, err)
	n["reserved.id"], n["reserved.address"] = ip.ID, ip.Address.String()
}

func supplyNodeGroup(t *testing.T, cloud *oci.Cloud, n names) {
	n["nodeGroup.id"] = groupOfNodes(t, cloud, "nodes")
}

func supplyOpenGroup(t *testing.T, cloud *oci.Cloud, n names) {
	front, err := cloud.AddSecurityGroup("open",
		oci.SecurityRule{Direction: oci.Ingress, Protocol: "all", Source: "0.0.0.0/0"},
		oci.SecurityRule{Direction: oci.Egress, Protocol: "all", Destination: "0.0.0.0/0"})
	require.NoError(t, err)
	n["openGroup.id"] = front.ID
	groupOfNodes(t, cloud, "behind-open", oci.SecurityRule{Direction: oci.Ingress, Protocol: "all", Source: front.ID, SourceType: oci.OtherGroup})
}

func groupOfNodes(t *testing.T, cloud *oci.Cloud, name string, rules ...oci.SecurityRule) string {
	group, err := cloud.AddSecurityGroup(name, rules...)
	require.NoError(t, err)
	for _, node := range cloud.State().Instances {
		require.NoError(t, cloud.SetInstanceGroups(node.ID, append(node.VNICs[0].NSGIDs, group.ID)...))
	}
	return group.ID
}

// prepare creates what exists before the Service does, and returns names for that and for the cloud's default resources.
func (sc ociScenario) prepare(t *testing.T, cloud *oci.Cloud, server traffic.Certificate) names {
	t.Helper()
	inJSON := strings.NewReplacer("\n", `\n`).Replace
	n := names{
		"compartment.id": cloud.CompartmentID(), "vcn.id": cloud.DefaultVCN().ID, "subnet.id": cloud.BalancerSubnet().ID,
		"tls.crt": inJSON(string(server.Chain)), "tls.key": inJSON(string(server.Key)),
	}
	for _, node := range cloud.State().Instances {
		n[node.Name+".id"], n[node.Name+".address"] = node.ID, node.Address.String()
	}
	if sc.supply != nil {
		sc.supply(t, cloud, n)
	}
	return n
}

func ociScenarioNamed(name string) ociScenario {
	return ociScenarios[slices.IndexFunc(ociScenarios, func(sc ociScenario) bool { return sc.name == name })]
}

func (sc ociScenario) service(t *testing.T, n names) *corev1.Service {
	t.Helper()
	ports := func(s *corev1.Service) {
		port := corev1.ServicePort{Name: "tcp", Protocol: corev1.ProtocolTCP, Port: sc.port, NodePort: sc.nodePort, TargetPort: intstr.FromInt32(8080)}
		s.Spec.Ports = append(s.Spec.Ports, port)
		if port.Name, port.Protocol = "udp", corev1.ProtocolUDP; slices.Contains(sc.protocols, traffic.UDP) {
			s.Spec.Ports = append(s.Spec.Ports, port)
		}
	}
	return manifest(t, sc.name, n, append(edits(ports), sc.edits...))
}

// ociStableResources describes, by id, the resources that a change of controller must not replace.
func ociStableResources(cloud *oci.Cloud) map[string]string {
	state, parts := cloud.State(), map[string]string{}
	for _, lb := range state.Balancers {
		parts[lb.ID] = fmt.Sprintf("%s %s at %v in the groups %v", lb.Kind, lb.Name, lb.Addresses, lb.NSGIDs)
		for name, l := range lb.Listeners {
			parts[lb.ID+"/"+name] = fmt.Sprintf("listener %s:%d with the set %s", l.Protocol, l.Port, l.BackendSet)
		}
	}
	for _, group := range state.SecurityGroups {
		parts[group.ID] = "group " + group.Name
	}
	for _, ip := range state.PublicIPs {
		parts[ip.ID] = fmt.Sprint("public IP ", ip.Address)
	}
	return parts
}
