package credentials

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/renewal"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/oci/config"
)

// These tests cover time and bad replies. They run in synctest bubbles, where a sleep moves a fake clock and takes no time.

const clientSecret = "the+client&secret"

// domain is an identity domain in memory. It takes a second to issue a token for an hour.
type domain struct {
	mu    sync.Mutex
	forms []url.Values
	// ahead is how far its clock leads.
	ahead time.Duration
	// fault answers in its place.
	fault http.HandlerFunc
}

func (d *domain) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	if err := r.ParseForm(); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forms = append(d.forms, r.PostForm)
	w, now := httptest.NewRecorder(), time.Now().Add(d.ahead)
	w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
	w.Header().Set(requestIDHeader, "id")
	if d.fault != nil {
		d.fault(w, r)
	} else {
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, now.Add(time.Hour).Unix()))
		fmt.Fprintf(w, `{"token": "token%d.%s.signature"}`, len(d.forms), claims)
	}
	return w.Result(), nil
}

func (d *domain) fail(fault http.HandlerFunc) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

func (d *domain) calls() []url.Values {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.forms
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (d *domain) signer(t *testing.T) (s *Signer, tokenPath string) {
	tokenPath = filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenPath, []byte("pod-token\n"), 0o600))
	s, err := New(&config.Config{Credentials: config.Credentials{Method: config.WorkloadIdentity, Workload: config.Workload{
		DomainURL: "https://domain.test", ClientID: "client", ClientSecret: cloudconfig.NewSecret(clientSecret), TokenPath: tokenPath,
		ResourceType: "cluster", SubjectTokenType: "jwt", RequestedTokenType: config.ResourceToken, Lifetime: "60",
	}}}, d)
	require.NoError(t, err)
	return s, tokenPath
}

func sign(ctx context.Context, s *Signer) (http.Header, error) {
	request := httptest.NewRequest(http.MethodGet, "https://iaas.test/", nil)
	return request.Header, s.Sign(ctx, request, nil)
}

var tokenName = regexp.MustCompile(`token\d+`)

// token names the one that a call is signed with.
func token(t *testing.T, s *Signer) string {
	header, err := sign(t.Context(), s)
	assert.NoError(t, err)
	return tokenName.FindString(header.Get("Authorization"))
}

func TestTokenIsRenewedOnceAheadOfItsEndWithThePodsLatestToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d domain
		s, tokenPath := d.signer(t)
		assert.Empty(t, d.calls(), "New makes no call")
		storm := func(want string) {
			var all sync.WaitGroup
			for range 20 {
				all.Go(func() { assert.Equal(t, want, token(t, s)) })
			}
			all.Wait()
		}
		storm("token1")
		require.NoError(t, os.WriteFile(tokenPath, []byte("next-pod-token"), 0o600))
		time.Sleep(55 * time.Minute)
		storm("token1")
		time.Sleep(2 * time.Second)
		storm("token2")

		calls := d.calls()
		require.Len(t, calls, 2)
		assert.NotEqual(t, calls[0].Get("public_key"), calls[1].Get("public_key"))
		assert.Equal(t, url.Values{
			"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "requested_token_type": {config.ResourceToken},
			"subject_token": {"next-pod-token"}, "subject_token_type": {"jwt"}, "res_type": {"cluster"}, "rpst_exp": {"60"}, "public_key": calls[1]["public_key"],
		}, calls[1])
	})
}

func TestRefusalsInQuickSuccessionDropOneToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d domain
		s, _ := d.signer(t)
		assert.Equal(t, "token1", token(t, s))
		for range 10 {
			assert.Contains(t, s.Refused(), "will be renewed")
			assert.Equal(t, "token2", token(t, s))
		}
		time.Sleep(dropPeriod)
		s.Refused()
		assert.Equal(t, "token3", token(t, s))
	})
}

func TestOldTokenServesThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d domain
		s, _ := d.signer(t)
		token(t, s)
		d.fail(answer(http.StatusServiceUnavailable, ""))
		time.Sleep(55 * time.Minute)
		assert.Equal(t, "token1", token(t, s))
		time.Sleep(5 * time.Minute)
		_, err := sign(t.Context(), s)
		assert.ErrorContains(t, err, "HTTP 503")

		d.fail(nil)
		time.Sleep(renewal.LastPause)
		next := fmt.Sprint("token", len(d.calls())+1)
		assert.Equal(t, next, token(t, s))
	})
}

func TestCallsAreDatedByTheCloudsClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := domain{ahead: -3 * time.Hour}
		s, _ := d.signer(t)
		lead := func() time.Duration {
			header, err := sign(t.Context(), s)
			require.NoError(t, err)
			date, err := http.ParseTime(header.Get("Date"))
			require.NoError(t, err)
			return time.Until(date)
		}
		assert.Equal(t, d.ahead, lead())
		s.Clock().Adjust(transport.Reply{Header: http.Header{"Date": {time.Now().UTC().Format(http.TimeFormat)}}})
		assert.Equal(t, d.ahead, lead(), "a proxy's time does not count")
		assert.Len(t, d.calls(), 1)
	})
}

func TestFailuresSayNothingAboutTheResourceAndQuoteNoSecret(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		answer(http.StatusUnauthorized, fmt.Sprintf(`{"error": "invalid_client", "error_description": %q}`,
			clientSecret+" "+r.Header.Get("Authorization")+" "+r.PostForm.Get("subject_token")))(w, r)
	}
	for name, c := range map[string]struct {
		fault http.HandlerFunc
		kind  cloud.Kind
		want  string
	}{
		"wrong secret": {echo, cloud.Unauthenticated, "invalid_client [redacted] Basic [redacted] [redacted] (request id); check OCI_WORKLOAD_IDENTITY_CLIENT_ID"},
		"no trust":     {answer(http.StatusBadRequest, `{"error": "invalid_request"}`), cloud.Unauthenticated, "trusts the cluster's issuer"},
		"wrong URL":    {answer(http.StatusNotFound, `{"code": "NotFound"}`), cloud.OutcomeUnknown, "https://domain.test/oauth2/v1/token"},
		"throttled":    {answer(http.StatusTooManyRequests, ""), cloud.OutcomeUnknown, "HTTP 429"},
		"proxy's page": {answer(http.StatusOK, "<html>pod-token"), cloud.OutcomeUnknown, "holds no token"},
		"no expiry":    {answer(http.StatusOK, `{"token": "pod-token.e30.c"}`), cloud.OutcomeUnknown, "holds no token"},
		"expired":      {answer(http.StatusOK, `{"token": "pod-token.eyJleHAiOjF9.c"}`), cloud.OutcomeUnknown, "no later one has been issued"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, _ := (&domain{fault: c.fault}).signer(t)
				ctx, log := logged(t)
				_, err := sign(ctx, s)
				requireFailure(t, err, c.kind, c.want)
				for _, secret := range []string{clientSecret, "pod-token", base64.StdEncoding.EncodeToString([]byte("client:" + clientSecret))} {
					assert.NotContains(t, fmt.Sprintf("%v %s %+v", err, log, s.login.Load()), secret)
				}
			})
		})
	}
}

func TestMissingPodTokenAndImpatientCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d domain
		s, tokenPath := d.signer(t)
		require.NoError(t, os.Remove(tokenPath))
		_, err := sign(t.Context(), s)
		requireFailure(t, err, cloud.Unauthenticated, "OCI_WORKLOAD_IDENTITY_TOKEN_PATH")
		assert.Empty(t, d.calls())

		s, _ = d.signer(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err = sign(ctx, s)
		requireFailure(t, err, cloud.OutcomeUnknown, "waiting for a session token")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, "token1", token(t, s))
	})
}

func requireFailure(t *testing.T, err error, kind cloud.Kind, want string) {
	t.Helper()
	require.ErrorContains(t, err, want)
	failure, ok := errors.AsType[*cloud.Error](err)
	require.True(t, ok)
	assert.Equal(t, kind, failure.Kind)
	assert.NotEmpty(t, failure.Remedy)
}

func logged(t *testing.T) (context.Context, fmt.Stringer) {
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(10)))
	return klog.NewContext(t.Context(), logger), logger.GetSink().(ktesting.Underlier).GetBuffer()
}
