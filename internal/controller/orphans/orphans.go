// Package orphans finds the cloud resources that a Service, a Node or a whole cluster has left, and deletes them on request.
package orphans

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// Despite is the KeepReason that --id overrode.
	Despite string `json:"despite,omitempty"`
	// Done and Error are the outcome of deleting it.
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

// Rules say which orphans are kept.
type Rules struct {
	// MinAge counts from a resource's creation, and MinOrphaned from when this [Sweep] first found it unwanted.
	MinAge, MinOrphaned time.Duration
	// UnsureOfCluster is set if the id may be another cluster's. Everything is then kept, unless a Service here owns a resource with that id.
	UnsureOfCluster bool
	// IDs, if set, limits the search to these orphans and overrides every rule but UnsureOfCluster.
	IDs []string
}

// Sweep searches for orphans and deletes them. It is not safe for concurrent use.
type Sweep struct {
	Rules
	View *view.View
	// Servers tells whether an orphan forwards to another cluster.
	Servers *inventory.Inventory
	// Locks is nil for a command.
	Locks *reconcile.Locks

	// unwanted holds, by UID, since when each orphan has been unwanted without a break.
	unwanted map[string]time.Time
	// idInUse is set if the last search found a Service that has a resource with the cluster's id.
	idInUse bool
}

// Find reads the cloud first, from listings made after notBefore, and the cluster second. A Service
// exists before its resources do, so none can be missed in between.
func (s *Sweep) Find(ctx context.Context, notBefore time.Time) ([]Orphan, error) {
	if extender, ok := s.View.Balancers.(cloud.ScopeExtender); ok {
		if err := extender.ExtendScope(ctx, s.View.Services(), notBefore); err != nil {
			return nil, err
		}
	}
	owned, err := s.View.Balancers.OwnedResources(ctx, s.View.ClusterID, notBefore)
	if err != nil {
		return nil, err
	}
	found := groupByOwner(owned)
	owners := len(found)
	found = withoutOwned(found, s.View.Services())
	if len(found) == 0 {
		s.unwanted, s.idInUse = nil, owners > 0
		return nil, nil
	}
	// The informer may be behind, so only the API server itself can say that a Service is gone.
	services, err := listServices(ctx, s.View.Client)
	if err != nil {
		return nil, err
	}
	found = withoutOwned(found, services)
	s.idInUse = len(found) < owners
	found = slices.DeleteFunc(found, func(o Orphan) bool { return len(s.IDs) > 0 && !slices.ContainsFunc(s.IDs, o.Has) })
	if err := s.setKeepReasons(ctx, found, services, notBefore); err != nil {
		return nil, err
	}
	return found, nil
}

func groupByOwner(owned []cloud.OwnedResource) (found []Orphan) {
	slices.SortFunc(owned, func(a, b cloud.OwnedResource) int {
		return cmp.Or(cmp.Compare(a.Owner.UID, b.Owner.UID), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	for i, h := range owned {
		if i == 0 || h.Owner.UID != owned[i-1].Owner.UID {
			found = append(found, Orphan{UID: h.Owner.UID})
		}
		o := &found[len(found)-1]
		// Some marks have no room for the whole name.
		if len(h.Owner.Namespace+h.Owner.Name) > len(o.Namespace+o.Name) {
			o.Namespace, o.Name = h.Owner.Namespace, h.Owner.Name
		}
		o.Resources = append(o.Resources, h)
	}
	return found
}

func withoutOwned(found []Orphan, services []*corev1.Service) []Orphan {
	uids := sets.New[string]()
	for _, service := range services {
		uids.Insert(string(service.UID))
	}
	return slices.DeleteFunc(found, func(o Orphan) bool { return uids.Has(o.UID) })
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
