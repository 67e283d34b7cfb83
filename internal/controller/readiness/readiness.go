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
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/informer"
	"hawser.io/hawser/internal/process/panics"
)

// Limit is how long a gate waits for the health check. It then opens, unless the rollout would replace ready pods.
const Limit = 10 * time.Minute

const (
	reasonHeld     = "ReadinessGateHeld"
	reasonUnserved = "ReadinessGateUnserved"

	// patchesAtOnce keeps the last of many healthy pods from waiting for each of the others.
	patchesAtOnce = 16

	// Indexes of pods by Service.
	byGate       = "gate"
	byClosedGate = "closedGate"
)

// Options says which gates to set, and how to learn of their Services.
type Options struct {
	Client kubernetes.Interface
	// Prefix, followed by a Service's name, is the type of a gate.
	Prefix   string
	Recorder record.EventRecorder
	// Changed is called with the Services of a pod that has changed.
	Changed func(types.NamespacedName)
	// Service returns nil if there is no such Service.
	Service   func(types.NamespacedName) *corev1.Service
	Endpoints func(types.NamespacedName) []cloud.Endpoint
	// WhyUnserved is empty for a Service that gets a load balancer from this controller.
	WhyUnserved func(types.NamespacedName) string
}

// Gates tracks the running pods that carry a gate. A nil *Gates has none.
type Gates struct {
	Options
	informer *informer.Informer
}

// New watches pods until ctx ends. It returns nil without a prefix.
func New(ctx context.Context, o Options) (*Gates, error) {
	if o.Prefix == "" {
		return nil, nil
	}
	g := &Gates{Options: o}
	g.informer = informer.New(o.Client, o.Client.CoreV1().Pods(""), informer.Options{
		Resource: "pods", Example: &corev1.Pod{}, Indexers: cache.Indexers{byGate: g.index(false), byClosedGate: g.index(true)},
	})
	notify := func(objects ...any) {
		for _, obj := range objects {
			for _, service := range g.servicesOf(obj) {
				o.Changed(service)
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

// Answered reports whether the pods have been listed, or that is forbidden.
func (g *Gates) Answered() bool { return g == nil || g.informer.Answered() }

// Err is set while pods cannot be listed or watched.
func (g *Gates) Err() error {
	if g == nil {
		return nil
	}
	return g.informer.Err()
}

func (g *Gates) index(onlyClosed bool) cache.IndexFunc {
	return func(obj any) (keys []string, _ error) {
		for _, service := range g.servicesOf(obj) {
			if _, open := since(obj.(*corev1.Pod), g.gate(service)); !open || !onlyClosed {
				keys = append(keys, service.String())
			}
		}
		return keys, nil
	}
}

// strip keeps what gates need. Most pods have none, and shrink to their name.
func strip(obj any) (any, error) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return obj, nil
	}
	small := &corev1.Pod{TypeMeta: pod.TypeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}}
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
		if name, ok := strings.CutPrefix(string(gate.ConditionType), g.Prefix); ok {
			services = append(services, types.NamespacedName{Namespace: pod.Namespace, Name: name})
		}
	}
	return services
}

func (g *Gates) pods(index string, service types.NamespacedName) (pods []*corev1.Pod) {
	if g == nil {
		return nil
	}
	objects, _ := g.informer.GetIndexer().ByIndex(index, service.String())
	for _, obj := range objects {
		pods = append(pods, obj.(*corev1.Pod))
	}
	return pods
}

func (g *Gates) gate(service types.NamespacedName) corev1.PodConditionType {
	return corev1.PodConditionType(g.Prefix + service.Name)
}

// Pods maps each running pod with a gate for the Service to whether that gate is closed.
func (g *Gates) Pods(service types.NamespacedName) map[string]bool {
	closed := map[string]bool{}
	for _, pod := range g.pods(byGate, service) {
		_, open := since(pod, g.gate(service))
		closed[pod.Name] = !open
	}
	return closed
}

// Open opens the gates of the admitted pods, and of those past [Limit], which it returns. A gate never closes again:
// the pod's probes and the health check take over.
func (g *Gates) Open(ctx context.Context, service types.NamespacedName, admitted []string) (overdue []string, err error) {
	var late []*corev1.Pod
	var opening panics.Group
	opening.SetLimit(patchesAtOnce)
	for _, pod := range g.pods(byClosedGate, service) {
		running, _ := since(pod, corev1.ContainersReady)
		switch {
		case slices.Contains(admitted, pod.Name):
			opening.Go(ctx, func() error { return g.open(ctx, pod, service, "MemberHealthy", "The load balancer can use the pod") })
		case time.Since(running) >= Limit:
			late = append(late, pod)
		}
	}
	err = opening.Wait()
	if len(late) == 0 {
		return nil, err
	}
	selected, serving := map[string]bool{}, false
	for _, e := range g.Endpoints(service) {
		selected[e.Pod] = true
		serving = serving || e.State == cloud.EndpointReady || slices.Contains(admitted, e.Pod)
	}
	for _, pod := range late {
		if serving && selected[pod.Name] {
			err = errors.Join(err, g.hold(ctx, pod, service))
			continue
		}
		overdue = append(overdue, pod.Name)
		err = errors.Join(err, g.open(ctx, pod, service, "TimedOut", "The pod has not passed the load balancer's health check"))
	}
	slices.Sort(overdue)
	return overdue, err
}

// open needs a message, to replace the one that hold may have set.
func (g *Gates) open(ctx context.Context, pod *corev1.Pod, service types.NamespacedName, reason, message string) error {
	return g.patch(ctx, pod, corev1.PodCondition{Type: g.gate(service), Status: corev1.ConditionTrue, Reason: reason, Message: message})
}

// hold says once why a gate stays closed past the limit.
func (g *Gates) hold(ctx context.Context, pod *corev1.Pod, service types.NamespacedName) error {
	held := corev1.PodCondition{Type: g.gate(service), Status: corev1.ConditionFalse, Reason: "HealthCheckNotPassed"}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == held.Type && c.Reason == held.Reason }) {
		return nil
	}
	held.Message = fmt.Sprintf("The pod %s has not passed the health check of the Service %s in %s. It stays unready, so that the ready pods go on serving; "+
		"roll back, or check the Service's events, the probe's settings and the security groups", pod.Name, service.Name, Limit)
	if err := g.patch(ctx, pod, held); err != nil {
		return err
	}
	g.Recorder.Event(pod, corev1.EventTypeWarning, reasonHeld, held.Message)
	if s := g.Service(service); s != nil {
		g.Recorder.Event(s, corev1.EventTypeWarning, reasonHeld, held.Message)
	}
	return nil
}

func (g *Gates) patch(ctx context.Context, pod *corev1.Pod, condition corev1.PodCondition) error {
	var patch struct {
		// The UID keeps the patch from reaching a later pod of the same name.
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status corev1.PodStatus `json:"status"`
	}
	patch.Metadata.UID = pod.UID
	condition.LastTransitionTime = metav1.Now()
	patch.Status.Conditions = []corev1.PodCondition{condition}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = g.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("setting the readiness gate of pod %s: %w", pod.Name, err)
	}
	return nil
}
