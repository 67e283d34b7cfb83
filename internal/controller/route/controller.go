// Package route keeps a cloud route to each Node's pod CIDRs, and sets NetworkUnavailable to match. It replaces the
// framework's route controller, which taints every Node without a route, even one outside the cloud or one whose route
// an outage hides.
package route

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/process/panics"
)

const (
	// debounce lets Nodes that join together share a pass.
	debounce = 500 * time.Millisecond
	// trickleDebounce follows a write for a few Nodes, so that Nodes which trickle in share their updates of a table.
	trickleDebounce = 2 * time.Second
	// manyNodes are worth a pass of their own. Their ports are updated while further Nodes join.
	manyNodes = 20
)

// Options is what the controller needs. [Preview] needs neither Client, Period nor Recorder.
type Options struct {
	Client kubernetes.Interface
	// Nodes is started by the caller.
	Nodes   cache.SharedIndexInformer
	Cloud   cloud.Routes
	Outside func(cloud.Node) bool
	Ranges  cloud.PodRanges
	// Period is the longest pause between two passes.
	Period   time.Duration
	Recorder record.EventRecorder
}

type controller struct {
	Options
	changed node.Trigger
	// waiting counts the changes of initialised Nodes since the last pass began.
	waiting atomic.Int64
	// These describe the last pass: it was for many Nodes, it had steps, and steps were left after it.
	many, wrote, failed bool
	warned              node.Dedup
	// cleared holds the Nodes outside the cloud whose condition has been cleared.
	cleared sets.Set[string]
}

// Run keeps the routes until ctx ends.
func Run(ctx context.Context, o Options) error {
	c := &controller{Options: o, changed: make(node.Trigger, 1), warned: node.NewDedup()}
	if _, err := o.Nodes.AddEventHandler(c.changed.Handler(c.noteChange)); err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	cache.WaitForCacheSync(ctx.Done(), o.Nodes.HasSynced)
	for ctx.Err() == nil {
		err := panics.Catch(ctx, func() error { return c.pass(ctx) })
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot keep the pod routes")
		}
		c.pause(ctx)
	}
	return nil
}

func (c *controller) noteChange(old, current *corev1.Node) bool {
	changed := differs(old, current)
	if changed && !cloud.Uninitialized(current) {
		c.waiting.Add(1)
	}
	return changed
}

func differs(old, current *corev1.Node) bool {
	a, b := cloud.NodeOf(old), cloud.NodeOf(current)
	return old.UID != current.UID || !slices.Equal(old.Spec.PodCIDRs, current.Spec.PodCIDRs) ||
		a.ProviderID != b.ProviderID || a.SystemUUID != b.SystemUUID ||
		a.Uninitialized != b.Uninitialized || a.Unmanaged() != b.Unmanaged()
}

// pause ends early when Nodes have changed. After a write that failed it lasts the whole period,
// so that one which keeps failing is not tried more often.
func (c *controller) pause(ctx context.Context) {
	due := time.After(c.Period)
	var settled <-chan time.Time
	for {
		select {
		case <-c.changed:
			switch {
			case c.failed:
			case c.waiting.Load() >= manyNodes:
				return
			case c.wrote && !c.many:
				settled = time.After(trickleDebounce)
			default:
				settled = time.After(debounce)
			}
		case <-settled:
			return
		case <-due:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (c *controller) pass(ctx context.Context) error {
	c.many = c.waiting.Swap(0) >= manyNodes
	listed := node.List(c.Nodes.GetStore())
	nodes, outside := c.splitOutside(listed)
	c.clearOutside(ctx, outside)
	plan, err := c.plan(ctx, nodes)
	if len(plan.Steps) > 0 && node.AnyLeft(c.Nodes.GetStore(), listed) {
		nodes, _ = c.splitOutside(node.List(c.Nodes.GetStore()))
		plan, err = c.plan(ctx, nodes)
	}
	c.wrote = len(plan.Steps) > 0
	c.failed = c.wrote
	if c.wrote {
		failed, cleanup := plan.Apply(ctx)
		plan, err = c.plan(ctx, nodes)
		c.failed = err != nil || len(plan.Steps) > 0
		addFailures(plan, failed, cleanup)
	}
	if ctx.Err() == nil {
		c.report(ctx, nodes, plan)
	}
	return err
}

func addFailures(plan *cloud.RoutePlan, failed map[string]error, cleanup error) {
	for name, err := range failed {
		status := plan.Nodes[name]
		status.Problems = append(status.Problems, cloud.Blocker(cloud.ReasonRouteFailed, "%s", cloud.Describe(err)))
	}
	if cleanup != nil {
		plan.Problems = append(plan.Problems, cloud.Warning(cloud.ReasonRouteNotDeleted, "%s", cloud.Describe(cleanup)))
	}
}
