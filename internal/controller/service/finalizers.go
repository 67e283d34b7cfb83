package service

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"hawser.io/hawser/internal/controller/view"
)

const (
	// stockFinalizer goes on Services without a class, so that another controller can take them back.
	stockFinalizer = servicehelpers.LoadBalancerCleanupFinalizer
	// Finalizer goes on Services with a class. Changing the type wipes the class, and then only this
	// says that the Service was ours.
	Finalizer = "hawser.io/load-balancer-cleanup"
)

// Action is what the controller must do for a Service.
type Action int

// The actions.
const (
	None Action = iota
	Serve
	Release
)

// ActionOf returns what the controller must do for a Service that exists.
func ActionOf(o view.Options, s *corev1.Service) Action {
	defaults, _ := o.Defaults.Current()
	switch wants := wantsBalancer(s); {
	case wants && o.Balancers.Handles(s, defaults):
		return Serve
	case (!wants || handedOver(s)) && needsCleanup(o, s):
		return Release
	}
	return None
}

// handedOver reports whether a Service that is no longer handled has changed its class, by way of another type. If not,
// the controller's own settings have changed, which must delete nothing.
func handedOver(s *corev1.Service) bool {
	return s.Spec.LoadBalancerClass != nil || slices.Contains(s.Finalizers, Finalizer)
}

func mayBeOurs(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer || conditionOf(s) != nil ||
		slices.Contains(s.Finalizers, stockFinalizer) || slices.Contains(s.Finalizers, Finalizer)
}

func needsCleanup(o view.Options, s *corev1.Service) bool {
	if slices.Contains(s.Finalizers, Finalizer) {
		return true
	}
	defaults, _ := o.Defaults.Current()
	handles := o.Balancers.Handles(s, defaults)
	if s.Spec.LoadBalancerClass != nil && !handles {
		// The controller of that class may use the same finalizer, and a condition of the same type.
		return hasOwnCondition(s)
	}
	// Unreadable defaults may say that Services without a class are another controller's.
	return conditionOf(s) != nil || handles && defaults != nil && slices.Contains(s.Finalizers, stockFinalizer)
}

func addFinalizer(s *corev1.Service) {
	finalizer := stockFinalizer
	if s.Spec.LoadBalancerClass != nil {
		finalizer = Finalizer
	}
	if !slices.Contains(s.Finalizers, finalizer) {
		s.Finalizers = append(s.Finalizers, finalizer)
	}
}

func removeFinalizers(s *corev1.Service) {
	// A Service that has lost its class is now the stock controller's, or that of one like it.
	theirs := wantsBalancer(s) && s.Spec.LoadBalancerClass == nil && slices.Contains(s.Finalizers, Finalizer)
	s.Finalizers = slices.DeleteFunc(s.Finalizers, func(f string) bool { return f == Finalizer || f == stockFinalizer && !theirs })
}

func wantsBalancer(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.DeletionTimestamp == nil
}
