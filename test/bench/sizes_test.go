package bench

import (
	"slices"
	"time"

	"hawser.io/hawser/internal/cloudapi/transport"
)

// size is the number by which a work's counts of Nodes or Services are divided.
type size int

const (
	whole size = 1
	tenth size = 10
)

// tenthSuffix ends the name of a work that runs at a tenth of its size.
const tenthSuffix = "-tenth"

// of scales a count of the whole work to this size.
func (n size) of(count int) int { return max(1, count/int(n)) }

// atBothSizes returns a series at a tenth of its size and at its whole size, so that the report shows how its cost grows.
func atBothSizes(build func(size) series) []series {
	small := build(tenth)
	small.works = slices.Clone(small.works)
	for i := range small.works {
		small.works[i].name += tenthSuffix
	}
	return []series{small, build(whole)}
}

// atClientLimit is the least time in which Hawser's default rate limit lets that many calls to one cloud service begin.
func atClientLimit(calls int) time.Duration { return atRate(calls, transport.DefaultRate) }

// atRate is the least time for that many calls under a limit that lets a second's worth come at once.
func atRate(calls, perSecond int) time.Duration {
	return time.Duration(max(0, calls-perSecond)) * time.Second / time.Duration(perSecond)
}
