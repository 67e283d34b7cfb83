package fakecluster

import (
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

// Event is a recorded Kubernetes event.
type Event struct {
	Time time.Time
	// Kind and Name are those of the object that the event is about.
	Kind, Name            string
	Type, Reason, Message string
}

// String gives the type, reason and message, such as "Normal EnsuredLoadBalancer Ensured load balancer".
func (e Event) String() string { return e.Type + " " + e.Reason + " " + e.Message }

// Recorder is a record.EventRecorder that keeps every event. The zero value is ready to use.
type Recorder struct {
	mu     sync.Mutex
	events []Event
}

// All returns the events that have not been taken, oldest first.
func (r *Recorder) All() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Take is [Recorder.All], and forgets the events.
func (r *Recorder) Take() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.events
	r.events = nil
	return taken
}

// TakeTexts is [Recorder.Take] with each event as its String.
func (r *Recorder) TakeTexts() (texts []string) {
	for _, e := range r.Take() {
		texts = append(texts, e.String())
	}
	return texts
}

// React is a reactor for the resource "events". It records those of controllers that post their own, as the framework's do.
func (r *Recorder) React(action clienttesting.Action) (bool, runtime.Object, error) {
	if create, ok := action.(clienttesting.CreateAction); ok {
		e := create.GetObject().(*corev1.Event)
		r.Event(&e.InvolvedObject, e.Type, e.Reason, e.Message)
	}
	return true, &corev1.Event{}, nil
}

// Event implements record.EventRecorder.
func (r *Recorder) Event(object runtime.Object, eventType, reason, message string) {
	name, _ := meta.NewAccessor().Name(object)
	if reference, ok := object.(*corev1.ObjectReference); ok {
		name = reference.Name
	}
	kind := object.GetObjectKind().GroupVersionKind().Kind
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, Event{Time: time.Now(), Kind: kind, Name: name, Type: eventType, Reason: reason, Message: message})
}

// Eventf implements record.EventRecorder.
func (r *Recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(object, eventType, reason, fmt.Sprintf(format, args...))
}

// AnnotatedEventf implements record.EventRecorder.
func (r *Recorder) AnnotatedEventf(object runtime.Object, _ map[string]string, eventType, reason, format string, args ...any) {
	r.Eventf(object, eventType, reason, format, args...)
}
