package securitygroup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
)

const (
	parallelCalls = 8
	// callTimeout keeps an interface whose calls hang from holding up the others for long.
	callTimeout = 15 * time.Second
)

// errNoInterface is not reported: the inventory shows a server for a while after its interfaces have gone.
var errNoInterface = errors.New("the interface is gone")

// attempt is a change and its outcome.
type attempt struct {
	Change
	err error
	// written is set once the request has been sent.
	written     bool
	alreadyDone bool
	// notAttached is set if a failed attachment certainly had no effect.
	notAttached bool
	// unrecorded is the error from saving the record.
	unrecorded error
}

// apply makes the changes independently, and saves the record. An attachment is recorded before it is made, so that
// after a crash Hawser can still prove that it made it.
func (o Options) apply(ctx context.Context, attempts []*attempt, r *attachmentRecord) error {
	inParallel(ctx, attempts, o.read)
	for _, a := range attempts {
		// A repair does not change who owns the attachment.
		if a.Attach && a.err == nil && !a.repair {
			r.entries[a.attachment()] = entry{node: a.Node, ours: !a.alreadyDone}
		}
	}
	err := r.save(ctx)
	// If the record can never be saved, the Node still gets its group.
	if err != nil && !refused(err) {
		return err
	}
	inParallel(ctx, attempts, o.write)
	for _, a := range attempts {
		detached := !a.Attach && a.err == nil
		// If the attachment failed, a person may make it later, and Hawser must not undo theirs.
		if detached || a.notAttached && r.entries[a.attachment()].ours {
			delete(r.entries, a.attachment())
		}
	}
	err = r.save(ctx)
	if !refused(err) {
		return err
	}
	for _, a := range attempts {
		if !a.repair {
			a.unrecorded = err
		}
	}
	return nil
}

// read gets the interface itself, since a stale listing cannot prove that it lacked the group.
func (o Options) read(ctx context.Context, a *attempt) (err error) {
	if !a.Attach {
		return nil
	}
	a.alreadyDone, err = o.Groups.Has(ctx, a.NIC, a.Group)
	if cloud.Is(err, cloud.NotFound) {
		return errNoInterface
	}
	return err
}

func (o Options) write(ctx context.Context, a *attempt) error {
	a.written = true
	if !a.Attach {
		a.alreadyDone = len(a.groups) == 0
		return o.Groups.Detach(ctx, a.NIC, a.Group)
	}
	err := o.Groups.Attach(ctx, a.NIC, a.Group)
	if err == nil {
		return nil
	}
	// An earlier try may have succeeded, and its reply been lost.
	has, readErr := o.Groups.Has(ctx, a.NIC, a.Group)
	switch {
	case has:
		return nil
	case cloud.Is(readErr, cloud.NotFound):
		a.notAttached = true
		return errNoInterface
	}
	a.notAttached = readErr == nil && !cloud.Is(err, cloud.OutcomeUnknown)
	return err
}

// inParallel calls do for each attempt that is still open, and stores the error in it.
func inParallel(ctx context.Context, attempts []*attempt, do func(context.Context, *attempt) error) {
	var calls panics.Group
	calls.SetLimit(parallelCalls)
	for _, a := range attempts {
		if a.err != nil || a.alreadyDone {
			continue
		}
		calls.Go(ctx, func() error {
			ctx, cancel := context.WithTimeout(cloud.WithReason(ctx, fmt.Sprintf("Node %s: %s", a.Node, a.Reason)), callTimeout)
			defer cancel()
			a.err = panics.Catch(ctx, func() error { return do(ctx, a) })
			return nil
		})
	}
	_ = calls.Wait()
}
