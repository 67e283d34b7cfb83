package batch

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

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
			callers.Go(func() { q.Submit(&change, round) })
			synctest.Wait()
		}
		callers.Wait()
		require.Equal(t, [][]int{{0}, {1, 2, 3}, {4}}, rounds)
	})
}
