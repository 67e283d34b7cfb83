package api

import (
	"context"
	"net/http"
	"net/url"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// Collection is one kind of object of ELB v3, which serves shared load balancers too.
// T is the object as it is read, and F holds the fields that are written.
type Collection[T model.Object, F any] struct {
	client           *Client
	name             string
	plural, singular string
}

func (c Collection[T, F]) call(verb, method string, id ...string) call {
	path := "/v3/{project}/elb/" + c.plural
	if len(id) > 0 {
		path += "/{}"
	}
	return call{service: elb, op: verb + c.name, method: method, path: path, args: id}
}

func (c Collection[T, F]) listCall(filter url.Values) call {
	request := c.call("List", http.MethodGet)
	request.op += "s"
	request.query = filter
	return request
}

// List reads all pages. Some clouds ignore filters, so the caller checks what comes back.
func (c Collection[T, F]) List(ctx context.Context, filter url.Values) ([]T, error) {
	return list(ctx, c.client, c.listCall(filter), c.plural, T.Key)
}

// Get reads one object.
func (c Collection[T, F]) Get(ctx context.Context, id string) (T, error) {
	return one[T](ctx, c.client, c.call("Show", http.MethodGet, id), c.singular, nil)
}

// Create makes an object. The API has no idempotency token: after an unclear error, look before trying again.
func (c Collection[T, F]) Create(ctx context.Context, fields F) (T, error) {
	return one[T](ctx, c.client, c.call("Create", http.MethodPost), c.singular, fields)
}

// Update changes the fields that are given.
func (c Collection[T, F]) Update(ctx context.Context, id string, fields F) (T, error) {
	return one[T](ctx, c.client, c.call("Update", http.MethodPut, id), c.singular, fields)
}

// Delete removes an object that has no children.
func (c Collection[T, F]) Delete(ctx context.Context, id string) error {
	return c.client.do(ctx, c.call("Delete", http.MethodDelete, id), nil, nil)
}

// Listeners is the collection of listeners.
func (c *Client) Listeners() Collection[model.Listener, model.ListenerFields] {
	return Collection[model.Listener, model.ListenerFields]{c, "Listener", "listeners", "listener"}
}

// IPGroups is the collection of IP groups.
func (c *Client) IPGroups() Collection[model.IPGroup, model.IPGroupFields] {
	return Collection[model.IPGroup, model.IPGroupFields]{c, "IPGroup", "ipgroups", "ipgroup"}
}

// Certificates is the collection of certificates.
func (c *Client) Certificates() Collection[model.Certificate, model.CertificateFields] {
	return Collection[model.Certificate, model.CertificateFields]{c, "Certificate", "certificates", "certificate"}
}

// Pools is the collection of pools.
func (c *Client) Pools() Collection[model.Pool, model.PoolFields] {
	return Collection[model.Pool, model.PoolFields]{c, "Pool", "pools", "pool"}
}

// Monitors is the collection of health monitors.
func (c *Client) Monitors() Collection[model.Monitor, model.MonitorFields] {
	return Collection[model.Monitor, model.MonitorFields]{c, "HealthMonitor", "healthmonitors", "healthmonitor"}
}
