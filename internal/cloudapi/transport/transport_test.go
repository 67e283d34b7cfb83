package transport

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/component-base/metrics/testutil"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"hawser.io/hawser/internal/cloud"
)

func callTo(method, url string) Call {
	return Call{
		Service: "elb", Operation: "Test",
		Request: func(ctx context.Context) (*http.Request, error) {
			return http.NewRequestWithContext(ctx, method, url, strings.NewReader(""))
		},
		Refusal: func(r Reply) *cloud.Error {
			return &cloud.Error{Kind: map[int]cloud.Kind{401: cloud.Unauthenticated, 409: cloud.Conflict, 429: cloud.Throttled}[r.Status]}
		},
	}
}

// testServer is an HTTPS server on loopback, and a Client that trusts it through a CA file.
type testServer struct {
	url                   string
	client                *Client
	requests, connections atomic.Int32
}

func newTestServer(t *testing.T, handler http.HandlerFunc) *testServer {
	s := &testServer{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/warm" {
			s.requests.Add(1)
			handler(w, r)
		}
	}))
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	base, err := NewHTTP(ca)
	require.NoError(t, err)
	s.url, s.client = server.URL, New(base, Options{Backoff: time.Microsecond, RequestIDHeader: "X-Request-Id"})
	return s
}

func TestOnlySafeCallsAreRepeated(t *testing.T) {
	for name, c := range map[string]struct {
		method   string
		status   int
		attempts int32
	}{
		"read after a server fault":  {http.MethodGet, 503, faultAttempts},
		"write after a server fault": {http.MethodPost, 503, 1},
		"throttled write":            {http.MethodPost, 429, throttledAttempts},
		"refused key":                {http.MethodGet, 401, 1},
		"conflict":                   {http.MethodPut, 409, 1},
		"unexplained 404":            {http.MethodGet, 404, 1},
		"redirect":                   {http.MethodGet, 307, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestServer(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.Header().Set("X-Request-Id", "r-1")
				w.WriteHeader(c.status)
			})
			s.client.options.Rate = 1e5
			call, built := callTo(c.method, s.url), int32(0)
			build := call.Request
			call.Request = func(ctx context.Context) (*http.Request, error) { built++; return build(ctx) }

			_, err := s.client.Do(t.Context(), call)
			var failure *cloud.Error
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, c.status, failure.Status)
			assert.Equal(t, "r-1", failure.RequestID)
			assert.Equal(t, c.attempts, s.requests.Load())
			assert.Equal(t, c.attempts, built, "each attempt is signed afresh")
		})
	}
}

func TestWriteOnABrokenReusedConnectionIsSentOnce(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		s := newTestServer(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		_, err := s.client.Do(t.Context(), callTo(http.MethodGet, s.url+"/warm"))
		require.NoError(t, err)
		_, err = s.client.Do(t.Context(), callTo(method, s.url))
		assert.True(t, cloud.Is(err, cloud.OutcomeUnknown), method)
		assert.EqualValues(t, 1, s.requests.Load(), method)
		assert.EqualValues(t, 1, s.connections.Load(), method)
	}
}

func TestConcurrentCallersKeepTheirConnections(t *testing.T) {
	const callers = 16
	var arrived sync.WaitGroup
	s := newTestServer(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		_, _ = io.WriteString(w, "{}")
	})
	for range 3 {
		arrived.Add(callers)
		var round sync.WaitGroup
		for range callers {
			round.Go(func() {
				_, err := s.client.Do(t.Context(), callTo(http.MethodGet, s.url))
				assert.NoError(t, err)
			})
		}
		round.Wait()
	}
	assert.EqualValues(t, callers, s.connections.Load())
}

func TestOversizedReplyIsRefused(t *testing.T) {
	s := newTestServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, MaxReply+1)) })
	_, err := s.client.Do(t.Context(), callTo(http.MethodGet, s.url))
	assert.ErrorContains(t, err, "larger than 32 MiB")
	assert.EqualValues(t, 1, s.requests.Load())
}

func TestUntrustedCertificateIsRefusedWithARemedy(t *testing.T) {
	s := newTestServer(t, func(http.ResponseWriter, *http.Request) {})
	base, err := NewHTTP("")
	require.NoError(t, err)
	_, err = New(base, Options{}).Do(t.Context(), callTo(http.MethodGet, s.url))
	assert.ErrorContains(t, err, "SSL_CERT_FILE")
	assert.Zero(t, s.requests.Load())
}

func TestCAFileWithoutACertificateIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(path, []byte("text"), 0o600))
	_, err := NewHTTP(path)
	assert.ErrorContains(t, err, path+" holds no certificate")
}

func TestWriteIsLoggedAndCounted(t *testing.T) {
	s := newTestServer(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Request-Id", "r-7") })
	var logged strings.Builder
	ctx := klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&logged))))
	callCount.Reset()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		_, err := s.client.Do(ctx, callTo(method, s.url))
		require.NoError(t, err)
	}
	assert.Equal(t, 1, strings.Count(logged.String(), `requestID="r-7"`), logged.String())
	count, err := testutil.GetCounterMetricValue(callCount.WithLabelValues("elb", "Test", "ok"))
	require.NoError(t, err)
	assert.EqualValues(t, 2, count)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestSilentCloudTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		client := New(roundTripper(func(r *http.Request) (*http.Response, error) {
			attempts++
			<-r.Context().Done()
			return nil, r.Context().Err()
		}), Options{})
		_, err := client.Do(t.Context(), callTo(http.MethodGet, "https://127.0.0.1"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, faultAttempts, attempts)
	})
}

func TestRefusalSlowsAllCallersUntilCallsPassAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(200)
		sent := time.Now()
		time.Sleep(time.Millisecond)
		for range 30 {
			l.throttled(sent, 3*time.Second)
		}
		assert.EqualValues(t, 50, l.tokens.Limit(), "one wave of refusals cuts the rate once")

		began := time.Now()
		for range 201 {
			require.NoError(t, l.wait(t.Context()))
		}
		assert.InDelta(t, 7, time.Since(began).Seconds(), 0.01, "Retry-After, then 50 calls a second")

		l.passed()
		assert.EqualValues(t, 200, l.tokens.Limit())
		assert.Equal(t, 200, l.tokens.Burst())
	})
}

func TestTheRateDropsToWhatTheCloudLetsPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(200)
		for range 120 {
			l.passed()
		}
		l.throttled(time.Now(), 0)
		assert.EqualValues(t, 120, l.tokens.Limit())
		l.throttled(time.Now(), 0)
		assert.EqualValues(t, 96, l.tokens.Limit(), "a refusal always slows down")
	})
}

func TestQueuesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(1)
		var callers sync.WaitGroup
		defer callers.Wait()
		for range 50 {
			callers.Go(func() { assert.NoError(t, l.wait(cloud.WithQueue(t.Context(), "long"))) })
		}
		synctest.Wait()
		began := time.Now()
		require.NoError(t, l.wait(cloud.WithQueue(t.Context(), "short")))
		assert.Equal(t, 2*time.Second, time.Since(began))
	})
}
