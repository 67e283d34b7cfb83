package view

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// follower watches the objects of one kind that Services name, each by its name. It never lists them, and keeps none
// in memory.
type follower struct {
	ctx     context.Context
	kind    string
	open    watchFunc
	changed func(service types.NamespacedName)

	mu sync.Mutex
	// watches is keyed by Service, then by object.
	watches map[types.NamespacedName]map[string]context.CancelFunc
}

type watchFunc func(ctx context.Context, namespace string, only metav1.ListOptions) (watch.Interface, error)

func newFollower(ctx context.Context, kind string, open watchFunc, changed func(service types.NamespacedName)) *follower {
	return &follower{ctx: ctx, kind: kind, open: open, changed: changed, watches: map[types.NamespacedName]map[string]context.CancelFunc{}}
}

func objectKey(object string, service types.NamespacedName) types.NamespacedName {
	if namespace, name, ok := strings.Cut(object, "/"); ok {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Namespace: service.Namespace, Name: object}
}

func (f *follower) follow(service types.NamespacedName, names []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	watches := f.watches[service]
	for name, cancel := range watches {
		if !slices.Contains(names, name) {
			cancel()
			delete(watches, name)
		}
	}
	if len(names) == 0 {
		delete(f.watches, service)
		return
	}
	if watches == nil {
		watches = map[string]context.CancelFunc{}
		f.watches[service] = watches
	}
	for _, name := range names {
		if watches[name] == nil {
			var ctx context.Context
			ctx, watches[name] = context.WithCancel(f.ctx)
			go f.watch(ctx, service, objectKey(name, service))
		}
	}
}

// watch only triggers syncs. Each new watch begins with a state of the object and has every later one, so no change is missed.
func (f *follower) watch(ctx context.Context, service, object types.NamespacedName) {
	// Without a version, the API server waits for its cache to catch up with etcd. Where etcd reports no progress, that times out.
	only := metav1.ListOptions{ResourceVersion: "0", FieldSelector: fields.OneTermEqualSelector("metadata.name", object.Name).String()}
	// The server ends a sound watch too, after half an hour or more. That must not lengthen the pause.
	pause := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: 8, Cap: time.Minute}.DelayWithReset(clock.RealClock{}, 10*time.Minute)
	_ = pause.Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		w, err := f.open(ctx, object.Namespace, only)
		if apierrors.IsForbidden(err) {
			klog.FromContext(ctx).Info("A "+f.kind+" cannot be watched, so changes to it apply at the next drift check", "name", object)
			return true, nil
		}
		if err == nil {
			defer w.Stop()
			defer context.AfterFunc(ctx, w.Stop)()
			for range w.ResultChan() {
				f.changed(service)
			}
		}
		return false, nil
	})
}
