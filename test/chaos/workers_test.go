package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/reconcile"
	"hawser.io/hawser/test/rig"
)

// This file plays the core's workers, which run at the same time.
//
// Virtual time moves only when every goroutine waits. Each worker has its own microseconds of every millisecond, and
// writes and takes locks only then. So each write is audited alone, and a seed gives the same order again.

const (
	// phaseStep separates the microseconds of two workers.
	phaseStep = 10 * time.Microsecond
	// lockPoll is how soon a worker notices that a lock is free.
	lockPoll = 20 * time.Millisecond
)

// pace decides how a worker's calls interleave with those of others.
type pace struct {
	// delay comes before its first call, and lag before each.
	delay, lag time.Duration
}

// worker does one job, for one Service at a time.
type worker struct {
	pace
	w     *world
	phase time.Duration
	// act describes the Service as the worker found it. Its writes are judged by that.
	act act
	// locker is that of its Service. A sweep unlocks its own.
	locker *reconcile.Locker
}

// job runs on a worker. It returns what the test's own goroutine must do once it has ended.
type job struct {
	pace
	run func(context.Context, *worker) (conclude func())
}

type workerKey struct{}

// work runs the jobs at the same time, and returns when all have ended. A controller that dies in them is replaced.
func (w *world) work(jobs ...job) {
	ended, running := make(chan func(), len(jobs)), len(jobs)
	defer func() {
		// A failed test must leave no goroutine behind.
		for ; running > 0; running-- {
			w.kill()
			<-ended
		}
	}()
	for i, j := range jobs {
		k := &worker{pace: j.pace, w: w, phase: time.Duration(i+1) * phaseStep}
		go func() { ended <- k.do(j) }()
	}
	for running > 0 {
		conclude := <-ended
		running--
		conclude()
	}
	if w.ctx.Err() != nil || w.keyRefused {
		w.restart()
	}
}

func (k *worker) do(j job) (conclude func()) {
	w := k.w
	defer func() {
		if cause := recover(); cause != nil {
			w.violate("panic: %v\n%s", cause, debug.Stack())
			conclude = w.requireNoViolation
		}
		k.awaitPhase()
		k.locker.Unlock()
		w.workers = slices.DeleteFunc(w.workers, func(other *worker) bool { return other == k })
	}()
	time.Sleep(k.delay)
	k.awaitPhase()
	w.workers = append(w.workers, k)
	return j.run(rig.Intercept(context.WithValue(w.ctx, workerKey{}, k), k.send), k)
}

func (k *worker) awaitPhase() {
	next := time.Now().Truncate(time.Millisecond).Add(k.phase)
	if !next.After(time.Now()) {
		next = next.Add(time.Millisecond)
	}
	time.Sleep(time.Until(next))
}

// send notes whose write a request is, for the audit.
func (k *worker) send(request *http.Request, deliver func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	time.Sleep(k.lag)
	if request.Method == http.MethodGet {
		return deliver(request)
	}
	write := k.announce()
	type outcome struct {
		response *http.Response
		err      error
	}
	delivered := make(chan outcome, 1)
	ctx, abort := context.WithCancel(context.WithoutCancel(request.Context()))
	if err := request.Context().Err(); err != nil {
		abort()
		return nil, err
	}
	go func() {
		defer abort()
		response, err := deliver(request.WithContext(ctx)) //nolint:bodyclose // The provider closes it.
		delivered <- outcome{response, err}
	}()
	select {
	case o := <-delivered:
		if request.Context().Err() == nil {
			return o.response, o.err
		}
	case <-request.Context().Done():
		if release := write.release.Load(); release != nil {
			// Hawser cannot see it coming, as with a change in the console.
			write.by.tampered = true
			time.AfterFunc(time.Until(time.Now().Truncate(time.Millisecond))+lateBy+k.phase+phaseStep/2, *release)
		} else {
			abort()
			<-delivered
		}
	}
	return nil, request.Context().Err()
}

// announce waits for a moment at which no other write is sent, by which the audit then knows this one.
func (k *worker) announce() *sentWrite {
	for {
		k.awaitPhase()
		write := &sentWrite{act: k.act}
		for _, other := range k.w.workers {
			if other != k && other.act.by != nil {
				write.beside = append(write.beside, other.act)
			}
		}
		if _, taken := k.w.sent.LoadOrStore(time.Now().UnixNano(), write); !taken {
			return write
		}
	}
}

// newLocker needs no wake-up, since workers poll.
func (w *world) newLocker() *reconcile.Locker { return w.locks.NewLocker(func() {}) }

// reconcileInTurn stands for the work queue: it runs the job again until no other worker holds its lock.
func reconcileInTurn(ctx context.Context, job reconcile.Job) (reconcile.Result, error) {
	job.Locker = ctx.Value(workerKey{}).(*worker).locker
	for {
		if job.Locker.TryLock() {
			result, err := reconcile.Run(ctx, job)
			if !errors.Is(err, reconcile.ErrLocked) {
				return result, err
			}
		}
		job.Locker.Unlock()
		time.Sleep(lockPoll)
	}
}

// phasedBalancers ends each plan in its worker's own microseconds, in which the worker then takes the lock.
type phasedBalancers struct{ cloud.Balancers }

func (b phasedBalancers) Plan(ctx context.Context, snapshot *cloud.Snapshot) (*cloud.Plan, error) {
	defer ctx.Value(workerKey{}).(*worker).awaitPhase()
	return b.Balancers.Plan(ctx, snapshot)
}

// pass is the job of syncing a Service once.
func (w *world) pass(s *service, at pace) job {
	return job{at, func(ctx context.Context, k *worker) func() {
		if s.locker == nil {
			s.locker = w.newLocker()
		}
		k.act, k.locker = w.actFor(s), s.locker
		if s.adoption != nil && !s.deleted {
			return w.runAdoption(ctx, s)
		}
		before := s.addresses()
		s.due = false
		plan, err := s.Pass(ctx, s.notBefore)
		if err == nil && plan.Done() {
			s.locker = nil
		}
		return func() { w.conclude(s, before, plan, err) }
	}}
}

// sync gives each Service one pass, all at the same time.
func (w *world) sync(services ...*service) {
	time.Sleep(time.Millisecond)
	var jobs []job
	for _, s := range services {
		jobs = append(jobs, w.pass(s, s.pace))
	}
	if len(services) > 1 {
		w.note("  at once: %s", fmt.Sprint(services))
	}
	w.work(jobs...)
}

// syncAll gives each Service one pass: in turn, unless the world has several workers.
func (w *world) syncAll(services []*service) {
	if w.concurrent {
		w.sync(services...)
		return
	}
	for _, s := range services {
		w.sync(s)
	}
}
