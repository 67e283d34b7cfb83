package huawei

import (
	"maps"
	"net/netip"
	"slices"
)

// propagateChanges makes what has changed in the store visible to lagging lists and to the data path.
func (c *Cloud) propagateChanges() {
	c.recordVersion()
	configs := mapped(c.changedBalancers(), c.balancerConfig)
	configs = append(configs, mapped(c.changedDNATRules(), c.dnatConfig)...)
	if addresses := c.changedHosts(); len(addresses) > 0 {
		c.plane.SetHosts(c.hosts(addresses))
	}
	c.plane.Apply(configs...)
	c.db.dropChanges()
}

// changedBalancers names the load balancers whose data path may differ, deleted ones included. A row whose parent has
// been deleted is skipped, because that parent is among the changes too.
func (c *Cloud) changedBalancers() []string {
	ids := map[string]bool{}
	for _, e := range c.db.balancers.changed {
		ids[e.id] = true
	}
	for _, e := range c.db.listeners.changed {
		ids[e.row.LoadBalancerID] = true
	}
	for _, e := range c.db.pools.changed {
		ids[e.row.LoadBalancerID] = true
	}
	for _, e := range c.db.members.changed {
		ids[c.db.pools.at(e.row.PoolID).LoadBalancerID] = true
	}
	for _, e := range c.db.monitors.changed {
		ids[c.balancerOfMonitor(e.row)] = true
	}
	for _, e := range c.db.eips.changed {
		if port := c.db.ports.at(e.row.PortID); !port.ofServer() {
			ids[port.DeviceID] = true
		}
	}
	if len(c.db.ipGroups.changed)+len(c.db.certificates.changed) > 0 {
		for _, e := range c.db.listeners.entries {
			if e.row.AccessList.Enabled || terminatesTLS(e.row.Protocol) {
				ids[e.row.LoadBalancerID] = true
			}
		}
	}
	delete(ids, "")
	return slices.Sorted(maps.Keys(ids))
}

func (c *Cloud) changedDNATRules() []string {
	ids := idsOf(rowsOf(c.db.dnat.changed))
	if len(c.db.gateways.changed) > 0 {
		ids = append(ids, idsOf(c.db.dnat.all())...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// changedHosts returns the addresses of servers, present or deleted, whose state or security rules may have changed.
func (c *Cloud) changedHosts() []netip.Addr {
	ports := rowsOf(c.db.ports.changed)
	if len(c.db.rules.changed) > 0 {
		ports = append(ports, c.db.ports.all()...)
	}
	for _, e := range c.db.servers.changed {
		ports = append(ports, c.portsOf(e.id)...)
	}
	var addresses []netip.Addr
	for _, port := range ports {
		if port.ofServer() {
			addresses = append(addresses, port.addresses()...)
		}
	}
	return addresses
}
