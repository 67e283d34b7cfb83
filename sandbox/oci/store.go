package oci

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"
)

// The lifecycle states of network resources and load balancers.
const (
	Available = "AVAILABLE"
	Assigned  = "ASSIGNED"
	Creating  = "CREATING"
	Active    = "ACTIVE"
	Updating  = "UPDATING"
	Failed    = "FAILED"
	Deleting  = "DELETING"
	Deleted   = "DELETED"
)

// Meta is what all resources have.
type Meta struct {
	ID            string    `api:"id,ro"`
	CompartmentID string    `api:"compartmentId,need"`
	Name          string    `api:"displayName,1..255"`
	State         string    `api:"lifecycleState,ro"`
	Created       time.Time `api:"timeCreated,ro"`
	Tagging
	// ByAPI is true if a signed call created the resource.
	ByAPI bool

	revision int
}

// Tagging holds both kinds of tag. Defined tags are keyed by their namespace first.
type Tagging struct {
	Tags        map[string]string            `api:"freeformTags"`
	DefinedTags map[string]map[string]string `api:"definedTags"`
}

var tagKey = regexp.MustCompile(`^[!-\-/-~]{1,100}$`)

// check applies the limits of the Tagging service's overview.
func (t Tagging) check() error {
	err := check(len(t.Tags) <= 10, "A resource can have at most 10 free-form tags.")
	for key, value := range t.Tags {
		err = cmp.Or(err, check(tagKey.MatchString(key) && len(value) <= 256,
			"Invalid tag %q: a key has up to 100 ASCII characters but no period or space, and a value up to 256.", key))
	}
	return err
}

// metaUpdate is the part of an update that all resources share. What it leaves out stays.
type metaUpdate struct {
	Name string `api:"displayName,1..255"`
	Tagging
}

func (u metaUpdate) apply(m *Meta) error {
	m.Name = cmp.Or(u.Name, m.Name)
	if u.Tags != nil {
		m.Tags = u.Tags
	}
	if u.DefinedTags != nil {
		m.DefinedTags = u.DefinedTags
	}
	return u.check()
}

func (m Meta) key() string { return m.ID }

func (m Meta) meta() Meta { return m }

func (m Meta) etag() string {
	return fmt.Sprintf("%08x-%d", crc32.ChecksumIEEE([]byte(m.ID)), m.revision)
}

// matches applies the request's if-match.
func (m Meta) matches(r *request) error {
	if wanted := r.header.Get("If-Match"); wanted != "" && wanted != m.etag() {
		return refuse(http.StatusPreconditionFailed, "NoEtagMatch", "The etag of %s is not %s.", m.ID, wanted)
	}
	return nil
}

func (c *Cloud) newMeta(kind, compartmentID, name, state string) Meta {
	return Meta{ID: c.newID(kind), CompartmentID: cmp.Or(compartmentID, c.compartment), Name: name, State: state, Created: time.Now().UTC()}
}

// store holds every resource. A stored row is never changed in place, nor is anything that it points to.
type store struct {
	listLag      time.Duration
	compartments []string
	vcns         table[VCN]
	subnets      table[Subnet]
	lists        table[SecurityList]
	groups       table[SecurityGroup]
	publicIPs    table[PublicIP]
	instances    table[Instance]
	balancers    table[Balancer]
	work         table[WorkRequest]
	// reservedAddresses holds the reserved IPs in subnets.
	reservedAddresses table[ReservedAddress]

	managed table[ManagedCertificate]
	// hidden holds the ids of the balancers and instances that signed calls do not see.
	hidden []string
}

// SetListLag makes signed lists show later changes only that much later. Reads by id stay current.
func (c *Cloud) SetListLag(lag time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listLag = lag
}

func (c *Cloud) checkCompartment(id string) error {
	if !slices.Contains(c.compartments, id) {
		return errNotFound
	}
	return nil
}

type keyed interface{ key() string }

// table holds the rows of one kind.
type table[T keyed] struct {
	rows map[string]T
	// former holds, oldest first, what lagging lists still show in place of a row.
	former map[string][]formerRow[T]
}

type formerRow[T any] struct {
	row     T
	existed bool
	changed time.Time
}

func (t *table[T]) put(row T, lag time.Duration) {
	t.keepForLag(row.key(), lag)
	t.rows[row.key()] = row
}

func (t *table[T]) remove(id string, lag time.Duration) {
	t.keepForLag(id, lag)
	delete(t.rows, id)
}

func (t *table[T]) keepForLag(id string, lag time.Duration) {
	if t.rows == nil {
		t.rows, t.former = map[string]T{}, map[string][]formerRow[T]{}
	}
	if lag > 0 {
		row, existed := t.rows[id]
		t.former[id] = append(t.within(id, lag), formerRow[T]{row, existed, time.Now()})
	}
}

func (t *table[T]) within(id string, lag time.Duration) []formerRow[T] {
	former := t.former[id]
	for len(former) > 0 && time.Since(former[0].changed) >= lag {
		former = former[1:]
	}
	return former
}

func (t *table[T]) need(id string) (T, error) {
	row, ok := t.rows[id]
	if !ok {
		return row, errNotFound
	}
	return row, nil
}

// related is need for an id in the body.
func (t *table[T]) related(id string) (T, error) {
	row, ok := t.rows[id]
	if !ok {
		return row, relatedNotFound(id)
	}
	return row, nil
}

// all returns the rows in the order of creation.
func (t *table[T]) all() []T { return sorted(t.rows) }

// listed returns the rows as they were lag ago.
func (t *table[T]) listed(lag time.Duration) []T {
	rows := maps.Clone(t.rows)
	for id := range t.former {
		switch former := t.within(id, lag); {
		case len(former) == 0:
		case former[0].existed:
			rows[id] = former[0].row
		default:
			delete(rows, id)
		}
	}
	return sorted(rows)
}

// sorted returns the values in the order of their keys.
func sorted[T any](byKey map[string]T) []T {
	return mapped(slices.Sorted(maps.Keys(byKey)), func(key string) T { return byKey[key] })
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = convert(item)
	}
	return result
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
