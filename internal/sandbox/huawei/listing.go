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

// filters returns the query without what the cloud ignores, and refuses what it neither knows nor ignores.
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

// number takes a bounded integer out of query.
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

// list filters, pages and renders rows.
func list[T resource, V any](c *Cloud, r *request, l listing[T], rows []T, view func(*request, T) V) (reply, error) {
	known := slices.AppendSeq(strings.Fields(l.fields+" limit marker enterprise_project_id"), maps.Keys(l.derived))
	query, err := r.filters(known...)
	if err != nil {
		return nil, err
	}
	marker := query.Get("marker")
	query.Del("marker")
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
	// Ids are random, so that no client can take a list to be in order of creation.
	slices.SortFunc(rows, func(a, b T) int { return strings.Compare(a.meta().ID, b.meta().ID) })
	if marker != "" {
		i := slices.IndexFunc(rows, func(row T) bool { return row.meta().ID == marker })
		if i < 0 {
			return nil, invalid("Marker %s could not be found.", marker)
		}
		rows = rows[i+1:]
	}
	for name, wanted := range query {
		rows = slices.DeleteFunc(rows, l.rejects(r, name, wanted))
	}
	page := rows[:min(limit, len(rows))]
	answer := reply{l.key: mapped(page, func(row T) V { return view(r, row) })}
	c.addPaging(r, answer, l.key, idsOf(page), len(page) < len(rows))
	return answer, nil
}

func (l listing[T]) rejects(r *request, name string, wanted []string) func(T) bool {
	values := l.derived[name]
	if values == nil {
		values = fieldReader[T](name)
	}
	if values == nil || name == "enterprise_project_id" && slices.Contains(wanted, "all_granted_eps") {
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
