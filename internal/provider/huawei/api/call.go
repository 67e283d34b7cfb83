package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
)

// call is one request. In path, {project} stands for the project id, and each {} takes the next of args.
type call struct {
	service service
	op      string
	method  string
	path    string
	args    []string
	query   url.Values
	header  http.Header
	// buffer, if set, holds the body of the reply.
	buffer *bytes.Buffer
}

func (s service) call(method, op, path string, args ...string) call {
	return call{service: s, op: op, method: method, path: path, args: args}
}

func (s service) get(op, path string, args ...string) call {
	return s.call(http.MethodGet, op, path, args...)
}
func (s service) put(op, path string, args ...string) call {
	return s.call(http.MethodPut, op, path, args...)
}
func (s service) post(op, path string, args ...string) call {
	return s.call(http.MethodPost, op, path, args...)
}
func (s service) delete(op, path string, args ...string) call {
	return s.call(http.MethodDelete, op, path, args...)
}

// filtered adds a query parameter, unless the call has it already.
func (r call) filtered(name, value string) call {
	query := url.Values{name: {value}}
	maps.Copy(query, r.query)
	r.query = query
	return r
}

func (r call) withHeader(name, value string) call {
	r.header = http.Header{name: {value}}
	return r
}

func (r call) fail(kind cloud.Kind, format string, args ...any) *cloud.Error {
	return &cloud.Error{Kind: kind, Op: string(r.service) + " " + r.op, Message: fmt.Sprintf(format, args...)}
}

// check refuses an empty id, which would address the whole collection, and an empty filter, which would match everything or
// break the signature.
func (r call) check() error {
	if places := strings.Count(r.path, "{}"); places != len(r.args) {
		return r.fail(cloud.Invalid, "not sent: %s takes %d ids, not %d", r.path, places, len(r.args))
	}
	for _, arg := range r.args {
		// The signature cannot tell an escaped slash from a real one.
		if arg == "" || arg == "." || arg == ".." || strings.Contains(arg, "/") {
			return r.fail(cloud.Invalid, "not sent: %q is not an id", arg)
		}
	}
	for key, values := range r.query {
		if len(values) == 0 || slices.Contains(values, "") {
			return r.fail(cloud.Invalid, "not sent: the filter %s is empty", key)
		}
	}
	return nil
}

// do sends in as JSON and decodes the reply into out. Either may be nil.
func (c *Client) do(ctx context.Context, r call, in, out any) error {
	reply, err := c.exchange(ctx, r, in)
	if err != nil || out == nil {
		return err
	}
	if err := json.Unmarshal(reply.Body, out); err != nil {
		return r.unreadable(reply, err)
	}
	return nil
}

// exchange sends in as JSON, unless it is nil.
func (c *Client) exchange(ctx context.Context, r call, in any) (none transport.Reply, err error) {
	if err := r.check(); err != nil {
		return none, err
	}
	var body []byte
	if in != nil {
		body, err = json.Marshal(in)
		if err != nil {
			return none, r.fail(cloud.Invalid, "not sent: %v", err)
		}
	}
	var project string
	if r.service != iam {
		project, err = c.projectID(ctx, r)
		if err != nil {
			return none, err
		}
	}
	r.path = strings.ReplaceAll(r.path, "{project}", project)
	return c.send(ctx, r, project, body)
}

func (r call) unreadable(reply transport.Reply, cause error) *cloud.Error {
	failure := r.fail(cloud.OutcomeUnknown, "the reply cannot be read: %v", cause)
	failure.Status, failure.RequestID = reply.Status, reply.RequestID
	return failure
}

type envelope map[string]json.RawMessage

func unwrap[T any](r call, reply envelope, key string) (value T, err error) {
	raw, ok := reply[key]
	if !ok {
		return value, r.fail(cloud.OutcomeUnknown, "the reply lacks %q", key)
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		return value, r.fail(cloud.OutcomeUnknown, "%q in the reply cannot be read: %v", key, err)
	}
	return value, nil
}

// one sends {key: body}, unless body is nil, and returns the reply's value for key.
func one[T any](ctx context.Context, c *Client, r call, key string, body any) (T, error) {
	var none T
	if body != nil {
		body = map[string]any{key: body}
	}
	var reply envelope
	if err := c.do(ctx, r, body, &reply); err != nil {
		return none, err
	}
	value, err := unwrap[*T](r, reply, key)
	if err != nil {
		return none, err
	}
	if value == nil {
		return none, r.fail(cloud.OutcomeUnknown, "%q in the reply is null", key)
	}
	return *value, nil
}
