package huawei

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	maxTags   = 20
	maxTagKey = 36
)

var (
	plainTag      = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
	permissiveTag = regexp.MustCompile(`^[^=*<>\\,/|\x00-\x1f]*$`)
)

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (t Tags) list() []tag {
	return mapped(slices.Sorted(maps.Keys(t)), func(key string) tag { return tag{key, t[key]} })
}

// pairs is how the v2 APIs show tags.
func (t Tags) pairs() []string {
	return mapped(t.list(), func(t tag) string { return t.Key + "=" + t.Value })
}

type tagRules struct {
	characters *regexp.Regexp
	maxValue   int
}

func (c *Cloud) tagRules(maxValue int) tagRules {
	if c.traits.plainTags {
		return tagRules{plainTag, maxValue}
	}
	return tagRules{permissiveTag, maxValue}
}

// add returns a copy of have with more tags. A key that is there already is overwritten.
func (rules tagRules) add(have Tags, more []tag) (Tags, error) {
	added := Tags{}
	for _, t := range more {
		_, repeated := added[t.Key]
		if err := cmp.Or(
			check(t.Key != "" && !repeated, "Tag key %q is empty or repeated.", t.Key),
			maxLength("tag key", t.Key, maxTagKey), maxLength("tag value", t.Value, rules.maxValue),
			check(rules.characters.MatchString(t.Key+t.Value) && t.Key == strings.TrimSpace(t.Key),
				"Tag %q with value %q has a character that is not allowed.", t.Key, t.Value),
		); err != nil {
			return nil, err
		}
		added[t.Key] = t.Value
	}
	result := Tags{}
	maps.Copy(result, have)
	maps.Copy(result, added)
	return result, check(len(result) <= maxTags, "A resource can have at most %d tags.", maxTags)
}

// tagged gives the tag calls access to one kind of resource.
type tagged[T resource] struct {
	table       func(*Cloud) *table[T]
	tags        func(*T) *Tags
	noun        string
	missingCode string
	maxValue    int
}

func publishTags(under func(service, prefix string) api, t traits) {
	balancers := tagged[LoadBalancer]{
		func(c *Cloud) *table[LoadBalancer] { return &c.db.balancers }, func(lb *LoadBalancer) *Tags { return &lb.Tags }, "LoadBalancer", codeELBMissing, 255,
	}
	listeners := tagged[Listener]{
		func(c *Cloud) *table[Listener] { return &c.db.listeners }, func(l *Listener) *Tags { return &l.Tags }, "Listener", codeELBMissing, 255,
	}
	eips := tagged[EIP]{func(c *Cloud) *table[EIP] { return &c.db.eips }, func(e *EIP) *Tags { return &e.Tags }, "Publicip", "VPC.0504", 43}
	balancers.publishAll(under(serviceELB, "/v2.0/{p}/loadbalancers"))
	listeners.publishAll(under(serviceELB, "/v2.0/{p}/listeners"))
	eips.publishAll(under(serviceVPC, "/v2.0/{p}/publicips"))
	if t.sdkOnlyAPIs {
		balancers.publishBatch(under(serviceELB, "/v3/{p}/loadbalancers"))
		listeners.publishBatch(under(serviceELB, "/v3/{p}/listeners"))
	}
}

func (k tagged[T]) publishBatch(a api) {
	a.get("/{id}/tags", "Show"+k.noun+"Tags", k.show)
	a.post("/{id}/tags/action", http.StatusNoContent, "Change"+k.noun+"Tags", k.change)
}

func (k tagged[T]) publishAll(a api) {
	k.publishBatch(a)
	a.post("/{id}/tags", http.StatusNoContent, "Create"+k.noun+"Tag", k.create)
	a.delete("/{id}/tags/{key}", "Delete"+k.noun+"Tag", k.delete)
	a.post("/resource_instances/action", http.StatusOK, "List"+k.noun+"sByTags", k.search)
}

func (k tagged[T]) show(c *Cloud, r *request) (reply, error) {
	row, err := k.table(c).need(r.id(), k.missingCode, k.noun)
	return reply{"tags": k.tags(&row).list()}, err
}

func (k tagged[T]) edit(c *Cloud, r *request, add, remove []tag) (reply, error) {
	row, missing := k.table(c).need(r.id(), k.missingCode, k.noun)
	tags, err := c.tagRules(k.maxValue).add(*k.tags(&row), add)
	if err = cmp.Or(missing, err); err != nil {
		return nil, err
	}
	for _, t := range remove {
		if t.Value == "" || tags[t.Key] == t.Value {
			delete(tags, t.Key)
		}
	}
	*k.tags(&row) = tags
	k.table(c).put(row)
	return nil, nil
}

func (k tagged[T]) change(c *Cloud, r *request) (reply, error) {
	var body struct {
		Action string `json:"action"`
		Tags   []tag  `json:"tags"`
	}
	_, err := decode(r.body, &body)
	if err = cmp.Or(err, oneOf("action", body.Action, "create", "delete"), inRange("tags", len(body.Tags), 1, maxTags)); err != nil {
		return nil, err
	}
	if body.Action == "delete" {
		return k.edit(c, r, nil, body.Tags)
	}
	return k.edit(c, r, body.Tags, nil)
}

func (k tagged[T]) create(c *Cloud, r *request) (reply, error) {
	var t tag
	if _, err := r.unwrap("tag", &t); err != nil {
		return nil, err
	}
	return k.edit(c, r, []tag{t}, nil)
}

func (k tagged[T]) delete(c *Cloud, r *request) (reply, error) {
	row, key := k.table(c).at(r.id()), r.params["key"]
	if _, ok := (*k.tags(&row))[key]; !ok {
		return nil, notFound(k.missingCode, "Tag", key)
	}
	return k.edit(c, r, nil, []tag{{Key: key}})
}

type tagQuery struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

type taggedView struct {
	ID   string `json:"resource_id"`
	Name string `json:"resource_name"`
	Tags []tag  `json:"tags"`
}

func (k tagged[T]) search(c *Cloud, r *request) (reply, error) {
	body := struct {
		Action string     `json:"action"`
		Offset int        `json:"offset"`
		Limit  int        `json:"limit"`
		Tags   []tagQuery `json:"tags"`
	}{Limit: 1000}
	_, err := decode(r.body, &body)
	if err = cmp.Or(err, oneOf("action", body.Action, "filter", "count"), inRange("limit", body.Limit, 1, 1000),
		check(body.Offset >= 0, "Parameter offset is negative.")); err != nil {
		return nil, err
	}
	rows := k.table(c).where(func(row *T) bool {
		return !slices.ContainsFunc(body.Tags, func(q tagQuery) bool {
			value, ok := (*k.tags(row))[q.Key]
			return !ok || len(q.Values) > 0 && !slices.Contains(q.Values, value)
		})
	})
	answer := reply{"total_count": len(rows)}
	if rows = rows[min(body.Offset, len(rows)):]; body.Action == "filter" {
		answer["resources"] = mapped(rows[:min(c.pageSize(body.Limit), len(rows))], func(row T) taggedView {
			view := taggedView{ID: row.meta().ID, Tags: k.tags(&row).list()}
			if name := fieldReader[T]("name"); name != nil {
				view.Name = name(row)[0]
			}
			return view
		})
	}
	return answer, nil
}
