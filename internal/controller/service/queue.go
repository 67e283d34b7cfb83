package service

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

const (
	// A sync that takes longer than its queue's patience goes on by itself, and its worker takes the next Service.
	// Otherwise a few calls that hang would stop the whole queue.
	backendsPatience, changesPatience = 500 * time.Millisecond, 5 * time.Second
	// yieldAfter lets a drift check that is quick finish, even if its Service changes all the time.
	yieldAfter = 250 * time.Millisecond
)

// queue is one kind of work, with workers of its own.
type queue struct {
	workqueue.TypedInterface[key]
	name     string
	workers  int
	patience time.Duration
}

// queues keep slow work away from the Services that only follow Nodes and pods.
// A Service can be in several, and is synced by one at a time.
type queues struct {
	// events holds Services that were created, edited or deleted, or whose retry is due.
	// endpoints holds those whose pods, Secrets or neighbours have changed, and nodes those whose Nodes have.
	events, endpoints, nodes *queue
	// Those three pass a Service on to creations if it has no address yet, and to changes if more than its backends must change.
	creations, changes *queue
	// drift holds the Services that are due a comparison with fresh listings.
	drift *queue
	// later adds to events after a pause.
	later workqueue.TypedDelayingInterface[key]
	// oneAtATime is a semaphore. It is nil unless the operator has asked that no syncs overlap.
	oneAtATime chan struct{}

	mu      sync.Mutex
	running map[key]*turn
}

// turn is one sync of one Service.
type turn struct {
	key
	from  *queue
	began time.Time
	// wanted ends when another queue has waited long enough for the Service.
	wanted context.Context
	want   context.CancelFunc
	// waiting holds the queues that get the Service again afterwards.
	waiting map[*queue]bool
}

func newQueues(workers int) *queues {
	newQueue := func(name string, workers int, patience time.Duration) *queue {
		return &queue{workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[key]{Name: name}), name, max(1, workers), patience}
	}
	q := &queues{
		events:    newQueue("service", workers/2, backendsPatience),
		endpoints: newQueue("service_endpoints", workers/2, backendsPatience),
		nodes:     newQueue("service_nodes", workers/2, backendsPatience),
		creations: newQueue("service_creations", workers, changesPatience),
		changes:   newQueue("service_changes", workers, changesPatience),
		drift:     newQueue("service_sweeps", workers/2, changesPatience),
		running:   map[key]*turn{},
	}
	q.later = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[key]{Name: q.events.name, Queue: q.events})
	if workers <= 1 {
		q.oneAtATime = make(chan struct{}, 1)
	}
	return q
}

func (q *queues) all() []*queue {
	return []*queue{q.events, q.endpoints, q.nodes, q.creations, q.changes, q.drift}
}

// work runs every queue's workers, and returns after shutDown when the last sync has ended.
// slowQueue names the queue for a Service that needs more than new backends, and is nil for any other.
func (q *queues) work(slowQueue func(key) *queue, syncOne func(*turn)) {
	var running sync.WaitGroup
	for _, from := range q.all() {
		for range from.workers {
			running.Go(func() {
				for k, stopped := from.Get(); !stopped; k, stopped = from.Get() {
					if !q.passOn(from, k, slowQueue) {
						q.run(&running, from, k, syncOne)
					}
				}
			})
		}
	}
	running.Wait()
}

func (q *queues) passOn(from *queue, k key, slowQueue func(key) *queue) bool {
	if from != q.events && from != q.endpoints && from != q.nodes {
		return false
	}
	to := slowQueue(k)
	if to == nil {
		return false
	}
	to.Add(k)
	from.Done(k)
	return true
}

// run returns when the sync has ended, or has used up the queue's patience.
func (q *queues) run(running *sync.WaitGroup, from *queue, k key, syncOne func(*turn)) {
	patience := time.After(from.patience)
	if q.oneAtATime != nil {
		q.oneAtATime <- struct{}{}
		defer func() { <-q.oneAtATime }()
		patience = nil
	}
	t := q.begin(from, k)
	if t == nil {
		from.Done(k)
		return
	}
	ended := make(chan struct{})
	running.Go(func() {
		defer close(ended)
		defer q.finish(t)
		syncOne(t)
	})
	select {
	case <-ended:
	case <-patience:
	}
}

// begin returns nil while another queue syncs the Service.
func (q *queues) begin(from *queue, k key) *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t := q.running[k]; t != nil {
		if len(t.waiting) == 0 && t.from == q.drift {
			time.AfterFunc(time.Until(t.began.Add(yieldAfter)), t.want)
		}
		t.waiting[from] = true
		return nil
	}
	t := &turn{key: k, from: from, began: time.Now(), waiting: map[*queue]bool{}}
	t.wanted, t.want = context.WithCancel(context.Background())
	q.running[k] = t
	return t
}

func (q *queues) finish(t *turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.running, t.key)
	t.from.Done(t.key)
	for waiting := range t.waiting {
		waiting.Add(t.key)
	}
}

func (q *queues) shutDown() {
	q.later.ShutDown()
	for _, each := range q.all() {
		each.ShutDown()
	}
}
