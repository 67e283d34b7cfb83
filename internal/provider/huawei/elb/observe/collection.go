package observe

import (
	"context"
	"net/url"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Collection is the cache of one kind of ELB object. Its writes go to the cloud, and then into the cache.
type Collection[T model.Object, F any] struct {
	*mirror.Store[T]
	remote api.Collection[T, F]
}

func newCollection[T model.Object, F any](remote api.Collection[T, F], keys func(T) []mirror.Key) Collection[T, F] {
	return Collection[T, F]{mirror.NewStore(keys, remote.Get), remote}
}

// list merges a fresh listing. The filter must select the objects with the key scope.
func (c Collection[T, F]) list(ctx context.Context, scope mirror.Key, filter url.Values) error {
	started := time.Now()
	listed, err := c.remote.List(ctx, filter)
	if err != nil {
		return err
	}
	return mirror.IgnoreUnreadable(c.Merge(ctx, scope, listed, started))
}

func (c Collection[T, F]) listAll(ctx context.Context) error { return c.list(ctx, "", nil) }

// Create makes an object.
func (c Collection[T, F]) Create(ctx context.Context, fields F) (T, error) {
	value, err := c.remote.Create(ctx, fields)
	return value, c.Record(value, err)
}

// Update changes an object.
func (c Collection[T, F]) Update(ctx context.Context, id string, fields F) error {
	return c.Record(c.remote.Update(ctx, id, fields))
}

// Delete removes an object. One that is gone already is no error.
func (c Collection[T, F]) Delete(ctx context.Context, id string) error {
	if err := cloud.Ignore(c.remote.Delete(ctx, id), cloud.NotFound); err != nil {
		return err
	}
	c.Remove(id)
	return nil
}
