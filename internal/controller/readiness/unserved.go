package readiness

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// grace is how long gates wait for a Service that may be applied just after its pods, or be deleted and created again.
const grace = 15 * time.Second

// OpenUnserved opens the gates that name a Service for which no load balancer will come, until ctx ends.
// It starts from the pods, since no sync would come for a Service that was deleted while the controller was down.
func (g *Gates) OpenUnserved(ctx context.Context) {
	if g == nil {
		return
	}
	tick := time.Tick(time.Second)
	var waiting map[types.NamespacedName]time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			waiting = g.openUnserved(ctx, waiting)
		}
	}
}

// openUnserved takes and returns the time since which each unserved Service has had a closed gate.
func (g *Gates) openUnserved(ctx context.Context, before map[types.NamespacedName]time.Time) map[types.NamespacedName]time.Time {
	waiting := map[types.NamespacedName]time.Time{}
	for _, key := range g.informer.GetIndexer().ListIndexFuncValues(byClosedGate) {
		namespace, name, _ := strings.Cut(key, "/")
		service := types.NamespacedName{Namespace: namespace, Name: name}
		why := g.WhyUnserved(service)
		began, known := before[service]
		switch {
		case why == "":
		case !known:
			waiting[service] = time.Now()
		case time.Since(began) < grace:
			waiting[service] = began
		default:
			for _, pod := range g.pods(byClosedGate, service) {
				g.openWithout(ctx, pod, service, why)
			}
		}
	}
	return waiting
}

// openWithout opens a gate that has no load balancer. A failure is retried after another grace period.
func (g *Gates) openWithout(ctx context.Context, pod *corev1.Pod, service types.NamespacedName, why string) {
	cause := fmt.Sprintf("The readiness gate %s names the Service %s, which %s", g.gate(service), service.Name, why)
	outcome := "Hawser opened the gate; correct it or remove it from the pod template"
	if err := g.open(ctx, pod, service, "NoLoadBalancer", cause); err != nil {
		outcome = "Hawser failed at " + err.Error()
	}
	g.Recorder.Event(pod, corev1.EventTypeWarning, reasonUnserved, cause+". "+outcome)
}
