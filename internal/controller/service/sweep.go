package service

import (
	"context"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/orphans"
)

// sweepEvery is the number of drift checks between two searches for orphans.
const sweepEvery = 10

// sweepOrphans counts orphans, and deletes them if that is switched on, until ctx ends.
func (c *controller) sweepOrphans(ctx context.Context) {
	// The first search waits, so that it competes with no start-up sync.
	_ = wait.PollUntilContextCancel(ctx, sweepEvery*c.DriftPeriod, false, func(ctx context.Context) (done bool, _ error) {
		found, err := orphans.Find(ctx, c.view, time.Now().Add(-c.DriftPeriod), orphans.Rules{MinAge: c.OrphanMinAge})
		if err != nil {
			klog.FromContext(ctx).Info("Cannot look for orphans", "err", err)
			return false, nil
		}
		counts := map[string]float64{}
		for i := range found {
			for _, h := range found[i].Resources {
				counts[h.Kind]++
			}
			if c.DeleteOrphans {
				c.deleteOrphan(ctx, &found[i])
			}
		}
		orphaned.Reset()
		for kind, n := range counts {
			orphaned.WithLabelValues(kind).Set(n)
		}
		return false, nil
	})
}

func (c *controller) deleteOrphan(ctx context.Context, o *orphans.Orphan) {
	c.mu.Lock()
	t := c.tracked[key{Namespace: o.Namespace, Name: o.Name}]
	c.mu.Unlock()
	if t != nil && string(t.uid) == o.UID {
		// A worker is still cleaning up after it, and knows its annotations.
		return
	}
	// No Service has this key.
	holder := key{Name: o.UID}
	defer c.unlock(holder)
	defer func() {
		if cause := recover(); cause != nil {
			klog.FromContext(ctx).Error(nil, "Panic while deleting an orphan", "orphan", o.String(), "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	log := klog.FromContext(ctx).WithValues("orphan", o.String())
	orphans.Delete(cloud.Because(klog.NewContext(ctx, log), "its Service is gone"), c.view, o, func(name string) bool { return c.locks.take(name, holder) })
	if len(o.Done) > 0 || o.Error != "" {
		log.Info("Deleting what a Service left", "done", o.Done, "error", o.Error)
	}
}
