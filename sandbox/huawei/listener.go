package huawei

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

const (
	protocolTCP        = "TCP"
	protocolUDP        = "UDP"
	protocolTLS        = "TLS"
	protocolHTTP       = "HTTP"
	protocolHTTPS      = "HTTPS"
	protocolTerminated = "TERMINATED_HTTPS"
)

var listenerFieldsV2 = strings.Fields(`name description admin_state_up http2_enable default_pool_id default_tls_container_ref
	client_ca_tls_container_ref sni_container_refs insert_headers tls_ciphers_policy protection_status protection_reason`)

func layer7(protocol string) bool { return strings.Contains(protocol, protocolHTTP) }

func terminatesTLS(protocol string) bool {
	return protocol == protocolTLS || strings.HasSuffix(protocol, protocolHTTPS)
}

// normalizeProtocol turns HTTPS or TERMINATED_HTTPS into the name that this kind of load balancer uses.
func normalizeProtocol(protocol string, lb LoadBalancer) string {
	switch {
	case !strings.HasSuffix(protocol, protocolHTTPS):
		return protocol
	case lb.Dedicated:
		return protocolHTTPS
	}
	return protocolTerminated
}

type listenerView struct {
	Listener
	stamps
	Balancers       []link `json:"loadbalancers"`
	ConnectionLimit int    `json:"connection_limit"`
	// TagList is a []tag on v3 and a []string on v2.
	TagList any `json:"tags"`
}

func (c *Cloud) listenerView(r *request, l Listener) listenerView {
	l.SNICertificateIDs = append([]string{}, l.SNICertificateIDs...)
	view := listenerView{l, c.stamps(r, l.Meta), []link{{l.LoadBalancerID}}, -1, l.Tags.list()}
	if !r.v3() {
		view.TagList, view.AccessList, view.KeepaliveTimeout, view.ClientTimeout, view.MemberTimeout = l.Tags.pairs(), AccessList{}, 0, 0, 0
	}
	return view
}

func (c *Cloud) needListener(r *request, id string) (Listener, error) {
	return needELB(c, r, &c.db.listeners, "Listener", id, func(l Listener) string { return l.LoadBalancerID })
}

func (c *Cloud) createListener(r *request) (reply, error) {
	body := struct {
		ListenerSettings
		projectFields
		LoadBalancerID string `json:"loadbalancer_id"`
		Protocol       string `json:"protocol"`
		Port           int    `json:"protocol_port"`
		Tags           []tag  `json:"tags"`
	}{ListenerSettings: ListenerSettings{AdminStateUp: true, MemberRetry: true, InsertHeaders: InsertHeaders{Host: true}}}
	sent, err := r.unwrap("listener", &body, append([]string{"tenant_id", "loadbalancer_id", "protocol", "protocol_port"}, listenerFieldsV2...)...)
	lb, missing := c.needBalancer(r, body.LoadBalancerID)
	tags, tagsErr := c.tagRules(c.traits.maxTagValueAtCreate).add(nil, body.Tags)
	l := Listener{Meta: c.newMeta(r.signed), ListenerSettings: body.ListenerSettings, LoadBalancerID: lb.ID, Protocol: body.Protocol, Port: body.Port, Tags: tags}
	if err = cmp.Or(err, sent.require("loadbalancer_id", "protocol", "protocol_port"), sent.nonEmpty("loadbalancer_id", "client_ca_tls_container_ref"),
		missing, tagsErr, c.checkProject(body.projectFields), c.checkPort(r, lb, l),
		checkELBQuota("listener", c.quotas.Listeners, c.db.listeners.size()+1),
		checkELBQuota("listeners_per_loadbalancer", c.quotas.ListenersPerLoadBalancer, len(c.listenersOf(lb.ID))+1),
	); err != nil {
		return nil, err
	}
	l.Protocol = normalizeProtocol(l.Protocol, lb)
	c.fillListener(&l, lb, sent)
	return c.storeListener(r, l, AccessList{}, sent)
}

// checkPort checks the protocol and port of a new listener.
func (c *Cloud) checkPort(r *request, lb LoadBalancer, l Listener) error {
	protocols := []string{protocolTCP, protocolUDP, protocolHTTP, protocolTerminated}
	if r.v3() {
		protocols = append(protocols, protocolHTTPS)
	}
	if lb.Dedicated && c.traits.tlsListeners {
		protocols = append(protocols, protocolTLS)
	}
	flavor, layer := lb.L4FlavorID, "L4"
	if layer7(l.Protocol) {
		flavor, layer = lb.L7FlavorID, "L7"
	}
	reserved := l.Protocol == protocolUDP && l.Port == 4789 || layer7(l.Protocol) && l.Port == 21
	holder, taken := c.db.listeners.findWith(onBalancer(lb.ID), func(other *Listener) bool {
		return other.Port == l.Port && (other.Protocol == protocolUDP) == (l.Protocol == protocolUDP)
	})
	return cmp.Or(
		oneOf("protocol", l.Protocol, protocols...), inRange("protocol_port", l.Port, 1, 65535),
		check(!lb.Dedicated || flavor != "", "Loadbalancer %s has no %s flavor, which a %s listener needs.", lb.ID, layer, l.Protocol),
		check(lb.Dedicated || !reserved, "Port %d is not available for %s on a shared load balancer.", l.Port, l.Protocol),
		withCode("ELB.6200", check(!taken, "Load Balancer %s already has a listener (%s) with protocol_port of %d.", lb.ID, holder.ID, l.Port)),
	)
}

