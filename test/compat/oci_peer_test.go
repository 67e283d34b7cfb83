package compat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/internal/sandbox"
	"hawser.io/hawser/internal/sandbox/kubelet"
	"hawser.io/hawser/internal/sandbox/oci"
	"hawser.io/hawser/internal/sandbox/workload"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

// TestOCIPeerServesAndCleansUp gives oracle/oci-cloud-controller-manager one Service at a time, so that every write
// belongs to that one.
func TestOCIPeerServesAndCleansUp(t *testing.T) {
	withOCIPeer(t, func() {
		s := newOCIStage(t)
		node, err := s.Client.CoreV1().Nodes().Get(t.Context(), "node-2", metav1.GetOptions{})
		require.NoError(t, err)
		require.Equal(t, s.OCI.CompartmentID(), node.Annotations[ociCommon+"compartment-id"])
		require.Equal(t, s.OCI.Zones()[1], node.Labels[corev1.LabelTopologyZone])
		for _, sc := range ociScenarios {
			s.OCI.ResetCalls()
			a := s.launch(sc)[0]
			if *update {
				s.record(a)
			}
			s.remove(a)
			require.Empty(t, s.OCI.Leftovers(), sc.name)
			for _, call := range s.OCI.Calls() {
				require.Less(t, call.Status, http.StatusBadRequest, "%s: %s", sc.name, call)
			}
		}
	})
}

func TestOCIPeerAddsANewNodeToEveryService(t *testing.T) {
	withOCIPeer(t, func() {
		s := newOCIStage(t)
		apps := s.launch(ociScenarios...)
		s.join("node-4", s.OCI.Zones()[0])
		// It may have looked at the Node before that had an address, and only a restart makes it look again.
		s.swapTo(s.incumbent)
		for _, a := range apps {
			service := s.service(a)
			traffic.Eventually(t, "a fourth backend for "+a.name, func() error {
				for _, set := range s.OCI.State().Balancer(service.Status.LoadBalancer.Ingress[0].IP).BackendSets {
					if len(set.Backends) != 4 {
						return fmt.Errorf("%s has %d", set.Name, len(set.Backends))
					}
				}
				return nil
			})
			a.requireServes(t, s.OCI, s.server, service)
		}
	})
}

func TestOCIFixturesServeSideBySide(t *testing.T) {
	cloud, err := oci.New(oci.Options{Second: 10 * time.Millisecond})
	require.NoError(t, err)
	defer cloud.Close()
	serve := func(name string, at netip.AddrPort) {
		server, err := workload.Start(cloud.Network(), workload.Config{Pod: name, TCP: []netip.AddrPort{at}, UDP: []netip.AddrPort{at}})
		require.NoError(t, err)
		t.Cleanup(server.Kill)
	}
	for _, name := range []string{"node-1", "node-2", "node-3"} {
		node, err := cloud.AddInstance(oci.InstanceSpec{Name: name})
		require.NoError(t, err)
		if name == "node-3" {
			continue
		}
		serve("kube-proxy", netip.AddrPortFrom(node.Address, 10256))
		for _, sc := range ociScenarios {
			serve("on-"+name, netip.AddrPortFrom(node.Address, uint16(sc.nodePort)))
			serve("kube-proxy", netip.AddrPortFrom(node.Address, uint16(sc.healthPort())))
		}
	}
	server, services := traffic.NewCertificate(t, "shop.example"), map[string]*corev1.Service{}
	for _, sc := range ociScenarios {
		services[sc.name] = sc.replay(t, cloud, sc.prepare(t, cloud, server))
	}
	require.Len(t, cloud.State().Balancers, len(ociScenarios))
	for _, sc := range ociScenarios {
		sc.requireServes(t, cloud, server, services[sc.name])
	}
}

// ociScenario is a Service for Oracle's controller to serve, on the instances node-1 to node-3.
type ociScenario struct {
	name           string
	port, nodePort int32
	// edits may name what supply adds to the names, as ${name}.
	edits     []func(*corev1.Service)
	supply    func(*testing.T, *oci.Cloud, names)
	protocols []traffic.Protocol
	// check sees a reply over the first protocol.
	check func(*testing.T, traffic.Reply)
}

