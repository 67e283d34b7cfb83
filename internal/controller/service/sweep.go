package service

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/orphans"
	"hawser.io/hawser/internal/process/panics"
)

// sweepEvery is the number of drift checks between two searches for orphans.
const sweepEvery = 10

func (c *controller) sweepOrphans(ctx context.Context) {
	sweep := &orphans.Sweep{
		View: c.view, Servers: c.Servers,
		Rules: orphans.Rules{MinOrphaned: c.OrphanMinAge, UnsureOfCluster: c.ClusterIDGiven},
		// The sweep polls for a lock.
		Locker: c.locks.NewLocker(func() {}),
	}
	// The first search waits, so that it competes with no start-up sync.
	_ = wait.PollUntilContextCancel(ctx, sweepEvery*c.DriftPeriod, false, func(ctx context.Context) (done bool, _ error) {
		if err := panics.Catch(ctx, func() error { return c.sweepOnce(ctx, sweep) }); err != nil {
			klog.FromContext(ctx).Info("Cannot look for orphans", "err", err)
		}
		return false, nil
	})
}

func (c *controller) sweepOnce(ctx context.Context, sweep *orphans.Sweep) error {
	found, err := sweep.Find(ctx, time.Now().Add(-c.DriftPeriod))
	if err != nil {
		return err
	}
	orphaned.Reset()
	for _, o := range found {
		for _, h := range o.Resources {
			orphaned.WithLabelValues(h.Kind).Inc()
		}
	}
	for i := range found {
		// A vanished Service is left to its worker, which knows the annotations.
		if c.DeleteOrphans && !c.isVanished(found[i].UID) {
			c.deleteOrphan(ctx, sweep, &found[i])
		}
	}
	return nil
}

func (c *controller) deleteOrphan(ctx context.Context, sweep *orphans.Sweep, o *orphans.Orphan) {
	log := klog.FromContext(ctx).WithValues("orphan", o.String())
	ctx = cloud.WithReason(klog.NewContext(ctx, log), "its Service is gone")
	if err := panics.Catch(ctx, func() error { sweep.Delete(ctx, o); return nil }); err != nil {
		o.Error = err.Error()
	}
	switch {
	case len(o.Done) > 0 || o.Error != "":
		log.Info("Deleting what a Service left", "done", o.Done, "error", o.Error)
	case o.KeepReason != "":
		log.Info("Sparing what a Service left", "reason", o.KeepReason)
	}
}
