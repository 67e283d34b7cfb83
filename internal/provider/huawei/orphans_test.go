package huawei_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
)

// sweep deletes what a Service left, knowing nothing of it but its mark.
func sweep(t *testing.T, r *rig.Rig, s *rig.Service) *cloud.Plan {
	t.Helper()
	plan, err := trySweep(t, r, s)
	require.NoError(t, err)
	return plan
}

func trySweep(t *testing.T, r *rig.Rig, s *rig.Service) (*cloud.Plan, error) {
	t.Helper()
	r.Restart()
	snapshot := s.Snapshot()
	snapshot.Release, snapshot.Orphan, snapshot.Service = true, true, &corev1.Service{}
	plan, err := r.Balancers.Plan(t.Context(), snapshot)
	require.NoError(t, err)
	_, err = plan.Apply(t.Context())
	s.MarkDeleted()
	return plan, err
}

func TestOwnedResourcesAreThisClustersAlone(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		r.Service("web", newEIP, rig.PublicIP, corev1.AnnotationLoadBalancerSourceRangesKey, officeRange).Converge()
		addEIP(r)
		owned, err := r.Balancers.OwnedResources(t.Context(), r.ClusterID, time.Now())
		require.NoError(t, err)
		var kinds []string
		for _, h := range owned {
			kinds = append(kinds, h.Kind)
			require.True(t, h.Kind == "pool" || time.Since(h.Created) < time.Hour, "%s has its age", h.Kind)
		}
		require.ElementsMatch(t, []string{"load balancer", "listener", "pool", "IP group", "EIP"}, kinds)
		owned, err = r.Balancers.OwnedResources(t.Context(), "cluster-2", time.Time{})
		require.NoError(t, err)
		require.Empty(t, owned)
	})
}

func TestARequestToKeepOutlivesItsService(t *testing.T) {
	for name, c := range map[string]struct {
		edit []string
		kept int
	}{
		"none":                 {nil, 0},
		"keep-eip":             {[]string{"elb.keep-eip", "true"}, 1},
		"misspelt":             {[]string{"elb.keep-eip", "ture"}, 1},
		"beside a bad setting": {[]string{"elb.instance-reclaim-policy", "retain", "elb.lb-algorithm", "FASTEST"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			s := r.Service("web", newEIP, rig.PublicIP)
			s.Converge()
			s.Annotate(c.edit...).Settle()
			sweep(t, r, s)
			require.Len(t, r.Cloud.Leftovers(), c.kept)
			r.Kept = c.kept
		})
	}
}

func TestTheSweepSparesAnEIPWithoutItsLoadBalancer(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	s.Converge()
	r.Console(http.MethodDelete, elbPath+"loadbalancers/"+s.Balancer().ID+"/force-elb", "", "")
	require.Contains(t, rig.Messages(sweep(t, r, s)), "release it in the console")
	require.Len(t, r.Cloud.State().EIPs, 1)
}

func TestARestoredServiceDoesNotChangeItsAddressUnasked(t *testing.T) {
	r := rig.New(t)
	old := r.Service("web", newEIP, rig.PublicIP)
	old.Converge()
	s := restore(r, old, true)
	s.Converge()
	require.Equal(t, old.Status, s.Status)
}
