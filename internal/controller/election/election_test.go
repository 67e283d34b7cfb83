package election_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/controller/election"
)

const (
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// apiServer stores one Lease, and accepts every other request.
type apiServer struct {
	latency time.Duration
	down    atomic.Bool
	writes  atomic.Int32

	mu    sync.Mutex
	lease *coordinationv1.Lease
}

func (s *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if !strings.Contains(request.URL.Path, "/leases") {
		return reply.Result(), nil
	}
	if s.down.Load() {
		return nil, errors.New("unavailable")
	}
	defer time.Sleep(s.latency)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case request.Method == http.MethodGet && s.lease == nil:
		reply.WriteHeader(http.StatusNotFound)
		return reply.Result(), nil
	case request.Method != http.MethodGet:
		body, _ := io.ReadAll(request.Body)
		sent := &coordinationv1.Lease{}
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, sent); err != nil {
			return nil, err
		}
		if s.lease != nil && sent.ResourceVersion != s.lease.ResourceVersion {
			reply.WriteHeader(http.StatusConflict)
			return reply.Result(), nil
		}
		s.writes.Add(1)
		s.lease = sent
		s.lease.ResourceVersion += "1"
	}
	reply.Header().Set("Content-Type", runtime.ContentTypeJSON)
	err := scheme.Codecs.LegacyCodec(coordinationv1.SchemeGroupVersion).Encode(s.lease, reply)
	return reply.Result(), err
}

func (s *apiServer) holder() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.lease.Spec.HolderIdentity
}

func (s *apiServer) giveTo(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease.Spec.HolderIdentity = &holder
	s.lease.ResourceVersion += "1"
}

// replica takes part in the election as the framework does.
type replica struct {
	*election.Observer
	leading context.Context
	stop    context.CancelCauseFunc
	client  kubernetes.Interface
}

func join(t *testing.T, server *apiServer, identity string) replica {
	return joinWith(t, server, identity, retryPeriod)
}

func joinWith(t *testing.T, server *apiServer, identity string, retry time.Duration) replica {
	var r replica
	r.leading, r.stop = context.WithCancelCause(t.Context())
	r.Observer = election.Observe(r.leading, election.Options{
		Namespace: "kube-system", Name: "main", RenewDeadline: renewDeadline, RetryPeriod: retry, Cancel: r.stop,
	})
	config := &rest.Config{Host: "https://cluster.invalid", Transport: server, WrapTransport: r.Wrap}
	r.client = kubernetes.NewForConfigOrDie(config)
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, "kube-system", "main",
		resourcelock.ResourceLockConfig{Identity: identity}, config, renewDeadline)
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		leaderelection.RunOrDie(t.Context(), leaderelection.LeaderElectionConfig{
			Lock: lock, LeaseDuration: 15 * time.Second, RenewDeadline: renewDeadline, RetryPeriod: election.StandbyPeriod(retry),
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
		})
	})
	synctest.Wait()
	return r
}

func (r replica) deleteNode() error {
	return r.client.CoreV1().Nodes().Delete(context.Background(), "worker", metav1.DeleteOptions{})
}

func TestFreshnessCountsFromTheStartOfTheRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{latency: time.Second}
		r := join(t, server, "a")
		require.ErrorIs(t, r.deleteNode(), transport.ErrNotLeading)
		// The read takes the first second, and the create the next.
		time.Sleep(1500 * time.Millisecond)
		server.down.Store(true)
		time.Sleep(renewDeadline - time.Second)
		require.NoError(t, r.deleteNode())
		time.Sleep(time.Second)
		require.ErrorIs(t, r.deleteNode(), transport.ErrNotLeading)
	})
}

func TestAReplicaNeverLeadsAgainAfterAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{}
		r := join(t, server, "a")
		// Another replica has led and released the lease, which the framework would simply take again.
		server.giveTo("")
		time.Sleep(2 * retryPeriod)
		require.ErrorIs(t, context.Cause(r.leading), election.ErrLeaseLost)
		require.ErrorIs(t, r.deleteNode(), transport.ErrNotLeading)
		assert.Empty(t, server.holder())
	})
}

func TestRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &apiServer{}
		a, b := join(t, server, "a"), join(t, server, "b")
		a.stop(nil)
		time.Sleep(time.Minute)
		require.Equal(t, "a", server.holder(), "a leader that stops renews until it releases")

		a.Release(a.leading, a.client.CoordinationV1())
		time.Sleep(1100 * time.Millisecond)
		require.NoError(t, b.deleteNode())

		server.giveTo("c")
		b.stop(nil)
		b.Release(b.leading, b.client.CoordinationV1())
		require.Equal(t, "c", server.holder())
	})
}

func TestALeaderRenewsAsOftenAsTheFlagSays(t *testing.T) {
	// The election's requests time out after half the renew deadline, which bounds the pause with the longest period.
	for retry, renewals := range map[time.Duration]int{250 * time.Millisecond: 240, retryPeriod: 30, 8 * time.Second: 13} {
		synctest.Test(t, func(t *testing.T) {
			server := &apiServer{}
			r := joinWith(t, server, "a", retry)
			server.writes.Store(0)
			for range 600 {
				time.Sleep(100 * time.Millisecond)
				require.NoError(t, r.Fence.Check(), retry)
			}
			assert.InDelta(t, renewals, server.writes.Load(), 1, retry)
		})
	}
}
