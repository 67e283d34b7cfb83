package doctor

import (
	"cmp"
	"context"
	"strings"

	authn "k8s.io/api/authentication/v1"
	authz "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/parallel"
)

type right struct {
	verbs, group, resource, namespace, name string
	// feature names what an optional right is for. It is empty for an essential one.
	feature string
}

func leaseRight(verbs, name, feature string) right {
	return right{verbs, "coordination.k8s.io", "leases", metav1.NamespaceSystem, name, feature}
}

func neededRights(o Options) []right {
	endpoints := right{verbs: "list watch", group: "discovery.k8s.io", resource: "endpointslices"}
	if o.Traits.EndpointsOptional {
		endpoints.feature = "choosing backends by their pods"
	}
	needs := []right{
		{verbs: "get list watch update patch delete", resource: "nodes"},
		{verbs: "patch", resource: "nodes/status"},
		{verbs: "get list watch", resource: "services"},
		{verbs: "patch", resource: "services/status"},
		endpoints,
		{verbs: "create patch", resource: "events"},
		leaseRight("create", "", ""),
		leaseRight("get update", mainLease, ""),
		{
			verbs: "get", group: "coordination.k8s.io", resource: "leases", namespace: corev1.NamespaceNodeLease,
			feature: "the check of a Node's Lease before its deletion",
		},
	}
	if o.Traits.SecondLease {
		needs = append(needs, leaseRight("get update", handover.LeaseName, ""))
	}
	if o.SecurityGroup.GroupID != "" {
		needs = append(needs, leaseRight("get update", securitygroup.LeaseName, "the removal of the Nodes' security group"))
	}
	if places := o.Defaults.ConfigMaps; len(places) > 0 {
		last := places[len(places)-1]
		needs = append(needs, right{verbs: "list watch", resource: "configmaps", namespace: cmp.Or(o.Defaults.Namespace, last.Namespace), name: last.Name})
	}
	if o.Traits.KeepsAddresses {
		needs = append(needs, right{verbs: "get", resource: "configmaps", name: view.RootCAConfigMap, feature: "the reuse of kept addresses"})
	}
	if o.Traits.GatePrefix != "" {
		needs = append(needs,
			right{verbs: "list watch", resource: "pods", feature: "readiness gates"},
			right{verbs: "patch", resource: "pods/status", feature: "readiness gates"})
	}
	return needs
}

// unneededRights lists cluster-wide rights that Hawser never uses, and that the previous controllers' roles grant or
// that would let a stolen token take over the cluster.
func unneededRights(o Options) []right {
	const write = "create update patch delete"
	unneeded := []right{
		{verbs: "list " + write, resource: "secrets"},
		{verbs: write, resource: "configmaps"},
		{verbs: write, resource: "services"},
		{verbs: write, resource: "endpoints"},
		{verbs: write, resource: "pods"},
		{verbs: "create", resource: "nodes"},
		{verbs: "update patch delete", resource: "serviceaccounts"},
		{verbs: write, resource: "persistentvolumes"},
		{verbs: write, group: "networking.k8s.io", resource: "ingresses"},
		{verbs: write, group: "apiextensions.k8s.io", resource: "customresourcedefinitions"},
		{verbs: write, group: "coordination.k8s.io", resource: "leases"},
		{verbs: "get", resource: "secrets", feature: "certificates from the Secrets of every namespace"},
		{verbs: "create", resource: "serviceaccounts/token", feature: "--use-service-account-credentials"},
	}
	// Without a cloud-config the provider is unknown, and may be one that has readiness gates.
	if o.Diagnoser != nil && o.Traits.GatePrefix == "" {
		unneeded = append(unneeded, right{verbs: "update patch", resource: "pods/status"})
	}
	return unneeded
}

// ownAccount returns the caller's service account, or "" for a person or if the cluster cannot tell.
func ownAccount(ctx context.Context, client kubernetes.Interface) string {
	self, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authn.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	namespace, name, err := serviceaccount.SplitUsername(self.Status.UserInfo.Username)
	if err != nil {
		return ""
	}
	return namespace + "/" + name
}

