package oci

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/kubelet"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/traffic"
)

func TestServices(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OnOCI)
	t.Run("an empty backend set is explained, and a Node without a providerID fills it", func(t *testing.T) { emptyBackendSet(t, c.App(t)) })
	t.Run("a work request that fails is explained and repeated", func(t *testing.T) { failedWork(t, c.App(t)) })
	t.Run("credentials", func(t *testing.T) { sessions(t, c) })
	t.Run("a waiting work request holds no worker", func(t *testing.T) { slowWork(t, c) })
}

// emptyBackendSet is the report oracle/oci-cloud-controller-manager#423, with both of its faults.
func emptyBackendSet(t *testing.T, a *harness.App) {
	const label = corev1.LabelNodeExcludeBalancers
	plain := a.Join(t, sandbox.NodeOptions{Name: "plain", Kubelet: kubelet.Options{NoExternalProvider: true}})
	a.Cluster.Event(t, "default", "plain", "NeverInitialized", "without --cloud-provider=external")
	a.Run(t, "label", "nodes", "--all", label+"=")
	defer a.Run(t, "label", "nodes", "--all", label+"-")
	a.Deploy(1)
	a.Expose(harness.Annotate(lb+"shape", "flexible", lb+"shape-flex-min", "10", lb+"shape-flex-max", "10"))

	require.Contains(t, a.Event("UnAvailableLoadBalancer", "4 of 4 carry the label "+label), "kubectl label node NAME "+label+"-")
	a.Run(t, "wait", "-n", a.Namespace, "service/web", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout=60s")
	address := a.Condition(metav1.ConditionFalse, "UnAvailableLoadBalancer").Status.LoadBalancer.Ingress[0].IP
	made := a.OCI.State().Balancer(address)
	require.Equal(t, []any{"flexible", sim.Bandwidth{Min: 10, Max: 10}, "TCP"}, []any{made.Shape, made.Bandwidth, made.Listeners["TCP-80"].Protocol})
	require.Empty(t, made.BackendSets["TCP-80"].Backends)

	a.Run(t, "label", "node", "plain", label+"-")
	a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(80), a.Pods()...)
	backends := a.OCI.State().Balancer(address).BackendSets["TCP-80"].Backends
	require.Len(t, backends, 1)
	require.Equal(t, plain.Instance.Address, backends[0].Address)
	node := awaitNode(t, a.Cluster, "plain", "to name its compartment", func(n *corev1.Node) bool { return n.Annotations[compartmentKey] != "" })
	require.Empty(t, node.Spec.ProviderID)

	a.Run(t, "label", "nodes", "--all", label+"-")
	poll.Until(t, "every Node to be a backend", func() error {
		if backends = a.OCI.State().Balancer(address).BackendSets["TCP-80"].Backends; len(backends) != 4 {
			return fmt.Errorf("there are %d", len(backends))
		}
		return nil
	})
}

func failedWork(t *testing.T, a *harness.App) {
	a.Deploy(1)
	a.Expose()
	at := a.Ready(80)
	heal := a.OCI.FailWork(sim.WorkFault{Operation: "CreateListener", Message: "the appliance is busy"})
	defer heal()
	a.Edit(harness.Port(corev1.ProtocolTCP, 81))
	a.Event("SyncLoadBalancerFailed", "the appliance is busy")
	a.InternetClient(t).Reaches(traffic.HTTP, at, a.Pods()...)
	heal()
	a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(81), a.Pods()...)
}

// slowWork has more Services wait than the six workers of Oracle's manifest. They never finish, so it runs last.
func slowWork(t *testing.T, c *harness.Cluster) {
	const waiting = 7
	c.OCI.SetWorkTime(time.Hour, 0)
	for i := range waiting {
		name := fmt.Sprint("slow-", i)
		c.Run(t, "create", "service", "loadbalancer", name, "--tcp=80")
		c.Event(t, "default", name, "EnsuringLoadBalancer", "Waiting for the cloud to create load balancer")
	}
	c.OCI.SetWorkTime(0, 0)
	a := c.App(t)
	a.Deploy(1)
	a.Expose()
	a.InternetClient(t).Reaches(traffic.HTTP, a.Ready(80), a.Pods()...)
	require.Len(t, slices.DeleteFunc(c.OCI.State().Balancers, func(b sim.Balancer) bool { return b.State != sim.Creating }), waiting)
}
