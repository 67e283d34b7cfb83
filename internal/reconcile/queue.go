package reconcile

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
)

const (
	// After this long a worker leaves its sync running and takes the next key, so hung calls cannot stop a queue.
	detachFast, detachSlow = 500 * time.Millisecond, 5 * time.Second
	// preemptAfter lets a quick drift check finish, even if its object changes all the time.
	preemptAfter = 250 * time.Millisecond
)

// Key names an object.
type Key = types.NamespacedName

// Queue is one kind of work, with its own workers.
type Queue struct {
	workqueue.TypedInterface[Key]
	Name        string
	workers     int
	detachAfter time.Duration
}

// Queues keeps slow work from delaying updates of backends. A key can be in several queues, but its syncs never overlap.
type Queues struct {
	// The fast queues, for edits and retries, for changes of pods or other inputs, and for changes of Nodes.
	Events, Endpoints, Nodes *Queue
	// The slow queues, for objects that have no address yet, and those that need more than new backends.
	Creations, Changes *Queue
	// Drift gets the periodic comparisons with fresh listings.
	Drift *Queue

	delayed workqueue.TypedDelayingInterface[Key]
	// serial is a semaphore, and nil unless there is a single worker.
	serial chan struct{}

	mu      sync.Mutex
	running map[Key]*Task
}

// Task is one sync of one object.
type Task struct {
	Key  Key
	From *Queue
	// Preempted ends when a drift check should make way for another queue.
	Preempted context.Context
	preempt   context.CancelFunc
	// detached is closed when the worker may move on.
	detached chan struct{}
	// Detach lets the worker take the next key while this sync goes on, unless there is a single worker.
	Detach func()
	began  time.Time
	// requeue holds the queues that get the key again afterwards.
	requeue sets.Set[*Queue]
}

// NewQueues returns queues whose names in the metrics start with prefix.
func NewQueues(prefix string, workers int) *Queues {
	newQueue := func(suffix string, workers int, detachAfter time.Duration) *Queue {
		name := prefix + suffix
		return &Queue{workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[Key]{Name: name}), name, max(1, workers), detachAfter}
	}
	q := &Queues{
		Events:    newQueue("", workers/2, detachFast),
		Endpoints: newQueue("_endpoints", workers/2, detachFast),
		Nodes:     newQueue("_nodes", workers/2, detachFast),
		Creations: newQueue("_creations", workers, detachSlow),
		Changes:   newQueue("_changes", workers, detachSlow),
		Drift:     newQueue("_sweeps", workers/2, detachSlow),
		running:   map[Key]*Task{},
	}
	q.delayed = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[Key]{Name: prefix, Queue: q.Events})
	if workers <= 1 {
		q.serial = make(chan struct{}, 1)
	}
	return q
}

// AddAfter adds the key to Events after a delay.
func (q *Queues) AddAfter(key Key, delay time.Duration) { q.delayed.AddAfter(key, delay) }

func (q *Queues) all() []*Queue {
	return []*Queue{q.Events, q.Endpoints, q.Nodes, q.Creations, q.Changes, q.Drift}
}

// Run runs all workers, and returns after ShutDown when the last sync has ended.
// slowQueue returns the slow queue that a key belongs in, or nil.
func (q *Queues) Run(slowQueue func(Key) *Queue, syncOne func(*Task)) {
	var running sync.WaitGroup
	work := func(from *Queue) {
		fast := from == q.Events || from == q.Endpoints || from == q.Nodes
		for key, stopped := from.Get(); !stopped; key, stopped = from.Get() {
			var to *Queue
			if fast {
				to = slowQueue(key)
			}
			if to != nil {
				to.Add(key)
				from.Done(key)
			} else {
				q.process(&running, from, key, syncOne)
			}
		}
	}
	for _, from := range q.all() {
		for range from.workers {
			running.Go(func() { work(from) })
		}
	}
	running.Wait()
}

// process returns when the sync has ended or is detached.
func (q *Queues) process(running *sync.WaitGroup, from *Queue, key Key, syncOne func(*Task)) {
	if q.serial != nil {
		q.serial <- struct{}{}
		defer func() { <-q.serial }()
	}
	task := q.begin(from, key)
	if task == nil {
		from.Done(key)
		return
	}
	ended := make(chan struct{})
	running.Go(func() {
		defer close(ended)
		defer q.finish(task)
		syncOne(task)
	})
	if q.serial != nil {
		<-ended
		return
	}
	select {
	case <-ended:
	case <-task.detached:
	case <-time.After(from.detachAfter):
	}
}

// begin returns nil while another queue syncs the key.
func (q *Queues) begin(from *Queue, key Key) *Task {
	q.mu.Lock()
	defer q.mu.Unlock()
	if other := q.running[key]; other != nil {
		if len(other.requeue) == 0 && other.From == q.Drift {
			time.AfterFunc(time.Until(other.began.Add(preemptAfter)), other.preempt)
		}
		other.requeue.Insert(from)
		return nil
	}
	task := &Task{Key: key, From: from, began: time.Now(), requeue: sets.New[*Queue](), detached: make(chan struct{})}
	task.Detach = sync.OnceFunc(func() { close(task.detached) })
	task.Preempted, task.preempt = context.WithCancel(context.Background())
	q.running[key] = task
	return task
}

func (q *Queues) finish(task *Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.running, task.Key)
	task.From.Done(task.Key)
	for queue := range task.requeue {
		queue.Add(task.Key)
	}
}

// ShutDown makes Run return.
func (q *Queues) ShutDown() {
	q.delayed.ShutDown()
	for _, queue := range q.all() {
		queue.ShutDown()
	}
}
