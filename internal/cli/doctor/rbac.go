package doctor

import (
	"cmp"
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/internal/controller/node/securitygroup"
)

// need is what the controller must be allowed to do to one resource.
type need struct {
	verbs, group, resource, namespace, name string
	// feature is what alone stops without it. It is empty for a right that is essential.
	feature string
}

func needsOf(s Subject) []need {
	const leases = "coordination.k8s.io"
	endpoints := need{verbs: "list watch", group: "discovery.k8s.io", resource: "endpointslices"}
	if s.Traits.EndpointsOptional {
		endpoints.feature = "choosing backends by their pods"
	}
	needs := []need{
		{verbs: "get list watch update patch delete", resource: "nodes"},
		{verbs: "patch", resource: "nodes/status"},
		{verbs: "get list watch", resource: "services"},
		{verbs: "patch", resource: "services/status"},
		endpoints,
		{verbs: "create patch", resource: "events"},
		{verbs: "create", group: leases, resource: "leases", namespace: metav1.NamespaceSystem},
		{verbs: "get update", group: leases, resource: "leases", namespace: metav1.NamespaceSystem, name: mainLease},
		{verbs: "get", group: leases, resource: "leases", namespace: corev1.NamespaceNodeLease, feature: "the check of a Node's Lease before its deletion"},
	}
	if s.Traits.SecondLease {
		needs = append(needs, need{verbs: "get update", group: leases, resource: "leases", namespace: metav1.NamespaceSystem, name: handover.LeaseName})
	}
	if s.SecurityGroup.GroupID != "" {
		needs = append(needs, need{
			verbs: "get update", group: leases, resource: "leases", namespace: metav1.NamespaceSystem, name: securitygroup.LeaseName,
			feature: "the removal of the Nodes' security group",
		})
	}
	if places := s.Defaults.ConfigMaps; len(places) > 0 {
		last := places[len(places)-1]
		needs = append(needs, need{verbs: "list watch", resource: "configmaps", namespace: cmp.Or(s.Defaults.Namespace, last.Namespace), name: last.Name})
	}
	if s.Traits.GatePrefix != "" {
		needs = append(needs, need{verbs: "list watch", resource: "pods", feature: "readiness gates"}, need{verbs: "patch", resource: "pods/status", feature: "readiness gates"})
	}
	return needs
}

// chartSelector selects the pods of the chart.
const chartSelector = "app.kubernetes.io/name=hawser"

// findPod returns a pod that the first matching selector selects, or nil. It asks first whether it may list pods,
// so that a role without that right leaves no refusal in the audit log.
func findPod(ctx context.Context, client kubernetes.Interface, selectors ...string) *corev1.Pod {
	if may, _ := allowed(ctx, client, "", &authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"}); !may {
		return nil
	}
	for _, selector := range selectors {
		pods, err := client.CoreV1().Pods(corev1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err == nil && len(pods.Items) > 0 {
			return &pods.Items[0]
		}
	}
	return nil
}

// ownAccount returns the caller's service account. It is empty for a person, and on a cluster that cannot tell.
func ownAccount(ctx context.Context, client kubernetes.Interface) string {
	self, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	namespace, name, err := serviceaccount.SplitUsername(self.Status.UserInfo.Username)
	if err != nil {
		return ""
	}
	return namespace + "/" + name
}

// checkRights asks about the controller's account. Failing that it asks about the caller, who inside the pod is the controller.
func checkRights(ctx context.Context, s Subject) cloud.Check {
	const name = "RBAC"
	client, account, needs := s.Client, s.Account, needsOf(s)
	given := account != ""
	if !given {
		if pod := findPod(ctx, client, chartSelector, s.Traits.PodSelector); pod != nil {
			account = pod.Namespace + "/" + pod.Spec.ServiceAccountName
		}
	}
	missing, err := missingRights(ctx, client, account, needs)
	if apierrors.IsForbidden(err) && !given {
		account = ""
		missing, err = missingRights(ctx, client, account, needs)
	}
	who := "your own identity (--service-account names another)"
	var surplus []string
	if known := cmp.Or(account, ownAccount(ctx, client)); known != "" && err == nil {
		who = "the service account " + known
		surplus, err = surplusRights(ctx, client, account, surplusOf(s))
	}
	if err != nil {
		return cloud.Skipped.Of(name, "%v", err)
	}
	check := group(name, who, missing)
	if len(missing) == 0 {
		check.Detail += " has the rights that the controller needs"
	}
	if len(surplus) > 0 {
		// This is no warning, since a return to the previous controller needs that controller's role.
		check.Detail += "; not needed: " + strings.Join(surplus, "; ")
		check = check.FixedBy("once you will not go back to the previous controller, take those out of the role, or install the chart")
	}
	return check
}

// review splits the verbs of a need by whether the account may use them.
func review(ctx context.Context, client kubernetes.Interface, account string, n need) (granted, refused []string, _ error) {
	resource, subresource, _ := strings.Cut(n.resource, "/")
	for verb := range strings.FieldsSeq(n.verbs) {
		ok, err := allowed(ctx, client, account, &authorizationv1.ResourceAttributes{
			Verb: verb, Group: n.group, Resource: resource, Subresource: subresource, Namespace: n.namespace, Name: n.name,
		})
		switch {
		case err != nil:
			return nil, nil, err
		case ok:
			granted = append(granted, verb)
		default:
			refused = append(refused, verb)
		}
	}
	return granted, refused, nil
}

func missingRights(ctx context.Context, client kubernetes.Interface, account string, needs []need) (missing []cloud.Check, _ error) {
	for _, n := range needs {
		_, refused, err := review(ctx, client, account, n)
		if err != nil {
			return nil, err
		}
		if len(refused) == 0 {
			continue
		}
		check := cloud.Failed.Of(strings.TrimSpace(n.resource+" "+n.name), "may not %s", strings.Join(refused, ", ")).
			FixedBy("add that to the controller's ClusterRole, as the chart has it")
		if n.feature != "" {
			// That may be a choice.
			check = cloud.Skipped.Of(check.Name, "%s, which switches %s off", check.Detail, n.feature)
		}
		missing = append(missing, check)
	}
	return missing, nil
}

// allowed sends a review, which the API server answers and does not store.
func allowed(ctx context.Context, client kubernetes.Interface, account string, what *authorizationv1.ResourceAttributes) (bool, error) {
	reviews := client.AuthorizationV1()
	if account == "" {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: what},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	namespace, name, _ := strings.Cut(account, "/")
	review, err := reviews.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: what, User: serviceaccount.MakeUsername(namespace, name), Groups: append(serviceaccount.MakeGroupNames(namespace), "system:authenticated"),
	}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
