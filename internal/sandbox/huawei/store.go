package huawei

import (
	"maps"
	"net/netip"
	"slices"
	"time"
)

type resource interface{ meta() Meta }

// table holds the resources of one kind in order of creation. A stored row is never changed, only replaced, so a
// shallow copy of a table is a snapshot.
type table[T resource] struct {
	rows []*T
	byID map[string]*T
}

func (t *table[T]) get(id string) (row T, ok bool) {
	if stored := t.byID[id]; stored != nil {
		return *stored, true
	}
	return row, false
}

// at returns a row that a link guarantees, or the zero value.
func (t *table[T]) at(id string) T {
	row, _ := t.get(id)
	return row
}

// need returns the row, or a 404 with the given code.
func (t *table[T]) need(id, code, kind string) (T, error) {
	row, ok := t.get(id)
	if !ok {
		return row, notFound(code, kind, id)
	}
	return row, nil
}

func (t *table[T]) put(row T) {
	id := row.meta().ID
	if old := t.byID[id]; old != nil {
		t.rows[slices.Index(t.rows, old)] = &row
	} else {
		t.rows = append(t.rows, &row)
	}
	if t.byID == nil {
		t.byID = map[string]*T{}
	}
	t.byID[id] = &row
}

func (t *table[T]) remove(id string) {
	t.removeWhere(func(row *T) bool { return row == t.byID[id] })
}

func (t *table[T]) removeWhere(match func(*T) bool) {
	t.rows = slices.DeleteFunc(t.rows, func(row *T) bool {
		if !match(row) {
			return false
		}
		delete(t.byID, (*row).meta().ID)
		return true
	})
}

func (t *table[T]) where(match func(*T) bool) []T {
	var rows []T
	for _, row := range t.rows {
		if match(row) {
			rows = append(rows, *row)
		}
	}
	return rows
}

func (t *table[T]) find(match func(*T) bool) (row T, ok bool) {
	if i := slices.IndexFunc(t.rows, match); i >= 0 {
		return *t.rows[i], true
	}
	return row, false
}

func (t *table[T]) has(match func(*T) bool) bool { return slices.ContainsFunc(t.rows, match) }

func (t *table[T]) all() []T { return mapped(t.rows, func(row *T) T { return *row }) }

func (t *table[T]) size() int { return len(t.rows) }

func (t *table[T]) snapshot() table[T] {
	return table[T]{rows: slices.Clone(t.rows), byID: maps.Clone(t.byID)}
}

// mapped never returns nil, so that an empty list is [] on the wire.
func mapped[T, U any](items []T, convert func(T) U) []U {
	result := make([]U, len(items))
	for i, item := range items {
		result[i] = convert(item)
	}
	return result
}

type store struct {
	vpcs         table[VPC]
	subnets      table[Subnet]
	routeTables  table[RouteTable]
	ports        table[Port]
	servers      table[Server]
	groups       table[SecurityGroup]
	rules        table[SecurityGroupRule]
	eips         table[EIP]
	bandwidths   table[Bandwidth]
	gateways     table[NATGateway]
	dnat         table[DNATRule]
	balancers    table[LoadBalancer]
	listeners    table[Listener]
	pools        table[Pool]
	members      table[Member]
	monitors     table[Monitor]
	ipGroups     table[IPGroup]
	certificates table[Certificate]
	// retired are the addresses that deleted servers had.
	retired []netip.Addr
}

func (s *store) snapshot() store {
	return store{
		vpcs: s.vpcs.snapshot(), subnets: s.subnets.snapshot(), ports: s.ports.snapshot(), servers: s.servers.snapshot(),
		groups: s.groups.snapshot(), rules: s.rules.snapshot(), eips: s.eips.snapshot(), bandwidths: s.bandwidths.snapshot(),
		gateways: s.gateways.snapshot(), dnat: s.dnat.snapshot(), balancers: s.balancers.snapshot(),
		listeners: s.listeners.snapshot(), pools: s.pools.snapshot(), members: s.members.snapshot(),
		monitors: s.monitors.snapshot(), ipGroups: s.ipGroups.snapshot(), certificates: s.certificates.snapshot(),
		routeTables: s.routeTables.snapshot(),
	}
}

// version is the store as it was from a moment on.
type version struct {
	since time.Time
	db    store
}

// SetListLag makes lists show the cloud as it was that long ago, while reads by id stay current. Zero ends it.
func (c *Cloud) SetListLag(lag time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listLag, c.history = lag, nil
	c.remember()
}

func (c *Cloud) remember() {
	if c.listLag > 0 {
		c.history = append(c.history, version{since: time.Now(), db: c.db.snapshot()})
		c.forget()
	}
}

// forget drops history until its first version is the one that lists show.
func (c *Cloud) forget() {
	for len(c.history) > 1 && time.Since(c.history[1].since) >= c.listLag {
		c.history = slices.Delete(c.history, 0, 1)
	}
}

// rewind swaps in the store that lists show, until restore is called.
func (c *Cloud) rewind() (restore func()) {
	current := c.db
	if c.listLag > 0 {
		c.forget()
		c.db = c.history[0].db
	}
	return func() { c.db = current }
}

// publish makes a change visible to lagging lists and to the data path.
func (c *Cloud) publish(hostsToo bool) {
	c.remember()
	if hostsToo {
		c.plane.SetHosts(c.hosts())
	}
	c.plane.Apply(c.dataPath())
}
