// Package view watches the cluster and turns it into the snapshots that providers plan from.
package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/defaults"
	"hawser.io/hawser/internal/controller/informer"
	"hawser.io/hawser/internal/controller/readiness"
	"hawser.io/hawser/internal/setting"
)

// ConditionPlaced is the Service condition whose message stores [cloud.Plan.Placement].
const ConditionPlaced = "LoadBalancerPlaced"

// ConditionTracked is the Service condition whose message stores [cloud.Plan.LastSeen].
const ConditionTracked = "LoadBalancerEditsTracked"

// Options says what a View watches.
type Options struct {
	Client kubernetes.Interface
	// Nodes is shared with the framework's controllers. Its owner starts it.
	Nodes cache.SharedIndexInformer
	// Servers tells what the cloud knows of each Node's machine. It may be nil.
	Servers     *inventory.Inventory
	Defaults    *defaults.Watcher
	Balancers   cloud.Balancers
	Traits      cloud.Traits
	ClusterName string
	// ClusterID defaults to the UID of the Service default/kubernetes.
	ClusterID string

	// Recorder is nil for a command, whose View writes nothing and needs no Health or Lease.
	Recorder record.EventRecorder
	Health   *Health
	// Lease is the controller's. It gets the events that are about no Service.
	Lease types.NamespacedName
}

// Handlers are told what needs a sync. They must not block.
type Handlers struct {
	// Service is called when a Service itself is created, edited or deleted.
	Service func(types.NamespacedName)
	// Gone, if set, is called before Service when one is removed. deleted is false if a new listing merely lacks its UID.
	Gone func(service *corev1.Service, deleted bool)
	// Input is called when a Service's pods change.
	Input func(types.NamespacedName)
	// Certificate is called when a Secret or ConfigMap that a Service names changes.
	Certificate func(types.NamespacedName)
	// All is called when an input of every Service changes.
	All func()
}

// View is the cluster as the informers have it.
type View struct {
	Options
	Gates    *readiness.Gates
	services *informer.Informer
	slices   *informer.Informer
	nodes    nodeList
	started  time.Time

	secrets, configMaps *follower
}

