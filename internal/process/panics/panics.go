// Package panics turns a panic into an error, so that one odd reply from the cloud cannot crash the process.
package panics

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

// Catch runs do. If that panics, it logs the stack and returns an error.
func Catch(ctx context.Context, do func() error) (err error) {
	defer func() {
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("internal error: %v; please report it, with the stack from the controller's log", cause)
			klog.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return do()
}

// Group is an [errgroup.Group] whose goroutines fail instead of panicking. The zero value is ready for use.
type Group struct{ errgroup.Group }

// Go runs do in a new goroutine. ctx gives the logger.
func (g *Group) Go(ctx context.Context, do func() error) {
	g.Group.Go(func() error { return Catch(ctx, do) })
}
