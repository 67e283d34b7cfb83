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
