package sandbox_test

import (
	"errors"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/cluster"
	"hawser.io/hawser/sandbox/controlplane"
	"hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/oci"
)

func TestSandbox(t *testing.T) {
	t.Setenv("HUAWEICLOUD_SDK_AK", "inherited")
	s, err := sandbox.Start(t.Context(), sandbox.Options{
		Cloud:   huawei.Options{Profile: huawei.OTC},
		Cluster: cluster.Options{ControlPlane: controlplane.Options{NoControllerManager: true, NoScheduler: true}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Stop()) })

	t.Run("a kubelet takes its identity from its server", func(t *testing.T) { testNodes(t, s) })
	t.Run("the controller has the incumbent's rights and no more", func(t *testing.T) { testRights(t, s) })
	t.Run("the controller gets a clean environment, and its failure is explained", func(t *testing.T) { testLaunch(t, s) })
	t.Run("the TLS proxy leads to the cloud", func(t *testing.T) {
		response, err := (&http.Client{Transport: s.CloudProxy.Transport()}).Get(s.Cloud.Endpoint("ecs") + "/v1/" + s.Cloud.ProjectID() + "/cloudservers/detail")
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusUnauthorized, response.StatusCode)
	})

	require.NoError(t, s.Stop())
	require.NoDirExists(t, s.Dir)
	require.ErrorContains(t, s.Err(), "kube-apiserver ended")
	require.ErrorContains(t, s.Err(), "etcd ended")
}

func TestSandboxOnOCI(t *testing.T) {
	s, err := sandbox.Start(t.Context(), sandbox.Options{
		OCI:     &oci.Options{},
		Cluster: cluster.Options{ControlPlane: controlplane.Options{NoControllerManager: true, NoScheduler: true}},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Stop()) })

	node, err := s.AddNode(t.Context(), sandbox.NodeOptions{Name: "worker", Zone: s.Simulator.Zones()[1]})
	require.NoError(t, err)
	require.Equal(t, "Uocm:SANDBOX-1-AD-2", node.Instance.AvailabilityDomain)
	response, err := s.HTTPClient().Get("http://" + node.Instance.Address.String() + ":10256/healthz")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode, "kube-proxy reports on itself")

	requireRights(t, s, map[string]string{"list secrets": "yes", "watch secrets": "no",
		"list endpointslices": "no", "patch services": "yes", "update services": "no"})
	for _, host := range s.OCI.Hosts() {
		response, err := (&http.Client{Transport: s.CloudProxy.Transport()}).Get("https://" + host)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.NotEmpty(t, response.Header.Get("Opc-Request-Id"), host)
	}
}

func testNodes(t *testing.T, s *sandbox.Sandbox) {
	node, err := s.AddNode(t.Context(), sandbox.NodeOptions{Name: "worker", Kubelet: kubelet.Options{NoExternalProvider: true}})
	require.NoError(t, err)
	registered, err := s.Client.CoreV1().Nodes().Get(t.Context(), "worker", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, node.Server.ID, registered.Status.NodeInfo.SystemUUID)
	require.Equal(t, node.Server.Address.String(), registered.Status.Addresses[0].Address)

	_, err = s.AddKubelet(t.Context(), huawei.Server{}, kubelet.Options{Name: "elsewhere", Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1")}})
	require.NoError(t, err)
	_, err = s.AddNode(t.Context(), sandbox.NodeOptions{Name: "elsewhere"})
	require.ErrorContains(t, err, "is running")
	require.Len(t, s.Cloud.State().Servers, 1)
}

func testRights(t *testing.T, s *sandbox.Sandbox) {
	requireRights(t, s, map[string]string{
		"delete nodes":                     "yes",
		"watch endpointslices":             "yes",
		"update leases":                    "yes",
		"list leases":                      "no",
		"get namespaces":                   "no",
		"create events.v1.events.k8s.io":   "no",
		"patch pods --subresource=status":  "yes",
		"delete services --all-namespaces": "no",
	})
}

func requireRights(t *testing.T, s *sandbox.Sandbox, answers map[string]string) {
	for question, want := range answers {
		// kubectl exits with an error for "no".
		answer, _ := s.Kubectl(t.Context(), append([]string{"--kubeconfig", s.ControllerKubeconfig, "auth", "can-i"}, strings.Fields(question)...)...)
		require.Equal(t, want, strings.TrimSpace(answer), question)
	}
}

func testLaunch(t *testing.T, s *sandbox.Sandbox) {
	binary := filepath.Join(t.TempDir(), "controller")
	require.NoError(t, os.WriteFile(binary, []byte("#!/bin/sh\nexport -p\necho \"$@\"\necho bad luck\nexit 3\n"), 0o700))
	c := s.NewController(sandbox.ControllerOptions{
		Binary: binary, Args: []string{"--v=1"}, Env: []string{"CLUSTER_ID=blue"}, ConfigLines: []string{"[Vpc]", "id=x"},
	})
	err := c.Start(t.Context())
	require.ErrorContains(t, err, "exit status 3")
	require.ErrorContains(t, err, "bad luck")

	log, logErr := c.Log()
	config, configErr := os.ReadFile(c.ConfigFile)
	require.NoError(t, errors.Join(logErr, configErr))
	require.NotContains(t, log, "inherited")
	require.Contains(t, log, s.CloudProxy.ProxyURL())
	require.Contains(t, log, "blue")
	require.Regexp(t, `--use-service-account-credentials=true .* --v=1\n`, log)
	require.Contains(t, string(config), "profile=otc\n[Vpc]\nid=x\n")
}
