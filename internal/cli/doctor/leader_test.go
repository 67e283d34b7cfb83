package doctor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/handover"
	"hawser.io/hawser/test/fakecluster"
)

const (
	lately = -4 * time.Second
	never  = time.Hour
)

// term is the time in which a process holds a lease, counted from the doctor's start. It renews every two seconds.
type term struct {
	lease, holder string
	from, until   time.Duration
	// released is set if the holder frees the lease at the end.
	released bool
	// skew is how far the holder's clock is ahead.
	skew time.Duration
	// seconds is the lease's duration, if that is not 15.
	seconds int32
}

func (m term) play(t *testing.T, cluster *fakecluster.Cluster, zero time.Time) {
	write := func(holder string) {
		lease := heldLease(metav1.NamespaceSystem, m.lease, holder)
		lease.Spec.LeaseDurationSeconds = new(max(m.seconds, 15))
		lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(m.skew)))
		if cluster.Tracker().Add(lease) != nil {
			assert.NoError(t, cluster.Tracker().Update(coordinationv1.SchemeGroupVersion.WithResource("leases"), lease, lease.Namespace))
		}
	}
	for at := m.from; at <= m.until; at += 2 * time.Second {
		select {
		case <-time.After(time.Until(zero.Add(at))):
			write(m.holder)
		case <-t.Context().Done():
			return
		}
	}
	if m.released {
		write("")
	}
}

func oldMain(until time.Duration, released bool) term {
	return term{lease: mainLease, holder: "old_1", from: min(lately, until), until: until, released: released}
}

func oldSecond(until time.Duration, released bool) term {
	return term{lease: handover.LeaseName, holder: handover.HolderPrefix + "old_2", from: min(lately, until), until: until, released: released}
}

func newMain(from time.Duration) term {
	return term{lease: mainLease, holder: "new_3", from: from, until: never}
}

func newSecond(from time.Duration) term {
	return term{lease: handover.LeaseName, holder: handover.HolderPrefix + "new_4", from: from, until: never}
}

func TestDoctorTellsAnEarlierHawserFromAStranger(t *testing.T) {
	const (
		s      = time.Second
		past   = -10 * time.Minute
		leads  = "Hawser leads on new"
		nobody = "no cloud controller is running"
	)
	for name, c := range map[string]struct {
		terms    []term
		oneLease bool
		verdict  cloud.Verdict
		want     string
		within   time.Duration
	}{
		"a leader costs no wait": {terms: []term{newMain(lately), newSecond(lately)}, want: leads},
		"the old pod released only the second lease": {
			terms: []term{oldMain(-2*s, false), oldSecond(-2*s, true), newMain(17 * s), newSecond(17 * s)}, want: leads, within: 18 * s,
		},
		"the old pod renews once more while it stops": {
			terms: []term{oldMain(2*s, false), oldSecond(-2*s, true), newMain(21 * s), newSecond(21 * s)}, want: leads, within: 22 * s,
		},
		"the old pod released both": {
			terms: []term{oldMain(-2*s, true), oldSecond(-2*s, true), newMain(4 * s), newSecond(4 * s)}, want: leads, within: 5 * s,
		},
		"the old pod crashed long ago, and the new one has just started": {
			terms: []term{oldMain(past, false), oldSecond(past, false), newMain(19 * s), newSecond(19 * s)}, want: leads, within: 20 * s,
		},
		"the lease lasts 30 s, as under the previous controller's manifests": {
			terms: []term{{lease: mainLease, holder: "old_1", from: -s, until: -s, seconds: 30}, newMain(34 * s), newSecond(34 * s)}, want: leads, within: 35 * s,
		},
		"the new pod has only the main lease so far": {terms: []term{newMain(-s), newSecond(4 * s)}, want: leads, within: 5 * s},
		"the leader's clock is behind": {
			terms: []term{newMain(lately), {lease: handover.LeaseName, holder: handover.HolderPrefix + "new_4", from: lately, until: never, skew: -time.Hour}},
			want:  leads, within: 3 * s,
		},
		"one lease, released": {
			oneLease: true, terms: []term{oldMain(-2*s, true), newMain(4 * s)}, want: "a cloud controller leads on new", within: 5 * s,
		},
		"one lease, expired": {
			oneLease: true, terms: []term{oldMain(past, false), newMain(17 * s)}, want: "a cloud controller leads on new", within: 18 * s,
		},
		"a stranger renews the main lease": {
			terms:   []term{oldMain(never, false), oldSecond(past, false)},
			verdict: cloud.Failed, want: "a process on old holds the lease cloud-controller-manager", within: 9 * s,
		},
		"the previous controller runs beside Hawser": {
			terms:   []term{newMain(lately), {lease: handover.LeaseName, holder: "old_2", from: lately, until: never}},
			verdict: cloud.Failed, want: "the previous controller on old",
		},
		"nobody follows a crash":   {terms: []term{oldMain(-20*s, false), oldSecond(-20*s, false)}, verdict: cloud.Failed, want: nobody, within: 20 * s},
		"nobody follows a release": {terms: []term{oldMain(-2*s, true), oldSecond(-2*s, true)}, verdict: cloud.Failed, want: nobody, within: 5 * s},
		"nobody ever led":          {verdict: cloud.Failed, want: nobody},
		"the lease outlasts the wait": {
			terms:   []term{{lease: mainLease, holder: "old_1", from: -s, until: -s, seconds: 137}},
			verdict: cloud.Warned, want: "last held on old, and lasts 2m17s", within: 40 * s,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := clusterWith(t, false)
				zero := time.Now().Add(-past)
				for _, term := range c.terms {
					go term.play(t, cluster, zero)
				}
				fakecluster.Advance(-past)
				check := controllersOf(t, Options{Client: cluster, Traits: cloud.Traits{SecondLease: !c.oneLease}})
				assert.LessOrEqual(t, time.Since(zero), c.within)
				if c.verdict == "" {
					require.Equal(t, cloud.Passed.Of("controllers", "%s", c.want), check)
					return
				}
				require.Len(t, check.Checks, 1)
				assert.Equal(t, c.verdict, check.Checks[0].Verdict)
				assert.Contains(t, check.Checks[0].Detail, c.want)
			})
		})
	}
}
