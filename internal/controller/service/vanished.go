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

// This file handles a Service that goes before its load balancer has, because someone removed its finalizer.
// The clean-up then runs under a key of its own, and holds up no later Service of the same name.

// departure is the end of a Service, as the informer told it.
type departure struct {
	// last is its final version, which no sync may have seen.
	last *corev1.Service
	// deleted is false if the Service was merely missing from a new listing, as after a restore of etcd.
	deleted bool
}

func (c *controller) noteDeparture(service *corev1.Service, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := view.NameOf(service)
	c.departures[k] = append(c.departures[k], departure{service, deleted})
}

// retireDeparted frees a key whose Service has gone, and starts the clean-up after that Service.
func (c *controller) retireDeparted(ctx context.Context, k key) {
	c.mu.Lock()
	t, departures := c.tracked[k], c.departures[k]
	delete(c.departures, k)
	c.mu.Unlock()
	i := slices.IndexFunc(departures, func(d departure) bool { return t != nil && d.last.UID == t.uid })
	if i < 0 {
		return
	}
	c.forget(k)
	c.view.Forget(k)
	if !owes(c.View, t.service) {
		return
	}
	if !departures[i].deleted && ActionOf(c.View, t.service) != Release {
		klog.FromContext(ctx).Info("The Service is missing but was not seen deleted, so its load balancer stays; hawser orphans lists it", "uid", t.uid)
		return
	}
	// It may have been paused, or told to keep its address, just before it went.
	t.catchUp(departures[i].last)
	c.mu.Lock()
	defer c.mu.Unlock()
	// No Service has a slash in its name.
	t.key, t.backOff = key{Namespace: k.Namespace, Name: k.Name + "/" + string(t.uid)}, backOff{}
	c.tracked[t.key] = t
	gone := t.service.DeepCopy()
	gone.DeletionTimestamp = cmp.Or(gone.DeletionTimestamp, new(metav1.Now()))
	c.retiring[t.uid] = gone
	c.queues.Changes.Add(t.key)
}

// spareRestored stops the clean-up after an earlier Service if one arrives with its UID, or with its name and
// its address in the status. Only a restore from a backup does that. The caller holds the mutex.
func (c *controller) spareRestored(service *corev1.Service) {
	delete(c.retiring, service.UID)
	for uid, earlier := range c.retiring {
		sameAddress := func(has corev1.LoadBalancerIngress) bool {
			return slices.ContainsFunc(earlier.Status.LoadBalancer.Ingress, func(had corev1.LoadBalancerIngress) bool { return had.IP == has.IP })
		}
		if view.NameOf(earlier) == view.NameOf(service) && slices.ContainsFunc(service.Status.LoadBalancer.Ingress, sameAddress) {
			delete(c.retiring, uid)
		}
	}
}

func (c *controller) isRetiring(uid string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, retiring := c.retiring[types.UID(uid)]
	return retiring
}

// addRetiring lets a provider see the Services that are being cleaned up after, like any other that is being deleted.
func (c *controller) addRetiring(snapshot *cloud.Snapshot) {
	existing := snapshot.Others
	snapshot.CleaningUp = c.isRetiring
	snapshot.Others = func() []*corev1.Service {
		others := existing()
		c.mu.Lock()
		defer c.mu.Unlock()
		for uid, gone := range c.retiring {
			if uid != snapshot.Service.UID {
				others = append(others, gone)
			}
		}
		return others
	}
}

// cleanUpAfter is the sync of a Service that has gone.
func (c *controller) cleanUpAfter(ctx context.Context, t *tracked) error {
	if c.isRetiring(string(t.uid)) {
		if err := c.release(ctx, t); err != nil {
			return err
		}
	}
	c.forget(t.key)
	c.mu.Lock()
	delete(c.retiring, t.uid)
	c.mu.Unlock()
	// A successor may be waiting for the address.
	c.noteInput(view.NameOf(t.service))
	return nil
}
