package observe

import (
	"context"
	"net/url"
	"slices"

	"hawser.io/hawser/internal/cloudapi/batch"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// This file has the reads that concurrent Services share.

type sharedReads struct {
	// These take the ids of load balancers.
	balancers *batch.Reader[model.Balancer]
	listeners *batch.Reader[model.Listener]
	pools     *batch.Reader[model.Pool]
	members   *batch.Reader[model.Member]
	// eips takes the ids of EIPs.
	eips *batch.Reader[model.EIP]
}

func newSharedReads(client *api.Client) sharedReads {
	return sharedReads{
		balancers: batch.NewReader(client.Balancers().ListByID),
		listeners: batch.NewReader(client.Listeners().ListByBalancer),
		pools:     batch.NewReader(client.Pools().ListByBalancer),
		members:   batch.NewReader(client.MembersByBalancer),
		eips:      batch.NewReader(client.EIPsByID),
	}
}

// RereadHealth refreshes the health of the pools' members. A pool is read by itself if a shared listing lacks one of them.
func (p *Project) RereadHealth(ctx context.Context, pools []state.ObservedPool) error {
	if len(pools) == 0 {
		return nil
	}
	alone := func() error { return p.RereadMembers(ctx, pools) }
	return p.shared.members.Read(ctx, model.First(pools[0].Balancers), alone, func(listing batch.Listing[model.Member]) error {
		var unlisted []state.ObservedPool
		for _, pool := range pools {
			if !p.takeHealth(pool.ID, listing.Items) {
				unlisted = append(unlisted, pool)
			}
		}
		return p.RereadMembers(ctx, unlisted)
	})
}

// takeHealth goes by the members' ids, since not every cloud names their pool. It reports whether all were listed.
func (p *Project) takeHealth(poolID string, listed []model.Member) (complete bool) {
	p.Members.Edit(poolID, func(set *MemberSet) {
		places := make(map[string]int, len(set.Members))
		for i, m := range set.Members {
			places[m.ID] = i
		}
		set.Members = slices.Clone(set.Members)
		for _, m := range listed {
			if i, own := places[m.ID]; own {
				set.Members[i].Health, set.Members[i].ByListener = m.Health, m.ByListener
				delete(places, m.ID)
			}
		}
		complete = len(places) == 0
	})
	return complete
}

// ConfirmBalancer is for a load balancer that was read by id a moment ago. It takes a shared listing's word that the mark
// is unchanged, and otherwise reads it again.
func (p *Project) ConfirmBalancer(ctx context.Context, id string) (latest model.Balancer, exists bool, err error) {
	return confirm(ctx, p.shared.balancers, p.Balancers.Store, id, func(listed, cached model.Balancer) bool {
		return listed.Description == cached.Description && mark.OnBalancer(listed) == mark.OnBalancer(cached) && slices.Equal(listed.EIPs, cached.EIPs)
	})
}

// confirmEIPs is enough to plan a deletion, since each write to an EIP reads it by id first.
func (p *Project) confirmEIPs(ctx context.Context, ids []string) error {
	return forEach(ids, func(id string) error {
		_, _, err := confirm(ctx, p.shared.eips, p.EIPs, id, func(listed, cached model.EIP) bool {
			sameMark := listed.Alias == cached.Alias && listed.BandwidthName == cached.BandwidthName
			return sameMark && listed.Order == cached.Order && listed.PortID == cached.PortID && listed.Bound() == cached.Bound()
		})
		return err
	})
}

// confirm returns the cached object if a shared listing agrees with it, and otherwise reads it by id.
// So a listing that lags never changes the cache.
func confirm[T model.Object](
	ctx context.Context, reader *batch.Reader[T], store *mirror.Store[T], id string, agree func(listed, cached T) bool,
) (latest T, exists bool, _ error) {
	reread := func() (err error) {
		latest, exists, err = store.Reread(ctx, id)
		return err
	}
	err := reader.Read(ctx, id, reread, func(listing batch.Listing[T]) error {
		latest, exists = store.One(id)
		if listed := model.ByID(listing.Items, id); exists && listed != nil && agree(*listed, latest) {
			return nil
		}
		return reread()
	})
	return latest, exists, err
}

// listChildren merges a fresh listing of a load balancer's listeners or pools.
func listChildren[T model.Object, F any](ctx context.Context, reader *batch.Reader[T], children Collection[T, F], id string) error {
	scope := mirror.Under(id)
	alone := func() error { return children.list(ctx, scope, url.Values{"loadbalancer_id": {id}}) }
	return reader.Read(ctx, id, alone, func(listing batch.Listing[T]) error {
		// Merging the others' part could bring back what their own reads have since found to be gone.
		return mirror.IgnoreUnreadable(children.Merge(ctx, scope, children.Select(scope, listing.Items), listing.Started))
	})
}
