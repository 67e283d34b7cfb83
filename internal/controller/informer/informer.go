// Package informer builds informers that can say why they are stuck. Those of client-go retry a refused request for
// ever, and do not report recovery.
package informer

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Source is the typed client of one resource, whose lists have type L.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Options says what an Informer holds.
type Options struct {
	// Resource names the resource in error messages.
	Resource      string
	Example       runtime.Object
	FieldSelector string
	Indexers      cache.Indexers
}

// Informer is a shared informer that remembers how its last requests ended.
type Informer struct {
	cache.SharedIndexInformer
	resource string

	mu                sync.Mutex
	listErr, watchErr error
}

// New returns an Informer that does not run yet. source belongs to client.
func New[L runtime.Object](client kubernetes.Interface, source Source[L], o Options) *Informer {
	i := &Informer{resource: o.Resource}
	requests := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = o.FieldSelector
			list, err := source.List(ctx, options)
			i.listed(ctx, err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = o.FieldSelector
			events, err := source.Watch(ctx, options)
			i.watched(err)
			return events, err
		},
	}
	indexed := cache.SharedIndexInformerOptions{Indexers: o.Indexers}
	i.SharedIndexInformer = cache.NewSharedIndexInformerWithOptions(cache.ToListWatcherWithWatchListSemantics(requests, client), o.Example, indexed)
	utilruntime.Must(i.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		// A missing permission is logged once, not at every retry.
		if !apierrors.IsForbidden(err) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
		}
	}))
	return i
}

func (i *Informer) listed(ctx context.Context, err error) {
	if apierrors.IsResourceExpired(err) {
		// The informer lists again at once, from a newer version.
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if apierrors.IsForbidden(err) && i.listErr == nil {
		klog.FromContext(ctx).Info("A listing is forbidden, and will be retried", "resource", i.resource)
	}
	i.listErr = i.explain("list", err)
}

// watched records only Forbidden. After any other failure, the next listing shows whether it lasts.
func (i *Informer) watched(err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case err == nil:
		// A watch can deliver the listing too.
		i.listErr, i.watchErr = nil, nil
	case apierrors.IsForbidden(err):
		i.watchErr = i.explain("watch", err)
	}
}

func (i *Informer) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("this account may not %s %s; grant it list and watch on them (%w)", verb, i.resource, err)
	}
	return fmt.Errorf("listing %s: %w", i.resource, err)
}

// Err says why the store is not kept up to date. It is nil again once a retry has worked.
func (i *Informer) Err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return cmp.Or(i.listErr, i.watchErr)
}

func (i *Informer) forbidden() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return apierrors.IsForbidden(i.listErr)
}

// Tried reports whether the first listing has arrived or failed. A refused watch does not count, since client-go tries one before it lists.
func (i *Informer) Tried() bool {
	if i.HasSynced() {
		return true
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.listErr != nil
}

// Answered reports whether the first listing has arrived or was forbidden. Wait for this if the resource is optional.
func (i *Informer) Answered() bool { return i.HasSynced() || i.forbidden() }

// Usable reports whether the store has synced and listing is not forbidden.
func (i *Informer) Usable() bool { return i.HasSynced() && !i.forbidden() }
