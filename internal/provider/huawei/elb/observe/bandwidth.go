package observe

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Bandwidth reads a bandwidth, unless a read that began after notBefore is cached.
func (p *Project) Bandwidth(ctx context.Context, id string, notBefore time.Time) (model.Bandwidth, error) {
	return p.bandwidths.Get(ctx, id, notBefore)
}

// EIPTags reads the tags of an EIP, which are not cached.
func (p *Project) EIPTags(ctx context.Context, id string) ([]model.Tag, error) {
	return p.API.EIPTags(ctx, id)
}

// AwaitBandwidth waits up to limit for the first read of an EIP's bandwidth. A failed read is left for [Project.Bandwidth] to return.
func (p *Project) AwaitBandwidth(ctx context.Context, e model.EIP, limit time.Duration) error {
	if p.slowBandwidths.Recent() && limit < LongWait {
		// Each Service has its own read, so the waits would add up.
		limit = 0
	}
	_, _, err := p.bandwidths.Of(e.BandwidthID).Within(ctx, time.Time{}, limit)
	if !cloud.IsPending(err) {
		return nil
	}
	if limit > 0 {
		p.slowBandwidths.Record()
	}
	return ListingError("the bandwidth of EIP "+e.Address, err)
}
