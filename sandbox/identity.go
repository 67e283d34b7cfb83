package sandbox

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The controller's identity, as in the manifests of either cloud's incumbent.
const (
	// ControllerAccount is a ServiceAccount in kube-system.
	ControllerAccount = "cloud-controller-manager"
	// ControllerRole is the name of its ClusterRole.
	ControllerRole = "system:cloud-controller-manager"
)

const tokenLifetime = 365 * 24 * time.Hour

const (
	read   = "get list watch "
	change = "update patch "
)

func allow(verbs, group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: resources}
}

func (s *Sandbox) createControllerIdentity(ctx context.Context) error {
	failed := func(err error) error { return fmt.Errorf("create the controller's identity: %w", err) }
	role, incumbent := metav1.ObjectMeta{Name: ControllerRole}, s.vendor.incumbent()
	rbac, accounts := s.Client.RbacV1(), s.Client.CoreV1().ServiceAccounts(metav1.NamespaceSystem)
	if _, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: role, Rules: incumbent.rules}, metav1.CreateOptions{}); err != nil {
		return failed(err)
	}
	if _, err := rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: incumbent.binding},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: ControllerRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: ControllerAccount}},
	}, metav1.CreateOptions{}); err != nil {
		return failed(err)
	}
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: ControllerAccount}}, metav1.CreateOptions{}); err != nil {
		return failed(err)
	}
	token, err := accounts.CreateToken(ctx, ControllerAccount, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To(int64(tokenLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return failed(err)
	}
	s.controllerToken = token.Status.Token
	s.ControllerKubeconfig = filepath.Join(s.Dir, "controller.kubeconfig")
	return s.WriteKubeconfig(s.ControllerKubeconfig, token.Status.Token)
}
