// Package api speaks the wire protocol of OCI's compute, network and load balancer services. Its structs are
// narrower than the SDK's models, whose clients would add megabytes, retries and a circuit breaker of their own.
package api

import (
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

var basePaths = map[config.Service]string{config.Core: "/20160918", config.LB: "/20170115", config.NLB: "/20200501"}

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

// ClockError is how far this machine's clock is from the cloud's, as of the last reply.
func (c *Client) ClockError() time.Duration { return c.Signer.Clock().Offset() }

// call is one operation. Its name is the SDK's.
type call struct {
	service     config.Service
	op, method  string
	path        []string
	query       url.Values
	etag, token string
	readsByPost bool
}

func get(service config.Service, op string, path ...string) call {
	return call{service: service, op: op, method: http.MethodGet, path: path}
}

func (r call) where(pairs ...string) call {
	r.query = url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		r.query.Set(pairs[i], pairs[i+1])
	}
	return r
}

func (r call) fail(kind cloud.Kind, format string, args ...any) *cloud.Error {
	return &cloud.Error{Kind: kind, Op: string(r.service) + " " + r.op, Message: fmt.Sprintf(format, args...)}
}

func (c *Client) url(r call) (string, error) {
	target := c.config.Origin(r.service) + basePaths[r.service]
	for _, segment := range r.path {
		if strings.Trim(segment, ".") == "" {
			// It would address the parent, which a DELETE must never do by accident.
			return "", r.fail(cloud.Invalid, "not sent: %q is no id or name", segment)
		}
		target += "/" + url.PathEscape(segment)
	}
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	return target, nil
}

// send marshals the body unless it is nil, and signs each attempt afresh.
func (c *Client) send(ctx context.Context, r call, body any) (transport.Reply, error) {
	target, err := c.url(r)
	if err != nil {
		return transport.Reply{}, err
	}
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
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

// read returns the reply's body and its headers.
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

// Object is something that the cloud knows by an id.
type Object interface{ Key() string }

// one reads an object, and refuses a reply that holds none.
func one[T Object](ctx context.Context, c *Client, r call, body any) (T, http.Header, error) {
	value, header, err := read[T](ctx, c, r, body)
	if err == nil && value.Key() == "" {
		err = r.fail(cloud.OutcomeUnknown, "the reply names no id")
	}
	return value, header, err
}

// page is a bare array, or for the NLB service an object that holds one.
type page[T any] []T

func (p *page[T]) UnmarshalJSON(data []byte) error {
	var wrapped struct {
		Items *[]T `json:"items"`
	}
	if json.Unmarshal(data, &wrapped) == nil && wrapped.Items != nil {
		*p = *wrapped.Items
		return nil
	}
	return json.Unmarshal(data, (*[]T)(p))
}

// list reads all pages. One may be empty with more to come.
func list[T any](ctx context.Context, c *Client, r call) (items []T, _ error) {
	const pageSize, maxPages = "1000", 1000
	query := url.Values{"limit": {pageSize}}
	maps.Copy(query, r.query)
	r.query = query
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
		if next == query.Get("page") {
			break
		}
		query.Set("page", next)
	}
	return nil, r.fail(cloud.OutcomeUnknown, "the listing does not end within %d pages", maxPages)
}

func without[T any](value T, _ http.Header, err error) (T, error) { return value, err }
