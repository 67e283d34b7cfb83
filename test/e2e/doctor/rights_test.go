package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
)

// withoutRight restarts the controller with a role that lacks a resource, until the result is called.
func withoutRight(t *testing.T, c *harness.Cluster, resource string) (grant func()) {
	roles := c.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), sandbox.ControllerRole, metav1.GetOptions{})
	require.NoError(t, err)
	setRules := func(rules []rbacv1.PolicyRule) {
		role.Rules = rules
		role, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	whole := role.DeepCopy().Rules
	var narrow []rbacv1.PolicyRule
	for _, rule := range role.Rules {
		rule.Resources = slices.DeleteFunc(rule.Resources, func(r string) bool { return r == resource })
		if len(rule.Resources) > 0 {
			narrow = append(narrow, rule)
		}
	}
	c.Restart(t, func() { setRules(narrow) })
	c.Event(t, metav1.NamespaceSystem, "cloud-controller-manager", "PermissionMissing", "may not list "+resource)
	return func() { setRules(whole) }
}

// TestRights runs under the previous controller's role and flags, as after a swap of the image.
func TestRights(t *testing.T) {
	t.Parallel()
	c := harness.Start(t)
	t.Run("surplus-rights", func(t *testing.T) {
		_, err := c.Controller.Get(t.Context(), "/debug/pprof/heap")
		require.ErrorContains(t, err, "404")
		output, _ := c.Hawser(t, "doctor")
		require.Regexp(t, `not needed: .*list.* secrets; `, output)
	})
	t.Run("stuck-but-healthy", func(t *testing.T) {
		for _, resource := range []string{"endpointslices", "nodes"} {
			t.Run(resource, func(t *testing.T) { stuckWithout(t, c.App(t), resource) })
		}
	})
	t.Run("defaults-forbidden", func(t *testing.T) {
		a := c.App(t)
		a.Run(t, "-n", metav1.NamespaceSystem, "create", "configmap", "loadbalancer-config", `--from-literal=loadBalancerOption={"lb-algorithm":"SOURCE_IP"}`)
		// The framework does not start without this other ConfigMap.
		a.Run(t, "-n", metav1.NamespaceSystem, "create", "rolebinding", "reader",
			"--role=extension-apiserver-authentication-reader", "--serviceaccount=kube-system:"+sandbox.ControllerAccount)
		grant := withoutRight(t, c, "configmaps")
		a.Expose()
		a.Event("InvalidDefaults", "may not list configmaps")
		output, code := c.Hawser(t, "doctor")
		require.Equal(t, 2, code)
		require.Regexp(t, `FAILED +defaults: .*may not list configmaps`, output)
		require.Empty(t, a.Cloud.State().LoadBalancers)
		grant()
		a.Ready(80)
		require.Equal(t, "SOURCE_IP", a.Cloud.State().Pools[0].Algorithm)
	})
}

func stuckWithout(t *testing.T, a *harness.App, resource string) {
	grant := withoutRight(t, a.Cluster, resource)
	a.Expose()
	a.Event("PermissionMissing", "may not list "+resource)
	log, err := a.Controller.Log()
	require.NoError(t, err)
	require.Contains(t, log, "may not list "+resource)
	poll.Until(t, "/healthz to fail", func() error {
		if body, err := a.Controller.Get(t.Context(), "/healthz"); err == nil || !strings.Contains(err.Error(), "500") {
			return fmt.Errorf("it answers %q: %w", body, err)
		}
		return nil
	})
	_, err = a.Controller.Get(t.Context(), "/healthz?exclude=service-lb-controller")
	require.NoError(t, err, "the liveness probe passes")

	grant()
	a.Ready(80)
	poll.Until(t, "/healthz to pass", func() error {
		_, err := a.Controller.Get(t.Context(), "/healthz")
		return err
	})
}
