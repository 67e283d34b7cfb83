package cloud

import (
	"context"
	"errors"
)

// ErrPreempted is the cause with which background work is cancelled to make way for urgent work.
// The work is soon retried, so a listing that it began should go on.
var ErrPreempted = errors.New("made way for more urgent work")

type queueKey struct{}

// WithQueue names the work queue. Queues take turns at the rate limit, so that none starves.
func WithQueue(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, queueKey{}, name)
}

// QueueOf returns the name from [WithQueue], or "".
func QueueOf(ctx context.Context) string {
	name, _ := ctx.Value(queueKey{}).(string)
	return name
}

type workerKey struct{}

// WithWorker gives [FreeWorker] the function that lets the sync's worker take other work.
func WithWorker(ctx context.Context, free func()) context.Context {
	return context.WithValue(ctx, workerKey{}, free)
}

// FreeWorker says that the sync is about to wait for the cloud to create something. It goes on without holding a worker.
func FreeWorker(ctx context.Context) {
	if free, ok := ctx.Value(workerKey{}).(func()); ok {
		free()
	}
}