// Start returns once everything has been listed, and keeps watching until ctx ends.
func Start(ctx context.Context, o Options, h Handlers) (*View, error) {
	v := &View{
		Options:  o,
		started:  time.Now(),
		services: informer.New(o.Client, o.Client.CoreV1().Services(""), informer.Options{Resource: "services", Example: &corev1.Service{}}),
		slices: informer.New(o.Client, o.Client.DiscoveryV1().EndpointSlices(""), informer.Options{
			Resource: "endpointslices.discovery.k8s.io", Example: &discoveryv1.EndpointSlice{}, Indexers: cache.Indexers{byService: indexSlice},
		}),
		nodes: nodeList{store: o.Nodes.GetStore(), servers: o.Servers, changes: make(chan struct{}, 1), listed: make(chan struct{}, 1)},
	}
	v.secrets, v.configMaps = newFollower(ctx, "Secret", v.watchSecrets, h.Certificate), newFollower(ctx, "ConfigMap", v.watchConfigMaps, h.Certificate)
	var err error
	v.Gates, err = readiness.New(ctx, readiness.Options{
		Client: o.Client, Prefix: o.Traits.GatePrefix, Recorder: o.Recorder, Changed: h.Input, Service: v.Service, Endpoints: v.endpoints,
		WhyUnserved: func(name types.NamespacedName) string { return v.whyUnserved(v.Service(name)) },
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		v.services.SetTransform(stripService), v.slices.SetTransform(stripSlice),
		v.handleServices(h),
		handle(v.slices, sliceDiffers, func(s *discoveryv1.EndpointSlice) { h.Input(serviceOf(s)) }),
		handle(o.Nodes, nodeDiffers, v.nodes.changed),
	); err != nil {
		return nil, fmt.Errorf("watching the cluster: %w", err)
	}
	go v.nodes.announce(ctx, h.All)
	go v.services.RunWithContext(ctx)
	go v.slices.RunWithContext(ctx)
	if o.Recorder != nil {
		go v.watchHealth(ctx, h.All)
	}
	slicesListed := v.slices.HasSynced
	if o.Traits.EndpointsOptional {
		slicesListed = v.slices.Answered
	}
	if err := informer.Await(ctx, v.services.HasSynced, o.Nodes.HasSynced, v.Gates.Answered, slicesListed); err != nil {
		return nil, err
	}
	if o.Recorder != nil {
		go v.Gates.OpenUnserved(ctx)
	}
	v.followServers(ctx)
	o.Defaults.OnChange(func(*setting.Defaults) { h.All() })
	if v.ClusterID == "" {
		apiserver := v.Service(types.NamespacedName{Namespace: corev1.NamespaceDefault, Name: "kubernetes"})
		if apiserver == nil {
			return nil, errors.New("the Service default/kubernetes, whose UID identifies the cluster, does not exist; set --cluster-id")
		}
		v.ClusterID = string(apiserver.UID)
	}
	return v, cloud.CheckClusterID(v.ClusterID)
}

func (v *View) followServers(ctx context.Context) {
	if v.Servers == nil {
		return
	}
	v.Servers.OnListing(v.nodes.noteListing)
	// A listing may have ended before the handler was set.
	v.nodes.noteListing()
	go v.watchStopped(ctx)
	if v.Recorder == nil {
		// In the controller, the Node controller does this.
		v.Servers.SetCluster(v.nodes.list)
	}
}

// handle calls changed for each added or deleted object, and for both versions of one that differs.
func handle[T any](informer cache.SharedIndexInformer, differs func(old, current T) bool, changed func(T)) error {
	notify := func(obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if typed, ok := obj.(T); ok {
			changed(typed)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(old, current any) {
		if differs(old.(T), current.(T)) {
			notify(old)
			notify(current)
		}
	}})
	return err
}

func stripService(obj any) (any, error) {
	if service, ok := obj.(*corev1.Service); ok {
		service.ManagedFields = nil
		delete(service.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	return obj, nil
}

// NameOf returns a Service's key.
func NameOf(service *corev1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
}

// Service returns nil for a Service that does not exist.
func (v *View) Service(name types.NamespacedName) *corev1.Service {
	service, _ := corelisters.NewServiceLister(v.services.GetIndexer()).Services(name.Namespace).Get(name.Name)
	return service
}

// whyUnserved completes "the Service ..." if it gets no load balancer from this controller.
func (v *View) whyUnserved(service *corev1.Service) string {
	current, _ := v.Defaults.Current()
	switch {
	case service == nil:
		return "does not exist"
	case service.DeletionTimestamp != nil:
		return "is being deleted"
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return "has the type " + string(service.Spec.Type)
	case !v.Balancers.Handles(service, current):
		return "is for another controller, by its loadBalancerClass"
	}
	return ""
}

// Services returns every Service of every type.
func (v *View) Services() []*corev1.Service {
	services, _ := corelisters.NewServiceLister(v.services.GetIndexer()).List(labels.Everything())
	return services
}

// Select returns the matching Services in order. An empty namespace or name matches all.
func (v *View) Select(namespace, name string) ([]*corev1.Service, error) {
	services := slices.DeleteFunc(v.Services(), func(s *corev1.Service) bool {
		return namespace != "" && s.Namespace != namespace || name != "" && s.Name != name
	})
	if name != "" && len(services) == 0 {
		return nil, fmt.Errorf("there is no Service %q in namespace %q; give its namespace with -n", name, namespace)
	}
	slices.SortFunc(services, func(a, b *corev1.Service) int { return strings.Compare(NameOf(a).String(), NameOf(b).String()) })
	return services, nil
}

// NodeSet returns the Nodes.
func (v *View) NodeSet() cloud.NodeSet { return v.nodes.get() }

func (v *View) nameOf(uid string) string {
	for _, s := range v.Services() {
		if string(s.UID) == uid {
			return NameOf(s).String()
		}
	}
	return ""
}

// others includes a Service whose type has changed, for as long as its load balancer is being deleted.
func (v *View) others(uid types.UID) []*corev1.Service {
	return slices.DeleteFunc(v.Services(), func(s *corev1.Service) bool {
		return s.UID == uid || s.Spec.Type != corev1.ServiceTypeLoadBalancer && !servicehelpers.HasLBFinalizer(s)
	})
}

// Outline is the part of a snapshot that needs only the Service's name and UID.
func (v *View) Outline(service *corev1.Service) *cloud.Snapshot {
	s := &cloud.Snapshot{
		Owner:       cloud.Owner{Cluster: v.ClusterID, UID: string(service.UID), Namespace: service.Namespace, Name: service.Name},
		ClusterName: v.ClusterName, Service: service, Nodes: v.nodes.get(), NameOf: v.nameOf,
		Others:      func() []*corev1.Service { return v.others(service.UID) },
		NamespaceID: func(ctx context.Context) (cloud.NamespaceID, error) { return v.namespaceID(ctx, service) },
	}
	if v.Servers != nil {
		s.ServerRunsAt = v.Servers.RunsAt
	}
	return s
}

// Contested reports whether a condition of the Service has found a second writer.
func Contested(service *corev1.Service) bool {
	return slices.ContainsFunc(service.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == string(cloud.ReasonSecondWriter) })
}

// Forget ends the watches of Secrets and ConfigMaps for a Service that has gone.
func (v *View) Forget(name types.NamespacedName) {
	v.secrets.follow(name, nil)
	v.configMaps.follow(name, nil)
}

// Snapshot gathers what the provider may know about a Service.
// On an error the snapshot is still returned, and lacks only a Secret or ConfigMap that could not be read.
func (v *View) Snapshot(ctx context.Context, service *corev1.Service, release bool) (*cloud.Snapshot, error) {
	s := v.Outline(service)
	s.Release, s.EndpointsUnknown = release, v.endpointsUnknown()
	if v.Recorder == nil {
		// A command reports on the cloud as it is, and so waits for every listing.
		s.Preview, s.NotBefore = true, v.started
	}
	if placed := meta.FindStatusCondition(service.Status.Conditions, ConditionPlaced); placed != nil {
		s.Placement = placed.Message
	}
	if tracked := meta.FindStatusCondition(service.Status.Conditions, ConditionTracked); tracked != nil {
		s.LastSeen = tracked.Message
	}
	s.Contested = Contested(service)
	s.Defaults, _ = v.Defaults.Current()
	// The endpoints and the watches of Secrets under this name may belong to a new Service.
	if current := v.Service(NameOf(service)); release && current != nil && current.UID != service.UID {
		return s, nil
	}
	if !s.EndpointsUnknown {
		s.Endpoints = v.endpoints(NameOf(service))
	}
	var secrets, configMaps []string
	if !release {
		secrets = v.Balancers.Secrets(service)
	}
	if user, ok := v.Balancers.(cloud.ConfigMapUser); ok && !release {
		configMaps = user.ConfigMaps(service)
	}
	var secretErr, configMapErr error
	s.Secrets, secretErr = v.readSecrets(ctx, NameOf(service), secrets)
	s.ConfigMaps, configMapErr = v.readConfigMaps(ctx, NameOf(service), configMaps)
	return s, errors.Join(secretErr, configMapErr)
}
