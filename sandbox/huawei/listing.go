package huawei

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const maxLimit = 2000

// listing describes a list call that pages by marker.
type listing[T resource] struct {
	key string
	// fields are the filters that compare the JSON field of the same name.
	fields string
	// derived are the other filters. Each returns the values that a row matches.
	derived map[string]func(T) []string
	// indexed returns, for some of the filters, the only rows that can match a value.
	indexed map[string]func(value string) []*entry[T]
	// visible, if set, hides rows from the call altogether.
	visible func(*T) bool
}

type pageInfo struct {
	PreviousMarker string `json:"previous_marker,omitempty"`
	NextMarker     string `json:"next_marker,omitempty"`
	CurrentCount   int    `json:"current_count"`
}

type pageLink struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

// filters returns the query parameters that the cloud supports. Depending on the profile, others are ignored or refused.
func (r *request) filters(known ...string) (url.Values, error) {
	query := url.Values{}
	unlisted := strings.Fields(r.traits.unlistedFilters[r.route.operation])
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		switch listed := slices.Contains(known, name) && !slices.Contains(unlisted, name); {
		case !listed && r.traits.ignoresFilters:
		case !listed:
			return nil, invalid("Unrecognized query parameter '%s'.", name)
		case slices.Contains(r.query[name], ""):
			return nil, invalid("Query parameter %s must not be empty.", name)
		default:
			query[name] = r.query[name]
		}
	}
	return query, nil
}

// number removes an integer parameter from query, checks its range and returns it.
func number(query url.Values, name string, fallback, low, high int) (int, error) {
	if !query.Has(name) {
		return fallback, nil
	}
	defer query.Del(name)
	value, err := strconv.Atoi(query.Get(name))
	return value, cmp.Or(check(err == nil, "Query parameter %s must be an integer.", name), inRange(name, value, low, high))
}

func (c *Cloud) pageSize(limit int) int {
	return min(limit, cmp.Or(c.opts.MaxPageSize, limit))
}

// list filters, pages and renders rows, which are in order of id. Ids are random, so that no client can take a list to
// be in order of creation.
func list[T resource, V any](c *Cloud, r *request, l listing[T], rows []*entry[T], view func(*request, T) V) (reply, error) {
	known := slices.AppendSeq(strings.Fields(l.fields+" limit marker "+projectFilter), maps.Keys(l.derived))
	query, err := r.filters(known...)
	if err != nil {
		return nil, err
	}
	marker := query.Get("marker")
	query.Del("marker")
	query.Del(projectFilter)
	visible := l.visible
	l.visible = func(row *T) bool { return (visible == nil || visible(row)) && c.shows(r, row) }
	if r.v3() && r.route.service == serviceELB && marker != "" && !query.Has("limit") {
		return nil, invalid("Query parameter marker works only together with limit.")
	}
	limit, err := number(query, "limit", maxLimit, 1, maxLimit)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(r.traits.unlistedFilters[r.route.operation], "marker") {
		limit = c.pageSize(limit)
	}
	if i, found := position(rows, marker); marker != "" && (!found || l.hides(rows[i])) {
		return nil, invalid("Marker %s could not be found.", marker)
	}
	page, more := l.page(r, query, after(l.narrow(rows, query), marker), limit)
	answer := reply{l.key: mapped(page, func(e *entry[T]) V { return view(r, e.row) })}
	c.addPaging(r, answer, l.key, mapped(page, func(e *entry[T]) string { return e.id }), more)
	return answer, nil
}

func sortedByID[T resource](rows []*entry[T]) []*entry[T] {
	return slices.SortedFunc(slices.Values(rows), byID)
}

// asEntries wraps rows that are in no table, so that list can page through them.
func asEntries[T resource](rows []T) []*entry[T] {
	return sortedByID(mapped(rows, func(row T) *entry[T] { return &entry[T]{row: row, id: row.meta().ID} }))
}

func position[T resource](rows []*entry[T], id string) (int, bool) {
	return slices.BinarySearchFunc(rows, id, func(e *entry[T], id string) int { return strings.Compare(e.id, id) })
}

func after[T resource](rows []*entry[T], marker string) []*entry[T] {
	i, found := position(rows, marker)
	if found {
		i++
	}
	return rows[i:]
}

func (l listing[T]) hides(e *entry[T]) bool { return !l.visible(&e.row) }

// narrow uses an index, if the query allows it, to cut down the rows that must be filtered.
func (l listing[T]) narrow(rows []*entry[T], query url.Values) []*entry[T] {
	for name, lookUp := range l.indexed {
		if query.Has(name) {
			return slices.Compact(sortedByID(slices.Concat(mapped(query[name], lookUp)...)))
		}
	}
	return rows
}

// page returns the first rows that pass the filters, and whether more would.
func (l listing[T]) page(r *request, filters url.Values, rows []*entry[T], limit int) (page []*entry[T], more bool) {
	var rejections []func(T) bool
	for name, wanted := range filters {
		rejections = append(rejections, l.rejects(r, name, wanted))
	}
	for _, e := range rows {
		if l.hides(e) || slices.ContainsFunc(rejections, func(rejects func(T) bool) bool { return rejects(e.row) }) {
			continue
		}
		if len(page) == limit {
			return page, true
		}
		page = append(page, e)
	}
	return page, false
}

func (l listing[T]) rejects(r *request, name string, wanted []string) func(T) bool {
	values := l.derived[name]
	if values == nil {
		values = fieldReader[T](name)
	}
	if values == nil {
		return func(T) bool { return false }
	}
	matches := func(have, want string) bool { return have == want }
	switch {
	case name == "protocol":
		matches = strings.EqualFold
	case name == "name" && r.route.service == serviceELB:
		// No reference promises an exact match.
		matches = strings.Contains
	}
	return func(row T) bool {
		return !slices.ContainsFunc(values(row), func(have string) bool {
			return slices.ContainsFunc(wanted, func(want string) bool { return matches(have, want) })
		})
	}
}

// fieldReader reads the field with the given JSON name as text. It is nil if T has no such field.
func fieldReader[T any](name string) func(T) []string {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != name {
			continue
		}
		return func(row T) []string {
			value := reflect.ValueOf(row).FieldByIndex(field.Index).Interface()
			if values, ok := value.([]string); ok {
				return values
			}
			return []string{fmt.Sprint(value)}
		}
	}
	return nil
}

func (c *Cloud) addPaging(r *request, answer reply, key string, ids []string, more bool) {
	switch {
	case r.v3():
		info := pageInfo{CurrentCount: len(ids)}
		if len(ids) > 0 {
			info.PreviousMarker = ids[0]
			if more || c.traits.alwaysNextMarker {
				info.NextMarker = ids[len(ids)-1]
			}
		}
		answer["page_info"] = info
	case more && r.version() == "v2.0" && r.route.service != serviceNAT:
		query := maps.Clone(r.query)
		query.Set("marker", ids[len(ids)-1])
		answer[key+"_links"] = []pageLink{{"next", c.Endpoint(r.route.service) + r.path() + "?" + query.Encode()}}
	}
}

func one(value string) []string { return []string{value} }