const (
	ociLB     = "service.beta.kubernetes.io/oci-load-balancer-"
	ociNLB    = "oci-network-load-balancer.oraclecloud.com/"
	ociCommon = "oci.oraclecloud.com/"
	// The Secret of the scenario "tls".
	ociSecretNamespace, ociSecretName = "certificates", "shop"
)

var (
	ociFlexible    = harness.Annotate(ociLB+"shape", "flexible", ociLB+"shape-flex-min", "10", ociLB+"shape-flex-max", "100")
	ociNetworkType = harness.Annotate(ociCommon+"load-balancer-type", "nlb")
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
		check: func(t *testing.T, r traffic.Reply) {
			require.Equal(t, "blue", r.Header.Get(workload.RequestHeaderPrefix+"X-Team"))
		}},
	{name: "proxy", port: 80, nodePort: 30005, check: seesTheClient, edits: edits(ociFlexible, harness.Annotate(ociLB+"connection-proxy-protocol-version", "2"))},
	// The subnet's rules are for all load balancers in it, so this one needs a port of its own.
	{name: "ranges", port: 8000, nodePort: 30006,
		edits: edits(ociFlexible, func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32"} })},
	{name: "reserved-ip", port: 80, nodePort: 30007, supply: supplyReservedIP,
		edits: edits(ociFlexible, func(s *corev1.Service) { s.Spec.LoadBalancerIP = "${reserved.address}" })},
	{name: "internal", port: 80, nodePort: 30008, edits: edits(ociFlexible, harness.Annotate(ociLB+"internal", "true"))},
	{name: "nsg", port: 8001, nodePort: 30009, supply: supplyNodeGroup,
		edits: edits(ociFlexible, harness.Annotate(ociCommon+"security-rule-management-mode", "NSG", ociCommon+"oci-backend-network-security-group", "${nodeGroup.id}"))},
	{name: "nlb", port: 80, nodePort: 30010, edits: edits(ociNetworkType, ociNLBRules)},
	// Oracle's controller writes no rule for UDP, so the operator's own group admits the traffic.
	{name: "nlb-tcp-udp", port: 53, nodePort: 30011, supply: supplyOpenGroup, protocols: []traffic.Protocol{traffic.HTTP, traffic.UDP},
		edits: edits(ociNetworkType, harness.Annotate(ociNLB+"oci-network-security-groups", "${openGroup.id}"))},
	{name: "nlb-local", port: 80, nodePort: 30012, check: seesTheClient, edits: edits(ociNetworkType, ociNLBRules, func(s *corev1.Service) {
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, s.Spec.Ports[0].NodePort+100
	})},
}

func seesTheClient(t *testing.T, r traffic.Reply) {
	require.Equal(t, traffic.Internet, r.Header.Get(workload.ClientHeader))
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
		oci.SecurityRule{Direction: oci.Ingress, Protocol: "all", Source: "0.0.0.0/0"}, oci.SecurityRule{Direction: oci.Egress, Protocol: "all", Destination: "0.0.0.0/0"})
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

func (sc ociScenario) namespace() string { return "app-" + sc.name }

func (sc ociScenario) healthPort() int32 { return sc.nodePort + 100 }

func (sc ociScenario) file() string { return filepath.Join("testdata", "oci", sc.name+".yaml") }

// prepare makes what exists before the Service does, and names that and the cloud's furniture.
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

func (sc ociScenario) service(t *testing.T, n names) *corev1.Service {
	t.Helper()
	port := corev1.ServicePort{Name: "tcp", Protocol: corev1.ProtocolTCP, Port: sc.port, NodePort: sc.nodePort, TargetPort: intstr.FromInt32(8080)}
	s := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: sc.namespace(), Name: harness.Name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": harness.Name}, Ports: []corev1.ServicePort{port}},
	}
	if port.Name, port.Protocol = "udp", corev1.ProtocolUDP; slices.Contains(sc.protocols, traffic.UDP) {
		s.Spec.Ports = append(s.Spec.Ports, port)
	}
	for _, edit := range sc.edits {
		edit(s)
	}
	return rewrite(t, s, n.expand)
}

