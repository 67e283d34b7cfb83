package transport

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	minRate = 1.0
	// recovery is the factor by which the rate grows for each second without a refusal.
	recovery = 1.25
)

// limiter paces the calls to one service. The clouds do not publish their limits, so it starts at
// the ceiling, halves its rate when refused, and climbs back while calls pass.
type limiter struct {
	ceiling float64
	tokens  *rate.Limiter

	mu      sync.Mutex
	slowed  time.Time
	changed time.Time
	resume  time.Time
}

func newLimiter(ceiling float64) *limiter {
	return &limiter{ceiling: ceiling, tokens: rate.NewLimiter(rate.Limit(ceiling), max(1, int(ceiling)))}
}

func (l *limiter) wait(ctx context.Context) error {
	l.mu.Lock()
	pause := time.Until(l.resume)
	l.mu.Unlock()
	if err := sleep(ctx, pause); err != nil {
		return err
	}
	turn := l.tokens.Reserve()
	if err := sleep(ctx, turn.Delay()); err != nil {
		turn.Cancel()
		return err
	}
	return nil
}

// refused slows all callers after the cloud has throttled a call that was sent at that time.
func (l *limiter) refused(sent time.Time, retryAfter time.Duration) {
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
	l.tokens.SetLimit(max(l.tokens.Limit()/2, rate.Limit(min(minRate, l.ceiling))))
	l.tokens.SetBurst(1)
}

// passed records a call that the cloud did not throttle.
func (l *limiter) passed() {
	l.mu.Lock()
	defer l.mu.Unlock()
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
