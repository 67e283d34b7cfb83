package service

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

// A Service vanishes before its load balancer is deleted if someone removes its finalizer.
// The clean-up then runs under a key of its own, so that it delays no new Service of the same name.

type removal struct {
	// last is the final version, which no sync may have seen.
	last *corev1.Service
	// deleted is false if the Service was merely missing from a new listing, as after a restore of etcd.
	deleted bool
}

func (c *controller) onRemoval(service *corev1.Service, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := view.NameOf(service)
	c.removals[k] = append(c.removals[k], removal{service, deleted})
}

// handleRemoval frees the key of a Service that is gone, and queues the clean-up.
func (c *controller) handleRemoval(ctx context.Context, k key) {
	c.mu.Lock()
	t, removals := c.tracked[k], c.removals[k]
	delete(c.removals, k)
	c.mu.Unlock()
	i := slices.IndexFunc(removals, func(r removal) bool { return t != nil && r.last.UID == t.service.UID })
	if i < 0 {
		return
	}
	c.forget(k)
	c.view.Forget(k)
	if !needsCleanup(c.View, t.service) {
		return
	}
	if !removals[i].deleted && ActionOf(c.View, t.service) != Release {
		klog.FromContext(ctx).Info("The Service is missing but was not seen deleted, so its load balancer stays; hawser orphans lists it", "uid", t.service.UID)
		return
	}
	// It may have been paused, or told to keep its address, just before it went.
	t.update(removals[i].last)
	c.mu.Lock()
	defer c.mu.Unlock()
	// No Service has a slash in its name.
	t.key, t.backOff = key{Namespace: k.Namespace, Name: k.Name + "/" + string(t.service.UID)}, backOff{}
	c.tracked[t.key] = t
	gone := t.service.DeepCopy()
	gone.DeletionTimestamp = cmp.Or(gone.DeletionTimestamp, new(metav1.Now()))
	c.vanished[t.service.UID] = gone
	c.queues.Changes.Add(t.key)
}

// keepIfRestored stops the clean-up of a Service restored from a backup: same UID, or same name and address. The caller
// holds the mutex.
func (c *controller) keepIfRestored(service *corev1.Service) {
	delete(c.vanished, service.UID)
	for uid, earlier := range c.vanished {
		sameAddress := func(has corev1.LoadBalancerIngress) bool {
			return slices.ContainsFunc(earlier.Status.LoadBalancer.Ingress, func(had corev1.LoadBalancerIngress) bool { return had.IP == has.IP })
		}
		if view.NameOf(earlier) == view.NameOf(service) && slices.ContainsFunc(service.Status.LoadBalancer.Ingress, sameAddress) {
			delete(c.vanished, uid)
		}
	}
}

func (c *controller) isVanished(uid string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.vanished[types.UID(uid)] != nil
}

// addVanished shows vanished Services to the provider as if they were still being deleted.
func (c *controller) addVanished(snapshot *cloud.Snapshot) {
	existing := snapshot.Others
	snapshot.CleaningUp = c.isVanished
	snapshot.Others = func() []*corev1.Service {
		others := existing()
		c.mu.Lock()
		defer c.mu.Unlock()
		for uid, gone := range c.vanished {
			if uid != snapshot.Service.UID {
				others = append(others, gone)
			}
		}
		return others
	}
}

// cleanUp is the sync of a vanished Service.
func (c *controller) cleanUp(ctx context.Context, t *tracked) error {
	if c.isVanished(string(t.service.UID)) {
		if err := c.release(ctx, t); err != nil {
			return err
		}
	}
	c.forget(t.key)
	c.mu.Lock()
	delete(c.vanished, t.service.UID)
	c.mu.Unlock()
	// A new Service of that name may be waiting for the address.
	c.onInput(view.NameOf(t.service))
	return nil
}
