package calls

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrNoAnswer ends a call by dropping its connection.
var ErrNoAnswer = errors.New("the call gets no answer")

// Options describe the cloud that a gate stands in front of.
type Options struct {
	// Services and Operations are the names that a fault may use.
	Services, Operations []string
	// Denied is the status with which the cloud answers a call that its policy forbids.
	Denied int
	// Refusal turns a fault into the cloud's own error.
	Refusal    func(Fault, Call) error
	Latency    time.Duration
	OmitBodies bool
}

// Gate is the simulated cloud's side of a Recorder. Every signed call passes through it, to be delayed, failed and logged.
type Gate struct {
	// Recorder is for the cloud to embed.
	Recorder *Recorder
	// Close releases the calls that wait.
	Close func()

	closed chan struct{}
}

// NewGate returns a gate with an empty log and no faults.
func NewGate(opts Options) *Gate {
	closed := make(chan struct{})
	return &Gate{Recorder: &Recorder{opts: opts}, closed: closed, Close: sync.OnceFunc(func() { close(closed) })}
}

// Delay waits out the latency. It fails if the client gives up first.
func (g *Gate) Delay(ctx context.Context) error {
	if g.Recorder.opts.Latency <= 0 {
		return nil
	}
	return await(ctx, g, time.After(g.Recorder.opts.Latency))
}

func await[T any](ctx context.Context, g *Gate, event <-chan T) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
	case <-g.closed:
	}
	return ErrNoAnswer
}

// Pass runs execute unless a fault prevents it, and returns the error that the client is to see.
func (g *Gate) Pass(ctx context.Context, call Call, execute func() error) error {
	fault := g.Recorder.faultFor(call)
	switch {
	case fault == nil:
		return execute()
	case fault.Hang:
		if err := await(ctx, g, fault.removed); err != nil {
			return err
		}
	case !fault.LoseReply:
		return g.Recorder.opts.Refusal(fault.Fault, call)
	}
	switch err := execute(); {
	case !fault.LoseReply:
		return err
	case fault.Status == 0:
		return ErrNoAnswer
	}
	return g.Recorder.opts.Refusal(fault.Fault, call)
}

// Record logs a call that has ended, and runs the hooks if it took effect.
func (g *Gate) Record(call Call) {
	r, logged := g.Recorder, call
	if r.opts.OmitBodies {
		logged.Body, logged.Reply = "", ""
	}
	r.mu.Lock()
	if len(r.calls) >= maxCalls {
		r.calls = slices.Delete(r.calls, 0, maxCalls/2)
	}
	r.calls = append(r.calls, logged)
	hooks := r.hooks
	r.mu.Unlock()
	if call.Applied {
		for _, hook := range hooks {
			(*hook)(call)
		}
	}
}
