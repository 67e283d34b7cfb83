// Package oci tests end to end what only Oracle Cloud has, under the role and flags of Oracle's controller.
package oci

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// The prefixes of Oracle's annotations.
const (
	lb     = "service.beta.kubernetes.io/oci-load-balancer-"
	oracle = "oci.oraclecloud.com/"
)

func awaitNode(t *testing.T, c *harness.Cluster, name, what string, check func(*corev1.Node) bool) (node *corev1.Node) {
	t.Helper()
	poll.Until(t, "the Node "+name+" "+what, func() (err error) {
		if node, err = c.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{}); err == nil && !check(node) {
			return fmt.Errorf("it has %+v, %v and %v", node.Spec, node.Labels, node.Annotations)
		}
		return err
	})
	return node
}
