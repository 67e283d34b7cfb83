package elb

import (
	"context"
	"net/url"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// synced is a Store with the calls that change its objects in the cloud.
type synced[T model.Object, F any] struct {
	*mirror.Store[T]
	remote api.Collection[T, F]
}

// newSynced returns an empty mirror of an ELB collection.
func newSynced[T model.Object, F any](remote api.Collection[T, F], keys func(T) []mirror.Key) synced[T, F] {
	return synced[T, F]{mirror.NewStore(keys, remote.Get), remote}
}

// List merges a fresh listing. The filter must select the objects with the key scope.
func (s synced[T, F]) List(ctx context.Context, scope mirror.Key, filter url.Values) error {
	started := time.Now()
	listed, err := s.remote.List(ctx, filter)
	if err != nil {
		return err
	}
	return mirror.IgnoreUnreadable(s.Merge(ctx, scope, listed, started))
}

func (s synced[T, F]) listAll(ctx context.Context) error { return s.List(ctx, "", nil) }

// Create makes an object.
func (s synced[T, F]) Create(ctx context.Context, fields F) (T, error) {
	value, err := s.remote.Create(ctx, fields)
	return value, s.Record(value, err)
}

// Update changes an object.
func (s synced[T, F]) Update(ctx context.Context, id string, fields F) (T, error) {
	value, err := s.remote.Update(ctx, id, fields)
	return value, s.Record(value, err)
}

// Delete removes an object. One that is gone already is no error.
func (s synced[T, F]) Delete(ctx context.Context, id string) error {
	if err := cloud.Ignore(s.remote.Delete(ctx, id), cloud.NotFound); err != nil {
		return err
	}
	s.Remove(id)
	return nil
}
