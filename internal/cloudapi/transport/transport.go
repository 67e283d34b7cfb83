// Package transport carries calls to any cloud: shared connections, rate limiting, retries that
// never repeat a write which may have happened, metrics, and a log line for each write.
package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
)

// DefaultRate is in calls a second to one service.
const DefaultRate = 200

// MaxReply limits the size of a reply, in bytes.
const MaxReply = 32 << 20

const (
	faultAttempts     = 3
	throttledAttempts = 8
	maxBackoff        = 5 * time.Second
	maxRetryAfter     = time.Minute
)

var errTooLarge = fmt.Errorf("the reply is larger than %d MiB", MaxReply>>20)

// Options tunes a Client. A zero field takes its default.
type Options struct {
	// Rate is the most calls a second to one service. The default is [DefaultRate].
	Rate float64
	// Timeout bounds one attempt, reading the reply included. The default is 30 s.
	Timeout time.Duration
	// Backoff is the first pause between retries, and doubles. The default is 100 ms.
	Backoff         time.Duration
	RequestIDHeader string
	// Fence, if set, is checked before each attempt of a write.
	Fence *Fence
}

// Call is one operation on a cloud. Any method but GET and HEAD makes it a write, unless Read is set.
type Call struct {
	// Service and Operation label metrics, so they hold no ids.
	Service, Operation string
	// Read marks a call that changes nothing, whatever its method.
	Read bool
	// Request builds and signs the request. It runs for every attempt, since signatures expire.
	// If it fails with a [*cloud.Error], that is the result of the call.
	Request func(context.Context) (*http.Request, error)
	// Refusal classifies a reply that is not 2xx. Op, Status and RequestID are filled in afterwards.
	Refusal func(Reply) *cloud.Error
	// Outcome, if set, is called after each attempt whose Request succeeded. The Reply is zero if none came.
	Outcome func(Reply, error)
	// Buffer, if set, holds the body of the reply, so that large replies can share their memory.
	Buffer *bytes.Buffer
}

// Reply is a fully read response.
type Reply struct {
	Status    int
	Header    http.Header
	Body      []byte
	RequestID string
}

// CloudTime returns the reply's date, if it also has a request id. A proxy's error page would give the proxy's time.
func (r Reply) CloudTime() (time.Time, bool) {
	date, err := http.ParseTime(r.Header.Get("Date"))
	return date, err == nil && r.RequestID != ""
}

// Client sends calls. It is safe for concurrent use.
type Client struct {
	http    http.Client
	options Options

	mu       sync.Mutex
	limiters map[string]*limiter
}

// New returns a Client that sends through base, usually the result of [NewHTTP].
func New(base http.RoundTripper, options Options) *Client {
	options.Rate = cmp.Or(options.Rate, DefaultRate)
	options.Timeout = cmp.Or(options.Timeout, 30*time.Second)
	options.Backoff = cmp.Or(options.Backoff, 100*time.Millisecond)
	// A redirect would send signed headers to an unconfigured host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		http:     http.Client{Transport: base, CheckRedirect: stay},
		options:  options,
		limiters: map[string]*limiter{},
	}
}

// Do sends the call and returns its 2xx reply, or a [*cloud.Error]. A throttled call is retried,
// and so is a read that met a broken connection or a server fault. Nothing else is.
// A write that the fence holds back counts as throttled: it has not happened, and may pass later.
func (c *Client) Do(ctx context.Context, call Call) (Reply, error) {
	limiter := c.limiterOf(call.Service)
	backoff := wait.Backoff{Duration: c.options.Backoff, Factor: 2, Jitter: 1, Steps: throttledAttempts, Cap: maxBackoff}
	for attempt := 1; ; attempt++ {
		asked := time.Now()
		if err := limiter.wait(ctx); err != nil {
			return Reply{}, &cloud.Error{Op: call.op(), Err: err}
		}
		callDelay.WithLabelValues(call.Service).Add(time.Since(asked).Seconds())
		reply, attempts, failure := c.attempt(ctx, call, limiter)
		callRate.WithLabelValues(call.Service).Set(float64(limiter.tokens.Limit()))
		if failure == nil {
			return reply, nil
		}
		if attempt >= attempts || sleep(ctx, backoff.Step()) != nil {
			return Reply{}, failure
		}
	}
}

