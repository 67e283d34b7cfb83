// Package orphans finds the cloud resources that a Service, a Node or a whole cluster has left, and deletes them on request.
package orphans

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/reconcile"
)

// Orphan is what is left of one Service.
type Orphan struct {
	Namespace string                `json:"namespace,omitempty"`
	Name      string                `json:"name,omitempty"`
	UID       string                `json:"uid"`
	Resources []cloud.OwnedResource `json:"resources"`
	// KeepReason says why it must not be deleted now.
	KeepReason string `json:"spared,omitempty"`
	// Despite says what would have spared it, had a person not named it.
	Despite string `json:"despite,omitempty"`
	// These give the outcome of deleting it.
	Done  []string `json:"done,omitempty"`
	Error string   `json:"error,omitempty"`
}

func (o *Orphan) String() string {
	return cloud.Owner{UID: o.UID, Namespace: o.Namespace, Name: o.Name}.String()
}

// Has reports whether id is that of one of its resources, or its Service's UID.
func (o *Orphan) Has(id string) bool {
	return id == o.UID || slices.ContainsFunc(o.Resources, func(h cloud.OwnedResource) bool { return h.ID == id })
}

// Rules say what a search spares.
type Rules struct {
	// MinAge spares what was created more recently, and MinOrphaned what this [Sweep] first found unwanted more recently.
	MinAge, MinOrphaned time.Duration
	// UnsureOfCluster is set when the cluster id may be another cluster's than the one that is asked.
	// All is then spared, unless a Service of this cluster has a resource with that id.
	UnsureOfCluster bool
	// IDs, if set, limits the search to the orphans that a person has named. Only UnsureOfCluster still spares those.
	IDs []string
}

// Sweep searches for orphans and deletes them. It is not safe for concurrent use.
type Sweep struct {
	Rules
	View *view.View
	// Servers tells whether an orphan forwards to another cluster.
	Servers *inventory.Inventory
	// Locker is nil for a command.
	Locker *reconcile.Locker

	// unwanted holds, by UID, since when every search has found that nothing wants an orphan.
	unwanted map[string]time.Time
	// idInUse is set if the last search found a Service that has a resource with the cluster's id.
	idInUse bool
}

// Find reads the cloud first, from listings made after notBefore, and the cluster second. A Service
// exists before its resources do, so none can be missed in between.
func (s *Sweep) Find(ctx context.Context, notBefore time.Time) ([]Orphan, error) {
	if explorer, ok := s.View.Balancers.(cloud.ScopeExtender); ok {
		if err := explorer.ExtendScope(ctx, s.View.Services(), notBefore); err != nil {
			return nil, err
		}
	}
	holdings, err := s.View.Balancers.OwnedResources(ctx, s.View.ClusterID, notBefore)
	if err != nil {
		return nil, err
	}
	byUID := byOwner(holdings)
	marked := len(byUID)
	dropOwned(byUID, s.View.Services())
	if len(byUID) == 0 {
		s.unwanted, s.idInUse = nil, marked > 0
		return nil, nil
	}
	// The informer may be behind, so only the API server itself can say that a Service is gone.
	services, err := listServices(ctx, s.View.Client)
	if err != nil {
		return nil, err
	}
	dropOwned(byUID, services)
	s.idInUse = len(byUID) < marked
	var found []Orphan
	for _, uid := range slices.Sorted(maps.Keys(byUID)) {
		if len(s.IDs) == 0 || slices.ContainsFunc(s.IDs, byUID[uid].Has) {
			found = append(found, *byUID[uid])
		}
	}
	if err := s.spare(ctx, found, services, notBefore); err != nil {
		return nil, err
	}
	return found, nil
}

func byOwner(holdings []cloud.OwnedResource) map[string]*Orphan {
	slices.SortFunc(holdings, func(a, b cloud.OwnedResource) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	byUID := map[string]*Orphan{}
	for _, h := range holdings {
		o := cmp.Or(byUID[h.Owner.UID], &Orphan{UID: h.Owner.UID})
		if len(h.Owner.Namespace+h.Owner.Name) > len(o.Namespace+o.Name) {
			o.Namespace, o.Name = h.Owner.Namespace, h.Owner.Name
		}
		o.Resources, byUID[o.UID] = append(o.Resources, h), o
	}
	return byUID
}

func dropOwned(byUID map[string]*Orphan, services []*corev1.Service) {
	for _, service := range services {
		delete(byUID, string(service.UID))
	}
}

func listServices(ctx context.Context, client kubernetes.Interface) (services []*corev1.Service, _ error) {
	list := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Services("").List(ctx, o)
	})
	err := list.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		services = append(services, obj.(*corev1.Service))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing Services: %w", err)
	}
	return services, nil
}
