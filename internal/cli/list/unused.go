package list

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

// State says why a resource serves no Service.
type State string

const (
	// Kept outlives its Service on request.
	Kept State = "kept"
	// Orphaned has the mark of a Service that is gone.
	Orphaned State = "orphaned"
	// Spare has the mark of a Service that exists, and does not use it.
	Spare State = "spare"
)

// Unused is a load balancer or public address that serves no Service, and is still billed.
type Unused struct {
	State State `json:"state"`
	// Namespace and Name are its Service's, where the cloud still tells.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	cloud.Frontend
}

func (o Options) unused(ctx context.Context, found resources, listed []Service) []Unused {
	// The Services are read after the cloud. One exists before its resources do, so a new one's are never called orphans.
	services := map[string]*corev1.Service{}
	for _, s := range o.View.Services() {
		services[string(s.UID)] = s
	}
	inUse := balancersInUse(found.marked, listed, services)
	all := []Unused{}
	add := func(state State, r cloud.OwnedResource) {
		if !o.matches(r.Owner) {
			return
		}
		if frontend := o.Lister.Frontend(ctx, r.ID); frontend != nil {
			all = append(all, Unused{State: state, Namespace: r.Owner.Namespace, Name: r.Owner.Name, Frontend: *frontend})
		}
	}
	for _, m := range withoutOwnParts(found.marked) {
		if !m.Owner.InCluster(o.View.ClusterID) || inUse.HasAny(m.ID, m.On) {
			continue
		}
		state := Orphaned
		if s := services[m.Owner.UID]; s != nil {
			state = Spare
			m.Owner.Namespace, m.Owner.Name = s.Namespace, s.Name
		}
		add(state, m.OwnedResource)
	}
	for _, r := range found.kept {
		// What names no cluster may be this one's.
		if r.Owner.Digest == "" || r.Owner.InCluster(o.View.ClusterID) {
			add(Kept, r)
		}
	}
	slices.SortFunc(all, func(a, b Unused) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return all
}

// balancersInUse includes those on which a Service outside the chosen namespace has a listener.
func balancersInUse(marked []cloud.Marked, listed []Service, services map[string]*corev1.Service) sets.Set[string] {
	inUse, unknown := sets.New[string](), sets.New[string]()
	for _, s := range listed {
		if s.LoadBalancer != nil {
			inUse.Insert(s.LoadBalancer.ID)
		} else if s.Error != "" {
			unknown.Insert(s.Namespace + "/" + s.Name)
		}
	}
	for _, m := range marked {
		s := services[m.Owner.UID]
		switch {
		case s == nil:
		case unknown.Has(s.Namespace + "/" + s.Name):
			// After a failed read, nothing says that it is spare.
			inUse.Insert(m.ID)
		case m.On != "" && m.Port != cloud.Port{}:
			inUse.Insert(m.On)
		}
	}
	return inUse
}

// withoutOwnParts leaves out a public address that is bound to its owner's load balancer, which shows it.
func withoutOwnParts(marked []cloud.Marked) []cloud.Marked {
	owners := map[string]string{}
	for _, m := range marked {
		owners[m.ID] = m.Owner.UID
	}
	return slices.DeleteFunc(slices.Clone(marked), func(m cloud.Marked) bool { return m.On != "" && owners[m.On] == m.Owner.UID })
}