// requireServes waits until every address in the status leads to the pods on node-1 and node-2.
func (sc ociScenario) requireServes(t *testing.T, cloud *oci.Cloud, server traffic.Certificate, s *corev1.Service) {
	t.Helper()
	visitor, protocols := traffic.From(t, cloud.Network(), traffic.Internet).Trusting(server), sc.protocols
	if protocols == nil {
		protocols = []traffic.Protocol{traffic.HTTP}
	}
	require.NotEmpty(t, s.Status.LoadBalancer.Ingress, sc.name)
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		at := netip.AddrPortFrom(netip.MustParseAddr(ingress.IP), uint16(sc.port))
		require.Equal(t, cmp.Or(s.Spec.LoadBalancerIP, ingress.IP), ingress.IP)
		for _, protocol := range protocols {
			visitor.Reaches(protocol, at, "on-node-1", "on-node-2")
		}
		if sc.check != nil {
			sc.check(t, visitor.Answer(protocols[0], at))
		}
		if s.Spec.LoadBalancerSourceRanges != nil {
			traffic.From(t, cloud.Network(), "203.0.113.99").IsRefused(protocols[0], at)
		}
	}
}

// withOCIPeer is withPeer for Oracle's controller.
func withOCIPeer(t *testing.T, test func()) {
	t.Helper()
	if harness.Peer(true) == "" {
		t.Skip("HAWSER_PEER does not name the binary of Oracle's controller")
	}
	if harness.Isolate(t, t.Output()) {
		test()
	}
}

// ociStage is a cluster on OCI that starts under Oracle's controller.
type ociStage struct {
	*harness.Cluster
	t                 *testing.T
	incumbent, hawser sandbox.ControllerOptions
	server            traffic.Certificate
}

// ociApp is a scenario on a stage.
type ociApp struct {
	ociScenario
	given names
}

func newOCIStage(t *testing.T) *ociStage {
	t.Helper()
	box, err := sandbox.Start(t.Context(), sandbox.Options{OCI: &oci.Options{
		Second: 50 * time.Millisecond, ProvisionTime: 200 * time.Millisecond, UpdateTime: 100 * time.Millisecond, MaxPageSize: 2,
	}})
	require.NoError(t, err)
	s := &ociStage{t: t, server: traffic.NewCertificate(t, "shop.example")}
	// Its own rate limiter fails a call instead of delaying it, which would only slow the test down.
	s.hawser = sandbox.ControllerOptions{Binary: harness.Binary, Foreign: true, ConfigLines: []string{"rateLimiter:", "  disableRateLimiter: true"}}
	s.incumbent = s.hawser
	s.incumbent.Binary = harness.Peer(true)
	s.Cluster = &harness.Cluster{Sandbox: box, Controller: box.NewController(s.incumbent), Nodes: map[string]*sandbox.Node{}}
	t.Cleanup(func() {
		if t.Failed() {
			var tree strings.Builder
			s.OCI.Tree(&tree)
			log, _ := s.Controller.Log()
			t.Logf("the cloud:\n%s\nthe end of the controller's log:\n%s", &tree, log[max(0, len(log)-8000):])
		}
		require.NoError(t, s.Stop())
		require.Empty(t, s.Door.Strays(), "the controller called only the simulated cloud")
	})
	require.NoError(t, s.Controller.Start(t.Context()))
	for i, zone := range s.OCI.Zones() {
		s.join(fmt.Sprint("node-", i+1), zone)
	}
	s.Run(t, "create", "namespace", ociSecretNamespace)
	_, err = s.Client.CoreV1().Secrets(ociSecretNamespace).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: ociSecretName}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: s.server.Chain, corev1.TLSPrivateKeyKey: s.server.Key},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	return s
}

