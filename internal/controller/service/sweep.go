package service

import (
	"context"
	"slices"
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
		View: c.view, Servers: c.Servers, Locks: c.locks,
		Rules: orphans.Rules{MinOrphaned: c.OrphanMinAge, UnsureOfCluster: c.ClusterIDGiven},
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
	if c.DeleteOrphans {
		c.deleteOrphans(ctx, sweep, found)
	}
	return nil
}

func (c *controller) deleteOrphans(ctx context.Context, sweep *orphans.Sweep, found []orphans.Orphan) {
	// A vanished Service is left to its worker, which knows the annotations.
	found = slices.DeleteFunc(found, func(o orphans.Orphan) bool { return c.isVanished(o.UID) })
	logOutcome := func(o *orphans.Orphan) {
		log := klog.FromContext(ctx).WithValues("orphan", o.String())
		switch {
		case len(o.Done) > 0 || o.Error != "":
			log.Info("Deleting what a Service left", "done", o.Done, "error", o.Error)
		case o.KeepReason != "":
			log.Info("Sparing what a Service left", "reason", o.KeepReason)
		}
	}
	for i := range found {
		if found[i].KeepReason != "" {
			logOutcome(&found[i])
		}
	}
	sweep.Delete(cloud.WithReason(ctx, "its Service is gone"), found, logOutcome)
}
