package spec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/setting"
)

// The tests spell the keys out, so that a typo in a declaration shows.
const (
	keyB = "service.beta.kubernetes.io/oci-load-balancer-"
	keyO = "oci.oraclecloud.com/"
	keyN = "oci-network-load-balancer.oraclecloud.com/"
	keyH = "hawser.io/"

	aSubnet, aGroup, anotherGroup = "ocid1.subnet.oc1.phx.a", "ocid1.networksecuritygroup.oc1.phx.a", "ocid1.networksecuritygroup.oc1.phx.b"
	anLB, anNLB                   = "ocid1.loadbalancer.oc1.phx.a", "ocid1.networkloadbalancer.oc1.phx.a"
)

var plainConfig = config.LoadBalancer{Mode: config.ModeAll, NLBMode: config.ModeNone}

// edit changes the Service shop/web, which has the ports TCP 80 and 443.
type edit func(*corev1.Service)

// with takes keys and values in turn.
func with(pairs ...string) edit {
	return func(s *corev1.Service) {
		for pair := range slices.Chunk(pairs, 2) {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, pair[0], pair[1])
		}
	}
}

func all(edits ...edit) edit {
	return func(s *corev1.Service) {
		for _, e := range edits {
			if e != nil {
				e(s)
			}
		}
	}
}

func withPort(protocol corev1.Protocol, port, nodePort int32) edit {
	return func(s *corev1.Service) {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Protocol: protocol, Port: port, NodePort: nodePort})
	}
}

func local(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 31000
}

var (
	asNLB    = with(keyO+"load-balancer-type", "nlb")
	flexible = with(keyB+"shape", "flexible", keyB+"shape-flex-min", "10", keyB+"shape-flex-max", "100")
	secure   = with(keyB+"ssl-ports", "80,443", keyB+"tls-secret", "front", keyB+"tls-backendset-secret", "back")
	inNSG    = with(keyO+"security-rule-management-mode", "NSG")
)

func service(edits ...edit) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	all(withPort("", 80, 30080), withPort(corev1.ProtocolTCP, 443, 30443), all(edits...))(s)
	return s
}

func parse(edits ...edit) *Spec { return Parse(service(edits...), plainConfig) }

// told gives each finding a line, after its severity.
func told(findings []setting.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, string(f.Severity)+" "+f.String())
	}
	return strings.Join(lines, "\n")
}
