// Package readiness sets the readiness gates through which a rollout waits for the load balancer.
package readiness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Limit is how long a gate stays shut, so that a broken health check cannot stall a rollout for ever.
const Limit = 10 * time.Minute

const byService = "service"

// Gates knows the running pods that carry a gate. A nil *Gates knows none.
type Gates struct {
	client   kubernetes.Interface
	prefix   string
	informer cache.SharedIndexInformer
}

// New watches pods for gates whose type is prefix followed by a Service's name, and calls changed with
// that Service. It returns nil without a prefix, and if pods cannot be watched.
func New(ctx context.Context, client kubernetes.Interface, prefix string, changed func(types.NamespacedName)) (*Gates, error) {
	if prefix == "" {
		return nil, nil
	}
	if _, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsForbidden(err) {
		klog.FromContext(ctx).Info("Readiness gates are off: grant list and watch on pods and patch on pods/status, then restart")
		return nil, nil
	}
	g := &Gates{client: client, prefix: prefix}
	g.informer = coreinformers.NewPodInformer(client, "", 0, cache.Indexers{byService: func(obj any) ([]string, error) {
		var keys []string
		for _, service := range g.servicesOf(obj) {
			keys = append(keys, service.String())
		}
		return keys, nil
	}})
	notify := func(objects ...any) {
		for _, obj := range objects {
			for _, service := range g.servicesOf(obj) {
				changed(service)
			}
		}
	}
	_, err := g.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { notify(obj) }, UpdateFunc: func(old, obj any) { notify(old, obj) },
	})
	if err := errors.Join(err, g.informer.SetTransform(strip)); err != nil {
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	go g.informer.RunWithContext(ctx)
	return g, nil
}

// HasSynced reports whether the pods have been listed.
func (g *Gates) HasSynced() bool { return g == nil || g.informer.HasSynced() }

// strip keeps what gates need. Most pods have none, and shrink to their name.
func strip(obj any) (any, error) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return obj, nil
	}
	small := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}}
	if len(pod.Spec.ReadinessGates) > 0 {
		small.UID, small.DeletionTimestamp = pod.UID, pod.DeletionTimestamp
		small.Spec.ReadinessGates, small.Status.Conditions = pod.Spec.ReadinessGates, pod.Status.Conditions
	}
	return small, nil
}

// since returns when a condition of the pod became true.
func since(pod *corev1.Pod, condition corev1.PodConditionType) (time.Time, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == condition && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time, true
		}
	}
	return time.Time{}, false
}

// servicesOf returns the Services that a pod has gates for, while its containers are ready.
func (g *Gates) servicesOf(obj any) (services []types.NamespacedName) {
	pod, ok := obj.(*corev1.Pod)
	if !ok || pod.DeletionTimestamp != nil {
		return nil
	}
	if _, running := since(pod, corev1.ContainersReady); !running {
		return nil
	}
	for _, gate := range pod.Spec.ReadinessGates {
		if name, ok := strings.CutPrefix(string(gate.ConditionType), g.prefix); ok {
			services = append(services, types.NamespacedName{Namespace: pod.Namespace, Name: name})
		}
	}
	return services
}

func (g *Gates) pods(service types.NamespacedName) (pods []*corev1.Pod) {
	if g == nil {
		return nil
	}
	objects, _ := g.informer.GetIndexer().ByIndex(byService, service.String())
	for _, obj := range objects {
		pods = append(pods, obj.(*corev1.Pod))
	}
	return pods
}

func (g *Gates) gate(service types.NamespacedName) corev1.PodConditionType {
	return corev1.PodConditionType(g.prefix + service.Name)
}

// Pods returns the running pods with a gate for the Service, each with whether that gate is still shut.
func (g *Gates) Pods(service types.NamespacedName) map[string]bool {
	shut := map[string]bool{}
	for _, pod := range g.pods(service) {
		_, open := since(pod, g.gate(service))
		shut[pod.Name] = !open
	}
	return shut
}

// Open opens the gates of the admitted pods, and of those that have waited past the limit, which it returns.
// A gate is never shut again: from then on the pod's own probes and the load balancer's judge it.
func (g *Gates) Open(ctx context.Context, service types.NamespacedName, admitted []string) (overdue []string, err error) {
	for _, pod := range g.pods(service) {
		if _, open := since(pod, g.gate(service)); open {
			continue
		}
		reason := "MemberHealthy"
		if !slices.Contains(admitted, pod.Name) {
			if running, _ := since(pod, corev1.ContainersReady); time.Since(running) < Limit {
				continue
			}
			reason, overdue = "TimedOut", append(overdue, pod.Name)
		}
		if patchErr := g.patch(ctx, pod, g.gate(service), reason); patchErr != nil && !apierrors.IsNotFound(patchErr) {
			err = errors.Join(err, fmt.Errorf("opening the readiness gate of pod %s: %w", pod.Name, patchErr))
		}
	}
	slices.Sort(overdue)
	return overdue, err
}

func (g *Gates) patch(ctx context.Context, pod *corev1.Pod, gate corev1.PodConditionType, reason string) error {
	var patch struct {
		// The UID keeps the patch from reaching a later pod of the same name.
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status corev1.PodStatus `json:"status"`
	}
	patch.Metadata.UID = pod.UID
	patch.Status.Conditions = []corev1.PodCondition{{Type: gate, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.Now()}}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = g.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	return err
}
