package routes

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"hawser.io/hawser/internal/panics"
)

// patience is how long one route may hold up the framework's pass, which waits for every route before it
// marks any Node's network as available.
const patience = 10 * time.Second

var errUnderWay = fmt.Errorf("the cloud has not finished a change of this route within %s; a later pass shows the result", patience)

// changes runs at most one change for each destination. The zero value is ready for use.
type changes struct{ underWay sync.Map }

// run returns the result of change, or gives up waiting for it. It is not cancelled, since the cloud would go on anyway.
func (c *changes) run(ctx context.Context, to netip.Prefix, change func() error) error {
	if _, busy := c.underWay.LoadOrStore(to, nil); busy {
		return errUnderWay
	}
	result := make(chan error, 1)
	go func() {
		err := panics.Catch(ctx, change)
		c.underWay.Delete(to)
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(patience):
		return errUnderWay
	}
}
