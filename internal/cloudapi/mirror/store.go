// Package mirror caches cloud objects between syncs. A few bulk listings keep it current, and the
// controller's own writes go into it as they happen, so that a converged Service costs no call.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// ListLag is how long a listing may still show the state from before a write.
const ListLag = 2 * time.Minute

// mostReplaced limits entry.replaced.
const mostReplaced = 4

// readTimeout keeps one hanging read from holding up a listing.
const readTimeout = 10 * time.Second

// ErrUnreadable says that a listing was merged, but an object missing from it could not be read by id.
var ErrUnreadable = errors.New("an object that the listing lacks cannot be read")

// IgnoreUnreadable is for a listing that serves many Services. Each calls [Store.Confirm] for its own objects.
func IgnoreUnreadable(err error) error {
	if errors.Is(err, ErrUnreadable) {
		return nil
	}
	return err
}

// Key indexes the objects with a common owner or parent.
type Key string

const ownerPrefix = "owner/"

// Owned is the key of the objects that carry a Service's mark.
func Owned(uid string) Key { return Key(ownerPrefix + uid) }

// Under is the key of the children of a load balancer, pool or port.
func Under(id string) Key { return Key("under/" + id) }

// Object is a cloud object. Key returns its id.
type Object interface {
	Key() string
}

// Store holds the objects of one kind. It is safe for concurrent use.
type Store[T Object] struct {
	keys func(T) []Key
	get  func(ctx context.Context, id string) (T, error)

	mu      sync.RWMutex
	entries map[string]*entry[T]
	index   map[Key]map[string]*entry[T]
	// deleted keeps a stale listing from bringing back what we deleted. Ids are never reused.
	deleted map[string]time.Time
	// revision counts the changes of values.
	revision int
}

type entry[T any] struct {
	value T
	keys  []Key
	// asOf is when the value was known to be true, and written when we last changed the object.
	asOf, written time.Time
	// replaced holds the values from before our recent writes. A listing that shows one of them is stale.
	replaced []T
	// unreadable is set while the object is missing from listings and cannot be read by id.
	unreadable bool
}

// NewStore returns an empty Store. get reads one object by id. If it is nil, an object missing from a listing counts as deleted.
func NewStore[T Object](keys func(T) []Key, get func(ctx context.Context, id string) (T, error)) *Store[T] {
	return &Store[T]{
		keys: keys, get: get,
		entries: map[string]*entry[T]{}, index: map[Key]map[string]*entry[T]{}, deleted: map[string]time.Time{},
	}
}

// One returns the object with that id.
func (s *Store[T]) One(id string) (value T, ok bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.entries[id]; e != nil {
		return e.value, true
	}
	return value, false
}

// Find returns the objects with that key, ordered by id.
func (s *Store[T]) Find(key Key) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var values []T
	for _, e := range s.index[key] {
		values = append(values, e.value)
	}
	slices.SortFunc(values, func(a, b T) int { return strings.Compare(a.Key(), b.Key()) })
	return values
}

// Select returns those of the values that [Store.Find] would return for the key if they were stored.
func (s *Store[T]) Select(key Key, values []T) []T {
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool { return !slices.Contains(s.keys(value), key) })
}

// Len counts the objects.
func (s *Store[T]) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.entries)
}

// Revision changes whenever an object is added, changed or removed.
func (s *Store[T]) Revision() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.revision
}

// Each visits every object. visit must not call the Store.
func (s *Store[T]) Each(visit func(T)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, e := range s.entries {
		visit(e.value)
	}
}

// Put records the result of a write.
func (s *Store[T]) Put(value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.set(value, now).written = now
}

