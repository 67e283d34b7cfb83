// Package membership keeps every Node's server in a group of the cloud, such as a security group,
// for as long as the Node exists.
package membership

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/panics"
)

const (
	workers  = 8
	byServer = "membership"
	// detachRetries spans about an hour, after which a deleted Node is forgotten.
	detachRetries = 20
)

// Group is a provider's side of the controller. Both calls may be repeated.
type Group interface {
	Attach(ctx context.Context, node cloud.Node) error
	// Detach succeeds if the server is gone.
	Detach(ctx context.Context, node cloud.Node) error
}

// controller queues servers, not Nodes, so that a server that registers under another name keeps the
// group when its old Node is deleted.
type controller struct {
	group    Group
	nodes    cache.Indexer
	recorder record.EventRecorder
	queue    workqueue.TypedRateLimitingInterface[string]
	// deleted holds the last state of each deleted Node, by server, until it is detached.
	deleted sync.Map
}

// Start serves Nodes in the background until ctx ends. The caller starts the informer.
func Start(ctx context.Context, nodes cache.SharedIndexInformer, group Group, recorder record.EventRecorder) error {
	c := &controller{
		group: group, nodes: nodes.GetIndexer(), recorder: recorder,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, 5*time.Minute),
			workqueue.TypedRateLimitingQueueConfig[string]{Name: "membership"}),
	}
	context.AfterFunc(ctx, c.queue.ShutDown)
	err := nodes.AddIndexers(cache.Indexers{byServer: func(obj any) ([]string, error) { return []string{serverOf(obj)}, nil }})
	if err != nil {
		return fmt.Errorf("indexing Nodes: %w", err)
	}
	_, err = nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { c.queue.Add(serverOf(obj)) },
		UpdateFunc: c.updated,
		DeleteFunc: c.removed,
	})
	if err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	for range workers {
		go func() {
			for c.next(ctx) {
				continue
			}
		}()
	}
	return nil
}

// serverOf is empty until the Node is initialised, since its server is a guess before that.
func serverOf(obj any) string {
	node, ok := obj.(*corev1.Node)
	if !ok || node.Spec.ProviderID == "" && cloud.Uninitialized(node) {
		return ""
	}
	return cmp.Or(node.Spec.ProviderID, node.Name)
}

func (c *controller) updated(old, current any) {
	before, after := old.(*corev1.Node), current.(*corev1.Node)
	// A watch that was interrupted shows a Node that was replaced as an update.
	if before.UID != after.UID && after.Spec.ProviderID != "" && before.Spec.ProviderID != "" {
		c.removed(before)
	}
	if before.UID != after.UID || serverOf(before) != serverOf(after) {
		c.queue.Add(serverOf(after))
	}
}

func (c *controller) removed(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	if server := serverOf(obj); server != "" {
		c.deleted.Store(server, obj)
		c.queue.Forget(server)
		c.queue.Add(server)
	}
}

func (c *controller) next(ctx context.Context) bool {
	server, stopped := c.queue.Get()
	if stopped {
		return false
	}
	defer c.queue.Done(server)
	if server == "" {
		return true
	}
	if c.sync(ctx, server) {
		c.queue.Forget(server)
	} else {
		c.queue.AddRateLimited(server)
	}
	return true
}

// sync reports whether the server needs no further try.
func (c *controller) sync(ctx context.Context, server string) (finished bool) {
	last, wasDeleted := c.deleted.Load(server)
	// The only error is an unknown index.
	live, _ := c.nodes.ByIndex(byServer, server)
	switch {
	case len(live) > 0:
		finished = c.try(cloud.Because(ctx, "every Node's server is to have the group"), live[0].(*corev1.Node), c.group.Attach)
	case wasDeleted:
		finished = c.try(cloud.Because(ctx, "the Node is gone"), last.(*corev1.Node), c.group.Detach) || c.queue.NumRequeues(server) >= detachRetries
	default:
		return true
	}
	if finished && wasDeleted {
		c.deleted.CompareAndDelete(server, last)
	}
	return finished
}

func (c *controller) try(ctx context.Context, node *corev1.Node, change func(context.Context, cloud.Node) error) bool {
	err := panics.Catch(ctx, func() error { return change(ctx, cloud.NodeOf(node)) })
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot change the security groups of a Node's server", "node", klog.KObj(node))
		c.recorder.Event(node, corev1.EventTypeWarning, string(cloud.ReasonSecurityGroupFailed), cloud.Describe(err))
	}
	return err == nil
}
