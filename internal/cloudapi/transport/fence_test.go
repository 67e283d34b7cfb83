package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

const mainLease = "kube-system/main"

func renewal(began time.Time) Renewal {
	return Renewal{Began: began, Duration: 15 * time.Second, Deadline: 10 * time.Second}
}

// slowCloud answers each request with a status after a delay, unless the client hangs up.
type slowCloud struct {
	status   int
	delay    time.Duration
	requests atomic.Int32
}

func (c *slowCloud) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	if err := sleep(request.Context(), c.delay); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: c.status, Header: http.Header{"Retry-After": {"20"}}, Body: http.NoBody}, nil
}

func TestHowLongARenewalAllowsWrites(t *testing.T) {
	for name, c := range map[string]struct{ deadline, want time.Duration }{
		"until the renew deadline":      {10 * time.Second, 10 * time.Second},
		"with a margin under any flags": {14900 * time.Millisecond, 13500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fence := NewFence(t.Context(), mainLease)
				require.ErrorIs(t, fence.Check(), ErrNotLeading)
				fence.Renewed(mainLease, Renewal{Began: time.Now(), Duration: 15 * time.Second, Deadline: c.deadline})
				time.Sleep(c.want - time.Millisecond)
				require.NoError(t, fence.Check())
				time.Sleep(time.Millisecond)
				require.ErrorContains(t, fence.Check(), mainLease)
			})
		})
	}
}

func TestNoWriteIsRetriedOnAStaleLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence, far := NewFence(t.Context(), mainLease), &slowCloud{status: http.StatusTooManyRequests}
		fence.Renewed(mainLease, renewal(time.Now()))
		client := New(far, Options{Fence: fence})
		_, err := client.Do(t.Context(), callTo(http.MethodPost, "https://cloud.invalid/"))
		require.ErrorIs(t, err, ErrNotLeading)
		assert.False(t, cloud.Is(err, cloud.OutcomeUnknown), "a write that was not sent has a known outcome")
		assert.EqualValues(t, 1, far.requests.Load())

		far.status = http.StatusOK
		_, err = client.Do(t.Context(), callTo(http.MethodGet, "https://cloud.invalid/"))
		require.NoError(t, err, "reads need no lease")

		time.AfterFunc(time.Second, func() { fence.Renewed(mainLease, renewal(time.Now())) })
		_, err = client.Do(t.Context(), callTo(http.MethodPost, "https://cloud.invalid/"))
		require.NoError(t, err, "a late renewal only delays a write")
	})
}

func TestALeaseThatLapsesWhileConnectingStopsTheWrite(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	fence := NewFence(t.Context(), mainLease)
	fence.Renewed(mainLease, renewal(time.Now().Add(time.Hour)))
	base, err := NewHTTP("")
	require.NoError(t, err)
	defer base.CloseIdleConnections()
	base.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		fence.Renewed(mainLease, renewal(time.Now().Add(-time.Hour)))
		return dial(ctx, network, address)
	}
	_, err = New(base, Options{Fence: fence, Backoff: time.Microsecond}).Do(t.Context(), callTo(http.MethodPost, server.URL))
	require.ErrorIs(t, err, ErrNotLeading)
	assert.Zero(t, requests.Load())
}

func TestALeaseThatLapsesWhileConnectingStopsAWriteToKubernetes(t *testing.T) {
	var received atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err == nil {
			received.Add(1)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	fence := NewFence(t.Context(), mainLease)
	fence.Renewed(mainLease, renewal(time.Now().Add(time.Hour)))
	base := server.Client().Transport.(*http.Transport)
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		fence.Renewed(mainLease, renewal(time.Now().Add(-time.Hour)))
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPatch, server.URL, strings.NewReader("{}"))
	require.NoError(t, err)
	response, err := fence.Wrap(base).RoundTrip(request)
	if err == nil {
		_ = response.Body.Close()
	}
	server.Close()
	require.ErrorIs(t, err, ErrNotLeading)
	assert.Zero(t, received.Load())
}

func TestDrainWaitsUntilTheNextLeaderWouldSeeEveryWrite(t *testing.T) {
	for name, c := range map[string]struct {
		method         string
		delay, stopped time.Duration
		want           time.Duration
		drained        bool
	}{
		"a create long ago":      {http.MethodPost, 0, time.Minute, 0, true},
		"a create a moment ago":  {http.MethodPost, 0, time.Second, listingLag - time.Second, true},
		"a create in flight":     {http.MethodPost, 3 * time.Second, time.Second, 2*time.Second + listingLag, true},
		"an update in flight":    {http.MethodPut, 3 * time.Second, time.Second, 2 * time.Second, true},
		"a write with no answer": {http.MethodPut, time.Hour, time.Second, replyWait, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				leading, stop := context.WithCancel(t.Context())
				fence := NewFence(leading, mainLease)
				fence.Renewed(mainLease, renewal(time.Now()))
				result := make(chan error)
				go func() {
					_, err := New(&slowCloud{status: http.StatusOK, delay: c.delay}, Options{Fence: fence}).Do(leading, callTo(c.method, "https://cloud.invalid/"))
					result <- err
				}()
				time.Sleep(c.stopped)
				stop()
				began := time.Now()
				require.ErrorIs(t, fence.Check(), ErrNotLeading)
				assert.Equal(t, c.drained, fence.Drain())
				assert.Equal(t, c.want, time.Since(began))
				assert.Equal(t, c.drained, <-result == nil)
			})
		})
	}
}
