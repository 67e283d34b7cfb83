// Package api speaks the wire protocol of Huawei Cloud and its partner clouds. It borrows the SDK's
// signer but not its service clients, which take no context and fix paths that differ between clouds.
// Every error is a [*cloud.Error].
package api

import (
	"fmt"
	"net/http"
	"sync"

	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/cloudapi/renewal"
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
	// metadata calls the metadata service, never through a proxy.
	metadata *transport.Client
	keys     *credentials.Keeper
	clock    *renewal.Clock
	project  *cache.Value[string]
	// rewriting locks a port, by id, while its security groups are replaced. The channel closes on unlock.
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

// WithTransport sends requests through base, except those to the metadata service.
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
	c := &Client{config: cfg, transport: transport.New(o.base, o.tuning), clock: &renewal.Clock{}}
	// Getting a metadata token is a PUT, but a standby replica must be able to make it to validate new credentials.
	o.tuning.Fence = nil
	c.metadata = transport.New(transport.NewDirect(), o.tuning)
	c.keys = credentials.NewKeeper(cfg.Credentials, c.clock, c.issue)
	c.project = cache.New(c.FindProject)
	c.UseEnterpriseProject(cfg.EnterpriseProjectID)
	return c, nil
}
