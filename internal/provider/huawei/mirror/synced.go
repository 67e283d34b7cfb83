package mirror

import (
	"context"
	"net/url"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// Synced is a Store with the calls that change its objects in the cloud.
type Synced[T api.Object, F any] struct {
	*Store[T]
	remote api.Collection[T, F]
}

// NewSynced returns an empty mirror of an ELB collection.
func NewSynced[T api.Object, F any](remote api.Collection[T, F], keys func(T) []Key) Synced[T, F] {
	return Synced[T, F]{NewStore(keys, remote.Get), remote}
}

// List merges a fresh listing. The filter must select the objects with the key scope.
func (s Synced[T, F]) List(ctx context.Context, scope Key, filter url.Values) error {
	started := time.Now()
	listed, err := s.remote.List(ctx, filter)
	if err != nil {
		return err
	}
	return s.Merge(ctx, scope, listed, started)
}

// Create makes an object.
func (s Synced[T, F]) Create(ctx context.Context, fields F) (T, error) {
	value, err := s.remote.Create(ctx, fields)
	return value, s.Record(value, err)
}

// Update changes an object.
func (s Synced[T, F]) Update(ctx context.Context, id string, fields F) (T, error) {
	value, err := s.remote.Update(ctx, id, fields)
	return value, s.Record(value, err)
}

// Delete removes an object. One that is gone already is no error.
func (s Synced[T, F]) Delete(ctx context.Context, id string) error {
	if err := cloud.Ignore(s.remote.Delete(ctx, id), cloud.NotFound); err != nil {
		return err
	}
	s.Remove(id)
	return nil
}

// Record takes the results of a write that returns its object, and returns the error.
func (s *Store[T]) Record(value T, err error) error {
	if err != nil {
		return err
	}
	if value.Key() == "" {
		return &cloud.Error{Op: "reading the reply", Message: "it names no id"}
	}
	s.Put(value)
	return nil
}
