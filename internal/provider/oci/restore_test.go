package oci_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
)

// restore replaces a Service with a copy that has another UID, and restarts the controller.
// The rig deletes what the old one had when the test ends.
func restore(r *rig.OCI, old *rig.Service, withStatus bool) *rig.Service {
	old.Forget()
	old.Unsettled = true
	s := r.Service(old.Name)
	copied := old.DeepCopy()
	s.Annotations, s.Spec = copied.Annotations, copied.Spec
	if withStatus {
		s.Status = copied.Status
	}
	r.Restart()
	r.Writes()
	return s
}

func requireWaitsFor(t *testing.T, r *rig.OCI, s *rig.Service, old string) {
	t.Helper()
	status := s.Status.DeepCopy()
	r.Writes()
	messages := rig.Messages(s.Settle())
	require.Empty(t, r.Writes())
	require.Contains(t, messages, string(cloud.ReasonPredecessor))
	require.Equal(t, *status, s.Status)
	requireNotReady(t, s, old)
}

func TestRestoreOverwritesStatus(t *testing.T) {
	for _, withStatus := range []bool{true, false} {
		for _, kind := range []string{"lb", "nlb"} {
			t.Run(fmt.Sprint("status=", withStatus), func(t *testing.T) {
				onOwnAndExisting(t, kind, func(t *testing.T, r *rig.OCI, old *rig.Service) {
					old.Converge()
					s := restore(r, old, withStatus)
					if old.Annotations[existingLBKey] == "" {
						s.Converge()
						requireMoved(t, r, old, s)
						s.Serves(allNodes...)
						return
					}
					requireWaitsFor(t, r, s, "hawser adopt web -n shop --id "+r.Balancer(old).ID)
					s.Delete()
					require.Empty(t, r.Writes(), "deleting the restored Service leaves the old load balancer alone")
					old.Serves(allNodes...)

					s = restore(r, old, withStatus)
					old.Delete()
					old.Forget()
					repair(s)
					s.Converge()
					s.Serves(allNodes...)
				})
			})
		}
	}
}

func TestAServiceRestoredIntoAnotherCluster(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
		old.Annotate(prefixOf(old)+"internal", "true").Converge()
		r.ClusterID = "cluster-2"
		s := restore(r, old, true)
		requireWaitsFor(t, r, s, "cluster-1")

		s.Status = corev1.ServiceStatus{}
		s.Converge()
		require.NotEqual(t, old.Address(), s.Address(), "two clusters may each have a Service of that name")
	})
}

func TestARestoredServiceKnowsABalancerWithoutAMarkByItsAddress(t *testing.T) {
	for name, change := range map[string]string{
		"of Oracle's controller": `{"freeformTags":{}}`,
		"with a free name":       `{"freeformTags":{},"displayName":"shop"}`,
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, old *rig.Service) {
				old.Converge()
				b := r.Balancer(old)
				edit(r, b, http.MethodPut, "", "%s", change)
				s := restore(r, old, true)
				requireWaitsFor(t, r, s, b.ID)
				s.Delete()
				require.Empty(t, r.Writes())
				edit(r, b, http.MethodDelete, "", "")
			})
		})
	}
}

func TestARestoreAfterTheOldBalancerWasDeletedByHandNeedsNoDriftCheck(t *testing.T) {
	r := rig.NewOCI(t)
	old := r.Service("web")
	old.Converge()
	r.ClusterID = "cluster-2"
	s := restore(r, old, true)
	requireWaitsFor(t, r, s, r.Balancer(old).ID)
	edit(r, r.Balancer(old), http.MethodDelete, "", "")
	poll.Until(t, "a load balancer", func() error {
		if len(s.Settle().Addresses) == 0 {
			return fmt.Errorf("the Service says: %s", s.Verdict.Message)
		}
		return nil
	})
}

func ownedResources(t *testing.T, r *rig.OCI, kind string) []cloud.OwnedResource {
	t.Helper()
	all, err := r.Balancers.OwnedResources(t.Context(), r.ClusterID, time.Now())
	require.NoError(t, err)
	return slices.DeleteFunc(all, func(h cloud.OwnedResource) bool { return h.Kind != kind })
}

// planOrphan plans the deletion of what a Service has left, as the sweep does.
func planOrphan(r *rig.OCI, gone *rig.Service) (*cloud.Plan, error) {
	snapshot := gone.Snapshot()
	snapshot.Service, snapshot.Placement = &corev1.Service{}, ""
	snapshot.Release, snapshot.Orphan, snapshot.NotBefore = true, true, time.Now()
	return r.Balancers.Plan(context.Background(), snapshot)
}

func TestTheSweepKnowsTheAddressOfABalancerThatOnlyItsNameMarks(t *testing.T) {
	r := rig.NewOCI(t)
	old := r.Service("web")
	old.Converge()
	edit(r, r.Balancer(old), http.MethodPut, "", `{"freeformTags":{}}`)
	s := restore(r, old, true)
	found := ownedResources(t, r, "load balancer")
	require.Len(t, found, 1, "its rules make it an orphan, whose deletion would take the balancer too")
	require.NotEmpty(t, found[0].NamedBy(s.Service))
	require.Len(t, found[0].Backends, len(allNodes))
}

func TestTheSweepKnowsWhoNamesAListenerOnAnExistingBalancer(t *testing.T) {
	r := rig.NewOCI(t)
	existing := addExistingLB(r, "lb", "terraform")
	old, neighbour := r.Service("web", existingLBKey, existing.ID), r.Service("neighbour", existingLBKey, existing.ID)
	neighbour.Spec.Ports[0].Port = 81
	old.Converge()
	neighbour.Converge()
	s := restore(r, old, false)
	found := slices.DeleteFunc(ownedResources(t, r, "listener"), func(h cloud.OwnedResource) bool { return h.Owner.UID != string(old.UID) })
	require.Len(t, found, 1)
	require.NotEmpty(t, found[0].NamedBy(s.Service))
	require.Empty(t, found[0].NamedBy(neighbour.Service))
	require.Len(t, found[0].Backends, len(allNodes))
}

