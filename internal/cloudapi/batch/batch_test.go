package batch

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThoseWhoWaitShareTheNextRoundIfTheyFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue[int]
		var rounds [][]int
		round := func() {
			var taken []int
			q.Take(func(change *int) bool {
				fits := len(taken) < 3
				if fits {
					taken = append(taken, *change)
				}
				return fits
			})
			time.Sleep(time.Second)
			rounds = append(rounds, taken)
		}
		var callers sync.WaitGroup
		for change := range 5 {
			callers.Go(func() { assert.NoError(t, q.Submit(&change, round)) })
			synctest.Wait()
		}
		callers.Wait()
		require.Equal(t, [][]int{{0}, {1, 2, 3}, {4}}, rounds)
	})
}

func TestARoundThatPanicsFailsAllWhoseChangesItTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue[int]
		round := func() {
			taken := q.Take(func(*int) bool { return true })
			time.Sleep(time.Second)
			if len(taken) > 1 {
				panic("an odd reply")
			}
		}
		var callers sync.WaitGroup
		errs := make([]error, 3)
		for change := range errs {
			callers.Go(func() { errs[change] = q.Submit(&change, round) })
			synctest.Wait()
		}
		callers.Wait()
		assert.NoError(t, errs[0])
		assert.ErrorContains(t, errs[1], "an odd reply")
		assert.ErrorContains(t, errs[2], "an odd reply")
		assert.NoError(t, q.Submit(new(3), round))
		assert.Error(t, q.Submit(new(4), func() { panic("before it took any") }))
	})
}
