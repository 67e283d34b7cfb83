package huawei

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/sandbox/datapath"
)

// minProbeTimeout keeps a busy machine from failing probes when the cloud's seconds are short.
const minProbeTimeout = time.Second

// balancerConfig returns a load balancer's data path configuration. It is empty if that is deleted or carries no traffic.
func (c *Cloud) balancerConfig(id string) datapath.Config {
	config := datapath.Config{Owner: id}
	delete(c.trafficOff, id)
	lb, ok := c.db.balancers.get(id)
	if !ok {
		return config
	}
	if c.opts.CarriesTraffic != nil && !c.opts.CarriesTraffic(lb.Name) {
		c.trafficOff[id] = true
		return config
	}
	for _, pool := range c.db.pools.under(onBalancer(id)) {
		config.Pools = append(config.Pools, c.poolConfig(lb, &pool.row))
	}
	if lb.AdminStateUp {
		eip, _ := c.eipOn(c.primaryPortID(id))
		for _, l := range c.db.listeners.under(onBalancer(id)) {
			config.Listeners = append(config.Listeners, c.listenerConfig(lb, eip.Address, &l.row))
		}
	}
	return config
}

func (c *Cloud) poolConfig(lb LoadBalancer, pool *Pool) *datapath.Pool {
	path := &datapath.Pool{
		ID: pool.ID, Protocol: datapath.Protocol(pool.Protocol), Algorithm: datapath.Algorithm(pool.Algorithm),
		Stickiness: datapath.Stickiness(pool.Stickiness.Type), CookieName: pool.Stickiness.CookieName,
		StickyFor: c.seconds(60 * pool.Stickiness.Minutes), Source: lb.Source, IPv6Source: cmp.Or(lb.IPv6Source, lb.IPv6VIP),
	}
	if path.Stickiness != "" && !layer7(pool.Protocol) {
		path.Stickiness = datapath.ByAddress
	}
	if path.Stickiness == datapath.ByAddress && layer7(pool.Protocol) {
		// The SDK says that an HTTP pool takes this type, and then has no stickiness.
		path.Stickiness = ""
	}
	if pool.Drain.Enabled {
		path.Drain = c.seconds(pool.Drain.Timeout)
	}
	unprobed := c.opts.ProbesNeedListener && len(c.listenersUsing(pool.ID)) == 0
	if monitor, _ := c.monitorOf(pool.ID); monitor.AdminStateUp && !unprobed {
		path.Monitor = c.monitorConfig(&monitor)
	}
	path.Members = mapped(c.db.members.under(onPool(pool.ID)), func(e *entry[Member]) datapath.Member {
		return datapath.Member{ID: e.id, Addr: e.row.addrPort(), Weight: e.row.Weight, HidesClient: e.row.SubnetID == ""}
	})
	return path
}

func (c *Cloud) monitorConfig(m *Monitor) *datapath.Monitor {
	codes, _ := parseSpans("expected_codes", m.ExpectedCodes, 200, 599)
	return &datapath.Monitor{
		Protocol: datapath.Protocol(strings.TrimSuffix(m.Type, "_CONNECT")), Port: uint16(m.Port),
		Interval: c.seconds(m.Delay), Timeout: max(c.seconds(m.Timeout), minProbeTimeout), Rise: m.MaxRetries, Fall: m.MaxRetriesDown,
		Ping: strings.HasPrefix(m.Type, "UDP"), Method: m.Method, Host: m.DomainName, Path: m.Path, Codes: codes,
	}
}

func (c *Cloud) listenerConfig(lb LoadBalancer, public netip.Addr, l *Listener) *datapath.Listener {
	path := &datapath.Listener{
		ID: l.ID, LoadBalancerID: lb.ID, PoolID: l.PoolID, Port: uint16(l.Port), PublicAddress: public,
		Protocol:   datapath.Protocol(strings.TrimPrefix(l.Protocol, "TERMINATED_")),
		Addresses:  validAddresses(lb.VIP, lb.IPv6VIP, public),
		KeepClient: l.KeepClientAddress, FilterAtMembers: lb.IPTargets, Pause: c.seconds(10),
		Idle: c.seconds(l.KeepaliveTimeout), ClientTimeout: c.seconds(l.ClientTimeout), MemberTimeout: c.seconds(l.MemberTimeout),
		Retry: l.MemberRetry, Headers: datapath.Headers(l.InsertHeaders),
	}
	if l.ProxyProtocol && l.Protocol == protocolTLS {
		path.ProxyProtocol = 1
	}
	if l.AccessList.Enabled {
		path.Access = &datapath.Access{Denylist: l.AccessList.Type == "black"}
		for _, id := range l.AccessList.groupIDs() {
			for _, entry := range c.db.ipGroups.at(id).Entries {
				prefix, _ := parseRange(entry.IP)
				path.Access.Ranges = append(path.Access.Ranges, prefix)
			}
		}
	}
	if terminatesTLS(l.Protocol) {
		path.TLS = c.termination(l)
	}
	return path
}