// fillListener sets the defaults that depend on the protocol.
func (c *Cloud) fillListener(l *Listener, lb LoadBalancer, sent fields) {
	fill := func(name string, field *int, value int) {
		if !sent.has(name) {
			*field = value
		}
	}
	switch {
	case layer7(l.Protocol):
		fill("keepalive_timeout", &l.KeepaliveTimeout, 60)
		fill("client_timeout", &l.ClientTimeout, 60)
		fill("member_timeout", &l.MemberTimeout, 60)
	case l.Protocol != protocolUDP || lb.Dedicated:
		fill("keepalive_timeout", &l.KeepaliveTimeout, 300)
	}
	if !sent.has("transparent_client_ip_enable") {
		l.KeepClientAddress = lb.Dedicated || layer7(l.Protocol)
	}
	if terminatesTLS(l.Protocol) && !sent.has("tls_ciphers_policy") {
		l.TLSPolicy = c.traits.defaultTLSPolicy
	}
}

func (c *Cloud) updateListener(r *request) (reply, error) {
	l, missing := c.needListener(r, r.id())
	before := l.AccessList
	l.SNICertificateIDs = slices.Clone(l.SNICertificateIDs)
	sent, err := r.unwrap("listener", &l.ListenerSettings, listenerFieldsV2...)
	if err = cmp.Or(missing, err); err != nil {
		return nil, err
	}
	if sent.null("default_pool_id") {
		l.PoolID = ""
	}
	if sent.null("client_ca_tls_container_ref") {
		l.ClientCAID = ""
	}
	if sent.null("security_policy_id") {
		l.SecurityPolicyID = ""
	}
	l.touch()
	return c.storeListener(r, l, before, sent)
}

func (c *Cloud) storeListener(r *request, l Listener, before AccessList, sent fields) (reply, error) {
	lb := c.db.balancers.at(l.LoadBalancerID)
	if err := cmp.Or(
		sent.nonEmpty("default_pool_id", "default_tls_container_ref"), checkTexts(l.Name, l.Description), checkAdminState(l.AdminStateUp),
		l.checkProtection(), c.checkTimeouts(lb, l, sent), c.checkTLS(l), c.completeAccessList(&l, before, sent),
		check(l.KeepClientAddress || !lb.Dedicated && !layer7(l.Protocol), "Parameter transparent_client_ip_enable can only be true on this listener."),
	); err != nil {
		return nil, err
	}
	if l.PoolID != "" {
		pool, err := c.needPool(r, l.PoolID)
		if err = cmp.Or(err, c.checkAttachment(l, pool)); err != nil {
			return nil, err
		}
	}
	if l.Protocol == protocolUDP && c.traits.ignoresUDPTimeout {
		l.KeepaliveTimeout = 0
	}
	c.db.listeners.put(l)
	return reply{"listener": c.listenerView(r, l)}, nil
}

func (c *Cloud) checkTimeouts(lb LoadBalancer, l Listener, sent fields) error {
	if layer7(l.Protocol) {
		return cmp.Or(inRange("keepalive_timeout", l.KeepaliveTimeout, c.traits.minHTTPIdle, 4000),
			inRange("client_timeout", l.ClientTimeout, 1, 300), inRange("member_timeout", l.MemberTimeout, 1, 300))
	}
	err := sent.forbid("applies to HTTP and HTTPS listeners only", "client_timeout", "member_timeout")
	switch {
	case !sent.has("keepalive_timeout"):
		return err
	case l.Protocol == protocolUDP && !lb.Dedicated:
		return sent.forbid("is not supported on a UDP listener of a shared load balancer", "keepalive_timeout")
	}
	return cmp.Or(err, inRange("keepalive_timeout", l.KeepaliveTimeout, 10, 4000))
}

