package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/test/e2e/harness"
)

var clusterFaults = []fault{
	{"no cluster", func(t *testing.T, a *harness.App) {
		diagnoses(t, a.Cluster, []string{"--kubeconfig", t.TempDir() + "/absent"}, cause{"cluster", "give --kubeconfig"})
	}},
	{"missing RBAC right", func(t *testing.T, a *harness.App) {
		a.Run(t, "create", "clusterrole", "narrow", "--verb=*", "--resource=nodes,nodes/status,services,services/status,events,leases,pods,pods/status,configmaps")
		a.Run(t, "create", "clusterrolebinding", "narrow", "--clusterrole=narrow", "--serviceaccount=kube-system:narrow")
		diagnoses(t, a.Cluster, []string{"--kubeconfig", a.Kubeconfig, "--service-account", "kube-system/narrow"}, cause{"endpointslices", "may not list, watch"})
	}},
	{"kubelet without the flag", func(t *testing.T, a *harness.App) {
		node := a.Join(t, sandbox.NodeOptions{Name: "plain", Kubelet: kubelet.Options{NoExternalProvider: true}})
		defer remove(t, a, node)
		diagnoses(t, a.Cluster, nil, cause{"plain", "without --cloud-provider=external"})
	}},
	{"Node without a server", func(t *testing.T, a *harness.App) {
		node, err := a.AddKubelet(t.Context(), sim.Server{}, kubelet.Options{Name: "elsewhere"})
		require.NoError(t, err)
		defer remove(t, a, node)
		diagnoses(t, a.Cluster, nil, cause{"elsewhere", "no server matches the Node"})
	}},
	{"the controller of k3s", func(t *testing.T, a *harness.App) {
		defer hold(t, a, "k3s-cloud-controller-manager")()
		diagnoses(t, a.Cluster, nil, cause{"rival", "disable-cloud-controller"})
	}},
	{"no controller, and the previous one", func(t *testing.T, a *harness.App) {
		a.Restart(t, func() {
			diagnoses(t, a.Cluster, nil, cause{"leader", "no cloud controller is running"})
			a.Run(t, "-n", metav1.NamespaceSystem, "delete", "lease", "endpoint-slice-listener")
			defer hold(t, a, "endpoint-slice-listener")()
			diagnoses(t, a.Cluster, nil, cause{"rival", "the previous controller on other"})
		})
	}},
	{"broken defaults", func(t *testing.T, a *harness.App) {
		a.Run(t, "-n", "kube-system", "create", "configmap", "loadbalancer-config", "--from-literal=loadBalancerOption={")
		defer a.Run(t, "-n", "kube-system", "delete", "configmap", "loadbalancer-config")
		diagnoses(t, a.Cluster, nil, cause{"setting", "invalid JSON"})
	}},
}

func remove(t *testing.T, a *harness.App, node *sandbox.Node) {
	require.NoError(t, node.Stop(t.Context()))
	a.Run(t, "delete", "node", node.Name())
}

func hold(t *testing.T, a *harness.App, lease string) (release func()) {
	_, err := a.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: lease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("other_1"), LeaseDurationSeconds: new(int32(60)), RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	return func() { a.Run(t, "-n", metav1.NamespaceSystem, "delete", "lease", lease) }
}
