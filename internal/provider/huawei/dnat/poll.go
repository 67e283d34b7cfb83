package dnat

import (
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// The pause between two looks at a busy rule grows with the wait, between these bounds.
const (
	pollInterval = 500 * time.Millisecond
	longestPoll  = 5 * time.Second
)

func busy(rule api.DNATRule) bool { return strings.HasPrefix(rule.Status, "PENDING_") }

// waitFor returns the wait for a busy rule. It notices the end at most a quarter late.
func (p *project) waitFor(rule api.DNATRule) *cloud.Pending {
	since, known := p.awaitedSince(rule)
	if !known {
		since = time.Now()
	}
	p.awaited.Set(rule.ID, since, 2*longestPoll)
	pause := min(max(pollInterval, time.Since(since)/4), longestPoll)
	return &cloud.Pending{What: "DNAT rule " + rule.ID + ", which is " + rule.Status, After: pause, Paced: true}
}

// needsPoll reports whether a rule is busy, and no other Service's listing has just shown that.
func (p *project) needsPoll(rule api.DNATRule) bool {
	since, known := p.awaitedSince(rule)
	_, listed, _ := p.listing.Peek()
	justListed := known && listed.After(since) && time.Since(listed) < pollInterval
	return busy(rule) && !justListed
}

func (p *project) awaitedSince(rule api.DNATRule) (time.Time, bool) {
	value, _ := p.awaited.Get(rule.ID)
	since, known := value.(time.Time)
	return since, known
}
