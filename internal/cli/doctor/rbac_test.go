package doctor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authz "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/fakecluster"
)

func TestMissingAndUnneededRightsAreNamed(t *testing.T) {
	client := fakecluster.New(t)
	client.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authz.SubjectAccessReview)
		require.Equal(t, "system:serviceaccount:kube-system:hawser", review.Spec.User)
		what := review.Spec.ResourceAttributes
		review.Status.Allowed = what.Name != mainLease && what.Namespace != "kube-node-lease" && !strings.HasPrefix(what.Resource, "pod")
		return true, review, nil
	})
	o := Options{Client: client, Account: "kube-system/hawser"}
	check := checkRights(t.Context(), o, newPodFinder(o))
	require.Equal(t, []cloud.Check{
		cloud.Failed.Of("leases "+mainLease, "may not get, update").FixedBy("add that to the controller's ClusterRole, as the chart has it"),
		cloud.Skipped.Of("leases", "may not get, which switches the check of a Node's Lease before its deletion off"),
	}, check.Checks)
	require.Contains(t, check.Detail, "the service account kube-system/hawser; not needed: list, create, update, patch, delete secrets; ")
	require.Contains(t, check.Detail, "; create serviceaccounts/token (except for --use-service-account-credentials)")
	require.NotContains(t, check.Detail, "pods")
}

func TestTheRightOfReadinessGatesIsUnneededOnlyOnAKnownCloud(t *testing.T) {
	gates := right{verbs: "update patch", resource: "pods/status"}
	known := struct{ cloud.Diagnoser }{}
	require.NotContains(t, unneededRights(Options{}), gates)
	require.Contains(t, unneededRights(Options{Diagnoser: known}), gates)
}
