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
	// name is used in call names, and key in paths and bodies. Both take "s" as their plural.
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

// ListByID is [Collection.List] for the objects with these ids.
func (c Collection[T, F]) ListByID(ctx context.Context, ids []string) ([]T, error) {
	return c.List(ctx, url.Values{"id": ids})
}

// ListByBalancer is [Collection.List] for the listeners or pools of these load balancers.
func (c Collection[T, F]) ListByBalancer(ctx context.Context, ids []string) ([]T, error) {
	return c.List(ctx, url.Values{"loadbalancer_id": ids})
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

// Listeners returns the listener API.
func (c *Client) Listeners() Collection[model.Listener, model.ListenerFields] {
	return Collection[model.Listener, model.ListenerFields]{c, "Listener", "listener"}
}

// IPGroups returns the IP group API.
func (c *Client) IPGroups() Collection[model.IPGroup, model.IPGroupFields] {
	return Collection[model.IPGroup, model.IPGroupFields]{c, "IPGroup", "ipgroup"}
}

// Certificates returns the certificate API.
func (c *Client) Certificates() Collection[model.Certificate, model.CertificateFields] {
	return Collection[model.Certificate, model.CertificateFields]{c, "Certificate", "certificate"}
}

// Pools returns the pool API.
func (c *Client) Pools() Collection[model.Pool, model.PoolFields] {
	return Collection[model.Pool, model.PoolFields]{c, "Pool", "pool"}
}

// DeletePoolCascade removes a pool with its members and health monitor. Not every cloud offers it.
func (c *Client) DeletePoolCascade(ctx context.Context, id string) error {
	return c.do(ctx, elb.delete("DeletePoolCascade", elbPath+"pools/{}/delete-cascade", id), nil, nil)
}

// Monitors returns the health monitor API.
func (c *Client) Monitors() Collection[model.Monitor, model.MonitorFields] {
	return Collection[model.Monitor, model.MonitorFields]{c, "HealthMonitor", "healthmonitor"}
}
