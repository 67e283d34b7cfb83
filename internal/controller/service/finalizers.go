package service

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
)

// This file holds all that the controller writes to a Service: finalizers and status, never its spec.

const (
	// stockFinalizer goes on Services without a class, so that another controller can take them back.
	stockFinalizer = servicehelpers.LoadBalancerCleanupFinalizer
	// Finalizer goes on Services with a class. Changing the type wipes the class, and then only this
	// says that the Service was ours.
	Finalizer = "hawser.io/load-balancer-cleanup"

	// ConditionReady is true when the load balancer is as the Service asks, and every port has backends.
	ConditionReady = "LoadBalancerReady"
)

// Action is what the controller must do for a Service.
type Action int

// The duties.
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
	case (!wants || handedOver(s)) && owes(o, s):
		return Release
	}
	return None
}

// handedOver is for a Service of type LoadBalancer that this controller does not handle. It reports whether its class has changed,
// which takes a moment as another type. Otherwise the controller's own settings have changed, and that deletes nothing.
func handedOver(s *corev1.Service) bool {
	return s.Spec.LoadBalancerClass != nil || slices.Contains(s.Finalizers, Finalizer)
}

func mayMatter(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer || conditionOf(s) != nil || slices.Contains(s.Finalizers, stockFinalizer) || slices.Contains(s.Finalizers, Finalizer)
}

// owes reports whether this controller must clean up after the Service.
func owes(o view.Options, s *corev1.Service) bool {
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

func hasOwnCondition(s *corev1.Service) bool {
	condition := conditionOf(s)
	return condition != nil && cloud.Reason(condition.Reason).Known()
}

func conditionOf(s *corev1.Service) *metav1.Condition {
	return meta.FindStatusCondition(s.Status.Conditions, ConditionReady)
}

func isReady(s *corev1.Service) bool {
	return meta.IsStatusConditionTrue(s.Status.Conditions, ConditionReady)
}

func setCondition(s *corev1.Service, ready bool, reason cloud.Reason, message string) {
	status := metav1.ConditionFalse
	if ready {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{Type: ConditionReady, Status: status, Reason: string(reason), Message: shorten(message)})
}

func setPlacement(s *corev1.Service, placement string) {
	if placement != "" {
		meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{Type: view.ConditionPlaced, Status: metav1.ConditionTrue, Reason: "Recorded", Message: placement})
	}
}

func setAddresses(s *corev1.Service, addresses []netip.Addr, proxied bool) {
	mode := corev1.LoadBalancerIPModeVIP
	if proxied {
		mode = corev1.LoadBalancerIPModeProxy
	}
	same := slices.EqualFunc(s.Status.LoadBalancer.Ingress, addresses, func(has corev1.LoadBalancerIngress, want netip.Addr) bool {
		// An API server that does not know ipMode drops it.
		return has.IP == want.String() && (has.IPMode == nil || *has.IPMode == mode)
	})
	if same {
		return
	}
	s.Status.LoadBalancer.Ingress = nil
	for _, address := range addresses {
		s.Status.LoadBalancer.Ingress = append(s.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: address.String(), IPMode: &mode})
	}
}

func clearStatus(s *corev1.Service) {
	// After a change of class, the address is the other controller's.
	if !wantsBalancer(s) {
		s.Status.LoadBalancer.Ingress = nil
	}
	meta.RemoveStatusCondition(&s.Status.Conditions, ConditionReady)
	meta.RemoveStatusCondition(&s.Status.Conditions, view.ConditionPlaced)
}

// patch writes what change does to the Service, if anything. Like the stock controller it uses the
// status subresource, which takes finalizers too.
func (c *controller) patch(ctx context.Context, t *tracked, change func(*corev1.Service)) error {
	changed := t.service.DeepCopy()
	if change(changed); equality.Semantic.DeepEqual(t.service, changed) {
		return nil
	}
	// With the UID in it, the patch cannot reach a later Service of the same name.
	base := *t.service
	base.UID = ""
	before, _ := json.Marshal(&base)
	after, _ := json.Marshal(changed)
	data, err := strategicpatch.CreateTwoWayMergePatch(before, after, corev1.Service{})
	if err != nil {
		return fmt.Errorf("preparing the Service's status: %w", err)
	}
	written, err := c.View.Client.CoreV1().Services(base.Namespace).Patch(ctx, base.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("writing the Service's status: %w", err)
	}
	written.ManagedFields = nil
	t.service = written
	return nil
}