// Record stores the object that a write returned, unless err is set. It returns err.
func (s *Store[T]) Record(value T, err error) error {
	if err != nil {
		return err
	}
	if value.Key() == "" {
		return &cloud.Error{Op: "reading the reply", Message: "it names no id"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now, old := time.Now(), s.entries[value.Key()]
	e := s.set(value, now)
	e.written = now
	if old != nil && s.get != nil {
		e.replaced = slices.Concat([]T{old.value}, e.replaced[:min(len(e.replaced), mostReplaced-1)])
	}
	return nil
}

// Edit records what a write to another object did to this one. change must not alter the slices it is given.
func (s *Store[T]) Edit(id string, change func(*T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[id]; e != nil {
		value := e.value
		change(&value)
		s.set(value, time.Now())
	}
}

// Remove records a deletion.
func (s *Store[T]) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(id)
	s.deleted[id] = time.Now()
}

// Reread asks the cloud for one object, and reports whether it exists.
func (s *Store[T]) Reread(ctx context.Context, id string) (T, bool, error) {
	started := time.Now()
	before, _ := s.One(id)
	value, err := s.get(ctx, id)
	if cloud.Ignore(err, cloud.NotFound) != nil {
		return value, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Keep an entry that changed during this read. A listing that only repeated the old value may be stale, and does not count.
	if e := s.entries[id]; e != nil && e.asOf.After(started) && (e.written.After(started) || !reflect.DeepEqual(e.value, before)) {
		return e.value, true, nil
	}
	if err != nil {
		s.drop(id)
		return value, false, nil
	}
	s.set(value, started)
	return value, true, nil
}

// Merge stores a listing that began at started. It covers the objects with the key scope, or all if scope is empty.
// A listing can lag or skip an item, so a missing object of ours is read by id before it is dropped: dropping it
// wrongly would duplicate or leak it. If that read fails, the object stays and the error is [ErrUnreadable].
func (s *Store[T]) Merge(ctx context.Context, scope Key, listed []T, started time.Time) (failure error) {
	for _, id := range s.merge(scope, listed, started) {
		limited, cancel := context.WithTimeout(ctx, readTimeout)
		_, _, err := s.Reread(limited, id)
		cancel()
		if err != nil && ctx.Err() != nil {
			return err
		}
		if err != nil {
			s.markUnreadable(id)
			failure = fmt.Errorf("%w: %s: %w", ErrUnreadable, id, err)
		}
	}
	return failure
}

func (s *Store[T]) markUnreadable(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[id]; e != nil {
		e.unreadable = true
	}
}

// Confirm rereads the objects with that key which [Store.Merge] could not read. Normally it makes no call.
func (s *Store[T]) Confirm(ctx context.Context, key Key) error {
	for _, id := range s.unreadable(key) {
		if _, _, err := s.Reread(ctx, id); err != nil {
			return fmt.Errorf("the cloud does not list %s, and does not say whether it exists: %w", id, err)
		}
	}
	return nil
}

func (s *Store[T]) unreadable(key Key) (ids []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for id, e := range s.index[key] {
		if e.unreadable {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (s *Store[T]) merge(scope Key, listed []T, started time.Time) (missing []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.deleted, func(_ string, at time.Time) bool { return started.Sub(at) > ListLag })
	for _, value := range listed {
		_, deleted := s.deleted[value.Key()]
		e := s.entries[value.Key()]
		knownBetter := e != nil && (e.asOf.After(started) || e.lagsBehind(value, started))
		switch {
		case deleted, knownBetter:
		case e != nil && reflect.DeepEqual(e.value, value):
			// Most objects do not change between listings, and need not be indexed again.
			e.confirm(started)
		default:
			s.set(value, started)
		}
	}
	covered := s.entries
	if scope != "" {
		covered = s.index[scope]
	}
	for id, e := range covered {
		owned := func(key Key) bool { return strings.HasPrefix(string(key), ownerPrefix) }
		switch {
		case !e.asOf.Before(started):
		case s.get != nil && (slices.ContainsFunc(e.keys, owned) || started.Sub(e.written) < ListLag):
			missing = append(missing, id)
		default:
			s.drop(id)
		}
	}
	return missing
}

// lagsBehind reports whether a listing shows the object as it was before a recent write. It then counts as missing.
func (e *entry[T]) lagsBehind(listed T, started time.Time) bool {
	isListed := func(value T) bool { return reflect.DeepEqual(value, listed) }
	return started.Sub(e.written) < ListLag && slices.ContainsFunc(e.replaced, isListed) && !isListed(e.value)
}

// confirm records that the value was true at that time.
func (e *entry[T]) confirm(asOf time.Time) {
	e.asOf, e.unreadable = asOf, false
	if asOf.Sub(e.written) >= ListLag {
		e.replaced = nil
	}
}

func (s *Store[T]) set(value T, asOf time.Time) *entry[T] {
	id := value.Key()
	e := &entry[T]{value: value, keys: s.keys(value)}
	if old := s.entries[id]; old != nil {
		e.written, e.replaced = old.written, old.replaced
		s.drop(id)
	}
	e.confirm(asOf)
	s.entries[id] = e
	s.revision++
	for _, key := range e.keys {
		if s.index[key] == nil {
			s.index[key] = map[string]*entry[T]{}
		}
		s.index[key][id] = e
	}
	return e
}

func (s *Store[T]) drop(id string) {
	e := s.entries[id]
	if e == nil {
		return
	}
	delete(s.entries, id)
	s.revision++
	for _, key := range e.keys {
		delete(s.index[key], id)
		if len(s.index[key]) == 0 {
			delete(s.index, key)
		}
	}
}
