package cloud

import "context"

type backgroundKey struct{}

// InBackground marks work that nobody is waiting for. Its calls yield to all others at the rate limit.
func InBackground(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// IsBackground reports whether ctx comes from [InBackground].
func IsBackground(ctx context.Context) bool { return ctx.Value(backgroundKey{}) != nil }