func (c *Cloud) checkTLS(l Listener) error {
	if !terminatesTLS(l.Protocol) {
		return check(l.CertificateID+l.ClientCAID+l.TLSPolicy+l.SecurityPolicyID == "" && len(l.SNICertificateIDs) == 0,
			"Certificates and TLS policies do not apply to a %s listener.", l.Protocol)
	}
	errs := []error{
		check(l.CertificateID != "", "Parameter default_tls_container_ref is required for %s.", l.Protocol),
		c.checkCertificateUse(l.CertificateID, certificateServer),
		oneOf("tls_ciphers_policy", l.TLSPolicy, slices.Sorted(maps.Keys(tlsPolicies))...),
		c.checkSecurityPolicy(l),
		oneOf("sni_match_algo", l.SNIMatch, "", "wildcard", "longest_suffix"),
		inRange("sni_container_refs", len(l.SNICertificateIDs), 0, c.traits.maxSNI),
	}
	if l.ClientCAID != "" {
		errs = append(errs, c.checkCertificateUse(l.ClientCAID, certificateClient))
	}
	for _, id := range l.SNICertificateIDs {
		errs = append(errs, c.checkCertificateUse(id, certificateServer), check(c.db.certificates.at(id).Domain != "", "SNI certificate %s has no domain.", id))
	}
	return cmp.Or(errs...)
}

// completeAccessList fills in and checks an access list. Once set, it can be switched off but not removed.
func (c *Cloud) completeAccessList(l *Listener, before AccessList, sent fields) error {
	if !sent.has("ipgroup") {
		return nil
	}
	var inner fields
	if err := json.Unmarshal(sent["ipgroup"], &inner); err != nil {
		return invalid("Parameter ipgroup is not an object.")
	}
	access := &l.AccessList
	if before.IPGroupID == "" {
		access.Enabled, access.Type = access.Enabled || !inner.has("enable_ipgroup"), cmp.Or(access.Type, "white")
	}
	most := 1
	if c.db.balancers.at(l.LoadBalancerID).Dedicated {
		most = 5
	}
	err := cmp.Or(
		check(access.IPGroupID != "" && !inner.null("ipgroup_id"), "Parameter ipgroup_id must not be empty or null."),
		check(len(access.groupIDs()) <= most, "The listener has too many IP groups."), oneOf("ipgroup type", access.Type, "white", "black"),
	)
	for _, id := range access.groupIDs() {
		_, missing := c.needIPGroup(id)
		others := c.db.listeners.where(func(other *Listener) bool {
			return other.ID != l.ID && slices.Contains(other.AccessList.groupIDs(), id)
		})
		err = cmp.Or(err, missing, checkELBQuota("ipgroup_bindings", c.quotas.ListenersPerIPGroup, len(others)+1))
	}
	return err
}

// groupIDs splits the field, which by the SDK's description holds several ids separated by commas.
func (a AccessList) groupIDs() []string { return strings.Split(a.IPGroupID, ",") }

var poolProtocols = map[string][]string{
	protocolTCP: {protocolTCP}, protocolUDP: {protocolUDP}, protocolTLS: {protocolTLS, protocolTCP},
	protocolHTTP: {protocolHTTP}, protocolHTTPS: {protocolHTTP, protocolHTTPS}, protocolTerminated: {protocolHTTP},
}

func (c *Cloud) checkAttachment(l Listener, pool Pool) error {
	if other, ok := c.db.listeners.findWith(onPool(pool.ID), func(other *Listener) bool { return other.ID != l.ID }); ok {
		return conflict(codeELBConflict, "Pool %s is already used by listener %s.", pool.ID, other.ID)
	}
	return cmp.Or(
		check(pool.LoadBalancerID == l.LoadBalancerID, "Pool %s and listener %s are on different load balancers.", pool.ID, l.ID),
		check(slices.Contains(poolProtocols[l.Protocol], pool.Protocol), "A %s listener cannot use a %s pool.", l.Protocol, pool.Protocol),
	)
}

func (c *Cloud) listListeners(r *request) (reply, error) {
	return list(c, r, listing[Listener]{
		key:     "listeners",
		fields:  "id name description protocol protocol_port default_pool_id default_tls_container_ref client_ca_tls_container_ref admin_state_up",
		derived: map[string]func(Listener) []string{"loadbalancer_id": func(l Listener) []string { return one(l.LoadBalancerID) }},
		visible: func(l *Listener) bool { return c.visible(r, l.LoadBalancerID) },
	}, c.db.listeners.inIDOrder(), c.listenerView)
}

func (c *Cloud) showListener(r *request) (reply, error) {
	l, err := c.needListener(r, r.id())
	return reply{"listener": c.listenerView(r, l)}, err
}

func (c *Cloud) deleteListener(r *request) (reply, error) {
	l, err := c.needListener(r, r.id())
	if err != nil {
		return nil, err
	}
	if l.PoolID != "" && (!r.v3() || len(c.membersOf(l.PoolID)) > 0) {
		return nil, conflict(codeELBConflict, "Listener %s still has pool %s.", l.ID, l.PoolID)
	}
	c.db.listeners.remove(l.ID)
	return nil, nil
}

func (c *Cloud) forceDeleteListener(r *request) (reply, error) {
	l, err := c.needListener(r, r.id())
	if err = cmp.Or(err, c.db.pools.at(l.PoolID).checkUnprotected()); err != nil {
		return nil, err
	}
	c.db.listeners.remove(l.ID)
	if l.PoolID != "" && c.traits.forceDeletesPool {
		c.removePool(l.PoolID)
	}
	return nil, nil
}
