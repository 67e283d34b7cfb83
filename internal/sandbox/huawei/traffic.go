package huawei

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"
	"time"

	"hawser.io/hawser/internal/sandbox/huawei/datapath"
)

// minProbeTimeout keeps a busy machine from failing probes when the cloud's seconds are short.
const minProbeTimeout = time.Second

// dataPath translates the stored resources into what forwards.
func (c *Cloud) dataPath() datapath.Config {
	var config datapath.Config
	pools := map[string]*datapath.Pool{}
	for _, pool := range c.db.pools.rows {
		if lb, ok := c.db.balancers.get(pool.LoadBalancerID); ok {
			pools[pool.ID] = c.poolPath(lb, pool)
			config.Pools = append(config.Pools, pools[pool.ID])
		}
	}
	for _, m := range c.db.members.rows {
		if pool := pools[m.PoolID]; pool != nil {
			pool.Members = append(pool.Members, datapath.Member{ID: m.ID, Addr: m.addrPort(), Weight: m.Weight, HidesClient: m.SubnetID == ""})
		}
	}
	for _, m := range c.db.monitors.rows {
		if pool := pools[m.PoolID]; pool != nil && m.AdminStateUp {
			pool.Monitor = c.monitorPath(m)
		}
	}
	public := map[string]netip.Addr{}
	for _, eip := range c.db.eips.rows {
		public[c.db.ports.at(eip.PortID).DeviceID] = eip.Address
	}
	for _, l := range c.db.listeners.rows {
		if lb := c.db.balancers.at(l.LoadBalancerID); lb.AdminStateUp {
			config.Listeners = append(config.Listeners, c.listenerPath(lb, public[lb.ID], l))
		}
	}
	for _, rule := range c.db.dnat.rows {
		c.addDNATPath(&config, rule)
	}
	return config
}

func (c *Cloud) poolPath(lb LoadBalancer, pool *Pool) *datapath.Pool {
	path := &datapath.Pool{
		ID: pool.ID, Protocol: datapath.Protocol(pool.Protocol), Algorithm: datapath.Algorithm(pool.Algorithm),
		Stickiness: datapath.Stickiness(pool.Stickiness.Type), CookieName: pool.Stickiness.CookieName,
		StickyFor: c.seconds(60 * pool.Stickiness.Minutes), Source: lb.Source, IPv6Source: cmp.Or(lb.IPv6Source, lb.IPv6VIP),
	}
	if path.Stickiness != "" && !layer7(pool.Protocol) {
		path.Stickiness = datapath.ByAddress
	}
	if pool.Drain.Enabled {
		path.Drain = c.seconds(pool.Drain.Timeout)
	}
	return path
}

func (c *Cloud) monitorPath(m *Monitor) *datapath.Monitor {
	codes, _ := parseSpans("expected_codes", m.ExpectedCodes, 200, 599)
	return &datapath.Monitor{
		Protocol: datapath.Protocol(strings.TrimSuffix(m.Type, "_CONNECT")), Port: uint16(m.Port),
		Interval: c.seconds(m.Delay), Timeout: max(c.seconds(m.Timeout), minProbeTimeout), Rise: m.MaxRetries, Fall: m.MaxRetriesDown,
		Method: m.Method, Host: m.DomainName, Path: m.Path, Codes: codes,
	}
}

func (c *Cloud) listenerPath(lb LoadBalancer, public netip.Addr, l *Listener) *datapath.Listener {
	path := &datapath.Listener{
		ID: l.ID, LoadBalancerID: lb.ID, PoolID: l.PoolID, Port: uint16(l.Port), PublicAddress: public,
		Protocol:   datapath.Protocol(strings.TrimPrefix(l.Protocol, "TERMINATED_")),
		Addresses:  validAddresses(lb.VIP, lb.IPv6VIP, public),
		KeepClient: l.KeepClientAddress, Filtered: lb.IPTargets, Pause: c.seconds(10),
		ProxyProtocol: l.ProxyProtocol && l.Protocol == protocolTLS,
		Idle:          c.seconds(l.KeepaliveTimeout), ClientTimeout: c.seconds(l.ClientTimeout), MemberTimeout: c.seconds(l.MemberTimeout),
		Retry: l.MemberRetry, Headers: datapath.Headers(l.InsertHeaders),
	}
	if l.AccessList.Enabled {
		path.Access = &datapath.Access{Black: l.AccessList.Type == "black"}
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
	versions := tlsPolicies[l.TLSPolicy]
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

// addDNATPath plays a rule as a listener with one member. A rule for ANY forwards nothing: it has no port to open.
func (c *Cloud) addDNATPath(config *datapath.Config, rule *DNATRule) {
	if rule.Protocol == "ANY" || c.db.gateways.at(rule.GatewayID).Status != statusActive {
		return
	}
	protocol := datapath.Protocol(rule.Protocol)
	config.Pools = append(config.Pools, &datapath.Pool{ID: rule.ID, Protocol: protocol, Members: []datapath.Member{
		{ID: rule.ID, Addr: netip.AddrPortFrom(rule.Target, uint16(rule.InternalPort)), Weight: 1},
	}})
	config.Listeners = append(config.Listeners, &datapath.Listener{
		ID: rule.ID, PoolID: rule.ID, Protocol: protocol, Addresses: []netip.Addr{rule.PublicAddress}, Port: uint16(rule.ExternalPort),
		KeepClient: true, Filtered: true,
	})
}

// hosts translates servers and their security groups into what filters.
func (c *Cloud) hosts() datapath.Hosts {
	hosts := datapath.Hosts{}
	for _, addr := range c.db.retired {
		hosts[addr] = datapath.Host{Down: true}
	}
	rules := c.db.rules.where(func(rule *SecurityGroupRule) bool { return rule.Direction == ingress })
	// The lowest priority wins, and among equals a denial.
	slices.SortStableFunc(rules, func(a, b SecurityGroupRule) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), strings.Compare(b.Action, a.Action))
	})
	paths := mapped(rules, c.rulePath)
	for _, port := range c.db.ports.where(func(p *Port) bool { return p.ofServer() }) {
		host := datapath.Host{Down: !slices.Contains(runningStatuses, c.db.servers.at(port.DeviceID).Status)}
		for i, rule := range rules {
			if slices.Contains(port.SecurityGroupIDs, rule.SecurityGroupID) {
				host.Rules = append(host.Rules, paths[i])
			}
		}
		for _, addr := range port.addresses() {
			hosts[addr] = host
		}
	}
	return hosts
}

func (c *Cloud) rulePath(rule SecurityGroupRule) datapath.Rule {
	ports, _ := parseSpans("multiport", rule.Ports, 1, 65535)
	remotes := []string{"0.0.0.0/0", "::/0"}
	if rule.RemotePrefix != "" {
		remotes = one(rule.RemotePrefix)
	} else if rule.RemoteGroupID != "" {
		remotes = nil
		for _, port := range c.db.ports.where(func(p *Port) bool { return slices.Contains(p.SecurityGroupIDs, rule.RemoteGroupID) }) {
			remotes = append(remotes, mapped(port.addresses(), netip.Addr.String)...)
		}
	}
	path := datapath.Rule{Deny: rule.Action == "deny", Protocol: strings.TrimSuffix(rule.Protocol, "v6"), Ports: ports}
	for _, remote := range remotes {
		if prefix, _ := parseRange(remote); prefix.Addr().Is6() == (rule.EtherType == "IPv6") {
			path.From = append(path.From, prefix)
		}
	}
	return path
}
