// Package harness runs the real hawser binary on a real control plane and a simulated cloud, for
// end-to-end tests that act through the Kubernetes API as an operator would.
package harness

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/cluster"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

// Second is the length of the simulated cloud's second.
const Second = 20 * time.Millisecond

// Binary is the hawser program under test. Main sets it.
var Binary string

// Main is the body of a TestMain. It builds the binary unless HAWSER_BINARY names one.
func Main(m *testing.M) int {
	if Binary = os.Getenv("HAWSER_BINARY"); Binary != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "hawser-test-*")
	if err == nil {
		defer os.RemoveAll(dir)
		Binary = filepath.Join(dir, "hawser")
		build := exec.Command("go", "build", "-o", Binary, "hawser.io/hawser/cmd/hawser")
		build.Stdout, build.Stderr = os.Stderr, os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building hawser:", err)
		return 1
	}
	return m.Run()
}

// Cluster is a sandbox with the controller and the initialised Nodes node-1 to node-3.
type Cluster struct {
	*sandbox.Sandbox
	Controller *sandbox.Controller
	Nodes      map[string]*sandbox.Node
}

// Options tunes a Cluster.
type Options struct {
	sandbox.Options
	Controller sandbox.ControllerOptions
	// Policy is the file, from the root of the repository, of an IAM policy that limits the key on Huawei Cloud.
	Policy string
	// Prepare runs before the controller starts and the Nodes join.
	Prepare func(*Cluster)
}

// Start returns a cluster that stops when the test ends. Its controller checks for drift twice a second.
// On Huawei Cloud the servers' security group admits everything, unless tuned with [AsInstalled].
func Start(t *testing.T, tune ...func(*Options)) *Cluster {
	t.Helper()
	o := Options{Controller: sandbox.ControllerOptions{Binary: Binary, Args: []string{"--drift-check-period=500ms", "--v=2"}}}
	o.Cloud.Second, o.Cloud.ProvisionTime = Second, 50*time.Millisecond
	o.Cloud.OpenDefaultGroup = true
	for _, f := range tune {
		f(&o)
	}
	s, err := sandbox.Start(t.Context(), o.Options)
	require.NoError(t, err)
	return run(t, s, o, "node-")
}

// AddCluster returns a second cluster on the same cloud, with the Nodes other-1 to other-3. Its controller has the same options, and then args.
func (c *Cluster) AddCluster(t *testing.T, args ...string) *Cluster {
	t.Helper()
	pods := []netip.Prefix{netip.MustParsePrefix("10.245.0.0/16"), netip.MustParsePrefix("fd00:10:245::/64")}
	s, err := c.Sandbox.AddCluster(t.Context(), cluster.Options{PodRanges: pods})
	require.NoError(t, err)
	o := Options{Controller: c.Controller.Options}
	o.Controller.Args = slices.Concat(o.Controller.Args, args)
	return run(t, s, o, "other-")
}

func run(t *testing.T, s *sandbox.Sandbox, o Options, nodePrefix string) *Cluster {
	t.Helper()
	c := &Cluster{Sandbox: s, Controller: s.NewController(o.Controller), Nodes: map[string]*sandbox.Node{}}
	t.Cleanup(func() {
		if log, _ := c.Controller.Log(); t.Failed() {
			t.Log("the end of the controller's log:\n" + log[max(0, len(log)-6000):])
		}
		require.Empty(t, s.CloudProxy.RefusedHosts(), "the controller called only the simulated cloud")
		require.NoError(t, s.Stop())
	})
	if o.Policy != "" && s.Cloud != nil {
		document, err := os.ReadFile(filepath.Join(Root(t), o.Policy))
		require.NoError(t, err)
		require.NoError(t, s.Cloud.SetPolicy(document))
	}
	if o.Prepare != nil {
		o.Prepare(c)
	}
	require.NoError(t, c.Controller.Start(t.Context()))
	for i := range 3 {
		c.Join(t, sandbox.NodeOptions{
			Name: fmt.Sprint(nodePrefix, i+1), Zone: s.Simulator.Zones()[i%2],
			Server: sim.ServerSpec{IPv6: true}, Instance: oci.InstanceSpec{VNICSpec: oci.VNICSpec{IPv6: true}},
		})
	}
	return c
}

// AsInstalled is what a new user of Huawei Cloud has: a stock security group, and a key with the shipped IAM policy.
func AsInstalled(o *Options) { o.Cloud.OpenDefaultGroup, o.Policy = false, "deploy/iam-policy.json" }

// OnOCI puts the cluster on Oracle Cloud, under the role of Oracle's controller.
func OnOCI(o *Options) {
	o.OCI = &oci.Options{Second: Second, ProvisionTime: 100 * time.Millisecond, UpdateTime: 50 * time.Millisecond}
}

// OnBothClouds runs a test on two clusters at once, one on each profile of the simulated Huawei Cloud.
func OnBothClouds(t *testing.T, test func(*testing.T, *Cluster), tune ...func(*Options)) {
	t.Helper()
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		on(t, string(profile), test, append(slices.Clip(tune), func(o *Options) { o.Cloud.Profile = profile }))
	}
}

