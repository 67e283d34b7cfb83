package handover_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/kubernetes/typed/coordination/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/handover"
)

func newClient() *fake.FakeCoordinationV1 {
	client := &fake.FakeCoordinationV1{Fake: &clienttesting.Fake{}}
	client.AddReactor("*", "*", clienttesting.ObjectReaction(clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())))
	return client
}

func options(client *fake.FakeCoordinationV1) handover.Options {
	return handover.Options{
		Leases: client, Recorder: &record.FakeRecorder{}, Elected: true,
		Duration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: time.Second,
	}
}

func TestHowLongWritingWaits(t *testing.T) {
	forbidden := apierrors.NewForbidden(coordinationv1.Resource("leases"), handover.LeaseName, errors.New("no such right"))
	for name, c := range map[string]struct {
		holder    string
		age       time.Duration
		unelected bool
		failure   error
		want      time.Duration
	}{
		"no lease":                         {},
		"an old pod":                       {holder: "old", want: 61 * time.Second},
		"an old pod whose clock is behind": {holder: "old", age: 2 * time.Minute, want: 61 * time.Second},
		"an old pod that is long gone":     {holder: "old", age: time.Hour},
		"the last leader":                  {holder: handover.HolderPrefix + "a"},
		"another Hawser without election":  {holder: handover.HolderPrefix + "a", unelected: true, want: 61 * time.Second},
		"no right to read leases":          {failure: forbidden},
		"a failing API server":             {failure: errors.New("unavailable"), want: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, began := newClient(), time.Now()
				if c.holder != "" {
					_, err := client.Leases("kube-system").Create(t.Context(), &coordinationv1.Lease{
						ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: handover.LeaseName},
						Spec: coordinationv1.LeaseSpec{HolderIdentity: &c.holder, LeaseDurationSeconds: new(int32(60)),
							RenewTime: &metav1.MicroTime{Time: began.Add(-c.age)}},
					}, metav1.CreateOptions{})
					require.NoError(t, err)
				}
				client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return c.failure != nil, nil, c.failure })
				o, waited := options(client), time.Duration(-1)
				o.Elected = !c.unelected
				require.NoError(t, handover.Run(t.Context(), o, func(context.Context) error { waited = time.Since(began); return nil }))
				require.Equal(t, c.want, waited)
			})
		})
	}
}

func TestWritingStopsBeforeAnUnrenewedLeaseLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, began := newClient(), time.Now()
		var down atomic.Bool
		client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return down.Load(), nil, errors.New("unavailable")
		})
		o := options(client)
		err := handover.Run(t.Context(), o, func(ctx context.Context) error {
			down.Store(true)
			<-ctx.Done()
			return nil
		})
		require.ErrorContains(t, err, "renewing the lease")
		require.Equal(t, o.RenewDeadline, time.Since(began))
	})
}

// Whoever may create a namespace can create the old one, and a lease in it.
func TestNamespaceTakesPolicy(t *testing.T) {
	seize := func(t *testing.T, client *fake.FakeCoordinationV1) {
		leases := client.Leases(handover.OldNamespace)
		_ = leases.Delete(t.Context(), handover.LeaseName, metav1.DeleteOptions{})
		_, err := leases.Create(t.Context(), &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: handover.LeaseName},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("tenant"), LeaseDurationSeconds: new(int32(3600))},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	t.Run("it delays no start if the flag names kube-system", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client, began := newClient(), time.Now()
			seize(t, client)
			o := options(client)
			o.ConfigNamespace = handover.Namespace
			require.NoError(t, handover.Run(t.Context(), o, func(context.Context) error { return nil }))
			require.Zero(t, time.Since(began))
		})
	})
	t.Run("it stops no Hawser that is writing", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client, recorder := newClient(), record.NewFakeRecorder(100)
			o := options(client)
			o.Recorder = recorder
			require.NoError(t, handover.Run(t.Context(), o, func(ctx context.Context) error {
				seize(t, client)
				time.Sleep(time.Minute)
				return ctx.Err()
			}))
			require.Contains(t, <-recorder.Events, "--config-namespace=kube-system")
		})
	})
}

func TestAStaleSecondLeaseStopsWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		var hung atomic.Bool
		client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			if hung.Swap(false) {
				time.Sleep(time.Minute)
			}
			return false, nil, nil
		})
		o := options(client)
		o.ConfigNamespace, o.Fence = handover.Namespace, transport.NewFence(t.Context(), "main")
		o.Fence.Renewed("main", transport.Renewal{Began: time.Now(), Duration: time.Hour, Deadline: time.Hour})
		require.NoError(t, handover.Run(t.Context(), o, func(context.Context) error {
			require.NoError(t, o.Fence.Check())
			hung.Store(true)
			time.Sleep(o.RenewDeadline)
			require.ErrorContains(t, o.Fence.Check(), handover.LeaseName)
			return nil
		}))
	})
}
