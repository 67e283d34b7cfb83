package huawei

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// State is a copy of every resource, each kind in order of creation. Children appear twice: in the lists here, and
// under their parents, as in LoadBalancers[0].Listeners[0].Pool.Members.
type State struct {
	LoadBalancers  []LoadBalancer
	Listeners      []Listener
	Pools          []Pool
	Members        []Member
	Monitors       []Monitor
	IPGroups       []IPGroup
	Certificates   []Certificate
	EIPs           []EIP
	NATGateways    []NATGateway
	DNATRules      []DNATRule
	SecurityGroups []SecurityGroup
	Servers        []Server
	VPCs           []VPC
	Subnets        []Subnet
}

// State returns a copy that shares nothing with the cloud.
func (c *Cloud) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return State{
		LoadBalancers:  mapped(c.db.balancers.all(), c.describeBalancer),
		Listeners:      mapped(c.db.listeners.all(), c.describeListener),
		Pools:          mapped(c.db.pools.all(), c.describePool),
		Members:        mapped(c.db.members.all(), c.describeMember),
		Monitors:       c.db.monitors.all(),
		IPGroups:       mapped(c.db.ipGroups.all(), IPGroup.clone),
		Certificates:   c.db.certificates.all(),
		EIPs:           mapped(c.db.eips.all(), c.describeEIP),
		NATGateways:    c.db.gateways.all(),
		DNATRules:      mapped(c.db.dnat.all(), c.describeDNAT),
		SecurityGroups: mapped(c.db.groups.all(), c.describeGroup),
		Servers:        mapped(c.db.servers.all(), c.describeServer),
		VPCs:           c.db.vpcs.all(),
		Subnets:        c.db.subnets.all(),
	}
}

// LoadBalancer returns the first load balancer with the given id, name, private address or public address, or nil.
func (s State) LoadBalancer(key string) *LoadBalancer {
	for i, lb := range s.LoadBalancers {
		if slices.Contains([]string{lb.ID, lb.Name, lb.VIP.String(), lb.IPv6VIP.String()}, key) || lb.EIP != nil && lb.EIP.Address.String() == key {
			return &s.LoadBalancers[i]
		}
	}
	return nil
}

func (c *Cloud) describeBalancer(lb LoadBalancer) LoadBalancer {
	lb.Status, lb.Tags = c.provisioningStatus(lb.Meta), maps.Clone(lb.Tags)
	lb.Zones, lb.BackendNetworkIDs = slices.Clone(lb.Zones), slices.Clone(lb.BackendNetworkIDs)
	lb.Listeners, lb.Pools = mapped(c.listenersOf(lb.ID), c.describeListener), mapped(c.poolsOf(lb.ID), c.describePool)
	if eip, ok := c.eipOn(c.primaryPortID(lb.ID)); ok {
		lb.EIP = new(c.describeEIP(eip))
	}
	return lb
}

func (c *Cloud) describeListener(l Listener) Listener {
	l.Tags, l.SNICertificateIDs = maps.Clone(l.Tags), slices.Clone(l.SNICertificateIDs)
	if pool, ok := c.db.pools.get(l.PoolID); ok {
		l.Pool = new(c.describePool(pool))
	}
	if group, ok := c.db.ipGroups.get(l.AccessList.groupIDs()[0]); ok {
		l.IPGroup = new(group.clone())
	}
	return l
}

func (c *Cloud) describePool(pool Pool) Pool {
	pool.Members = mapped(c.membersOf(pool.ID), c.describeMember)
	if monitor, ok := c.monitorOf(pool.ID); ok {
		pool.Monitor = &monitor
	}
	return pool
}

func (c *Cloud) describeMember(m Member) Member {
	monitor, _ := c.monitorOf(m.PoolID)
	switch healthy, healthKnown := c.health(m, monitor); {
	case !monitor.AdminStateUp:
		m.Health = HealthNoMonitor
	case !healthKnown:
		m.Health = c.traits.unprobedHealth
	case healthy:
		m.Health = HealthOnline
	default:
		m.Health = HealthOffline
	}
	return m
}

// health is the result of the probes. A load balancer that carries no traffic sends none: its members are healthy if
// their servers run, once the time that the probes would take has passed.
func (c *Cloud) health(m Member, monitor Monitor) (healthy, healthKnown bool) {
	if len(c.trafficOff) == 0 || !c.trafficOff[c.db.pools.at(m.PoolID).LoadBalancerID] {
		return c.plane.Health(m.ID)
	}
	known := c.knownBefore(monitor)
	return m.ServerID == "" || c.runs(m.ServerID), !m.Created.After(known) && !monitor.Created.After(known)
}

// knownBefore returns when the probes of a member must have begun for them to have a result by now.
func (c *Cloud) knownBefore(monitor Monitor) time.Time {
	known := time.Now().Add(-c.seconds(monitor.Delay * (monitor.MaxRetries - 1)))
	if known.Before(monitor.knownBefore) {
		return monitor.knownBefore
	}
	return known
}

func (g IPGroup) clone() IPGroup {
	g.Entries = slices.Clone(g.Entries)
	return g
}

func (c *Cloud) listenersOf(balancerID string) []Listener {
	return c.db.listeners.with(onBalancer(balancerID))
}

func (c *Cloud) poolsOf(balancerID string) []Pool {
	return c.db.pools.with(onBalancer(balancerID))
}

func (c *Cloud) membersOf(poolID string) []Member {
	return c.db.members.with(onPool(poolID))
}

func (c *Cloud) monitorOf(poolID string) (Monitor, bool) {
	return c.db.monitors.firstWith(onPool(poolID))
}

// Leftovers names everything that signed calls created and that still exists.
func (c *Cloud) Leftovers() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(
		leftovers(&c.db.balancers), leftovers(&c.db.listeners), leftovers(&c.db.pools), leftovers(&c.db.members),
		leftovers(&c.db.monitors), leftovers(&c.db.ipGroups), leftovers(&c.db.certificates), leftovers(&c.db.eips),
		leftovers(&c.db.dnat), leftovers(&c.db.groups), leftovers(&c.db.rules),
	)
}

type labelled interface {
	resource
	label() string
}

func leftovers[T labelled](t *table[T]) []string {
	return mapped(t.where(func(row *T) bool { return (*row).meta().ByAPI }), func(row T) string {
		return fmt.Sprintf("%s (%s)", row.label(), row.meta().ID)
	})
}