// OnEveryCloud is OnBothClouds with a third cluster, on OCI.
func OnEveryCloud(t *testing.T, test func(*testing.T, *Cluster), tune ...func(*Options)) {
	t.Helper()
	OnBothClouds(t, test, tune...)
	on(t, "oci", test, append(slices.Clip(tune), OnOCI))
}

func on(t *testing.T, name string, test func(*testing.T, *Cluster), tune []func(*Options)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t, Start(t, tune...))
	})
}

// Hawser runs a command of the binary with the controller's cloud-config and rights, unless args name others.
func (c *Cluster) Hawser(t *testing.T, args ...string) (output string, code int) {
	t.Helper()
	cmd := exec.Command(Binary, slices.Concat(args[:1], []string{"--cloud-config", c.Controller.ConfigFile, "--kubeconfig", c.ControllerKubeconfig}, args[1:])...)
	cmd.Env = c.Controller.Env()
	out, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	return string(out), cmd.ProcessState.ExitCode()
}

// Join adds a Node and waits until it has no taint left.
func (c *Cluster) Join(t *testing.T, options sandbox.NodeOptions) *sandbox.Node {
	t.Helper()
	node, err := c.AddNode(t.Context(), options)
	require.NoError(t, err)
	c.Nodes[node.Name()] = node
	poll.Until(t, "Node "+node.Name()+" to be initialised", func() error {
		n, err := c.Client.CoreV1().Nodes().Get(t.Context(), node.Name(), metav1.GetOptions{})
		if err == nil && len(n.Spec.Taints) > 0 {
			return fmt.Errorf("it has the taint %s", n.Spec.Taints[0].Key)
		}
		return err
	})
	return node
}

// Run runs kubectl and returns its output.
func (c *Cluster) Run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.Kubectl(context.Background(), args...)
	require.NoError(t, err, out)
	return out
}

// Restart stops the controller, calls meanwhile, and starts it again.
func (c *Cluster) Restart(t *testing.T, meanwhile func()) {
	t.Helper()
	code, err := c.Controller.Stop(context.Background())
	require.NoError(t, err)
	require.Zero(t, code)
	// A short lease would spare the wait too, but a busy machine can lose one.
	err = c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(context.Background(), "cloud-controller-manager", metav1.DeleteOptions{})
	require.True(t, err == nil || apierrors.IsNotFound(err), err)
	// Later tests share the cluster, so the controller comes back even if this one fails.
	defer func() { require.NoError(t, c.Controller.Start(context.Background())) }()
	meanwhile()
}

// RequireQuiet checks that a whole drift check of every Service writes nothing to the cloud.
// A pool that is still probed fast may get the one write that ends that.
func (c *Cluster) RequireQuiet(t *testing.T) {
	t.Helper()
	fast := fastPools(c.Sandbox)
	c.AwaitDriftCheck(t)
	writes := c.Simulator.Writes()
	for _, pool := range fast {
		i := slices.IndexFunc(writes, func(call sim.Call) bool {
			return call.Operation == "UpdateHealthMonitor" && strings.HasSuffix(call.Path, pool.Monitor.ID)
		})
		if i >= 0 {
			writes = slices.Delete(writes, i, i+1)
		}
	}
	require.Empty(t, writes)
}

// AwaitDriftCheck forgets the recorded calls, and waits for a whole drift check of every Service.
func (c *Cluster) AwaitDriftCheck(t *testing.T) {
	t.Helper()
	c.Simulator.ResetCalls()
	poll.Until(t, "a whole drift check", func() error {
		listings := 0
		for _, call := range c.Simulator.Calls() {
			if call.Operation == "ListLoadBalancers" && !call.Query.Has("marker") && !call.Query.Has("page") {
				listings++
			}
		}
		if listings < 2 {
			return fmt.Errorf("%d have begun", listings)
		}
		return nil
	})
}

// Event waits for an event about an object whose message contains the text, and returns the message.
func (c *Cluster) Event(t *testing.T, namespace, name, reason, text string) (message string) {
	t.Helper()
	poll.Until(t, fmt.Sprintf("a %s event with %q", reason, text), func() error {
		events, err := c.Client.CoreV1().Events(namespace).List(context.Background(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		if err != nil {
			return err
		}
		var seen []string
		for _, e := range events.Items {
			if message = e.Message; e.Reason == reason && strings.Contains(message, text) {
				return nil
			}
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("there are only:\n%s", strings.Join(seen, "\n"))
	})
	return message
}

// LetMetricsBeRead lets the controller check a scraper's token, which the role of Oracle's controller does not.
func (c *Cluster) LetMetricsBeRead(t *testing.T) {
	t.Helper()
	c.Run(t, "create", "clusterrolebinding", "metrics-"+rand.String(5),
		"--clusterrole=system:auth-delegator", "--serviceaccount=kube-system:"+sandbox.ControllerAccount)
}

// InternetClient is a client on the internet.
func (c *Cluster) InternetClient(t *testing.T) traffic.Client {
	return traffic.From(t, c.Network, traffic.Internet)
}

func (c *Cluster) addNamespace(t *testing.T) string {
	t.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	return namespace.Name
}