func (call Call) op() string { return call.Service + " " + call.Operation }

func (c *Client) limiterOf(service string) *limiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limiters[service] == nil {
		c.limiters[service] = newLimiter(c.options.Rate)
	}
	return c.limiters[service]
}

// attempt sends the call once. After a failure, attempts is the limit for that kind of failure.
func (c *Client) attempt(ctx context.Context, call Call, limiter *limiter) (reply Reply, attempts int, failure *cloud.Error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	request, err := call.Request(ctx)
	if err != nil {
		failure = &cloud.Error{Kind: cloud.Invalid, Op: call.op(), Err: err}
		errors.As(err, &failure)
		return reply, 1, failure
	}
	write := !call.Read && isWrite(request)
	send := c.exchange
	if write && c.options.Fence != nil {
		send = c.write
	}

	sent := time.Now()
	reply, err = send(request, cmp.Or(call.Buffer, new(bytes.Buffer)))
	unsent := errors.Is(err, ErrNotLeading)
	switch {
	case unsent:
		failure = &cloud.Error{Kind: cloud.Throttled, Err: err}
	case err != nil:
		failure = &cloud.Error{Err: err, Remedy: remedyFor(err)}
	case reply.Status/100 != 2:
		failure = call.Refusal(reply)
	}
	var outcome error
	if failure != nil {
		failure.Op, failure.Status = call.op(), reply.Status
		failure.RequestID = cmp.Or(reply.RequestID, failure.RequestID)
		outcome, attempts = failure, attemptsFor(failure, write)
	}
	if call.Outcome != nil {
		call.Outcome(reply, outcome)
	}
	if unsent {
		klog.FromContext(ctx).Info("Holding back a write", "call", call.op(), "err", err)
		return reply, attempts, failure
	}
	if failure != nil && failure.Kind == cloud.Throttled {
		limiter.throttled(sent, retryAfter(reply.Header))
	} else if err == nil {
		limiter.passed()
	}

	took := time.Since(sent)
	result := observe(call, failure, took)
	logger, message := klog.FromContext(ctx).V(4), "Cloud read"
	if write {
		logger, message = klog.FromContext(ctx), "Cloud write"
	}
	logger.Info(message, "call", call.op(), "path", request.URL.Path, "result", result,
		"status", reply.Status, "requestID", reply.RequestID, "took", took.Round(time.Millisecond))
	return reply, attempts, failure
}

func (c *Client) exchange(request *http.Request, buffer *bytes.Buffer) (Reply, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header, RequestID: response.Header.Get(c.options.RequestIDHeader)}
	if response.ContentLength > MaxReply {
		return reply, errTooLarge
	}
	buffer.Reset()
	_, err = buffer.ReadFrom(io.LimitReader(response.Body, MaxReply+1))
	reply.Body = buffer.Bytes()
	if len(reply.Body) > MaxReply {
		return reply, errTooLarge
	}
	return reply, err
}

func attemptsFor(failure *cloud.Error, write bool) int {
	if failure.Kind == cloud.Throttled {
		return throttledAttempts
	}
	if write || failure.Kind != cloud.OutcomeUnknown || failure.Status == http.StatusUnauthorized ||
		untrusted(failure.Err) || errors.Is(failure.Err, errTooLarge) {
		return 1
	}
	if failure.Err != nil || failure.Status >= http.StatusInternalServerError || failure.Status == http.StatusRequestTimeout {
		return faultAttempts
	}
	return 1
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

func remedyFor(err error) string {
	if untrusted(err) {
		return "if the cloud or a proxy uses a private CA, name its certificate in SSL_CERT_FILE, " +
			"or in the provider's own setting (ca-file, OCI_DEFAULT_CERTS_PATH)"
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "check the endpoint settings in the cloud-config, and that the pod's DNS works before the cluster's does"
	}
	return ""
}

func retryAfter(header http.Header) time.Duration {
	seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32)
	if err != nil {
		return 0
	}
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}
