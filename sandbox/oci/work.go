package oci

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// WorkFault fails the work requests of the signed calls that match Service and Operation, after they have been
// accepted. An empty one matches every call.
type WorkFault struct {
	Service, Operation string
	// Times is how many work requests fail. Zero means all, until the fault is removed.
	Times int
	// Code is INTERNAL_ERROR unless set.
	Code, Message string

	hits int
}

// FailWork activates a fault. It panics on an operation that does not exist, since that fault would match no call.
func (c *Cloud) FailWork(fault WorkFault) (remove func()) {
	if fault.Operation != "" && !slices.Contains(Operations(), fault.Operation) {
		panic(fmt.Sprintf("no operation %q: use one of %v", fault.Operation, Operations()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workFaults = append(c.workFaults, &fault)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.workFaults = where(c.workFaults, func(f *WorkFault) bool { return f != &fault })
	}
}

func (c *Cloud) takeWorkFault(to *route) *WorkError {
	for _, f := range c.workFaults {
		if cmp.Or(f.Service, to.service) == to.service && cmp.Or(f.Operation, to.operation) == to.operation && (f.Times == 0 || f.hits < f.Times) {
			f.hits++
			return &WorkError{Code: cmp.Or(f.Code, "INTERNAL_ERROR"), Message: cmp.Or(f.Message, "An internal error occurred.")}
		}
	}
	return nil
}

// SetWorkTime changes ProvisionTime and UpdateTime for the work requests that are accepted from now on.
func (c *Cloud) SetWorkTime(provision, update time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opts.ProvisionTime, c.opts.UpdateTime = provision, update
}

// OnWorkEnd runs hook whenever a work request that takes time has ended. The hook may use the cloud.
func (c *Cloud) OnWorkEnd(hook func(WorkRequest)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workHooks = append(c.workHooks, hook)
}

// An edit changes a shallow copy of a load balancer, so it must not change shared maps or slices. It may run twice: as
// a dry run, and when its work request ends.
type edit func(*Balancer) error

// job is a work request that has not ended.
type job struct {
	workID string
	// phase is CREATING, UPDATING or DELETING.
	phase   string
	takes   time.Duration
	edit    edit
	failure *WorkError
}

// queue holds the jobs of a busy load balancer. The timer fires when the first is done.
type queue struct {
	jobs  []job
	timer *time.Timer
}

// change submits an edit that needs the body of the request.
func change[T any](c *Cloud, r *request, apply func(*Balancer, T) error) (any, error) {
	body, err := decode[T](r)
	if err != nil {
		return nil, err
	}
	return nil, c.submit(r, func(lb *Balancer) error { return apply(lb, body) })
}

func (c *Cloud) submit(r *request, apply edit) error {
	lb, err := c.admitChange(r)
	if err != nil {
		return err
	}
	if lb.Kind == LB && lb.State == Failed {
		return conflict("IncorrectState", "%s has failed and can only be deleted.", lb.ID)
	}
	checked := func(lb *Balancer) error {
		before := *lb
		if err := apply(lb); err != nil {
			return err
		}
		return c.checkConsistency(before, *lb)
	}
	if err := c.dryRun(r, lb, checked); err != nil {
		return err
	}
	c.start(r, lb, Updating, checked)
	return nil
}

func (c *Cloud) admitChange(r *request) (Balancer, error) {
	lb, err := c.needBalancer(r)
	switch {
	case err != nil || lb.State == Deleted:
		return lb, errNotFound
	case r.signed && c.queues[lb.ID] != nil && (lb.Kind == NLB || c.opts.NoQueue):
		return lb, conflict("Conflict", "Invalid state transition of %s from %s to %s.", lb.ID, lb.State, Updating)
	case lb.State == Deleting:
		return lb, conflict("IncorrectState", "%s is being deleted.", lb.ID)
	}
	return lb, lb.matches(r)
}

// dryRun tries an edit on the load balancer as it is now, without the changes that are still queued.
func (c *Cloud) dryRun(r *request, lb Balancer, apply edit) error {
	if r.signed && c.opts.LateRefusals {
		return nil
	}
	return apply(&lb)
}

// start accepts a work request. A change from the console skips the queue.
func (c *Cloud) start(r *request, lb Balancer, phase string, apply edit) {
	j := job{phase: phase, takes: c.opts.UpdateTime, edit: apply}
	if phase == Creating {
		j.takes = c.opts.ProvisionTime
	}
	// An LB stays ACTIVE during an update. Only an NLB shows UPDATING.
	if phase != Updating || lb.Kind == NLB {
		lb.State = phase
		c.balancers.put(lb, c.listLag)
	}
	if r.subject = lb.ID; !r.signed {
		c.finish(lb.ID, j)
		return
	}
	j.workID, j.failure = c.acceptWork(r, lb), c.takeWorkFault(r.route)
	if q := c.queues[lb.ID]; q != nil {
		q.jobs = append(q.jobs, j)
		return
	}
	c.run(lb.ID, []job{j})
}

// run works through the jobs of a load balancer, up to the first that takes time.
func (c *Cloud) run(id string, jobs []job) {
	for len(jobs) > 0 && jobs[0].takes <= 0 {
		c.finish(id, jobs[0])
		jobs = jobs[1:]
	}
	if delete(c.queues, id); len(jobs) == 0 || c.closed {
		return
	}
	c.beginWork(jobs[0].workID)
	q := &queue{jobs: jobs}
	q.timer = time.AfterFunc(jobs[0].takes, func() {
		c.mu.Lock()
		c.finish(id, q.jobs[0])
		c.run(id, q.jobs[1:])
		ended, hooks := c.work.rows[q.jobs[0].workID], c.workHooks
		c.mu.Unlock()
		for _, hook := range hooks {
			hook(ended)
		}
	})
	c.queues[id] = q
}

func (c *Cloud) finish(id string, j job) {
	lb, exists := c.balancers.rows[id]
	if !exists || lb.State == Deleted {
		c.endWork(j.workID, &WorkError{Code: "BAD_INPUT", Message: "The load balancer has been deleted."})
		return
	}
	if edited := lb; j.failure == nil {
		var refusal *Error
		if errors.As(j.edit(&edited), &refusal) {
			j.failure = &WorkError{Code: "BAD_INPUT", Message: refusal.Message}
		} else {
			lb = edited
		}
	}
	lb.State = stateAfter(lb, j)
	c.storeBalancer(lb)
	c.endWork(j.workID, j.failure)
}

func stateAfter(lb Balancer, j job) string {
	switch {
	case lb.State == Deleted || lb.State == Deleting && j.phase != Deleting:
		return lb.State
	case len(lb.Addresses) == 0 || j.failure != nil && lb.Kind == NLB:
		return Failed
	}
	return Active
}
