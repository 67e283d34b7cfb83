package api

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
)

const (
	// pageSize is the most that ELB, VPC and NAT return at once.
	pageSize = 2000
	maxPages = 1000
)

// errMarkerGone means that the item used as the page marker was deleted between two pages.
var errMarkerGone = errors.New("the listing changed while it was read")

// list returns what all pages hold under key, each item once. A limit in the query sets the page size.
func list[T any](ctx context.Context, c *Client, r call, key string, id func(T) string) ([]T, error) {
	listed, err := inScope(ctx, c, r, key, func(r call) (items []T, err error) {
		err = withRestarts(func() error {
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
	// If the cloud ignores the filter, every call of a scoped listing returns the same items.
	seen := make(sets.Set[string], len(listed))
	listed = slices.DeleteFunc(listed, func(item T) bool { return !firstSight(seen, id(item)) })
	if len(r.query) == 0 {
		c.evidence.noteListing(listed)
	}
	return listed, nil
}

func withRestarts(listing func() error) (err error) {
	for range 3 {
		if err = listing(); !errors.Is(err, errMarkerGone) {
			break
		}
	}
	return err
}

// walk visits the items of all pages, and holds only one item at a time.
func walk[T any](ctx context.Context, c *Client, r call, key string, id func(T) string, visit func(T)) error {
	r = r.filtered("limit", strconv.Itoa(pageSize))
	query := r.query
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		return r.fail(cloud.Invalid, "not sent: the limit %q is not a number", query.Get("limit"))
	}
	seen := sets.New[string]()
	for range maxPages {
		page, err := readUnseen(ctx, c, r, key, id, seen, visit)
		if err != nil {
			return pageError(err, query.Has("marker"))
		}
		marker, last := nextPage(page.rest, key)
		full := page.items >= limit
		switch {
		case page.unseen == 0 && full:
			return r.fail(cloud.OutcomeUnknown, "the cloud repeats a full page, so the listing may be incomplete")
		case page.unseen == 0, last && !full:
			return nil
		}
		if marker == "" || marker == query.Get("marker") {
			marker = page.lastID
		}
		query.Set("marker", marker)
	}
	return r.fail(cloud.OutcomeUnknown, "the listing has more than %d pages", maxPages)
}

// nextPage reads the reply's paging hints. Without them a short page need not be the last: the cloud may cap the page size.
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

// pageError stops a deleted marker from being reported as a missing parent.
func pageError(err error, hasMarker bool) error {
	if failure, ok := errors.AsType[*cloud.Error](err); ok && hasMarker && cloud.Is(err, cloud.NotFound, cloud.Invalid) {
		failure.Kind, failure.Err = cloud.OutcomeUnknown, errMarkerGone
	}
	return err
}

// page is what paging needs to know of one reply.
type page struct {
	items, unseen int
	lastID        string
	rest          envelope
}

// readUnseen visits the items of one page that are not in seen yet, and adds them to it. Pages overlap when the list changes between calls.
func readUnseen[T any](ctx context.Context, c *Client, r call, key string, id func(T) string, seen sets.Set[string], visit func(T)) (p page, err error) {
	p.rest, err = readPage(ctx, c, r, key, func(item T) {
		p.items++
		p.lastID = id(item)
		if firstSight(seen, p.lastID) {
			p.unseen++
			visit(item)
		}
	})
	return p, err
}

// firstSight adds id to seen, and reports whether it was new.
func firstSight(seen sets.Set[string], id string) bool {
	before := len(seen)
	return len(seen.Insert(id)) > before
}
