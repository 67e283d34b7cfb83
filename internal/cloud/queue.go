package cloud

import (
	"context"
	"errors"
)

// ErrYielded is the cause with which background work is cancelled to make way for urgent work.
// It is soon done again, so a listing that it has begun is worth finishing.
var ErrYielded = errors.New("made way for more urgent work")

type queueKey struct{}

// FromQueue marks the work of one queue. Queues take turns at the rate limit, so that a long one holds up no other.
func FromQueue(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, queueKey{}, name)
}

// QueueOf returns the name that [FromQueue] gave, or nothing.
func QueueOf(ctx context.Context) string {
	name, _ := ctx.Value(queueKey{}).(string)
	return name
}
