package doctor

import (
	"cmp"
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/election"
	"hawser.io/hawser/internal/controller/handover"
)

const (
	leasePollPeriod = 250 * time.Millisecond
	// takeOverTime is how long a running replica needs to take a lease that is free. By default Hawser tries at least
	// every 1.1 s. An earlier release or another controller, which may be the one that takes over, tries every 4.4 s.
	takeOverTime = 5 * time.Second
	// leaderWait bounds the wait for a leader. It covers a take-over after 30 s, the lease in the manifests of Huawei's controller.
	leaderWait = 40 * time.Second
)

// checkLeader returns a description of the leader, or else what is wrong.
//
// One reading of the leases cannot tell a stranger from a Hawser that has just stopped, since the main lease names only a host.
// So unless a leader is plain to see, this follows the leases until they show one, a stranger that goes on renewing, or nobody.
func checkLeader(ctx context.Context, o Options, finder *podFinder) (leader string, faults []cloud.Check, _ error) {
	var main, second leaseHistory
	began := time.Now()
	for {
		if err := main.read(ctx, o, mainLease); err != nil {
			return "", nil, err
		}
		if o.Traits.SecondLease {
			if err := second.read(ctx, o, handover.LeaseName); err != nil {
				return "", nil, err
			}
		}
		identity, ours := strings.CutPrefix(second.holder, handover.HolderPrefix)
		switch {
		case ours && second.live():
			return "Hawser leads on " + hostOf(identity), nil, nil
		case !o.Traits.SecondLease && main.live():
			// Under the previous controller's manifests, only the Services' conditions show which of the two leads.
			return "a cloud controller leads on " + hostOf(main.holder), nil, nil
		case main.renewedFor() >= takeOverTime:
			stranger := cloud.Failed.Of("leader", "a process on %s holds the lease %s, but no Hawser serves Services", hostOf(main.holder), mainLease)
			return "", []cloud.Check{stranger.FixedBy("remove that cloud controller; if it is Hawser, read its log and check --controllers")}, nil
		case main.abandoned():
			return "", explainNoLeader(ctx, o, finder), nil
		case time.Since(began) >= leaderWait:
			unknown := cloud.Warned.Of("leader", "no Hawser is seen to lead yet; the lease %s was last held on %s, and lasts %s",
				mainLease, hostOf(main.lastHolder), election.Duration(main.lease))
			return "", []cloud.Check{unknown.FixedBy("run this again when that time has passed")}, nil
		}
		select {
		case <-time.After(leasePollPeriod):
		case <-ctx.Done():
			return "", nil, ctx.Err()
		}
	}
}

// leaseHistory is what repeated readings of a lease in kube-system have shown. Its times are those of this machine.
type leaseHistory struct {
	// lease is nil if there is none.
	lease *coordinationv1.Lease
	// holder is empty for a free lease, and lastHolder then keeps the one before.
	holder, lastHolder string
	// changed is when the present holder or renewal was first read.
	changed time.Time
	// firstRenewal is zero until the present holder has been seen to renew.
	firstRenewal time.Time
}

func (h *leaseHistory) read(ctx context.Context, o Options, name string) error {
	lease, err := o.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		*h = leaseHistory{}
		return nil
	}
	if err != nil {
		return err
	}
	switch holder := election.Holder(lease); {
	case h.lease == nil || holder != h.holder:
		*h = leaseHistory{holder: holder, lastHolder: cmp.Or(holder, h.lastHolder), changed: time.Now()}
	case holder != "" && !lease.Spec.RenewTime.Equal(h.lease.Spec.RenewTime):
		h.changed = time.Now()
		h.firstRenewal = cmp.Or(h.firstRenewal, h.changed)
	}
	h.lease = lease
	return nil
}

// live reports whether the lease is held. A renewal proves that even if the holder's clock differs from this machine's.
func (h *leaseHistory) live() bool {
	if h.holder == "" {
		return false
	}
	renewed := h.lease.Spec.RenewTime
	return !h.firstRenewal.IsZero() || renewed != nil && time.Since(renewed.Time).Abs() <= election.Duration(h.lease)
}

// renewedFor is the time between the first and the last renewal that were seen.
func (h *leaseHistory) renewedFor() time.Duration {
	if h.firstRenewal.IsZero() {
		return 0
	}
	return h.changed.Sub(h.firstRenewal)
}

// abandoned reports whether a running replica would have taken the lease by now.
func (h *leaseHistory) abandoned() bool {
	switch {
	case h.lease == nil:
		return true
	case h.holder == "":
		return time.Since(h.changed) >= takeOverTime
	}
	// A replica that starts waits for the whole duration, however long ago the last renewal was.
	return time.Since(h.changed) >= election.Duration(h.lease)+takeOverTime
}
