package batch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const latency = 50 * time.Millisecond

// countingReader lists each key as its own object, and counts the calls.
type countingReader struct {
	*Reader[string]
	t               *testing.T
	alone, listings atomic.Int32
	fault           func(context.Context) error
}

func newCountingReader(t *testing.T) *countingReader {
	r := &countingReader{t: t, fault: func(context.Context) error { return nil }}
	r.Reader = NewReader(func(ctx context.Context, keys []string) ([]string, error) {
		assert.LessOrEqual(t, len(keys), KeysPerCall)
		r.listings.Add(1)
		time.Sleep(latency)
		return keys, r.fault(ctx)
	})
	return r
}

func (r *countingReader) read(ctx context.Context, key string) error {
	asked := time.Now()
	return r.Read(ctx, key, func() error {
		r.alone.Add(1)
		time.Sleep(latency)
		return ctx.Err()
	}, func(listing Listing[string]) error {
		assert.Contains(r.t, listing.Items, key)
		assert.False(r.t, listing.Started.Before(asked), "the listing is older than the question")
		return nil
	})
}

// crowd lets callers arrive that far apart, and returns when all have their answer.
func (r *countingReader) crowd(callers int, gap time.Duration) {
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() { assert.NoError(r.t, r.read(r.t.Context(), fmt.Sprint(i))) })
		time.Sleep(gap)
	}
	all.Wait()
}

func TestCallersThatNeverMeetWaitForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newCountingReader(t), time.Now()
		for i := range 100 {
			require.NoError(t, r.read(t.Context(), fmt.Sprint(i)))
		}
		require.Equal(t, 100*latency, time.Since(began))
		require.Zero(t, r.listings.Load())
	})
}

func TestConcurrentCallersShareFreshListings(t *testing.T) {
	for gap, most := range map[time.Duration]int32{time.Microsecond: 5, 20 * time.Millisecond: 25} {
		synctest.Test(t, func(t *testing.T) {
			r := newCountingReader(t)
			r.crowd(200, gap)
			require.LessOrEqual(t, r.alone.Load()+r.listings.Load(), most)
		})
	}
}

func TestEachCallerReadsAloneIfTheListingFailsOrHangs(t *testing.T) {
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}
	for _, fault := range []func(context.Context) error{hang, func(context.Context) error { return errors.New("refused") }} {
		synctest.Test(t, func(t *testing.T) {
			r := newCountingReader(t)
			r.fault = fault
			r.crowd(10, time.Millisecond)
			require.EqualValues(t, 10, r.alone.Load())
		})
	}
}

func TestACallerThatGivesUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newCountingReader(t)
		r.fault = func(ctx context.Context) error { return ctx.Err() }
		impatient, cancel := context.WithTimeout(t.Context(), latency/2)
		defer cancel()
		var all sync.WaitGroup
		all.Go(func() { assert.NoError(t, r.read(t.Context(), "first")) })
		synctest.Wait()
		all.Go(func() { assert.Error(t, r.read(impatient, "opens the next round")) })
		synctest.Wait()
		r.crowd(3, 0)
		all.Wait()
	})
}
