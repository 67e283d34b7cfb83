package huawei

import (
	"slices"
	"time"
)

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

	securityPolicies table[SecurityPolicy]
}

func (s *store) snapshot() *store {
	return &store{
		vpcs: s.vpcs.snapshot(), subnets: s.subnets.snapshot(), ports: s.ports.snapshot(), servers: s.servers.snapshot(),
		groups: s.groups.snapshot(), rules: s.rules.snapshot(), eips: s.eips.snapshot(), bandwidths: s.bandwidths.snapshot(),
		gateways: s.gateways.snapshot(), dnat: s.dnat.snapshot(), balancers: s.balancers.snapshot(),
		listeners: s.listeners.snapshot(), pools: s.pools.snapshot(), members: s.members.snapshot(),
		monitors: s.monitors.snapshot(), ipGroups: s.ipGroups.snapshot(), certificates: s.certificates.snapshot(),
		routeTables: s.routeTables.snapshot(), securityPolicies: s.securityPolicies.snapshot(),
	}
}

func (s *store) dropChanges() {
	for _, t := range []interface{ dropChanges() }{
		&s.vpcs, &s.subnets, &s.routeTables, &s.ports, &s.servers, &s.groups, &s.rules, &s.eips, &s.bandwidths, &s.gateways,
		&s.dnat, &s.balancers, &s.listeners, &s.pools, &s.members, &s.monitors, &s.ipGroups, &s.certificates, &s.securityPolicies,
	} {
		t.dropChanges()
	}
}

// version is a snapshot of the store, kept for lagging lists.
type version struct {
	since time.Time
	db    *store
}

// SetListLag makes lists show the cloud as it was that long ago, while reads by id stay current. Zero ends it.
func (c *Cloud) SetListLag(lag time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listLag, c.history = lag, nil
	c.recordVersion()
}

func (c *Cloud) recordVersion() {
	if c.listLag > 0 {
		c.history = append(c.history, version{since: time.Now(), db: c.db.snapshot()})
		c.pruneHistory()
	}
}

// pruneHistory drops the versions that are older than the one that lists show.
func (c *Cloud) pruneHistory() {
	for len(c.history) > 1 && time.Since(c.history[1].since) >= c.listLag {
		c.history = slices.Delete(c.history, 0, 1)
	}
}

// useLaggingStore swaps in the store that lists show, until restore is called.
func (c *Cloud) useLaggingStore() (restore func()) {
	current := c.db
	if c.listLag > 0 {
		c.pruneHistory()
		c.db = c.history[0].db
	}
	return func() { c.db = current }
}
