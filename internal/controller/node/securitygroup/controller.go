package securitygroup

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/node"
	"hawser.io/hawser/internal/process/panics"
)

const (
	// batchSize bounds the changes of one pass, so that none rests on a stale view of the Nodes.
	batchSize = 64
	// minPause lets Nodes that join together share a pass.
	minPause              = 250 * time.Millisecond
	firstRetry, lastRetry = time.Second, 5 * time.Minute
)

// controller compares all Nodes with the cloud in each pass. One goroutine runs it.
type controller struct {
	Options
	nodes          cache.Store
	changed        node.Trigger
	lastDriftCheck time.Time
	retries        map[retryKey]retry
}

type retryKey struct {
	attachment
	attach bool
}

type retry struct {
	wait time.Duration
	at   time.Time
}

// Start serves Nodes in the background until ctx ends. The caller starts the informer.
func Start(ctx context.Context, nodes cache.SharedIndexInformer, o Options) error {
	if o.Groups == nil {
		return nil
	}
	c := &controller{Options: o, nodes: nodes.GetStore(), changed: make(node.Trigger, 1)}
	// The handler ignores the Nodes of the first list.
	c.changed.Wake()
	handler, err := nodes.AddEventHandler(c.changed.Handler(func(old, current *corev1.Node) bool {
		return !reflect.DeepEqual(cloud.NodeOf(old), cloud.NodeOf(current))
	}))
	if err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	// A listing of the servers may show a new interface.
	o.Servers.OnListing(c.changed.Wake)
	go func() {
		// Before the Nodes are listed, every one of them would seem deleted.
		if cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced) {
			c.run(ctx)
		}
		_ = nodes.RemoveEventHandler(handler)
	}()
	return nil
}

// run returns when ctx ends, or when no group is configured and none is left to detach.
func (c *controller) run(ctx context.Context) {
	var backoff time.Duration
	for {
		if time.Since(c.lastDriftCheck) >= c.Period {
			c.lastDriftCheck = time.Now()
		}
		finished := false
		err := panics.Catch(ctx, func() (err error) {
			finished, err = c.pass(ctx)
			return err
		})
		if finished || ctx.Err() != nil {
			return
		}
		pause := minPause
		if err == nil {
			backoff = 0
		} else {
			klog.FromContext(ctx).Error(err, "Cannot check the security group of the Nodes' servers")
			backoff = min(max(2*backoff, firstRetry), c.Period)
			pause = backoff
			c.changed.Wake()
		}
		if !c.sleep(ctx, pause) {
			return
		}
	}
}

// sleep waits at least the given time, and then until there is work. It returns false once ctx has ended.
func (c *controller) sleep(ctx context.Context, least time.Duration) bool {
	select {
	case <-time.After(least):
	case <-ctx.Done():
		return false
	}
	next := c.lastDriftCheck.Add(c.Period)
	for _, r := range c.retries {
		if r.at.Before(next) {
			next = r.at
		}
	}
	select {
	case <-c.changed:
	case <-time.After(time.Until(next)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (c *controller) pass(ctx context.Context) (finished bool, _ error) {
	r, err := readRecord(ctx, c.Client)
	if err != nil {
		return false, err
	}
	if c.GroupID == "" && len(r.entries) == 0 {
		return true, nil
	}
	nodes := node.List(c.nodes)
	p, err := c.plan(ctx, node.ToCloud(nodes), r, c.lastDriftCheck)
	if len(p.changes) > 0 && node.AnyLeft(c.nodes, nodes) {
		p, err = c.plan(ctx, node.ToCloud(node.List(c.nodes)), r, c.lastDriftCheck)
	}
	if err != nil {
		return false, err
	}
	if p.unlisted != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(p.unlisted, "Cannot tell whether a server has lost the Nodes' security group")
	}
	attempts := c.due(p.changes)
	err = c.apply(ctx, attempts, r)
	for _, a := range attempts {
		if ctx.Err() == nil && (a.written || a.err != nil) {
			c.report(ctx, a)
		}
	}
	if len(attempts) > 0 {
		// More changes may be due, and an old group may have waited for these.
		c.changed.Wake()
	}
	return false, err
}

// due returns the changes to try now, and forgets the failures of changes that are no longer needed.
func (c *controller) due(changes []Change) (attempts []*attempt) {
	retries := map[retryKey]retry{}
	for _, change := range changes {
		if change.waits {
			continue
		}
		key := retryKey{change.attachment(), change.Attach}
		r, failed := c.retries[key]
		if failed {
			retries[key] = r
		}
		if len(attempts) < batchSize && !time.Now().Before(r.at) {
			attempts = append(attempts, &attempt{Change: change})
		}
	}
	c.retries = retries
	return attempts
}

// report sets the time of the next try, and puts an event on the Node.
func (c *controller) report(ctx context.Context, a *attempt) {
	key := retryKey{a.attachment(), a.Attach}
	// A removal is planned again for as long as the record has the attachment.
	if a.err == nil && (a.Attach || a.unrecorded == nil) {
		delete(c.retries, key)
	} else {
		wait := min(max(2*c.retries[key].wait, firstRetry), lastRetry)
		c.retries[key] = retry{wait: wait, at: time.Now().Add(wait)}
	}
	what := fmt.Sprintf("security group %s, the cloud-config's [Vpc] security-group-id, to interface %s of server %s", a.Group, a.NIC, a.Server)
	verb := "attach"
	if !a.Attach {
		verb = "detach"
		what = fmt.Sprintf("security group %s from interface %s (%s)", a.Group, a.NIC, a.Reason)
	}
	// The Node may be gone. kubectl then still finds its events by its name.
	ref := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: a.Node}
	if obj, exists, _ := c.nodes.GetByKey(a.Node); exists {
		ref.UID = obj.(*corev1.Node).UID
	}
	event := func(kind string, reason cloud.Reason, format string, args ...any) {
		c.Recorder.Eventf(ref, kind, string(reason), format, args...)
	}
	switch {
	case errors.Is(a.err, errNoInterface), a.err == nil && a.alreadyDone:
	case a.err != nil:
		klog.FromContext(ctx).Error(a.err, "Cannot change the security groups of a Node's server", "node", a.Node, "interface", a.NIC)
		event(corev1.EventTypeWarning, cloud.ReasonSecurityGroupFailed, "Cannot %s %s: %s", verb, what, cloud.Describe(a.err))
	case a.Attach && a.unrecorded != nil:
		event(corev1.EventTypeWarning, cloud.ReasonSecurityGroupFailed, "Attached %s, but it will stay when the Node is deleted: %v", what, a.unrecorded)
	case a.repair:
		event(corev1.EventTypeWarning, cloud.ReasonDriftRepaired, "Attached %s, which lacked it", what)
	case a.Attach:
		event(corev1.EventTypeNormal, cloud.ReasonSecurityGroupAttached, "Attached %s", what)
	default:
		event(corev1.EventTypeNormal, cloud.ReasonSecurityGroupDetached, "Detached %s", what)
	}
}
