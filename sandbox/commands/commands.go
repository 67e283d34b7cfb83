// Package commands is what the hawser-sandbox command shows: a demonstration that
// checks itself, and a sandbox that stays up to be explored.
package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/binaries"
)

const (
	stepTimeout  = 3 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// Options choose the sandbox and the controller that runs in it.
type Options struct {
	Sandbox    sandbox.Options
	Controller sandbox.ControllerOptions
}

type tour struct {
	opts       Options
	out        io.Writer
	sandbox    *sandbox.Sandbox
	controller *sandbox.Controller
}

// step returns the details to show under its title.
type step struct {
	title string
	run   func(context.Context) (string, error)
}

// with sets the stage, runs the rest of the tour, and leaves nothing behind.
func with(ctx context.Context, opts Options, out io.Writer, rest func(*tour) error) (err error) {
	// An installation may take longer than any step.
	opts.Sandbox.Cluster.ControlPlane.Binaries.Progress = out
	if _, err := binaries.Find(ctx, opts.Sandbox.Cluster.ControlPlane.Binaries); err != nil {
		return err
	}
	t := &tour{opts: opts, out: out}
	defer func() {
		if t.sandbox != nil {
			err = errors.Join(err, t.sandbox.Stop())
		}
	}()
	err = t.play(ctx,
		step{"Start a Kubernetes control plane and a simulated cloud", t.startSandbox},
		step{"Start hawser", t.startController},
		step{"Boot three servers; hawser gives their Nodes an identity", t.addNodes},
		step{"Roll out the Deployment " + name, t.deploy},
		step{"Create the Service " + name + " and wait for " + readyCondition, t.expose},
	)
	if err != nil {
		return err
	}
	return rest(t)
}

func (t *tour) play(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		fmt.Fprintf(t.out, "==> %s ... ", s.title)
		start := time.Now()
		limited, cancel := context.WithTimeoutCause(ctx, stepTimeout, fmt.Errorf("gave up after %s", stepTimeout))
		details, err := s.run(limited)
		cancel()
		if err != nil {
			fmt.Fprintln(t.out, "failed")
			return err
		}
		fmt.Fprintf(t.out, "%.1f s\n", time.Since(start).Seconds())
		for line := range strings.Lines(details) {
			fmt.Fprintf(t.out, "    %s\n", strings.TrimRight(line, " \n"))
		}
	}
	return nil
}

// await polls until check passes. It gives up as soon as a process has died.
func (t *tour) await(ctx context.Context, check func() error) error {
	var pending error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			pending = err
		}
		if err := t.died(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), pending, t.warnings(context.WithoutCancel(ctx)))
		case <-time.After(pollInterval):
		}
	}
}

func (t *tour) died() error { return errors.Join(t.sandbox.Err(), t.controller.Err()) }

// warnings explain a failure while the cluster is still there to ask.
func (t *tour) warnings(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	events, err := t.sandbox.Kubectl(ctx, "get", "events", "--all-namespaces", "--field-selector=type=Warning")
	if err != nil || events == "" {
		return err
	}
	return fmt.Errorf("warnings in the cluster:\n%s", events)
}
