// Package kubelet simulates kubelets. They register Nodes with a real API
// server and run its pods as in-memory servers on the virtual network.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"hawser.io/hawser/sandbox/network"
)

const (
	podWorkers = 8
	nodeIndex  = "node"
)

// Config is what all kubelets of a cluster share.
type Config struct {
	Client  kubernetes.Interface
	Network *network.Network
	// Version is the version that the kubelets report.
	Version string
	// PodRanges give each pod one address per range, unless its node has ranges of its own.
	PodRanges []netip.Prefix
	// LeaseDuration is how long a Node's lease lasts. It is renewed four times as often.
	LeaseDuration time.Duration
	// PowerOn starts whatever else runs on a node, and returns what stops it.
	PowerOn func(name string, addresses []netip.Addr) (powerOff func())
}

// Fleet is all kubelets of a cluster. They share one informer and its workers.
type Fleet struct {
	config     Config
	pods       cache.Indexer
	queue      workqueue.TypedRateLimitingInterface[string]
	startDelay atomic.Int64
	addresses  addressPool

	mu       sync.Mutex
	kubelets map[string]*Kubelet
	running  map[string]*instance
}

// NewFleet registers with the factory's pod informer, which the caller then starts.
func NewFleet(config Config, factory informers.SharedInformerFactory) (*Fleet, error) {
	informer := factory.Core().V1().Pods().Informer()
	f := &Fleet{
		config: config, pods: informer.GetIndexer(),
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second)),
		kubelets: map[string]*Kubelet{}, running: map[string]*instance{},
	}
	enqueue := func(pod any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(pod); err == nil {
			f.queue.Add(key)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, DeleteFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) },
	})
	err = errors.Join(err, informer.AddIndexers(cache.Indexers{nodeIndex: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
	}}))
	if err != nil {
		return nil, fmt.Errorf("watch pods: %w", err)
	}
	return f, nil
}

// SetPodStartDelay sets how long pods that start from here on have an address
// before they listen and are ready.
func (f *Fleet) SetPodStartDelay(delay time.Duration) { f.startDelay.Store(int64(delay)) }

// Run runs pods and renews leases until ctx ends, and then powers every node off.
func (f *Fleet) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range podWorkers {
		workers.Go(func() {
			for f.work(ctx) {
			}
		})
	}
	renewal := time.NewTicker(f.config.LeaseDuration / 4)
	defer renewal.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-renewal.C:
			for _, k := range f.all() {
				k.heartbeat(ctx)
			}
		}
	}
	f.queue.ShutDown()
	workers.Wait()
	for _, k := range f.all() {
		k.powerOff()
	}
}

func (f *Fleet) work(ctx context.Context) bool {
	key, shutdown := f.queue.Get()
	if shutdown {
		return false
	}
	defer f.queue.Done(key)
	err := f.syncPod(ctx, key)
	if err == nil || ctx.Err() != nil {
		f.queue.Forget(key)
		return true
	}
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		klog.ErrorS(err, "The simulated kubelet cannot run a pod", "pod", key)
	}
	f.queue.AddRateLimited(key)
	return true
}

func (f *Fleet) all() []*Kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.kubelets))
}

func (f *Fleet) resync(node string) {
	// The only error is that of an unknown index.
	keys, _ := f.pods.IndexKeys(nodeIndex, node)
	for _, key := range keys {
		f.queue.Add(key)
	}
}
