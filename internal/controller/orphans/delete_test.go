package orphans

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/reconcile"
	"hawser.io/hawser/internal/setting"
	"hawser.io/hawser/test/fakecluster"
	"hawser.io/hawser/test/fakecluster/fakeview"
)

// oneBalancer is a cloud with the load balancer of a Service that has gone. It is deleted unless another Service uses it.
type oneBalancer struct {
	cloud.Balancers
	shared, deleted bool
	// faults is how many deletes fail first.
	faults    int
	afterPlan func()
}

func (*oneBalancer) OwnedResources(context.Context, string, time.Time) ([]cloud.OwnedResource, error) {
	return []cloud.OwnedResource{{Owner: cloud.Owner{UID: "old", Namespace: "shop", Name: "web"}, Kind: "load balancer", ID: "lb-1"}}, nil
}

func (c *oneBalancer) Plan(context.Context, *cloud.Snapshot) (*cloud.Plan, error) {
	plan := &cloud.Plan{Lock: "lb-1"}
	if !c.shared && !c.deleted {
		plan.Steps = []cloud.Step{{Verb: cloud.Delete, Resource: "lb-1", Apply: c.remove}}
	}
	if c.afterPlan != nil {
		c.afterPlan()
	}
	return plan, nil
}

func (c *oneBalancer) remove(context.Context) error {
	if c.faults > 0 {
		c.faults--
		return errors.New("the cloud is busy")
	}
	c.deleted = true
	return nil
}

func withSweep(t *testing.T, test func(*testing.T, *Sweep, *oneBalancer)) {
	synctest.Test(t, func(t *testing.T) {
		c := &oneBalancer{}
		options := view.Options{Balancers: c, Traits: cloud.Traits{Settings: &setting.Table{}}, ClusterID: "cluster"}
		v, err := fakeview.ConnectAndStart(t.Context(), fakecluster.New(t), options)
		require.NoError(t, err)
		test(t, &Sweep{View: v}, c)
	})
}

func find(t *testing.T, s *Sweep) *Orphan {
	found, err := s.Find(t.Context(), time.Now())
	require.NoError(t, err)
	require.Len(t, found, 1)
	return &found[0]
}

func restore(t *testing.T, s *Sweep) {
	restored := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "new"}}
	_, err := s.View.Client.CoreV1().Services("shop").Create(t.Context(), restored, metav1.CreateOptions{})
	require.NoError(t, err)
	synctest.Wait()
}

func TestSweepPlansUnlocked(t *testing.T) {
	for _, joins := range []bool{false, true} {
		withSweep(t, func(t *testing.T, s *Sweep, c *oneBalancer) {
			s.Locker = reconcile.NewLocks().NewLocker(func() {})
			// The last holder of the lock puts a listener on it just after the first plan.
			c.afterPlan = func() { c.shared = joins }
			s.Delete(t.Context(), find(t, s))
			require.Equal(t, !joins, c.deleted)
		})
	}
}

func TestADeletionOutlastsAPassingFault(t *testing.T) {
	for faults, failure := range map[int]string{attempts - 1: "", attempts: "delete lb-1: the cloud is busy"} {
		withSweep(t, func(t *testing.T, s *Sweep, c *oneBalancer) {
			c.faults = faults
			o := find(t, s)
			s.Delete(t.Context(), o)
			require.Equal(t, failure, o.Error)
			require.Equal(t, failure == "", c.deleted)
		})
	}
}

func TestARestoreAfterTheSearchStopsTheDeletion(t *testing.T) {
	withSweep(t, func(t *testing.T, s *Sweep, c *oneBalancer) {
		o := find(t, s)
		restore(t, s)
		s.Delete(t.Context(), o)
		require.False(t, c.deleted)
		require.Contains(t, o.KeepReason, "there is a Service shop/web again")
	})
}

func TestAPersonCanDeleteANamesakesOrphanByID(t *testing.T) {
	withSweep(t, func(t *testing.T, s *Sweep, c *oneBalancer) {
		restore(t, s)
		require.Contains(t, find(t, s).KeepReason, "--id old")
		s.IDs = []string{"lb-1"}
		o := find(t, s)
		require.Contains(t, o.Despite, "there is a Service shop/web again")
		s.Delete(t.Context(), o)
		require.True(t, c.deleted)
	})
}
