package mirror

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

type thing struct{ id, owner, note string }

func (t thing) Key() string { return t.id }

// newStore returns a store whose reads by id are answered from the map, and fail for the id "broken".
func newStore(inCloud map[string]thing) *Store[thing] {
	return NewStore(func(t thing) []Key {
		if t.owner == "" {
			return nil
		}
		return []Key{Owned(t.owner)}
	}, func(_ context.Context, id string) (thing, error) {
		if id == "broken" {
			return thing{}, &cloud.Error{Kind: cloud.NotOffered}
		}
		if t, ok := inCloud[id]; ok {
			return t, nil
		}
		return thing{}, &cloud.Error{Kind: cloud.NotFound}
	})
}

func TestAListingDoesNotUndoALaterWrite(t *testing.T) {
	s, started := newStore(nil), time.Now().Add(-time.Second)
	s.Put(thing{"edited", "me", "new"})
	s.Put(thing{"created", "me", ""})
	s.Remove("deleted")
	require.NoError(t, s.Merge(t.Context(), "", []thing{{"edited", "me", "old"}, {"deleted", "me", ""}}, started))
	require.Equal(t, []thing{{"created", "me", ""}, {"edited", "me", "new"}}, s.Find(Owned("me")))
}

func TestAListingThatLagsDoesNotUndoAReadByID(t *testing.T) {
	var s *Store[thing]
	old, changed := thing{"a", "me", "old"}, thing{"a", "me", "new"}
	s = NewStore(func(thing) []Key { return nil }, func(ctx context.Context, _ string) (thing, error) {
		return changed, s.Merge(ctx, "", []thing{old}, time.Now().Add(time.Millisecond))
	})
	s.Put(old)
	got, _, err := s.Reread(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, changed, got)
}

func TestOnlyAReadByIDForgetsAnOwnedObject(t *testing.T) {
	skipped := thing{"skipped", "me", ""}
	s, now := newStore(map[string]thing{"skipped": skipped, "foreign": {id: "foreign"}}), time.Now()
	require.NoError(t, s.Merge(t.Context(), "", []thing{skipped, {"gone", "me", ""}, {id: "foreign"}}, now.Add(-time.Second)))
	require.NoError(t, s.Merge(t.Context(), "", nil, now))
	require.Equal(t, []thing{skipped}, s.Find(Owned("me")))
	_, ok := s.One("foreign")
	require.False(t, ok)
}

func TestTheRevisionChangesOnlyWithAnObject(t *testing.T) {
	s := newStore(nil)
	changes := func(listed ...thing) bool {
		before := s.Revision()
		require.NoError(t, s.Merge(t.Context(), "", listed, time.Now().Add(time.Duration(before+1)*time.Second)))
		return s.Revision() != before
	}
	require.True(t, changes(thing{"a", "", "old"}))
	require.False(t, changes(thing{"a", "", "old"}))
	require.True(t, changes(thing{"a", "", "new"}))
	require.True(t, changes())
}

func TestAnErrorForgetsNothing(t *testing.T) {
	s := newStore(nil)
	s.Put(thing{"broken", "me", ""})
	require.Error(t, s.Merge(t.Context(), "", nil, time.Now().Add(time.Second)))
	require.Len(t, s.Find(Owned("me")), 1)
}

func TestAnUnreadableObjectConcernsOnlyItsOwner(t *testing.T) {
	s := newStore(nil)
	s.Put(thing{"broken", "me", ""})
	s.Put(thing{"gone", "you", ""})
	require.NoError(t, IgnoreUnreadable(s.Merge(t.Context(), "", nil, time.Now().Add(time.Second))))
	require.Empty(t, s.Find(Owned("you")))
	require.NoError(t, s.Confirm(t.Context(), Owned("you")))
	require.Error(t, s.Confirm(t.Context(), Owned("me")))

	require.NoError(t, s.Merge(t.Context(), "", []thing{{"broken", "me", ""}}, time.Now().Add(time.Second)))
	require.NoError(t, s.Confirm(t.Context(), Owned("me")))
}

func TestAScopedListingLeavesTheRestAlone(t *testing.T) {
	s := newStore(nil)
	s.Put(thing{"a", "me", ""})
	s.Put(thing{"b", "you", ""})
	require.NoError(t, s.Merge(t.Context(), Owned("me"), nil, time.Now().Add(time.Second)))
	require.Empty(t, s.Find(Owned("me")))
	require.Len(t, s.Find(Owned("you")), 1)
}
