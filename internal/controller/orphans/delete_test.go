package orphans

import (
	"context"
	"errors"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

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

func deleteOne(t *testing.T, s *Sweep, o *Orphan) {
	s.Delete(t.Context(), []Orphan{*o}, func(finished *Orphan) { *o = *finished })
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
			s.Locks = reconcile.NewLocks()
			// The last holder of the lock puts a listener on it just after the first plan.
			c.afterPlan = func() { c.shared = joins }
			deleteOne(t, s, find(t, s))
			require.Equal(t, !joins, c.deleted)
		})
	}
}

func TestADeletionOutlastsAPassingFault(t *testing.T) {
	for faults, failure := range map[int]string{attempts - 1: "", attempts: "delete lb-1: the cloud is busy"} {
		withSweep(t, func(t *testing.T, s *Sweep, c *oneBalancer) {
			c.faults = faults
			o := find(t, s)
			deleteOne(t, s, o)
			require.Equal(t, failure, o.Error)
			require.Equal(t, failure == "", c.deleted)
		})
	}
}

func TestARestoreAfterTheSearchStopsTheDeletion(t *testing.T) {
	withSweep(t, func(t *testing.T, s *Sweep, c *oneBalancer) {
		o := find(t, s)
		restore(t, s)
		deleteOne(t, s, o)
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
		deleteOne(t, s, o)
		require.True(t, c.deleted)
	})
}

// sharedObject is a load balancer or NAT gateway with one part of each orphan. Deleting one takes a minute, and needs the lock.
type sharedObject struct {
	deleted  sync.Map
	writing  atomic.Bool
	overlaps atomic.Int32
}

func (c *sharedObject) plan(_ context.Context, o *Orphan, _ time.Time) (*cloud.Plan, error) {
	if _, deleted := c.deleted.Load(o.UID); deleted {
		return &cloud.Plan{}, nil
	}
	return &cloud.Plan{Lock: "shared", Steps: []cloud.Step{{Verb: cloud.Delete, Resource: o.UID, Apply: func(context.Context) error {
		if c.writing.Swap(true) {
			c.overlaps.Add(1)
		}
		time.Sleep(time.Minute)
		c.writing.Store(false)
		c.deleted.Store(o.UID, true)
		return nil
	}}}}, nil
}

func TestOrphansThatShareALockFollowEachOtherWithoutAGap(t *testing.T) {
	// Together, the listeners take longer than the timeout of one.
	for kind, n := range map[string]int{"listener": 15, "DNAT rule": 5} {
		synctest.Test(t, func(t *testing.T) {
			var found []Orphan
			for i := range n {
				part := cloud.OwnedResource{Kind: kind, Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
				found = append(found, Orphan{UID: strconv.Itoa(i), Resources: []cloud.OwnedResource{part}})
			}
			var c sharedObject
			began := time.Now()
			deleter{plan: c.plan, whyWanted: func(*Orphan) string { return "" }}.deleteAll(t.Context(), found, func(*Orphan) {})
			for _, o := range found {
				require.Empty(t, o.Error, kind)
				require.Len(t, o.Done, 1, kind)
			}
			require.Zero(t, c.overlaps.Load(), kind)
			require.Equal(t, time.Duration(n)*time.Minute, time.Since(began), kind)
		})
	}
}

func TestAPanicFailsOnlyItsOrphan(t *testing.T) {
	found := []Orphan{{UID: "odd"}, {UID: "plain"}}
	plan := func(_ context.Context, o *Orphan, _ time.Time) (*cloud.Plan, error) {
		if o.UID == "odd" {
			panic("an odd reply")
		}
		return &cloud.Plan{}, nil
	}
	finished := 0
	ctx := klog.NewContext(t.Context(), klog.Logger{})
	deleter{plan: plan, whyWanted: func(*Orphan) string { return "" }}.deleteAll(ctx, found, func(*Orphan) { finished++ })
	require.Contains(t, found[0].Error, "an odd reply")
	require.Empty(t, found[1].Error)
	require.Equal(t, 2, finished)
}
