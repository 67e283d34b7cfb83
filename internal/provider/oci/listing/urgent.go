package listing

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloudapi/cache"
)

// recent is the age below which a caller needs a read of its own. Giving up on that is no use: at the next attempt
// the answer would be too old.
const recent = time.Minute

type urgentKey struct{}

// Urgent marks work that must not wait for a read which hangs, such as following backends.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// IsUrgent reports whether ctx comes from [Urgent].
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

// Read is [cache.Value.Get], except that urgent work gets [cache.ErrSlow] instead of a long wait.
func Read[T any](ctx context.Context, v *cache.Value[T], notBefore time.Time) (value T, err error) {
	if IsUrgent(ctx) && time.Since(notBefore) > recent {
		value, _, err = v.Within(ctx, notBefore, cache.SlowAfter)
	} else {
		value, _, err = v.Get(ctx, notBefore)
	}
	return value, err
}