func (c *Cloud) termination(l *Listener) datapath.Termination {
	certificate := func(id string) datapath.Certificate {
		stored := c.db.certificates.at(id)
		return datapath.Certificate{ID: id, Domains: stored.domains(), Pair: c.keyPairs[id]}
	}
	versions := c.versionsOf(l)
	t := datapath.Termination{
		Default: certificate(l.CertificateID), SNI: mapped(l.SNICertificateIDs, certificate),
		MinVersion: versions[0], MaxVersion: versions[1], HTTP2: l.HTTP2 && layer7(l.Protocol),
	}
	if l.ClientCAID != "" {
		t.ClientCAs = x509.NewCertPool()
		t.ClientCAs.AppendCertsFromPEM([]byte(c.db.certificates.at(l.ClientCAID).PEM))
	}
	return t
}

// tlsPolicies hold the lowest and highest version of each policy. Cipher suites are Go's own.
var tlsPolicies = map[string][2]uint16{
	"tls-1-0-inherit":       {tls.VersionTLS10, tls.VersionTLS12},
	"tls-1-0":               {tls.VersionTLS10, tls.VersionTLS12},
	"tls-1-1":               {tls.VersionTLS11, tls.VersionTLS12},
	"tls-1-2":               {tls.VersionTLS12, tls.VersionTLS12},
	"tls-1-2-strict":        {tls.VersionTLS12, tls.VersionTLS12},
	"tls-1-2-strict-no-cbc": {tls.VersionTLS12, tls.VersionTLS12},
	"tls-1-2-fs":            {tls.VersionTLS12, tls.VersionTLS12},
	"tls-1-0-with-1-3":      {tls.VersionTLS10, tls.VersionTLS13},
	"tls-1-2-fs-with-1-3":   {tls.VersionTLS12, tls.VersionTLS13},
	"hybrid-policy-1-0":     {tls.VersionTLS11, tls.VersionTLS12},
}

// dnatConfig models a DNAT rule as a listener with one member. A rule for ANY forwards nothing: it has no port to open.
func (c *Cloud) dnatConfig(id string) datapath.Config {
	config := datapath.Config{Owner: id}
	rule, ok := c.db.dnat.get(id)
	if !ok || rule.Protocol == "ANY" || c.db.gateways.at(rule.GatewayID).Status != statusActive {
		return config
	}
	protocol := datapath.Protocol(rule.Protocol)
	config.Pools = append(config.Pools, &datapath.Pool{ID: rule.ID, Protocol: protocol, Members: []datapath.Member{
		{ID: rule.ID, Addr: netip.AddrPortFrom(rule.Target, uint16(rule.InternalPort)), Weight: 1},
	}})
	config.Listeners = append(config.Listeners, &datapath.Listener{
		ID: rule.ID, PoolID: rule.ID, Protocol: protocol, Addresses: []netip.Addr{rule.PublicAddress}, Port: uint16(rule.ExternalPort),
		KeepClient: true, FilterAtMembers: true,
	})
	return config
}

// hosts returns the data path's view of the servers at these addresses: whether they run, and their ingress rules.
func (c *Cloud) hosts(addresses []netip.Addr) datapath.Hosts {
	rules := c.db.rules.where(func(rule *SecurityGroupRule) bool { return rule.Direction == ingress })
	// The lowest priority wins, and among equals a denial.
	slices.SortStableFunc(rules, func(a, b SecurityGroupRule) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), strings.Compare(b.Action, a.Action))
	})
	paths := mapped(rules, ruleConfig)
	hosts := datapath.Hosts{}
	for _, addr := range addresses {
		// The address of a deleted server answers nothing.
		host := datapath.Host{Down: true}
		for _, port := range c.db.ports.with(atAddress(addr)) {
			if !port.ofServer() {
				continue
			}
			host = datapath.Host{Down: !c.runs(port.DeviceID), Groups: append(host.Groups, port.SecurityGroupIDs...)}
			for i, rule := range rules {
				if slices.Contains(port.SecurityGroupIDs, rule.SecurityGroupID) {
					host.Rules = append(host.Rules, paths[i])
				}
			}
		}
		hosts[addr] = host
	}
	return hosts
}

func ruleConfig(rule SecurityGroupRule) datapath.Rule {
	ports, _ := parseSpans("multiport", rule.Ports, 1, 65535)
	path := datapath.Rule{Deny: rule.Action == "deny", Protocol: strings.TrimSuffix(rule.Protocol, "v6"), Ports: ports}
	remotes := []string{"0.0.0.0/0", "::/0"}
	if rule.RemotePrefix != "" {
		remotes = one(rule.RemotePrefix)
	} else {
		path.PeerGroup = rule.RemoteGroupID
	}
	for _, remote := range remotes {
		if prefix, _ := parseRange(remote); prefix.Addr().Is6() == (rule.EtherType == "IPv6") {
			path.Peers = append(path.Peers, prefix)
		}
	}
	return path
}
