// Package api calls OCI's compute, network, load balancer and certificate services. It does not use the SDK's clients,
// which would add megabytes of code, and retries and a circuit breaker of their own.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/process/version"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/provider/oci/credentials"
)

var basePaths = map[config.Service]string{config.Core: "/20160918", config.LB: "/20170115", config.NLB: "/20200501", config.Certificates: "/20210224"}

// Client is safe for concurrent use.
type Client struct {
	Signer    *credentials.Signer
	config    *config.Config
	transport *transport.Client
}

// New makes no call. The configuration must have its region.
func New(cfg *config.Config, base http.RoundTripper, tuning transport.Options) (*Client, error) {
	signer, err := credentials.New(cfg, base)
	if err != nil {
		return nil, err
	}
	tuning.RequestIDHeader = "Opc-Request-Id"
	return &Client{Signer: signer, config: cfg, transport: transport.New(base, tuning)}, nil
}

// ClockError is the local clock's offset from the cloud's.
func (c *Client) ClockError() time.Duration { return c.Signer.Clock().Offset() }

type service config.Service

const coreAPI = service(config.Core)

// call is one operation, named as in the SDK.
type call struct {
	service     config.Service
	op, method  string
	path        []string
	query       url.Values
	etag, token string
	readsByPost bool
}

func (s service) call(method, op string, path ...string) call {
	return call{service: config.Service(s), op: op, method: method, path: path}
}

func (s service) get(op string, path ...string) call { return s.call(http.MethodGet, op, path...) }

// where adds a query parameter, unless the call has it already.
func (r call) where(name, value string) call {
	query := url.Values{name: {value}}
	maps.Copy(query, r.query)
	r.query = query
	return r
}

func (r call) in(compartment string) call { return r.where("compartmentId", compartment) }

func (r call) ifMatch(etag string) call {
	r.etag = etag
	return r
}

func (r call) fail(kind cloud.Kind, format string, args ...any) *cloud.Error {
	return &cloud.Error{Kind: kind, Op: string(r.service) + " " + r.op, Message: fmt.Sprintf(format, args...)}
}

func (c *Client) url(r call) (string, error) {
	target := c.config.Origin(r.service) + basePaths[r.service]
	for _, segment := range r.path {
		if strings.Trim(segment, ".") == "" {
			// An empty segment would address the parent, and a DELETE would remove it.
			return "", r.fail(cloud.Invalid, "not sent: %q is no id or name", segment)
		}
		target += "/" + url.PathEscape(segment)
	}
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	return target, nil
}

// send signs each attempt afresh.
func (c *Client) send(ctx context.Context, r call, body any) (transport.Reply, error) {
	target, err := c.url(r)
	if err != nil {
		return transport.Reply{}, err
	}
	var data []byte
	if body != nil {
		data, err = json.Marshal(body)
		if err != nil {
			return transport.Reply{}, r.fail(cloud.Invalid, "not sent: %v", err)
		}
	}
	return c.transport.Do(ctx, transport.Call{
		Service: string(r.service), Operation: r.op, Read: r.readsByPost,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := http.NewRequestWithContext(ctx, r.method, target, nil)
			if err != nil {
				return nil, err
			}
			request.Header.Set("User-Agent", "hawser/"+version.Release)
			for name, value := range map[string]string{"If-Match": r.etag, "Opc-Retry-Token": r.token} {
				if value != "" {
					request.Header.Set(name, value)
				}
			}
			return request, c.Signer.Sign(ctx, request, data)
		},
		Refusal: c.refusal,
		Outcome: func(reply transport.Reply, _ error) { c.Signer.Clock().Adjust(reply) },
	})
}

func read[T any](ctx context.Context, c *Client, r call, body any) (value T, _ http.Header, _ error) {
	reply, err := c.send(ctx, r, body)
	if err != nil {
		return value, nil, err
	}
	if err := json.Unmarshal(reply.Body, &value); err != nil {
		return value, nil, r.fail(cloud.OutcomeUnknown, "the reply is not the API's: %v", err)
	}
	return value, reply.Header, nil
}

// Object is a resource with an id.
type Object interface{ Key() string }

func one[T Object](ctx context.Context, c *Client, r call, body any) (T, error) {
	value, _, err := oneWithEtag[T](ctx, c, r, body)
	return value, err
}

func oneWithEtag[T Object](ctx context.Context, c *Client, r call, body any) (T, string, error) {
	value, header, err := read[T](ctx, c, r, body)
	if err == nil && value.Key() == "" {
		err = r.fail(cloud.OutcomeUnknown, "the reply names no id")
	}
	return value, header.Get("Etag"), err
}

// page is a bare array, or for the NLB service an object that holds one.
type page[T any] []T

func (p *page[T]) UnmarshalJSON(data []byte) error {
	var wrapped struct {
		Items *[]T `json:"items"`
	}
	if bytes.HasPrefix(data, []byte("{")) && json.Unmarshal(data, &wrapped) == nil && wrapped.Items != nil {
		*p = *wrapped.Items
		return nil
	}
	return json.Unmarshal(data, (*[]T)(p))
}

// list reads all pages. An empty page need not be the last.
func list[T any](ctx context.Context, c *Client, r call) (items []T, _ error) {
	const pageSize, maxPages = "1000", 1000
	r = r.where("limit", pageSize)
	for range maxPages {
		some, header, err := read[page[T]](ctx, c, r, nil)
		if err != nil {
			return nil, err
		}
		items = append(items, some...)
		next := header.Get("Opc-Next-Page")
		if next == "" {
			return items, nil
		}
		if next == r.query.Get("page") {
			break
		}
		r.query.Set("page", next)
	}
	return nil, r.fail(cloud.OutcomeUnknown, "the listing does not end within %d pages", maxPages)
}
