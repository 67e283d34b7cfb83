package view

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/setting"
)

// handleServices is like handle, but also tells a deletion from a Service that a new listing lacks.
func (v *View) handleServices(h Handlers) error {
	gone := func(service *corev1.Service, deleted bool) {
		if h.Gone != nil {
			h.Gone(service, deleted)
		}
		h.Service(NameOf(service))
	}
	_, err := v.services.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { h.Service(NameOf(obj.(*corev1.Service))) },
		UpdateFunc: func(oldObj, currentObj any) {
			old, current := oldObj.(*corev1.Service), currentObj.(*corev1.Service)
			if old.UID != current.UID {
				gone(old, false)
			} else if v.serviceDiffers(old, current) {
				h.Service(NameOf(current))
			}
		},
		DeleteFunc: func(obj any) {
			tombstone, unseen := obj.(cache.DeletedFinalStateUnknown)
			if unseen {
				obj = tombstone.Obj
			}
			if service, ok := obj.(*corev1.Service); ok {
				gone(service, !unseen)
			}
		},
	})
	return err
}

// serviceDiffers ignores the writes of this controller and of other tools, which would cut every back-off short.
func (v *View) serviceDiffers(old, current *corev1.Service) bool {
	// A new selector matters only through the endpoints.
	oldSpec := old.Spec
	oldSpec.Selector = current.Spec.Selector
	return !old.DeletionTimestamp.Equal(current.DeletionTimestamp) ||
		len(current.Finalizers) < len(old.Finalizers) ||
		len(current.Status.LoadBalancer.Ingress) < len(old.Status.LoadBalancer.Ingress) ||
		!equality.Semantic.DeepEqual(oldSpec, current.Spec) ||
		v.hasOtherSetting(old, current) || v.hasOtherSetting(current, old)
}

// hasOtherSetting reports whether a has a setting that is missing or different in b.
func (v *View) hasOtherSetting(a, b *corev1.Service) bool {
	if len(a.Annotations) > setting.MaxKeys {
		return !maps.Equal(a.Annotations, b.Annotations)
	}
	for key, value := range a.Annotations {
		other, found := b.Annotations[key]
		if (!found || other != value) && v.Traits.Settings.Reads(key) {
			return true
		}
	}
	return false
}
