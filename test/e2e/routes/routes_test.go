// Package routes tests pod routes end to end.
package routes

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/sandbox/kubelet"
	"hawser.io/hawser/sandbox/workload"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestPodsTalkAcrossNodesAndOnlyOwnRoutesGo(t *testing.T) {
	c := harness.Start(t, func(o *harness.Options) {
		o.Controller.Args = append(o.Controller.Args, "--cluster-cidr=172.20.0.0/16,fd00:20::/48", "--route-reconciliation-period=200ms")
		o.Controller.ConfigLines = []string{"[Routes]", "enabled = true"}
	})
	const foreign = "172.20.9.0/24"
	require.NoError(t, c.Cloud.Console(http.MethodPut, "vpc", "/v1/{p}/routetables/"+c.Cloud.RouteTables()[0].ID, fmt.Sprintf(
		`{"routetable":{"routes":{"add":[{"type":"ecs","destination":%q,"nexthop":%q}]}}}`, foreign, c.Nodes["node-1"].Server.ID), nil))

	allow := c.Cloud.Deny("ShowRouteTable")
	a, b := join(t, c, "a", "172.20.0.0/24", "fd00:20::/64"), join(t, c, "b", "172.20.1.0/24", "fd00:20:0:1::/64")
	podA, podB := runPod(t, c, a), runPod(t, c, b)
	c.Event(t, "", "b", "FailedToCreateRoute", "allow the IAM action vpc:routeTables:get")
	require.Error(t, ask(t, c, podA[0], podB[0], "b"))
	allow()
	for family := range podA {
		poll.Until(t, "an answer from the other node", func() error { return ask(t, c, podA[family], podB[family], "b") })
		require.NoError(t, ask(t, c, podB[family], podA[family], "a"))
	}
	c.Run(t, "wait", "node/a", "node/b", "--for=condition=NetworkUnavailable=false")
	uid := c.Run(t, "get", "service", "kubernetes", "-n", "default", "-o", "jsonpath={.metadata.uid}")
	require.Contains(t, c.Cloud.RouteTables()[0].Routes, sim.Route{
		Type: "ecs", Destination: netip.MustParsePrefix("172.20.0.0/24"), NextHop: a.Server.ID,
		Description: "hawser/v1 cluster=" + uid + " node=a pair=" + a.Server.NICs[0].ID,
	})
	c.Cloud.ResetCalls()
	poll.Until(t, "three more passes", func() error {
		if reads := slices.DeleteFunc(c.Cloud.Calls(), func(call sim.Call) bool { return call.Operation != "ShowRouteTable" }); len(reads) < 3 {
			return fmt.Errorf("%d have begun", len(reads))
		}
		return nil
	})
	require.Empty(t, c.Cloud.Writes())

	late := join(t, c, "late", foreign)
	c.Event(t, "", "late", "FailedToCreateRoute", "is not this cluster's, so it is left alone")
	for _, node := range []*sandbox.Node{late, b} {
		require.NoError(t, node.Stop(t.Context()))
		c.Run(t, "delete", "node", node.Name())
	}
	poll.Until(t, "the deleted Node's routes to go", func() error {
		var left []string
		for _, route := range c.Cloud.RouteTables()[0].Routes {
			left = append(left, route.Destination.String())
		}
		if slices.Sort(left); !slices.Equal(left, []string{"172.20.0.0/24", foreign, "fd00:20::/64"}) {
			return fmt.Errorf("the table has %v", left)
		}
		return nil
	})
}

func TestRoutesWithoutAClusterCIDREndInOneLine(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cloud.conf")
	config := "[Global]\nregion=sandbox-1\ncloud=huaweicloud.test\naccess-key=AK\nsecret-key=SK\n[Routes]\nenabled=true\n"
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	for value, want := range map[string]string{"": "needs --cluster-cidr", "pods": `--cluster-cidr="pods" is not valid`} {
		cmd := exec.CommandContext(t.Context(), harness.Binary, "--cloud-provider=huaweicloud", "--cloud-config="+file, "--cluster-cidr="+value)
		cmd.Env = []string{}
		output, _ := cmd.CombinedOutput()
		require.Equal(t, 1, cmd.ProcessState.ExitCode())
		require.Contains(t, string(output), want)
		require.Equal(t, 1, strings.Count(string(output), "\n"), string(output))
	}
}

func join(t *testing.T, c *harness.Cluster, name string, podCIDRs ...string) *sandbox.Node {
	var options kubelet.Options
	for _, cidr := range podCIDRs {
		options.PodRanges = append(options.PodRanges, netip.MustParsePrefix(cidr))
	}
	node, err := c.AddNode(t.Context(), sandbox.NodeOptions{Name: name, Server: sim.ServerSpec{IPv6: true}, Kubelet: options})
	require.NoError(t, err)
	return node
}

// runPod returns the pod's IPv4 and IPv6 address.
func runPod(t *testing.T, c *harness.Cluster, node *sandbox.Node) (addresses [2]sim.PodAddress) {
	pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: node.Name()}, Spec: corev1.PodSpec{
		NodeName: node.Name(), Containers: []corev1.Container{{Name: "web", Image: "web", Ports: []corev1.ContainerPort{{ContainerPort: 8080}}}},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	c.Run(t, "wait", "-n", metav1.NamespaceDefault, "pod/"+node.Name(), "--for=condition=Ready")
	pod, err := pods.Get(t.Context(), node.Name(), metav1.GetOptions{})
	require.NoError(t, err)
	require.Len(t, pod.Status.PodIPs, len(addresses))
	for i, ip := range pod.Status.PodIPs {
		addresses[i] = sim.PodAddress{ServerID: node.Server.ID, Address: netip.MustParseAddr(ip.IP)}
	}
	return addresses
}

// ask succeeds if a pod on the named node answers, and saw the asking pod's own address.
func ask(t *testing.T, c *harness.Cluster, from, to sim.PodAddress, node string) error {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.Cloud.DialPodToPod(ctx, from, to, 8080)
	}}}
	response, err := client.Get("http://pod.test/")
	if err != nil {
		return err
	}
	require.Equal(t, node, response.Header.Get(workload.NodeHeader))
	require.Equal(t, from.Address.String(), response.Header.Get(workload.ClientHeader))
	return response.Body.Close()
}
