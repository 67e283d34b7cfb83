package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Field is a field of a request that may be left out, given, or given as null.
type Field[T any] struct {
	value *T
	given bool
}

// Set returns a field that holds value.
func Set[T any](value T) Field[T] { return Field[T]{value: &value, given: true} }

// Null returns a field that clears what the cloud has stored.
func Null[T any]() Field[T] { return Field[T]{given: true} }

// IsZero makes encoding/json leave the field out.
func (f Field[T]) IsZero() bool { return !f.given }

// MarshalJSON writes the value or null.
func (f Field[T]) MarshalJSON() ([]byte, error) { return json.Marshal(f.value) }

// Ref is a link from one ELB object to another.
type Ref struct {
	ID string `json:"id"`
}

// First is the id of the first link, or empty.
func First(refs []Ref) string {
	if len(refs) == 0 {
		return ""
	}
	return refs[0].ID
}

// Tag is a key and value on a resource.
type Tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Object is a resource that the cloud knows by an id.
type Object interface {
	Key() string
}

// Collection is one kind of object of ELB v3, which serves shared load balancers too.
// T is the object as it is read, and F holds the fields that are written.
type Collection[T Object, F any] struct {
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
