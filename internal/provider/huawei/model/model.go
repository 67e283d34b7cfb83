// Package model holds the plain data of Huawei Cloud's load balancer, EIP and subnet APIs. It makes no call.
// A type such as Pool is what the cloud returns, and PoolFields is what a create or an update sends.
package model

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Field is a request field that may be absent, set or null.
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

func (t Tag) String() string { return t.Key + "=" + t.Value }

// Object is a resource that the cloud knows by an id.
type Object interface {
	Key() string
}

// Time is a UTC time in any of the cloud's formats.
type Time string

// Parse returns the zero time for an unknown format.
func (t Time) Parse() time.Time {
	parsed, _ := time.Parse("2006-01-02T15:04:05", strings.Replace(strings.TrimSuffix(string(t), "Z"), " ", "T", 1))
	return parsed
}

// SameSet reports whether two lists hold the same items, in any order.
func SameSet(a, b []string) bool {
	return slices.Equal(Distinct(a), Distinct(b))
}

// Truncate shortens a name to n bytes, as cloud-provider-huaweicloud does, so that both find the same resource.
func Truncate(name string, n int) string { return strings.ToValidUTF8(name[:min(len(name), n)], "") }
