package transport

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"hawser.io/hawser/internal/cloud"
)

const (
	minRate = 1.0
	// recovery multiplies the rate for each second without throttling.
	recovery = 1.25
	// Throttling cuts the rate to the number of calls that passed in the last second, but within these factors:
	// few calls may have passed only because few were made.
	deepestCut, lightestCut = 0.25, 0.8
)

// limiter paces the calls to one service. The clouds do not publish their limits, so it starts at
// the ceiling, drops to what the cloud lets pass when refused, and climbs back while calls pass.
type limiter struct {
	ceiling float64
	tokens  *rate.Limiter

	mu sync.Mutex
	// turns lets one call of each queue wait for a token at a time, so that a busy queue cannot starve another.
	turns   map[string]chan struct{}
	slowed  time.Time
	changed time.Time
	resume  time.Time
	// passes holds the times of the unthrottled calls of the last second.
	passes []time.Time
}

func newLimiter(ceiling float64) *limiter {
	return &limiter{ceiling: ceiling, tokens: rate.NewLimiter(rate.Limit(ceiling), max(1, int(ceiling))), turns: map[string]chan struct{}{}}
}

func (l *limiter) turnOf(queue string) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.turns[queue] == nil {
		l.turns[queue] = make(chan struct{}, 1)
	}
	return l.turns[queue]
}

func (l *limiter) wait(ctx context.Context) error {
	if queue := cloud.QueueOf(ctx); queue != "" {
		turn := l.turnOf(queue)
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l.mu.Lock()
	pause := time.Until(l.resume)
	l.mu.Unlock()
	if err := sleep(ctx, pause); err != nil {
		return err
	}
	token := l.tokens.Reserve()
	if err := sleep(ctx, token.Delay()); err != nil {
		token.Cancel()
		return err
	}
	return nil
}

// throttled lowers the rate after the cloud has throttled a call.
func (l *limiter) throttled(sent time.Time, retryAfter time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if resume := now.Add(retryAfter); resume.After(l.resume) {
		l.resume = resume
	}
	// Calls that were already under way say nothing about the lowered rate.
	if sent.Before(l.slowed) {
		return
	}
	l.slowed, l.changed = now, now
	limit := float64(l.tokens.Limit())
	limit = min(max(float64(l.passedLately()), limit*deepestCut), limit*lightestCut)
	l.tokens.SetLimit(rate.Limit(max(limit, min(minRate, l.ceiling))))
	l.tokens.SetBurst(1)
}

func (l *limiter) passedLately() int {
	for len(l.passes) > 0 && time.Since(l.passes[0]) > time.Second {
		l.passes = l.passes[1:]
	}
	return len(l.passes)
}

// passed records an unthrottled call.
func (l *limiter) passed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passes = append(l.passes, time.Now())
	l.passedLately()
	limit := float64(l.tokens.Limit())
	if limit >= l.ceiling {
		return
	}
	for limit < l.ceiling && time.Since(l.changed) >= time.Second {
		limit = min(limit*recovery, l.ceiling)
		l.changed = l.changed.Add(time.Second)
	}
	l.tokens.SetLimit(rate.Limit(limit))
	if limit == l.ceiling {
		l.tokens.SetBurst(max(1, int(limit)))
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
