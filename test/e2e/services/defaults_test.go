package services

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

const configMapName = "loadbalancer-config"

func TestDefaults(t *testing.T) {
	t.Parallel()
	runAll(t, []scenario{
		{"configmap-absent-key", absentKey},
		{"configmap-needs-restart", appliesLive},
		{"configmap-bad-json", badJSON},
		{"broken at start", brokenAtStart},
		{"namespace-takes-policy", laterNamespaceLoses},
		{"loadbalancer-class", classOnly},
		{"networkingOption", networkingOption},
	})
}

// setConfigMap takes keys and documents in turn. The ConfigMap goes when the test ends.
func setConfigMap(t *testing.T, a *harness.App, namespace string, pairs ...string) {
	t.Helper()
	configMaps := a.Client.CoreV1().ConfigMaps(namespace)
	m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: configMapName}, Data: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		m.Data[pairs[i]] = pairs[i+1]
	}
	_, err := configMaps.Update(t.Context(), m, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(t.Context(), m, metav1.CreateOptions{})
		t.Cleanup(func() {
			a.Delete()
			require.NoError(t, configMaps.Delete(context.Background(), configMapName, metav1.DeleteOptions{}))
		})
	}
	require.NoError(t, err)
}

func setDefaults(t *testing.T, a *harness.App, document string) {
	t.Helper()
	setConfigMap(t, a, metav1.NamespaceSystem, "loadBalancerOption", document)
}

func awaitAlgorithm(t *testing.T, a *harness.App, want string) {
	t.Helper()
	poll.Until(t, "the algorithm "+want, func() error {
		if pools := a.Cloud.State().Pools; len(pools) != 1 || pools[0].Algorithm != want {
			return fmt.Errorf("the pools are %+v", pools)
		}
		return nil
	})
}

func absentKey(t *testing.T, a *harness.App) {
	setConfigMap(t, a, metav1.NamespaceSystem, "loadBalancerOption", `{"lb-algorithm":"SOURCE_IP"}`)
	a.Expose()
	awaitAlgorithm(t, a, "SOURCE_IP")
	setConfigMap(t, a, metav1.NamespaceSystem, "metadataOption", `{"search-order":"metadataService,configDrive"}`)
	awaitAlgorithm(t, a, "ROUND_ROBIN")
	log, err := a.Controller.Log()
	require.NoError(t, err)
	require.NotContains(t, log, "Option")
	require.NotContains(t, a.Run(t, "get", "events", "-n", metav1.NamespaceSystem), configMapName)
}

func appliesLive(t *testing.T, a *harness.App) {
	a.Expose()
	at := a.Ready(80)
	setDefaults(t, a, `{"lb-algorithm":"LEAST_CONNECTIONS","class":"shared","eip-auto-create-option":{"bandwidth_size":5}}`)
	a.Event("EnsuredLoadBalancer", "algorithm ROUND_ROBIN -> LEAST_CONNECTIONS")
	a.RequireQuiet(t)
	require.Equal(t, at, a.Ready(80), "defaults for creation leave it as it is")
}

func badJSON(t *testing.T, a *harness.App) {
	setDefaults(t, a, `{"lb-algorithm":"LEAST_CONNECTIONS"}`)
	a.Expose()
	a.Ready(80)
	awaitAlgorithm(t, a, "LEAST_CONNECTIONS")
	setDefaults(t, a, "{\n  \"lb-algorithm\": \"SOURCE_IP\"\n  \"keep-eip\": true\n}")
	message := a.Cluster.Event(t, metav1.NamespaceSystem, configMapName, "InvalidDefaults", "line 3, column 3")
	require.Contains(t, message, "the last good values stay in force")
	a.RequireQuiet(t)
	awaitAlgorithm(t, a, "LEAST_CONNECTIONS")
}

func brokenAtStart(t *testing.T, a *harness.App) {
	setDefaults(t, a, `{"lb-algorithm":"LEAST_CONNECTIONS"}`)
	a.Expose()
	a.Ready(80)
	awaitAlgorithm(t, a, "LEAST_CONNECTIONS")
	a.Restart(t, func() { setDefaults(t, a, `{"lb-algorithm":`) })
	a.Event("InvalidDefaults", "existing load balancers keep their settings")
	a.Join(t, sandbox.NodeOptions{Name: "node-4"})
	awaitBackends(t, a, 4)
	awaitAlgorithm(t, a, "LEAST_CONNECTIONS")
	a.Ready(80)

	setDefaults(t, a, `{"lb-algorithm":"SOURCE_IP"}`)
	awaitAlgorithm(t, a, "SOURCE_IP")
}

