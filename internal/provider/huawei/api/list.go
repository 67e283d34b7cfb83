package api

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"hawser.io/hawser/internal/cloud"
)

const (
	// pageSize is the most that ELB, VPC and NAT return at once.
	pageSize = 2000
	// maxPages ends a listing that the cloud would never end.
	maxPages = 1000
)

// errMarkerGone ends a listing whose marker's item was deleted between two pages.
var errMarkerGone = errors.New("the listing changed while it was read")

// list returns what all pages hold under key, each item once. A limit in the query sets the page size.
func list[T any](ctx context.Context, c *Client, r call, key string, id func(T) string) ([]T, error) {
	listed, err := inScope(ctx, c, r, key, func(r call) (items []T, err error) {
		err = again(func() error {
			items = nil
			return walk(ctx, c, r, key, id, func(item T) { items = append(items, item) })
		})
		return items, err
	})
	if err == nil && len(listed) == 0 {
		err = c.checkEmpty(ctx, r, key)
	}
	if err != nil {
		return nil, err
	}
	// A cloud that ignores the filters of a scoped listing answers each with the same items.
	var all collection[T]
	all.add(listed, id)
	if len(r.query) == 0 {
		c.evidence.noteListing(all.items)
	}
	return all.items, nil
}

// again starts a listing afresh, a few times, when it loses its place.
func again(listing func() error) (err error) {
	for range 3 {
		if err = listing(); !errors.Is(err, errMarkerGone) {
			break
		}
	}
	return err
}

// walk visits the items of all pages, and holds only one page at a time.
func walk[T any](ctx context.Context, c *Client, r call, key string, id func(T) string, visit func(T)) error {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(query, r.query)
	r.query = query
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		return r.fail(cloud.Invalid, "not sent: the limit %q is not a number", query.Get("limit"))
	}
	var all collection[T]
	for range maxPages {
		var reply envelope
		if err := c.do(ctx, r, nil, &reply); err != nil {
			return pageError(err, query.Has("marker"))
		}
		page, err := unwrap[[]T](r, reply, key)
		if err != nil {
			return err
		}
		marker, last := nextPage(reply, key)
		full, added := len(page) >= limit, all.add(page, id)
		for _, item := range all.items {
			visit(item)
		}
		all.items = all.items[:0]
		switch {
		case added == 0 && full:
			return r.fail(cloud.OutcomeUnknown, "the cloud repeats a full page, so the listing may be incomplete")
		case added == 0, last && !full:
			return nil
		}
		if marker == "" || marker == query.Get("marker") {
			marker = id(page[len(page)-1])
		}
		query.Set("marker", marker)
	}
	return r.fail(cloud.OutcomeUnknown, "the listing has more than %d pages", maxPages)
}

// nextPage reads the reply's own paging hints. Without any, a short page proves nothing: the cloud
// may have a lower limit than the one asked for.
func nextPage(reply envelope, key string) (marker string, last bool) {
	type pageInfo struct {
		NextMarker string `json:"next_marker"`
	}
	if info, err := unwrap[*pageInfo](call{}, reply, "page_info"); err == nil && info != nil {
		return info.NextMarker, info.NextMarker == ""
	}
	type link struct {
		Rel string `json:"rel"`
	}
	links, err := unwrap[[]link](call{}, reply, key+"_links")
	return "", err == nil && links != nil && !slices.Contains(links, link{Rel: "next"})
}

// pageError keeps a marker whose item has just been deleted from passing for a missing parent.
func pageError(err error, hasMarker bool) error {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && hasMarker && cloud.Is(err, cloud.NotFound, cloud.Invalid) {
		failure.Kind, failure.Err = cloud.OutcomeUnknown, errMarkerGone
	}
	return err
}

// collection gathers pages, which overlap when items come and go during a listing.
type collection[T any] struct {
	items []T
	seen  map[string]bool
}

func (c *collection[T]) add(page []T, id func(T) string) (added int) {
	if c.seen == nil {
		c.seen = make(map[string]bool, len(page))
	}
	for _, item := range page {
		if !c.seen[id(item)] {
			c.seen[id(item)] = true
			c.items = append(c.items, item)
			added++
		}
	}
	return added
}
