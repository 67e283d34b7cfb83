package compat

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

// ociEnv is a cluster on OCI, under the flags and the role of Oracle's controller.
type ociEnv struct{ *testEnv }

// newOCIEnv starts with the peer binary running, which needs isolation, or with Hawser if peer is "".
func newOCIEnv(t *testing.T, peer string) ociEnv {
	t.Helper()
	box, err := sandbox.Start(t.Context(), sandbox.Options{OCI: &oci.Options{
		// Health checks must not time out on a busy machine.
		Second: 250 * time.Millisecond, ProvisionTime: 200 * time.Millisecond, UpdateTime: 100 * time.Millisecond, MaxPageSize: 2,
	}})
	require.NoError(t, err)
	s := ociEnv{newTestEnv(t)}
	s.stableResources = func() map[string]string { return ociStableResources(s.OCI) }
	// The peer's rate limiter fails a call instead of delaying it, which would only slow the test down.
	s.hawser = sandbox.ControllerOptions{Binary: harness.Binary, InCluster: peer != "", ConfigLines: []string{"rateLimiter:", "  disableRateLimiter: true"}}
	s.incumbent = s.hawser
	s.incumbent.Binary = cmp.Or(peer, harness.Binary)
	s.Cluster = &harness.Cluster{Sandbox: box, Controller: box.NewController(s.incumbent), Nodes: map[string]*sandbox.Node{}}
	t.Cleanup(func() {
		if t.Failed() {
			var tree strings.Builder
			s.OCI.Tree(&tree)
			log, _ := s.Controller.Log()
			t.Logf("the cloud:\n%s\nthe end of the controller's log:\n%s", &tree, log[max(0, len(log)-8000):])
		}
		require.NoError(t, s.Stop())
		require.Empty(t, s.CloudProxy.RefusedHosts(), "the controller called only the simulated cloud")
	})
	require.NoError(t, s.Controller.Start(t.Context()))
	for i, zone := range s.OCI.Zones() {
		s.join(fmt.Sprint("node-", i+1), zone)
	}
	s.Run(t, "create", "namespace", ociSecretNamespace)
	_, err = s.Client.CoreV1().Secrets(ociSecretNamespace).Create(background, secretOf(s.certificates[0]), metav1.CreateOptions{})
	require.NoError(t, err)
	return s
}

// join adds a Node in the NSGs of the others. Its kubelet gets the instance's id, without which Oracle's controller
// never initialises a Node.
func (s ociEnv) join(name, zone string) {
	s.t.Helper()
	id := "ocid1.instance.oc1.sandbox-1." + name
	spec := oci.InstanceSpec{ID: id}
	if others := s.OCI.State().Instances; len(others) > 0 {
		spec.NSGIDs = others[0].VNICs[0].NSGIDs
	}
	s.Join(s.t, sandbox.NodeOptions{Name: name, Zone: zone, Instance: spec, Kubelet: kubelet.Options{ProviderID: id}})
}

func secretOf(c traffic.Certificate) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: ociSecretName}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: c.Chain, corev1.TLSPrivateKeyKey: c.Key},
	}
}

// renew puts the second certificate into the Secret.
func (s ociEnv) renew() {
	s.t.Helper()
	_, err := s.Client.CoreV1().Secrets(ociSecretNamespace).Update(background, secretOf(s.certificates[1]), metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

// shareSecret lets Services use the Secret from the next swap on. The key stays in the file for the peer too.
func (s ociEnv) shareSecret() {
	s.hawser.ConfigLines = append([]string{"  sharedSecretNamespaces: [" + ociSecretNamespace + "]"}, s.hawser.ConfigLines...)
	s.incumbent.ConfigLines = s.hawser.ConfigLines
}

// awaitCertificate waits until the app shows that certificate.
func (s ociEnv) awaitCertificate(a *app, c traffic.Certificate) {
	s.t.Helper()
	s.InternetClient(s.t).Trusting(c).Answer(traffic.HTTPS, a.at)
}

// newApps creates the cloud resources that the scenarios need, and returns apps that have yet to be launched.
func (s ociEnv) newApps(scenarios ...ociScenario) (apps []*app) {
	s.t.Helper()
	for _, sc := range scenarios {
		a := &app{name: sc.name, given: sc.prepare(s.t, s.OCI, s.certificates[0]), protocols: sc.protocols, check: sc.check}
		if a.manifest = sc.service(s.t, a.given); a.protocols == nil {
			a.protocols = []traffic.Protocol{traffic.HTTP}
		}
		apps = append(apps, a)
	}
	return apps
}

func (s ociEnv) balancer(a *app) *oci.Balancer {
	s.t.Helper()
	lb := s.OCI.State().Balancer(a.at.Addr().String())
	require.NotNil(s.t, lb, "a balancer has the address of %s", a.name)
	return lb
}

// awaitIdle waits until the cloud has carried out every write that it has accepted.
func (s ociEnv) awaitIdle() {
	s.t.Helper()
	poll.Until(s.t, "the work requests to end", func() error {
		if s.OCI.Busy() {
			return errors.New("one has not")
		}
		return nil
	})
}

// writes counts those since the last reset by their operation. The cloud must have refused none.
func (s ociEnv) writes() map[string]int {
	s.t.Helper()
	counts := map[string]int{}
	for _, call := range s.OCI.Writes() {
		require.True(s.t, call.Applied, call)
		counts[call.Operation]++
	}
	return counts
}

// addPorts gives each app a further port, and waits until both serve.
func (s ociEnv) addPorts(apps ...*app) {
	s.t.Helper()
	further := func(a *app) netip.AddrPort { return netip.AddrPortFrom(a.at.Addr(), a.at.Port()+1000) }
	for _, a := range apps {
		s.patch(a, `[{"op":"add","path":"/spec/ports/-","value":{"name":"further","port":%d,"targetPort":8080}}]`, further(a).Port())
	}
	// Oracle's controller takes them in any order, and needs over a minute for all.
	for left := slices.Clone(apps); len(left) > 0; {
		poll.Until(s.t, "one more listener", func() error {
			before := len(left)
			if left = slices.DeleteFunc(left, func(a *app) bool {
				return slices.ContainsFunc(slices.Collect(maps.Values(s.balancer(a).Listeners)), func(l oci.Listener) bool { return l.Port == int(further(a).Port()) })
			}); len(left) == before {
				return fmt.Errorf("%d Services lack theirs", before)
			}
			return nil
		})
	}
	for _, a := range apps {
		s.client(a.at.Addr()).Reaches(traffic.HTTP, further(a), "on-node-1", "on-node-2")
		s.requireServes(a)
	}
}
