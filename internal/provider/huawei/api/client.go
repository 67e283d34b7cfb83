// Package api speaks the wire protocol of Huawei Cloud and its partner clouds. It borrows the SDK's
// signer but not its service clients, which take no context and fix paths that differ between clouds.
// Every error is a [*cloud.Error].
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

// service is the first label of an endpoint's host.
type service string

const (
	ecs service = "ecs"
	elb service = "elb"
	// vpc also serves EIPs.
	vpc service = "vpc"
	nat service = "nat"
	iam service = "iam"
)

// Client calls one project in one region. It is safe for concurrent use.
type Client struct {
	config    *config.Config
	transport *transport.Client
	// metadata reaches the metadata service, never through a proxy.
	metadata *transport.Client
	keys     *credentials.Keeper
	clock    *credentials.Clock
	project  *cache.Value[string]
	// rewriting holds, by port id, a channel that closes when the rewrite of the port's groups ends.
	// Two at once would undo each other, since each replaces the whole list.
	rewriting sync.Map
	scope     scope
	evidence  evidence
}

// Option changes how a Client is built.
type Option func(*options)

type options struct {
	base   http.RoundTripper
	tuning transport.Options
}

// WithTransport sends all requests but those for the metadata service through base instead of the network.
func WithTransport(base http.RoundTripper) Option {
	return func(o *options) { o.base = base }
}

// WithTuning sets the rate limit, time-out and back-off.
func WithTuning(tuning transport.Options) Option {
	return func(o *options) { o.tuning = tuning }
}

// New returns a Client. It makes no call: a project id that the config lacks is looked up at first use.
func New(cfg *config.Config, opts ...Option) (*Client, error) {
	var o options
	for _, opt := range opts {
		opt(&o)
	}
	if o.base == nil {
		base, err := transport.NewHTTP(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("[Global] ca-file: %w", err)
		}
		o.base = base
	}
	o.tuning.RequestIDHeader = "X-Request-Id"
	c := &Client{config: cfg, transport: transport.New(o.base, o.tuning), clock: &credentials.Clock{}}
	// Asking for a metadata token is a PUT, which a standby needs too to try changed credentials.
	o.tuning.Fence = nil
	c.metadata = transport.New(transport.NewDirect(), o.tuning)
	c.keys = credentials.NewKeeper(cfg.Credentials, c.clock, c.issue)
	c.project = cache.New(c.FindProject)
	c.UseEnterpriseProject(cfg.EnterpriseProjectID)
	return c, nil
}

// call is one request. In path, {project} stands for the project id, and each {} takes the next of args.
type call struct {
	service service
	op      string
	method  string
	path    string
	args    []string
	query   url.Values
}

func (r call) fail(kind cloud.Kind, format string, args ...any) *cloud.Error {
	return &cloud.Error{Kind: kind, Op: string(r.service) + " " + r.op, Message: fmt.Sprintf(format, args...)}
}

// check refuses a call that would reach something other than what was meant: an empty id addresses
// the whole collection, and an empty filter matches everything or breaks the signature.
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

// do sends in, unless it is nil, as the JSON body, and decodes the reply into out, unless that is nil.
func (c *Client) do(ctx context.Context, r call, in, out any) error {
	if err := r.check(); err != nil {
		return err
	}
	var body []byte
	var err error
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return r.fail(cloud.Invalid, "not sent: %v", err)
		}
	}
	var project string
	if r.service != iam {
		if project, err = c.projectID(ctx, r); err != nil {
			return err
		}
	}
	r.path = strings.ReplaceAll(r.path, "{project}", project)
	reply, err := c.send(ctx, r, project, body)
	if err != nil || out == nil {
		return err
	}
	if err := json.Unmarshal(reply.Body, out); err != nil {
		failure := r.fail(cloud.OutcomeUnknown, "the reply cannot be read: %v", err)
		failure.Status, failure.RequestID = reply.Status, reply.RequestID
		return failure
	}
	return nil
}

// envelope is a reply's outer object.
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

// one sends body, unless it is nil, as {key: body}, and returns what the reply holds under key.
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