// checkRights reviews the controller's account, or failing that the caller, who inside the pod is the controller.
func checkRights(ctx context.Context, o Options, finder *podFinder) cloud.Check {
	const name = "RBAC"
	r := reviewer{o.Client, o.Account}
	if o.Account == "" {
		if pods, _ := finder.ofController(ctx); len(pods) > 0 {
			r.account = pods[0].Namespace + "/" + pods[0].Spec.ServiceAccountName
		}
	}
	missing, err := r.missing(ctx, neededRights(o))
	if apierrors.IsForbidden(err) && o.Account == "" {
		r.account = ""
		missing, err = r.missing(ctx, neededRights(o))
	}
	who := "your own identity (--service-account names another)"
	var unneeded []string
	if known := cmp.Or(r.account, ownAccount(ctx, o.Client)); known != "" && err == nil {
		who = "the service account " + known
		unneeded, err = r.held(ctx, unneededRights(o))
	}
	if err != nil {
		return cloud.Skipped.Of(name, "%v", err)
	}
	check := group(name, who, missing)
	if len(missing) == 0 {
		check.Detail += " has the rights that the controller needs"
	}
	if len(unneeded) > 0 {
		// Not a warning, since a rollback needs the previous controller's role.
		check.Detail += "; not needed: " + strings.Join(unneeded, "; ")
		check = check.FixedBy("once you will not go back to the previous controller, take those out of the role, or install the chart")
	}
	return check
}

// reviewer asks the API server what a service account may do, or the caller if account is empty. A review is not stored.
type reviewer struct {
	client  kubernetes.Interface
	account string
}

func (r reviewer) missing(ctx context.Context, rights []right) (checks []cloud.Check, _ error) {
	verbs, err := parallel.Map(ctx, rights, func(needed right) (string, error) { return r.verbsWhere(ctx, needed, false) })
	if err != nil {
		return nil, err
	}
	for i, needed := range rights {
		name := strings.TrimSpace(needed.resource + " " + needed.name)
		switch refused := verbs[i]; {
		case refused == "":
		case needed.feature != "":
			// The operator may want the feature off.
			checks = append(checks, cloud.Skipped.Of(name, "may not %s, which switches %s off", refused, needed.feature))
		default:
			checks = append(checks, cloud.Failed.Of(name, "may not %s", refused).FixedBy("add that to the controller's ClusterRole, as the chart has it"))
		}
	}
	return checks, nil
}

func (r reviewer) held(ctx context.Context, rights []right) (descriptions []string, _ error) {
	verbs, err := parallel.Map(ctx, rights, func(unneeded right) (string, error) { return r.verbsWhere(ctx, unneeded, true) })
	if err != nil {
		return nil, err
	}
	for i, unneeded := range rights {
		switch granted := verbs[i]; {
		case granted == "":
		case unneeded.feature != "":
			descriptions = append(descriptions, granted+" "+unneeded.resource+" (except for "+unneeded.feature+")")
		default:
			descriptions = append(descriptions, granted+" "+unneeded.resource)
		}
	}
	return descriptions, nil
}

// verbsWhere lists the verbs for which the review's answer equals allowed.
func (r reviewer) verbsWhere(ctx context.Context, of right, allowed bool) (string, error) {
	resource, subresource, _ := strings.Cut(of.resource, "/")
	var verbs []string
	for verb := range strings.FieldsSeq(of.verbs) {
		ok, err := r.allowed(ctx, &authz.ResourceAttributes{
			Verb: verb, Group: of.group, Resource: resource, Subresource: subresource, Namespace: of.namespace, Name: of.name,
		})
		if err != nil {
			return "", err
		}
		if ok == allowed {
			verbs = append(verbs, verb)
		}
	}
	return strings.Join(verbs, ", "), nil
}

func (r reviewer) allowed(ctx context.Context, what *authz.ResourceAttributes) (bool, error) {
	reviews := r.client.AuthorizationV1()
	if r.account == "" {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authz.SelfSubjectAccessReview{
			Spec: authz.SelfSubjectAccessReviewSpec{ResourceAttributes: what},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	namespace, name, _ := strings.Cut(r.account, "/")
	review, err := reviews.SubjectAccessReviews().Create(ctx, &authz.SubjectAccessReview{Spec: authz.SubjectAccessReviewSpec{
		ResourceAttributes: what, User: serviceaccount.MakeUsername(namespace, name),
		Groups: append(serviceaccount.MakeGroupNames(namespace), "system:authenticated"),
	}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