// swapTo changes the image. It deletes the lease, which a killed controller leaves behind.
func (s *ociStage) swapTo(next sandbox.ControllerOptions) {
	s.t.Helper()
	s.Controller.Kill()
	s.Run(s.t, "delete", "lease", "cloud-controller-manager", "--namespace=kube-system")
	require.NoError(s.t, s.Controller.Swap(s.t.Context(), next))
}

// join adds a Node in the NSGs of the others. Its kubelet gets the instance's id, without which Oracle's controller
// never initialises a Node.
func (s *ociStage) join(name, zone string) {
	s.t.Helper()
	id := "ocid1.instance.oc1.sandbox-1." + name
	spec := oci.InstanceSpec{ID: id}
	if others := s.OCI.State().Instances; len(others) > 0 {
		spec.NSGIDs = others[0].VNICs[0].NSGIDs
	}
	s.Join(s.t, sandbox.NodeOptions{Name: name, Zone: zone, Instance: spec, Kubelet: kubelet.Options{ProviderID: id}})
}

// launch creates the scenarios' pods and Services, and waits until each serves.
func (s *ociStage) launch(scenarios ...ociScenario) (apps []ociApp) {
	s.t.Helper()
	for _, sc := range scenarios {
		a := ociApp{sc, sc.prepare(s.t, s.OCI, s.server)}
		s.Run(s.t, "create", "namespace", a.namespace())
		for _, node := range []string{"node-1", "node-2"} {
			ports := []corev1.ContainerPort{{ContainerPort: 8080}, {ContainerPort: 8080, Protocol: corev1.ProtocolUDP}}
			_, err := s.Client.CoreV1().Pods(a.namespace()).Create(background, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "on-" + node, Labels: map[string]string{"app": harness.Name}},
				Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: harness.Name, Image: harness.Name, Ports: ports}}},
			}, metav1.CreateOptions{})
			require.NoError(s.t, err)
		}
		_, err := s.Client.CoreV1().Services(a.namespace()).Create(background, sc.service(s.t, a.given), metav1.CreateOptions{})
		require.NoError(s.t, err)
		apps = append(apps, a)
	}
	for _, a := range apps {
		traffic.Eventually(s.t, "an address for "+a.name, func() error {
			if len(s.service(a).Status.LoadBalancer.Ingress) == 0 {
				return errors.New("the status has none")
			}
			return nil
		})
		a.requireServes(s.t, s.OCI, s.server, s.service(a))
	}
	return apps
}

