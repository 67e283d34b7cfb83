package catalog

import (
	"cmp"
	"context"
	"time"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// quotaAge is short, so that a raised quota takes effect soon.
const quotaAge = time.Minute

// Quotas is the zero value if the cloud does not report them. The cloud still refuses what exceeds them.
func (c *Catalog) Quotas(ctx context.Context) model.Quotas {
	return since(ctx, c.quotas, time.Time{}, cache.SlowAfter)
}

// AwaitQuotas waits longer for the first reading than [Catalog.Quotas] does.
func (c *Catalog) AwaitQuotas(ctx context.Context, timeout time.Duration) {
	_, _, _ = c.quotas.Within(ctx, time.Time{}, timeout)
}

// QuotasSince waits for a reading that began after notBefore. It is [model.NoQuotas] if the cloud reports none.
func (c *Catalog) QuotasSince(ctx context.Context, notBefore time.Time, timeout time.Duration) model.Quotas {
	return cmp.Or(since(ctx, c.quotas, notBefore, timeout), model.NoQuotas)
}

// EIPQuota is 0 if the cloud does not report it.
func (c *Catalog) EIPQuota(ctx context.Context) int {
	limit, _ := get(ctx, c.eips, maxAge)
	return limit
}

// EIPQuotaSince is like [Catalog.QuotasSince]. It is [model.Unlimited] if the cloud does not report it.
func (c *Catalog) EIPQuotaSince(ctx context.Context, notBefore time.Time, timeout time.Duration) int {
	return cmp.Or(since(ctx, c.eips, notBefore, timeout), model.Unlimited)
}

// since falls back on an older reading, or on the zero value.
func since[T any](ctx context.Context, v *cache.Value[T], notBefore time.Time, timeout time.Duration) T {
	_, _, _ = v.Within(ctx, cache.Latest(notBefore, time.Now().Add(-quotaAge)), timeout)
	value, _, _ := v.Peek()
	return value
}
