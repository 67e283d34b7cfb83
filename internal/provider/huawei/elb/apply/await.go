package apply

import (
	"context"
	"time"

	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// pause grows with the wait, so that its end is seen at most an eighth late.
func pause(ctx context.Context, waited time.Duration) error {
	select {
	case <-time.After(min(max(200*time.Millisecond, waited/8), time.Second)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// repeat calls done, which must pause, until it returns true. A long wait ends as [cloud.Pending], to free the worker.
func (w *Writer) repeat(what string, done func(waited time.Duration) (bool, error)) error {
	for began := time.Now(); time.Since(began) <= w.pollLimit; {
		if ok, err := done(time.Since(began)); ok || err != nil {
			return err
		}
	}
	return observe.WaitFor(what)
}

func (w *Writer) poll(ctx context.Context, what string, done func() (bool, error)) error {
	if ok, err := done(); ok || err != nil {
		return err
	}
	return w.repeat(what, func(waited time.Duration) (bool, error) {
		if err := pause(ctx, waited); err != nil {
			return false, err
		}
		return done()
	})
}

func becomingActive(lb model.Balancer) string { return "load balancer " + lb.ID + " to become active" }
