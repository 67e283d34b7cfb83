package oci

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 100
	largestPageSize = 1000
)

// filters map a query parameter to the field of a row that it is compared with.
type filters[T any] map[string]func(T) string

type resource interface {
	keyed
	meta() Meta
}

// withCommonFilters adds the filters that every kind of resource has.
func withCommonFilters[T resource](f filters[T]) filters[T] {
	f["compartmentId"] = func(row T) string { return row.meta().CompartmentID }
	f["displayName"] = func(row T) string { return row.meta().Name }
	f["lifecycleState"] = func(row T) string { return row.meta().State }
	return f
}

// collection is how the NLB API wraps a list.
type collection[T any] struct {
	Items []T `api:"items"`
}

// list answers with one page of the rows that pass the filters, newest first unless asked otherwise.
func list[T keyed](c *Cloud, r *request, rows []T, by filters[T], required ...string) (any, error) {
	for _, name := range required {
		if r.query.Get(name) == "" {
			return nil, missing(name)
		}
	}
	for name, values := range r.query {
		if valueOf := by[name]; valueOf != nil {
			rows = where(rows, func(row T) bool { return valueOf(row) == values[0] })
		} else if err := oneOf("The query parameter", name, "limit", "page", "sortBy", "sortOrder", "detail"); err != nil {
			return nil, err
		}
	}
	if id := r.query.Get("compartmentId"); id != "" {
		if err := c.checkCompartment(id); err != nil {
			return nil, err
		}
	}
	rows, err := page(c, r, rows)
	if r.route.service == serviceNLB {
		return collection[T]{rows}, err
	}
	return rows, err
}

// page continues after the key in the page token, so that changes between two pages skip no row.
func page[T keyed](c *Cloud, r *request, rows []T) ([]T, error) {
	size, sizeErr := strconv.Atoi(cmp.Or(r.query.Get("limit"), strconv.Itoa(defaultPageSize)))
	token, tokenErr := base64.RawURLEncoding.DecodeString(r.query.Get("page"))
	mark, after, marked := strings.Cut(string(token), ":")
	if err := cmp.Or(
		check(sizeErr == nil && size >= 1 && size <= largestPageSize, "limit must be between 1 and %d.", largestPageSize),
		check(tokenErr == nil && (marked || !r.query.Has("page")), "page is not a token of this list."),
	); err != nil {
		return nil, err
	}
	next := func(token string) { r.answer.Set("Opc-Next-Page", base64.RawURLEncoding.EncodeToString([]byte(token))) }
	direction := -1
	if r.query.Get("sortOrder") == "ASC" {
		direction = 1
	}
	rows = where(rows, func(row T) bool { return after == "" || direction*strings.Compare(row.key(), after) > 0 })
	slices.SortFunc(rows, func(a, b T) int { return direction * strings.Compare(a.key(), b.key()) })
	switch size = min(size, cmp.Or(c.opts.MaxPageSize, size)); {
	case !r.signed:
	case c.opts.EmptyPages && mark != "full":
		next("full:" + after)
		return nil, nil
	case len(rows) > size:
		next("next:" + rows[size-1].key())
		return rows[:size], nil
	}
	return rows, nil
}

// get answers with the row that the path names, and its etag.
func get[T resource](r *request, t *table[T]) (T, error) {
	row, err := t.need(r.params[0])
	if err == nil {
		r.answer.Set("Etag", row.meta().etag())
	}
	return row, err
}
