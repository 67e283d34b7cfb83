package bench

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	sim "hawser.io/hawser/sandbox/huawei"
)

// addNodes spreads Nodes over the zones, and waits until they are initialised.
func (c *largeCluster) addNodes(n int) {
	zones := c.Cloud.Zones()
	for i := range n {
		server, err := addECS(c.Sandbox, sim.ServerSpec{Name: fmt.Sprintf("machine-%04d", i), Zone: zones[i%len(zones)]})
		require.NoError(c.t, err)
		c.machines = append(c.machines, server)
	}
	inParallel(c.testEnv, c.machines, func(server server) error {
		_, err := c.Client.CoreV1().Nodes().Create(c.t.Context(), nodeOf(server), metav1.CreateOptions{})
		return err
	})
	waiting := c.machines
	c.await("the Nodes", func() error {
		for ; len(waiting) > 0; waiting = waiting[1:] {
			if err := c.verifyNode(waiting[0]); err != nil {
				return err
			}
		}
		return nil
	})
}

// nodeOf is about as large as a real Node, most of which is its list of images.
func nodeOf(server server) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: server.name, Labels: map[string]string{
		corev1.LabelHostname: server.name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
	}}}
	node.Spec.Taints = []corev1.Taint{{Key: cloudproviderapi.TaintExternalCloudProvider, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	node.Status.NodeInfo.SystemUUID = server.id
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: server.name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	for i := range 20 {
		name := fmt.Sprint("images.example/team/app-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{name + ":1.0", fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name)))}, SizeBytes: 1 << 26,
		})
	}
	return node
}

// addServices creates Services with one port, no annotation and three endpoints.
func (c *largeCluster) addServices(n int) {
	c.fleet = serviceNames(n)
	inParallel(c.testEnv, c.fleet, func(name string) error {
		at := slices.Index(c.fleet, name)
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
			AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new(""), Port: new(int32(8080))}},
		}
		for i := range 3 {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
				Addresses: []string{fmt.Sprintf("10.%d.%d.%d", 200+i, at/250, 1+at%250)}, NodeName: &c.machines[(3*at+i)%len(c.machines)].name,
			})
		}
		if _, err := c.Client.DiscoveryV1().EndpointSlices(namespace).Create(c.t.Context(), slice, metav1.CreateOptions{}); err != nil {
			return err
		}
		_, err := c.Client.CoreV1().Services(namespace).Create(c.t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: ports[0]}}},
		}, metav1.CreateOptions{})
		return err
	})
}
