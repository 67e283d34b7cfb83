package handover

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/election"
)

const (
	// clockSkew is how far behind a holder's clock may be before its live lease looks long expired.
	clockSkew  = 5 * time.Minute
	warnPeriod = 30 * time.Second
)

// lease is the second lease in one namespace. It is polled, because the previous controller's role allows no watch.
type lease struct {
	Options
	namespace, identity string
	// ready is closed once this lease no longer blocks writing.
	ready   chan struct{}
	isReady bool

	// other is the Lease as last read, if another pod held it. changed is when that version was first seen.
	other   *coordinationv1.Lease
	changed time.Time
	// mine is the Lease as this process last wrote it. renewed is when that write began.
	mine    *coordinationv1.Lease
	renewed time.Time

	warned time.Time
}

func (l *lease) String() string { return l.namespace + "/" + LeaseName }

// keep takes the lease and renews it until ctx ends or the lease is lost.
func (l *lease) keep(ctx context.Context) error {
	l.renewed = time.Now()
	for {
		err := l.claim(ctx)
		if ctx.Err() != nil {
			return nil
		}
		overdue := time.Since(l.renewed) >= l.RenewDeadline
		switch {
		case l.isReady && l.namespace == OldNamespace:
			// No old pod can take a lease that is being renewed, and a failure to renew shows in the other namespace too.
			// So whoever interferes here from now on is not the previous controller, and must not be able to stop Hawser.
			if l.other != nil {
				l.warn(ctx)
			}
		case l.other != nil && l.isReady:
			return fmt.Errorf("the lease %s has gone to %s", l, election.Holder(l.other))
		case l.other != nil:
			// Waiting does not count against RenewDeadline.
			l.renewed = time.Now()
			l.warn(ctx)
		case err == nil:
			l.markReady()
		case l.mine != nil && overdue:
			return fmt.Errorf("renewing the lease %s: %w", l, err)
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
			// Another pod was quicker; the next read shows which.
		case !l.isReady && (overdue || apierrors.IsForbidden(err)):
			klog.FromContext(ctx).Info("Going on without the previous controller's lease; make sure that none of its pods runs",
				"lease", l.String(), "err", err)
			l.markReady()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(l.RetryPeriod):
		}
	}
}

func (l *lease) markReady() {
	if !l.isReady {
		l.isReady = true
		close(l.ready)
	}
}

// claim makes one attempt to take or renew the lease. Finding it held by another pod is no error.
func (l *lease) claim(ctx context.Context) error {
	began := time.Now()
	deadline := began.Add(l.RenewDeadline)
	if l.mine != nil {
		deadline = l.renewed.Add(l.RenewDeadline)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	client := l.Leases.Leases(l.namespace)
	current, err := client.Get(ctx, LeaseName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		l.other = nil
		current, err = client.Create(ctx, l.renewal(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: LeaseName}}), metav1.CreateOptions{})
		if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			// Without the namespace, nobody can hold the lease.
			l.mine = nil
			return nil
		}
	case err != nil:
	case l.taken(current):
		return nil
	default:
		current, err = client.Update(ctx, l.renewal(current), metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	l.mine = current
	l.renewed = began
	// Whoever may create the old namespace can take the lease there, and must not be able to stop writes that way.
	if l.namespace == Namespace {
		l.Fence.Renewed(l.String(), transport.Renewal{Began: began, Duration: l.Duration, Deadline: l.RenewDeadline})
	}
	return nil
}

// taken reports whether another pod holds the lease, and if so sets l.other.
func (l *lease) taken(current *coordinationv1.Lease) bool {
	if l.other == nil || l.other.ResourceVersion != current.ResourceVersion {
		l.changed = time.Now()
	}
	l.other = nil
	who, duration := election.Holder(current), election.Duration(current)
	switch renewed := current.Spec.RenewTime; {
	case who == "" || who == l.identity:
	case l.Elected && !l.isReady && strings.HasPrefix(who, HolderPrefix):
		// That is an earlier Hawser, since this one holds the main lease.
	case time.Since(l.changed) > duration:
	case renewed != nil && time.Since(renewed.Time) > duration+clockSkew:
	default:
		l.other = current
	}
	return l.other != nil
}

func (l *lease) renewal(current *coordinationv1.Lease) *coordinationv1.Lease {
	now := metav1.NowMicro()
	if election.Holder(current) != l.identity {
		current.Spec.HolderIdentity = &l.identity
		current.Spec.AcquireTime = &now
	}
	current.Spec.RenewTime = &now
	current.Spec.LeaseDurationSeconds = new(int32(math.Ceil(l.Duration.Seconds())))
	return current
}

func (l *lease) warn(ctx context.Context) {
	if time.Since(l.warned) < warnPeriod {
		return
	}
	l.warned = time.Now()
	message := fmt.Sprintf("Hawser changes no load balancer or security group while %s holds the lease %s. Stop that pod; its lease lapses %d s later",
		election.Holder(l.other), l, ptr.Deref(l.other.Spec.LeaseDurationSeconds, 0))
	if l.isReady {
		message = fmt.Sprintf("%s has taken the lease %s. Hawser goes on, but would wait for it after a restart", election.Holder(l.other), l)
	}
	if l.namespace == OldNamespace {
		message += fmt.Sprintf(". If that is no pod of the previous controller, set --config-namespace=%s", Namespace)
	}
	klog.FromContext(ctx).Info(message)
	l.Recorder.Event(l.other, corev1.EventTypeWarning, ReasonWaiting, message)
}

// release frees the lease but keeps the object, which also records the defaults.
func (l *lease) release(ctx context.Context) {
	if l.mine != nil && l.other == nil {
		election.Release(ctx, l.Leases.Leases(l.namespace), LeaseName, l.identity)
	}
}
