package compat

import (
	"errors"
	"flag"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/traffic"
)

var update = flag.Bool("update", false, "record the fixtures in testdata afresh from HAWSER_PEER")

// withPeer runs a test that needs the incumbent. It does so in a copy of this program that has no network but loopback.
func withPeer(t *testing.T, test func()) {
	t.Helper()
	if harness.Peer(false) == "" {
		t.Skip("HAWSER_PEER does not name the binary of Huawei's controller")
	}
	if harness.Isolate(t, t.Output()) {
		test()
	}
}

// stage is a cluster that starts under the incumbent.
type stage struct {
	*harness.Cluster
	t                 *testing.T
	incumbent, hawser sandbox.ControllerOptions
	server            traffic.Certificate
	apps              []*app
}

// app is a scenario on a stage.
type app struct {
	scenario
	given names
	at    netip.AddrPort
}

func newStage(t *testing.T, clusterName string) *stage {
	t.Helper()
	s := &stage{t: t, server: traffic.NewCertificate(t, "shop.example")}
	s.Cluster = harness.Start(t, func(o *harness.Options) {
		// Health checks must not time out on a busy machine.
		o.Cloud.Second = 250 * time.Millisecond
		o.Controller = sandbox.ControllerOptions{Binary: harness.Binary, Foreign: true, ShortLease: true, Args: []string{"--cluster-name=" + clusterName}}
		s.hawser = o.Controller
		o.Controller.Binary = harness.Peer(false)
		s.incumbent = o.Controller
	})
	vpc := []string{"[Vpc]", "id=" + s.Cloud.DefaultVPC().ID, "subnet-id=" + s.Cloud.DefaultSubnet().IPv4SubnetID}
	s.incumbent.ConfigLines, s.hawser.ConfigLines = vpc, vpc
	s.swapTo(s.incumbent)
	// For DNAT it needs the subnet's network id, where load balancers need its IPv4 subnet id.
	s.Run(t, "label", "nodes", "--all", "node.kubernetes.io/subnetid="+s.Cloud.DefaultSubnet().ID)
	t.Cleanup(func() {
		if t.Failed() {
			var tree strings.Builder
			s.Cloud.Tree(&tree)
			t.Logf("the cloud:\n%s\nrefused calls:\n%s", &tree, strings.Join(s.refusals(), "\n"))
			out, _ := s.Kubectl(background, "get", "events", "-A", "--field-selector=type=Warning", "-o=custom-columns=:.metadata.namespace,:.reason,:.message")
			t.Log(out)
		}
	})
	return s
}

func (s *stage) refusals() (calls []string) {
	for _, call := range s.Cloud.Calls() {
		if call.Status >= 400 {
			calls = append(calls, call.String())
		}
	}
	slices.Sort(calls)
	return slices.Compact(calls)
}

// swapTo changes the image. It deletes the leases of a stopped incumbent, which would take a minute to lapse.
func (s *stage) swapTo(next sandbox.ControllerOptions) {
	s.t.Helper()
	if s.Controller.Options.Binary == s.incumbent.Binary {
		// It outlives SIGTERM, so the kubelet kills it too.
		s.Controller.Kill()
		for _, lease := range []string{"cloud-controller-manager", "endpoint-slice-listener"} {
			require.NoError(s.t, s.Client.CoordinationV1().Leases("kube-system").Delete(s.t.Context(), lease, metav1.DeleteOptions{}))
		}
	}
	require.NoError(s.t, s.Controller.Swap(s.t.Context(), next))
}

// launch creates the scenarios' pods and Services, and waits until each answers.
func (s *stage) launch(scenarios ...scenario) (apps []*app) {
	s.t.Helper()
	for _, sc := range scenarios {
		a := &app{scenario: sc, given: sc.prepare(s.t, s.Cloud, s.server)}
		_, err := s.Client.CoreV1().Namespaces().Create(background, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace()}}, metav1.CreateOptions{})
		require.NoError(s.t, err)
		s.addPod(a, "node-1")
		s.addPod(a, "node-2")
		_, err = s.Client.CoreV1().Services(a.namespace()).Create(background, sc.service(s.t, a.given), metav1.CreateOptions{})
		require.NoError(s.t, err)
		apps = append(apps, a)
	}
	for _, a := range apps {
		traffic.Eventually(s.t, "an address for "+a.name, func() (err error) {
			a.at, err = s.address(a)
			return err
		})
		s.client(a).Reaches(a.protocol, a.at, "on-node-1", "on-node-2")
	}
	s.apps = append(s.apps, apps...)
	return apps
}

// addPod waits until the pod is ready, because the incumbent makes members only of nodes that have a ready one.
func (s *stage) addPod(a *app, node string) {
	s.t.Helper()
	pods := s.Client.CoreV1().Pods(a.namespace())
	container := corev1.Container{Name: harness.Name, Image: harness.Name}
	if !a.tlsPods {
		container.Ports = []corev1.ContainerPort{{ContainerPort: 8080}, {ContainerPort: 8080, Protocol: corev1.ProtocolUDP}}
	}
	pod, err := pods.Create(background, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "on-" + node, Labels: map[string]string{"app": harness.Name}},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	traffic.Eventually(s.t, "a pod on "+node, func() error {
		if pod, err = pods.Get(background, "on-"+node, metav1.GetOptions{}); err == nil && !slices.ContainsFunc(pod.Status.Conditions, ready) {
			return errors.New("it is not ready")
		}
		return err
	})
	if a.tlsPods {
		serveTLS(s.t, s.Cloud, s.server, pod.Name, netip.AddrPortFrom(netip.MustParseAddr(pod.Status.PodIP), 8080))
	}
}

func (s *stage) service(a *app) *corev1.Service {
	s.t.Helper()
	service, err := s.Client.CoreV1().Services(a.namespace()).Get(background, harness.Name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return service
}

func (s *stage) address(a *app) (netip.AddrPort, error) {
	ingress := s.service(a).Status.LoadBalancer.Ingress
	if len(ingress) == 0 {
		return netip.AddrPort{}, errors.New("the status has none")
	}
	return netip.ParseAddrPort(ingress[0].IP + ":80")
}

func (s *stage) client(a *app) traffic.Client { return client(s.t, s.Cloud, s.server, a.at.Addr()) }

// record writes the fixtures, with -update.
func (s *stage) record() {
	s.t.Helper()
	for _, a := range s.apps {
		if *update {
			a.record(s.t, a.given, s.Cloud.Writes(), s.service(a))
		}
	}
}