func laterNamespaceLoses(t *testing.T, a *harness.App) {
	a.Run(t, "create", "namespace", "huawei-cloud-provider")
	a.Expose()
	setDefaults(t, a, `{"lb-algorithm":"LEAST_CONNECTIONS"}`)
	awaitAlgorithm(t, a, "LEAST_CONNECTIONS")
	setConfigMap(t, a, "huawei-cloud-provider", "loadBalancerOption", `{"lb-algorithm":"SOURCE_IP"}`)
	a.Cluster.Event(t, metav1.NamespaceSystem, configMapName, "InvalidDefaults", "huawei-cloud-provider/loadbalancer-config has no effect")
	a.RequireQuiet(t)
	awaitAlgorithm(t, a, "LEAST_CONNECTIONS")
}

// TestDefaultsDeleted has a cluster of its own, since the kept values would outlive it.
func TestDefaultsDeleted(t *testing.T) {
	t.Parallel()
	a := harness.Start(t).App(t)
	a.Run(t, "-n", metav1.NamespaceSystem, "create", "configmap", configMapName, `--from-literal=loadBalancerOption={"keep-eip":true,"lb-algorithm":"SOURCE_IP"}`)
	a.Expose(harness.PublicIP)
	a.Ready(80)
	awaitAlgorithm(t, a, "SOURCE_IP")
	a.Restart(t, func() { a.Run(t, "-n", metav1.NamespaceSystem, "delete", "configmap", configMapName) })
	awaitAlgorithm(t, a, "ROUND_ROBIN")
	a.Cluster.Event(t, metav1.NamespaceSystem, configMapName, "InvalidDefaults", `keep-eip="true"`)
	a.Delete()
	a.Kept = 1
	require.Len(t, a.Cloud.State().EIPs, 1)
}

func classOnly(t *testing.T, a *harness.App) {
	a.Expose(func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("huaweicloud.com/elb") })
	setDefaults(t, a, `{"loadbalancer-class":"anything","lb-algorithm":"SOURCE_IP"}`)
	awaitAlgorithm(t, a, "SOURCE_IP")
	a.Ready(80)
	for name, class := range map[string]*string{"classless": nil, "foreign": new("example.com/other")} {
		a.Expose(func(s *corev1.Service) { s.Name, s.Spec.LoadBalancerClass = name, class })
	}
	a.RequireQuiet(t)
	require.Len(t, a.Cloud.State().LoadBalancers, 1)
	require.NotContains(t, a.Run(t, "get", "-n", a.Namespace, "services", "classless", "foreign", "-o", "yaml"), "LoadBalancerReady")
	a.Run(t, "delete", "-n", a.Namespace, "services", "classless", "foreign")
}

func networkingOption(t *testing.T, a *harness.App) {
	vpc, address := a.Cloud.DefaultVPC().ID, a.Nodes["node-1"].Server.Address.String()
	awaitType := func(want corev1.NodeAddressType) {
		poll.Until(t, "the Node's address to be "+string(want), func() error {
			node, err := a.Client.CoreV1().Nodes().Get(t.Context(), "node-1", metav1.GetOptions{})
			for _, has := range node.Status.Addresses {
				if has == (corev1.NodeAddress{Type: want, Address: address}) {
					return nil
				}
			}
			return fmt.Errorf("it has %v (%w)", node.Status.Addresses, err)
		})
	}
	setConfigMap(t, a, metav1.NamespaceSystem, "networkingOption", fmt.Sprintf(`{"public-network-name":[%q]}`, vpc))
	awaitType(corev1.NodeExternalIP)
	setConfigMap(t, a, metav1.NamespaceSystem, "networkingOption", fmt.Sprintf(`{"internal-network-name":[%q]}`, vpc))
	awaitType(corev1.NodeInternalIP)
}
