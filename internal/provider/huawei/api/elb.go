package api

import (
	"context"
	"net/http"
	"net/url"

	"hawser.io/hawser/internal/provider/huawei/model"
)

const elbPath = "/v3/{project}/elb/"

// Collection is one kind of object of ELB v3, which serves shared load balancers too.
// T is the object as it is read, and F holds the fields that are written.
type Collection[T model.Object, F any] struct {
	client *Client
	// name goes into the names of calls, and key into paths and bodies. Its plural must end in a plain "s".
	name, key string
}

func (c Collection[T, F]) item(method, verb, id string) call {
	return elb.call(method, verb+c.name, elbPath+c.key+"s/{}", id)
}

func (c Collection[T, F]) listCall() call { return elb.get("List"+c.name+"s", elbPath+c.key+"s") }

// List reads all pages. Some clouds ignore filters, so the caller checks what comes back.
func (c Collection[T, F]) List(ctx context.Context, filter url.Values) ([]T, error) {
	r := c.listCall()
	r.query = filter
	return list(ctx, c.client, r, c.key+"s", T.Key)
}

// Get reads one object.
func (c Collection[T, F]) Get(ctx context.Context, id string) (T, error) {
	return one[T](ctx, c.client, c.item(http.MethodGet, "Show", id), c.key, nil)
}

// Create makes an object. The API has no idempotency token, so after an unknown outcome, list before retrying.
func (c Collection[T, F]) Create(ctx context.Context, fields F) (T, error) {
	return one[T](ctx, c.client, elb.post("Create"+c.name, elbPath+c.key+"s"), c.key, fields)
}

// Update changes the fields that are given.
func (c Collection[T, F]) Update(ctx context.Context, id string, fields F) (T, error) {
	return one[T](ctx, c.client, c.item(http.MethodPut, "Update", id), c.key, fields)
}

// Delete removes an object that has no children.
func (c Collection[T, F]) Delete(ctx context.Context, id string) error {
	return c.client.do(ctx, c.item(http.MethodDelete, "Delete", id), nil, nil)
}

// Listeners is the collection of listeners.
func (c *Client) Listeners() Collection[model.Listener, model.ListenerFields] {
	return Collection[model.Listener, model.ListenerFields]{c, "Listener", "listener"}
}

// IPGroups is the collection of IP groups.
func (c *Client) IPGroups() Collection[model.IPGroup, model.IPGroupFields] {
	return Collection[model.IPGroup, model.IPGroupFields]{c, "IPGroup", "ipgroup"}
}

// Certificates is the collection of certificates.
func (c *Client) Certificates() Collection[model.Certificate, model.CertificateFields] {
	return Collection[model.Certificate, model.CertificateFields]{c, "Certificate", "certificate"}
}

// Pools is the collection of pools.
func (c *Client) Pools() Collection[model.Pool, model.PoolFields] {
	return Collection[model.Pool, model.PoolFields]{c, "Pool", "pool"}
}

// Monitors is the collection of health monitors.
func (c *Client) Monitors() Collection[model.Monitor, model.MonitorFields] {
	return Collection[model.Monitor, model.MonitorFields]{c, "HealthMonitor", "healthmonitor"}
}
