package oci

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"time"

	"hawser.io/hawser/sandbox/calls"
)

const maxBody = 1 << 20

// request is a call on its way to a handler.
type request struct {
	route *route
	// params are the variable segments of the path.
	params []string
	query  url.Values
	header http.Header
	body   []byte
	// signed is false for Console and Replay. byAPI is false only for Console.
	signed, byAPI bool
	caller        string
	// lag is how old the rows of a list are.
	lag time.Duration

	// answer holds the headers of the answer.
	answer http.Header
	// subject is the resource that a write has made or changed.
	subject string
	// replayed is true if a retry token has led to an earlier answer.
	replayed bool
}

func newGate(opts Options) *calls.Gate {
	return calls.NewGate(calls.Options{
		Services: services, Operations: Operations(), Denied: http.StatusNotFound,
		Refusal: faultRefusal, Latency: opts.Latency, OmitBodies: opts.OmitBodies,
	})
}

// ServeHTTP is the API gateway. A request must name its service's host, or a loopback one.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := Call{Time: time.Now(), Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Write: r.Method != http.MethodGet}
	header, body, err := c.serve(r, &call)
	var refusal *Error
	if errors.As(err, &refusal) {
		call.Status, call.Code, header = refusal.Status, refusal.Code, nil
		body, err = json.Marshal(refusal)
	}
	if err != nil {
		call.Status = 0
	}
	c.gate.Record(call)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	for name, values := range header {
		w.Header().Set(name, values[0])
	}
	w.Header().Set("Opc-Request-Id", rand.Text())
	w.Header().Set("Date", c.keys.now().UTC().Format(http.TimeFormat))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(call.Status)
	_, _ = w.Write(body)
}

// serve answers a signed call and notes in call what happened.
func (c *Cloud) serve(r *http.Request, call *Call) (http.Header, []byte, error) {
	req, err := c.admit(r, call)
	if err = cmp.Or(c.gate.Delay(r.Context()), err); err != nil {
		return nil, nil, err
	}
	var body []byte
	err = c.gate.Pass(r.Context(), *call, func() (err error) {
		body, err = c.execute(req)
		call.Status, call.Applied = req.route.status(body), call.Write && err == nil && !req.replayed
		if call.Applied {
			call.Reply = string(body)
		}
		return err
	})
	return req.answer, body, err
}

// admit reads, routes and authenticates a request.
func (c *Cloud) admit(r *http.Request, call *Call) (*request, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return nil, calls.ErrNoAnswer
	}
	if len(body) > maxBody {
		return nil, refuse(http.StatusRequestEntityTooLarge, "RequestEntityTooLarge", "The request body exceeds %d bytes.", maxBody)
	}
	req, err := newRequest(r.Method, r.URL, body, func(to *route) bool { return c.serves(r.Host, to) })
	if err != nil {
		return nil, err
	}
	req.header, req.signed, req.byAPI = r.Header, true, true
	call.Service, call.Operation, call.Write = req.route.service, req.route.operation, req.route.writes()
	// The body of a request for a session holds a token, so it is not logged.
	if call.Service != serviceAuth {
		call.Body = string(body)
	}
	if call.AccessKey, err = c.authenticate(r, req); err != nil {
		return nil, err
	}
	wanted := "application/json"
	if call.Operation == exchangeToken {
		wanted = "application/x-www-form-urlencoded"
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); len(body) > 0 && kind != wanted {
		return nil, refuse(http.StatusUnsupportedMediaType, "UnsupportedMediaType", "Content-Type must be %s.", wanted)
	}
	return req, nil
}

// execute runs a handler under the cloud's lock. Handlers check everything before they change anything.
func (c *Cloud) execute(r *request) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.signed {
		r.lag = c.listLag
	}
	if err := c.authorize(r); err != nil {
		return nil, err
	}
	return c.withRetryToken(r, func() ([]byte, error) {
		answer, err := r.route.handle(c, r)
		if err != nil || answer == nil {
			return nil, err
		}
		return r.route.dialect.encode(answer)
	})
}

// Console runs an API call as a person at the console would: unsigned, not logged, free of faults, and at once even
// where the API starts a work request. Leftovers does not report what it creates. The path may leave out the service's
// version, as in "/loadBalancers". A body of type string or []byte is sent as it is and any other as JSON; the answer
// is decoded into reply unless that is nil. Creating a load balancer answers with it. A refusal is an *Error.
func (c *Cloud) Console(method, service, path string, body, reply any) error {
	return c.console(method, service, path, body, reply, false)
}

// Replay is Console for a write that a controller once made: what it creates counts as a leftover.
func (c *Cloud) Replay(method, service, path string, body, reply any) error {
	return c.console(method, service, path, body, reply, true)
}

func (c *Cloud) console(method, service, path string, body, reply any, byAPI bool) error {
	target, err := url.Parse(versioned(service, path))
	if err != nil {
		return fmt.Errorf("console path: %w", err)
	}
	payload, err := calls.BodyOf(body)
	if err != nil {
		return fmt.Errorf("console body: %w", err)
	}
	req, err := newRequest(method, target, payload, func(to *route) bool { return to.service == service })
	if err != nil {
		return err
	}
	req.byAPI = byAPI
	answer, err := c.execute(req)
	if err != nil || reply == nil || answer == nil {
		return err
	}
	return json.Unmarshal(answer, reply)
}
