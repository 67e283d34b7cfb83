package catalog

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// QuotasSince is [Catalog.Quotas] for a plan that creates something. It waits up to patience for a reading that
// began after notBefore. It is [model.NoQuotas] where the cloud tells none.
func (c *Catalog) QuotasSince(ctx context.Context, notBefore time.Time, patience time.Duration) model.Quotas {
	quotas := since(ctx, c.quotas, notBefore, patience)
	if quotas == (model.Quotas{}) {
		return model.NoQuotas
	}
	return quotas
}

// EIPQuotaSince is the same for EIPs. It is [model.Unlimited] where the cloud does not tell it.
func (c *Catalog) EIPQuotaSince(ctx context.Context, notBefore time.Time, patience time.Duration) int {
	limit := since(ctx, c.eips, notBefore, patience)
	if limit == 0 {
		return model.Unlimited
	}
	return limit
}

// since falls back on an older reading, or on the zero value. The cloud still refuses what exceeds a quota.
func since[T any](ctx context.Context, v *cache.Value[T], notBefore time.Time, patience time.Duration) T {
	if oldest := time.Now().Add(-quotaAge); notBefore.Before(oldest) {
		notBefore = oldest
	}
	_, _, _ = v.Within(ctx, notBefore, patience)
	value, _, _ := v.Peek()
	return value
}