func TestTheSweepSparesABalancerThatAnotherClusterHasMarkedSince(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.ClusterID = "cluster-2"
	s.Converge()
	r.ClusterID = "cluster-1"
	require.Empty(t, ownedResources(t, r, "security rules"), "they still have the first mark")
	_, err := planOrphan(r, s)
	require.ErrorContains(t, err, "cluster-2")
	r.ClusterID = "cluster-2"
}

func TestUnknownMarkIsNone(t *testing.T) {
	for name, tags := range map[string]func(mark string) string{
		"a later version":          func(string) string { return `{"hawser-v1":"hawser/v2 anything"}` },
		"another kind":             func(string) string { return `{"hawser-v1":"hawser/v1 cluster=cluster-1 uid=a gateway=shop/web"}` },
		"a later tag":              func(string) string { return `{"hawser-v2":"anything"}` },
		"a later tag beside ours":  func(mark string) string { return fmt.Sprintf(`{"hawser-v1":%q,"hawser-v2":"anything"}`, mark) },
		"another kind beside ours": func(mark string) string { return fmt.Sprintf(`{"hawser-v1":%q,"hawser-v1-gateway":"a"}`, mark) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				s.Converge()
				b := r.Balancer(s)
				edit(r, b, http.MethodPut, "", `{"freeformTags":%s}`, tags(b.Tags["hawser-v1"]))
				marked := r.Balancer(s)
				r.Restart()
				r.Writes()
				requireWaitsFor(t, r, s, "later release")
				require.Contains(t, rig.Messages(r.Service("guest", existingLBKey, b.ID).Settle()), "later release")
				require.Empty(t, ownedResources(t, r, "load balancer"))
				require.Empty(t, ownedResources(t, r, "network load balancer"))
				_, err := planOrphan(r, s)
				require.ErrorContains(t, err, "later release")

				s.Status = corev1.ServiceStatus{}
				requireWaitsFor(t, r, s, b.ID)
				s.Delete()
				require.Equal(t, marked.Meta, r.Cloud.State().Balancer(b.ID).Meta)
				r.Kept = 1
			})
		})
	}
}

func TestAGroupWithAnUnknownMarkIsNeitherChangedNorDeleted(t *testing.T) {
	r := rig.NewOCI(t)
	s := inOwnGroup(r, r.Service("web"))
	s.Converge()
	id := r.Balancer(s).NSGIDs[0]
	r.Console(http.MethodPut, "iaas", "/networkSecurityGroups/"+id, `{"freeformTags":{"CreatedBy":"CCM","ServiceUid":%q,"hawser-v2":"anything"}}`, s.UID)
	marked := r.Cloud.State().SecurityGroup(id)
	r.Restart()
	require.Empty(t, ownedResources(t, r, "network security group"))
	require.Contains(t, rig.Messages(r.Service("joiner", groupsKey, id).Settle()), "later release")
	s.Delete()
	require.Equal(t, marked, r.Cloud.State().SecurityGroup(id))
	r.Kept = 1
}

func TestARuleWithAnUnknownMarkIsNotReliedOn(t *testing.T) {
	r := rig.NewOCI(t)
	addRule(r, "balancers",
		`{"protocol":"6","source":"0.0.0.0/0","description":"hawser/v2 anything","tcpOptions":{"destinationPortRange":{"min":80,"max":80}}}`)
	r.Service("web").Converge()
	ingress, _ := rulesIn(r, "balancers")
	require.Equal(t, []string{"6 80 0.0.0.0/0"}, ingress, "the other rule goes with its owner")
}

func TestABackendSetWithAnUnknownMarkKeepsItsBalancer(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	edit(r, r.Balancer(s), http.MethodPost, "/backendSets", `{"name":"hawser-v2_a","policy":"ROUND_ROBIN","healthChecker":{"protocol":"TCP"}}`)
	s.Delete()
	require.Len(t, r.Cloud.Leftovers(), 1)
	require.Equal(t, []string{"hawser-v2_a"}, names(r.Balancer(s).BackendSets))
	r.Kept = 1
}

func TestInitialTagsCannotPassForAMark(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", oracle+"initial-freeform-tags-override", `{"hawser-v2":"yes"}`)
	settlesUnready(t, s, "hawser-v2")
	require.Empty(t, r.Cloud.State().Balancers)
}

func TestTheSweepFindsACertificateLeftOnAnExistingLB(t *testing.T) {
	r, s, _ := shopWithTLS(t)
	s.Annotate(existingLBKey, addExistingLB(r, "lb", "terraform").ID).Converge()
	found := ownedResources(t, r, "certificate")
	require.Len(t, found, 1)
	require.EqualValues(t, s.UID, found[0].Owner.UID)
}

func TestASweepThatIsInterruptedAfterTheBalancerStillFindsItsGroup(t *testing.T) {
	r := rig.NewOCI(t)
	s := inOwnGroup(r, r.Service("web"))
	s.Converge()
	s.Unsettled = true
	plan, err := planOrphan(r, s)
	require.NoError(t, err)
	_, err = plan.Apply(t.Context())
	require.NoError(t, err)
	poll.Until(t, "the balancer to go", func() error {
		if left := r.Cloud.State().Balancers; len(left) > 0 {
			return fmt.Errorf("it is %s", left[0].State)
		}
		return nil
	})
	r.Restart()
	require.Len(t, ownedResources(t, r, "network security group"), 1)
}
