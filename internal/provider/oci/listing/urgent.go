package listing

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloudapi/cache"
)

// A caller that needs a read younger than recent must wait for it: by its next attempt, that read would be too old.
const recent = time.Minute

type urgentKey struct{}

// Urgent marks work that must not wait for a hanging read, such as updating backends.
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
