// Package orphans finds this cluster's cloud resources whose Service is gone, and deletes them on request.
package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

// patience bounds the deletion of one orphan, with its waits for the cloud.
const patience = 10 * time.Minute

// Orphan is what is left of one Service.
type Orphan struct {
	Namespace string          `json:"namespace,omitempty"`
	Name      string          `json:"name,omitempty"`
	UID       string          `json:"uid"`
	Resources []cloud.Holding `json:"resources"`
	// Spared says why it must not be deleted now.
	Spared string `json:"spared,omitempty"`
	// These give the outcome of deleting it.
	Done  []string `json:"done,omitempty"`
	Error string   `json:"error,omitempty"`
}

func (o *Orphan) String() string {
	return cloud.Owner{UID: o.UID, Namespace: o.Namespace, Name: o.Name}.String()
}

// Rules say what a search spares.
type Rules struct {
	MinAge time.Duration
	// UnsureOfCluster is set when the cluster id may be another cluster's than the one that is asked.
	// All is then spared, unless a Service of this cluster has a resource with that id.
	UnsureOfCluster bool
}

// Find reads the cloud first, from listings made after notBefore, and the cluster second. A Service
// exists before its resources do, so none can be missed in between.
func Find(ctx context.Context, v *view.View, notBefore time.Time, rules Rules) ([]Orphan, error) {
	holdings, err := v.Balancers.Holdings(ctx, v.ClusterID, notBefore)
	if err != nil {
		return nil, err
	}
	byUID := map[string]*Orphan{}
	for _, h := range holdings {
		o := cmp.Or(byUID[h.Owner.UID], &Orphan{UID: h.Owner.UID})
		if len(h.Owner.Name) > len(o.Name) {
			o.Namespace, o.Name = h.Owner.Namespace, h.Owner.Name
		}
		o.Resources, byUID[o.UID] = append(o.Resources, h), o
	}
	marked := len(byUID)
	for _, s := range v.Services() {
		delete(byUID, string(s.UID))
	}
	if len(byUID) == 0 {
		return nil, nil
	}
	// The informer may be behind, so only the API server itself can say that a Service is gone.
	users := map[string]string{}
	list := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
		return v.Client.CoreV1().Services("").List(ctx, o)
	})
	if err := list.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		s := obj.(*corev1.Service)
		delete(byUID, string(s.UID))
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			users[ingress.IP] = view.NameOf(s).String()
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("listing Services: %w", err)
	}
	var orphans []Orphan
	for _, uid := range slices.Sorted(maps.Keys(byUID)) {
		byUID[uid].spare(users, rules.MinAge)
		if rules.UnsureOfCluster && len(byUID) == marked {
			byUID[uid].Spared = "no Service here has a resource with this cluster id, so the kubeconfig may be another cluster's; if it is right, add --trust-cluster-id"
		}
		orphans = append(orphans, *byUID[uid])
	}
	return orphans, nil
}

func (o *Orphan) spare(users map[string]string, minAge time.Duration) {
	slices.SortFunc(o.Resources, func(a, b cloud.Holding) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID)) })
	for _, h := range o.Resources {
		if time.Since(h.Created) < minAge {
			o.Spared = fmt.Sprintf("it is younger than %s", minAge)
		}
		for _, address := range h.Addresses {
			// A Service that was restored from a backup has another UID, and the same status.
			if user := users[address.String()]; user != "" {
				o.Spared = fmt.Sprintf("the Service %s has its address %s", user, address)
				return
			}
		}
	}
}

// Plan is the deletion of an orphan, by the planner that deletes for a Service.
func Plan(ctx context.Context, v *view.View, o *Orphan) (*cloud.Plan, error) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: types.UID(o.UID)}}
	defaults, why := v.Defaults.Current()
	if defaults == nil {
		return nil, fmt.Errorf("the defaults may say to keep it, and they cannot be read: %s", why)
	}
	return v.Balancers.Plan(ctx, &cloud.Snapshot{
		Owner:       cloud.Owner{Cluster: v.ClusterID, UID: o.UID, Namespace: o.Namespace, Name: o.Name},
		ClusterName: v.ClusterName, Service: service, Defaults: defaults, Release: true, Orphan: true,
	})
}

// Delete deletes an orphan that is not spared, and records the outcome in it. lock reports whether the
// resource of that name may be written to.
func Delete(ctx context.Context, v *view.View, o *Orphan, lock func(name string) bool) {
	if o.Spared != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := o.advance(ctx, v, lock)
		pending, waits := errors.AsType[*cloud.Pending](err)
		if waits {
			select {
			case <-time.After(max(pending.After, 100*time.Millisecond)):
				continue
			case <-ctx.Done():
			}
		}
		if err != nil {
			o.Error = err.Error()
		}
		return
	}
}

// advance applies one plan. It returns a [cloud.Pending] while another must follow.
func (o *Orphan) advance(ctx context.Context, v *view.View, lock func(name string) bool) error {
	plan, err := Plan(ctx, v, o)
	switch {
	case err != nil:
		return err
	case plan.Waiting != nil:
		return plan.Waiting
	case !lock(plan.Lock):
		o.Spared = "its load balancer is being written to"
		return nil
	}
	done, err := plan.Apply(ctx)
	for _, step := range done {
		if slices.Contains(o.Done, step.String()) {
			return errors.New("the cloud accepted a change but does not show it: " + step.String())
		}
		o.Done = append(o.Done, step.String())
	}
	for _, problem := range plan.Problems {
		if problem.Reason == cloud.ReasonResourceKept {
			o.Spared = problem.Message
		}
	}
	if err == nil && len(done) > 0 {
		// The cloud may only have accepted them.
		return &cloud.Pending{What: "the deletion to finish"}
	}
	return err
}
