package catalog

import (
	"context"
	"time"
)

// AwaitQuotas gives the first reading of the quotas more time than [Catalog.Quotas] does.
func (c *Catalog) AwaitQuotas(ctx context.Context, patience time.Duration) {
	// Without quotas the cloud still refuses what exceeds them.
	_, _, _ = c.quotas.Within(ctx, time.Time{}, patience)
}

// AwaitFlavors bounds the wait for the first listing of flavors. After that, a look-up can fall back on it.
func (c *Catalog) AwaitFlavors(ctx context.Context, patience time.Duration) error {
	_, _, err := c.flavors.Within(ctx, time.Time{}, patience)
	return err
}