func (s *ociStage) service(a ociApp) *corev1.Service {
	s.t.Helper()
	service, err := s.Client.CoreV1().Services(a.namespace()).Get(background, harness.Name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return service
}

func (s *ociStage) remove(a ociApp) {
	s.t.Helper()
	services := s.Client.CoreV1().Services(a.namespace())
	require.NoError(s.t, services.Delete(background, harness.Name, metav1.DeleteOptions{}))
	traffic.Eventually(s.t, "the Service of "+a.name+" to go", func() error {
		if _, err := services.Get(background, harness.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

const ociFixtureHeader = "# Recorded by the test that runs Oracle's controller, with -update. Do not edit.\n"

// ociFixture is what Oracle's controller did for one Service, with names in place of ids and addresses.
type ociFixture struct {
	Service *corev1.Service `json:"service"`
	Writes  []write         `json:"writes"`
	// Rules are those that it added, by the name of the security list. Its writes to a list replace all rules, so
	// those of two fixtures could not be replayed on one cloud.
	Rules map[string]ociRules `json:"rules,omitempty"`
}

type ociRules struct {
	Ingress []json.RawMessage `json:"ingressSecurityRules,omitempty"`
	Egress  []json.RawMessage `json:"egressSecurityRules,omitempty"`
}

func rulesOf(t *testing.T, cloud *oci.Cloud, listID string) (rules ociRules) {
	t.Helper()
	require.NoError(t, cloud.Console(http.MethodGet, "iaas", "/securityLists/"+listID, nil, &rules))
	return rules
}

// learnOCI names the load balancer and the NSG that have been made for the Service.
func (n names) learnOCI(state oci.State) {
	for _, lb := range state.Balancers {
		if strings.Contains(lb.Name, n["uid"]) {
			n["balancer.id"], n["balancer.private"], n["balancer.public"] = lb.ID, lb.PrivateAddress.String(), lb.PublicAddress.String()
		}
	}
	for _, group := range state.SecurityGroups {
		if strings.Contains(group.Name, n["uid"]) {
			n["frontGroup.id"] = group.ID
		}
	}
	if n["balancer.public"] == n["reserved.address"] {
		delete(n, "balancer.public")
	}
}

// record needs the app to be the only one, and the log of calls to start with it.
func (s *ociStage) record(a ociApp) {
	s.t.Helper()
	n, service, state := maps.Clone(a.given), s.service(a), s.OCI.State()
	service.ObjectMeta = metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name, UID: service.UID, Annotations: service.Annotations, Finalizers: service.Finalizers}
	service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
	n.learnOCI(state)
	f := ociFixture{Service: rewrite(s.t, service, n.abstract), Rules: map[string]ociRules{}}
	// These are no single words, or stand within one.
	inner := strings.NewReplacer(string(service.UID), "${uid}", n["tls.crt"], "${tls.crt}", n["tls.key"], "${tls.key}")
	for _, call := range s.OCI.Writes() {
		if call.Applied && call.Operation != "UpdateSecurityList" {
			f.Writes = append(f.Writes, write{Call: n.abstract(call.Service + " " + call.Method + " " + call.Path), Body: json.RawMessage(n.abstract(inner.Replace(call.Body)))})
		}
	}
	added := func(raw []json.RawMessage, rules []oci.SecurityRule) (own []json.RawMessage) {
		for i, rule := range rules {
			if rule.ByAPI {
				own = append(own, raw[i])
			}
		}
		return own
	}
	for _, list := range state.SecurityLists {
		all := rulesOf(s.t, s.OCI, list.ID)
		if own := (ociRules{added(all.Ingress, list.Ingress), added(all.Egress, list.Egress)}); len(own.Ingress)+len(own.Egress) > 0 {
			f.Rules[list.Name] = own
		}
	}
	text, err := yaml.Marshal(f)
	require.NoError(s.t, errors.Join(err, os.MkdirAll(filepath.Dir(a.file()), 0o755)))
	require.NoError(s.t, os.WriteFile(a.file(), append([]byte(ociFixtureHeader), text...), 0o644))
}

// replay builds what Oracle's controller built, as leftovers, and returns the Service as that controller left it. The
// names come from prepare. The Service keeps its recorded UID unless they have a "uid".
func (sc ociScenario) replay(t *testing.T, cloud *oci.Cloud, n names) *corev1.Service {
	t.Helper()
	text, err := os.ReadFile(sc.file())
	require.NoError(t, err)
	var f ociFixture
	require.NoError(t, yaml.UnmarshalStrict(text, &f))
	n["uid"] = cmp.Or(n["uid"], string(f.Service.UID))
	f.Service.UID = types.UID(n["uid"])
	for _, w := range f.Writes {
		call := strings.Fields(n.expand(w.Call))
		require.NoError(t, cloud.Replay(call[1], call[0], call[2], n.expand(string(w.Body)), nil), w.Call)
		n.learnOCI(cloud.State())
	}
	// Services share the rules that they have in common.
	union := func(rules, more []json.RawMessage) []json.RawMessage {
		for _, rule := range more {
			if !slices.ContainsFunc(rules, func(r json.RawMessage) bool { return string(r) == string(rule) }) {
				rules = append(rules, rule)
			}
		}
		return rules
	}
	for name, more := range f.Rules {
		id := cloud.State().SecurityList(name).ID
		rules := rulesOf(t, cloud, id)
		require.NoError(t, cloud.Replay(http.MethodPut, "iaas", "/securityLists/"+id, ociRules{union(rules.Ingress, more.Ingress), union(rules.Egress, more.Egress)}, nil))
	}
	return rewrite(t, f.Service, n.expand)
}
