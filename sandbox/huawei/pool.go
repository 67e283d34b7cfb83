package huawei

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	poolFieldsV2 = strings.Fields("name description admin_state_up lb_algorithm session_persistence protection_status protection_reason")
	cookieName   = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
)

type poolView struct {
	Pool
	stamps
	Balancers   []link `json:"loadbalancers"`
	Listeners   []link `json:"listeners"`
	MemberLinks []link `json:"members"`
	MonitorID   string `json:"healthmonitor_id,omitempty"`
}

func (c *Cloud) listenersUsing(poolID string) []Listener {
	return c.db.listeners.with(onPool(poolID))
}

func (c *Cloud) balancerLinks(id string) []link {
	if _, ok := c.db.balancers.get(id); ok {
		return []link{{id}}
	}
	return []link{}
}

func (c *Cloud) poolView(r *request, pool Pool) poolView {
	monitor, _ := c.monitorOf(pool.ID)
	on := onPool(pool.ID)
	return poolView{
		pool, c.stamps(r, pool.Meta), c.balancerLinks(pool.LoadBalancerID), c.db.listeners.linksWith(on), c.db.members.linksWith(on), monitor.ID,
	}
}

func (c *Cloud) needPool(r *request, id string) (Pool, error) {
	return needELB(c, r, &c.db.pools, "Pool", id, func(p Pool) string { return p.LoadBalancerID })
}

func (c *Cloud) createPool(r *request) (reply, error) {
	body := struct {
		PoolSettings
		projectFields
		ListenerID     string `json:"listener_id"`
		LoadBalancerID string `json:"loadbalancer_id"`
		Protocol       string `json:"protocol"`
		IPVersion      string `json:"ip_version"`
	}{PoolSettings: PoolSettings{AdminStateUp: true}}
	sent, err := r.unwrap("pool", &body, append([]string{"tenant_id", "listener_id", "loadbalancer_id", "protocol"}, poolFieldsV2...)...)
	if err = cmp.Or(err, sent.require("protocol", "lb_algorithm"), sent.nonEmpty("listener_id", "loadbalancer_id"), c.checkProject(body.projectFields),
		check(body.ListenerID+body.LoadBalancerID != "", "One of listener_id and loadbalancer_id is required."),
	); err != nil {
		return nil, err
	}
	var l Listener
	if body.ListenerID != "" {
		if l, err = c.needListener(r, body.ListenerID); err != nil {
			return nil, err
		}
	}
	lb, err := c.needBalancer(r, cmp.Or(body.LoadBalancerID, l.LoadBalancerID))
	pool := Pool{Meta: c.newMeta(r.signed), PoolSettings: body.PoolSettings, LoadBalancerID: lb.ID, Protocol: body.Protocol, IPVersion: "v4"}
	if lb.Dedicated && !layer7(pool.Protocol) {
		pool.IPVersion = "dualstack"
	}
	if err == nil && l.PoolID != "" {
		err = conflict(codeELBConflict, "Listener %s is already using pool %s.", l.ID, l.PoolID)
	} else if err == nil && l.ID != "" {
		err = c.checkAttachment(l, pool)
	}
	if err = cmp.Or(err, c.checkPoolProtocol(lb, pool.Protocol), oneOf("ip_version", body.IPVersion, "", "v4", pool.IPVersion),
		completePool(&pool, lb, sent), checkELBQuota("pool", c.quotas.Pools, c.db.pools.size()+1),
	); err != nil {
		return nil, err
	}
	pool.IPVersion = cmp.Or(body.IPVersion, pool.IPVersion)
	c.db.pools.put(pool)
	if l.PoolID = pool.ID; l.ID != "" {
		c.db.listeners.put(l)
	}
	return reply{"pool": c.poolView(r, pool)}, nil
}

func (c *Cloud) checkPoolProtocol(lb LoadBalancer, protocol string) error {
	protocols := []string{protocolTCP, protocolUDP, protocolHTTP}
	if lb.Dedicated {
		protocols = append(protocols, protocolHTTPS)
	}
	if lb.Dedicated && c.traits.tlsListeners {
		protocols = append(protocols, protocolTLS)
	}
	return oneOf("protocol", protocol, protocols...)
}

// completePool fills in and checks the settings of a pool.
func completePool(pool *Pool, lb LoadBalancer, sent fields) error {
	var errs []error
	if sent["session_persistence"] != nil {
		errs = append(errs, completeStickiness(pool, sent))
	}
	if sent.has("connection_drain") {
		pool.Drain.Timeout = cmp.Or(pool.Drain.Timeout, 300)
		errs = append(errs, inRange("connection_drain timeout", pool.Drain.Timeout, 10, 4000),
			check(!pool.Drain.Enabled || lb.Dedicated && !layer7(pool.Protocol),
				"Parameter connection_drain applies to TCP and UDP pools of dedicated load balancers only."))
	}
	if pool.SlowStart.Enabled {
		pool.SlowStart.Duration = cmp.Or(pool.SlowStart.Duration, 30)
		errs = append(errs, inRange("slow_start duration", pool.SlowStart.Duration, 30, 1200),
			check(lb.Dedicated && layer7(pool.Protocol), "Parameter slow_start applies to HTTP and HTTPS pools of dedicated load balancers only."))
	}
	return cmp.Or(cmp.Or(errs...), checkTexts(pool.Name, pool.Description), checkAdminState(pool.AdminStateUp), pool.checkProtection(),
		oneOf("lb_algorithm", pool.Algorithm, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP"),
		oneOf("type", pool.Type, "", "instance", "ip"), oneOf("vpc_id", pool.VPCID, "", lb.VPCID))
}

// completeStickiness replaces the stickiness as a whole. Null removes it.
func completeStickiness(pool *Pool, sent fields) error {
	if pool.Stickiness = (Stickiness{}); sent.null("session_persistence") {
		return nil
	}
	types, limit := []string{"SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"}, 60
	pool.Stickiness.Minutes = 1
	if layer7(pool.Protocol) {
		limit, pool.Stickiness.Minutes = 1440, 1440
	}
	inner, err := decode(sent["session_persistence"], &pool.Stickiness)
	s := pool.Stickiness
	if err == nil && s.Type == "APP_COOKIE" {
		err = check(cookieName.MatchString(s.CookieName), "Parameter cookie_name is %q, but must be 1 to 64 letters, digits, _, - or dots.", s.CookieName)
	} else if err == nil {
		err = inner.forbid("goes only with APP_COOKIE", "cookie_name")
	}
	return cmp.Or(oneOf("session_persistence type", s.Type, types...), err, inRange("persistence_timeout", s.Minutes, 1, limit))
}

func (c *Cloud) updatePool(r *request) (reply, error) {
	pool, missing := c.needPool(r, r.id())
	sent, err := r.unwrap("pool", &pool.PoolSettings, poolFieldsV2...)
	if err = cmp.Or(missing, err, completePool(&pool, c.db.balancers.at(pool.LoadBalancerID), sent)); err != nil {
		return nil, err
	}
	pool.touch()
	c.db.pools.put(pool)
	return c.showPool(r)
}

func (c *Cloud) listPools(r *request) (reply, error) {
	l := listing[Pool]{
		key: "pools", fields: "id name description protocol lb_algorithm admin_state_up",
		derived: map[string]func(Pool) []string{
			"loadbalancer_id": func(p Pool) []string { return one(p.LoadBalancerID) },
			"healthmonitor_id": func(p Pool) []string {
				monitor, _ := c.monitorOf(p.ID)
				return one(monitor.ID)
			},
		},
	}
	if r.v3() {
		l.derived["listener_id"] = func(p Pool) []string { return idsOf(c.listenersUsing(p.ID)) }
	}
	l.visible = func(p *Pool) bool { return c.visible(r, p.LoadBalancerID) }
	return list(c, r, l, c.db.pools.inIDOrder(), c.poolView)
}

func (c *Cloud) showPool(r *request) (reply, error) {
	pool, err := c.needPool(r, r.id())
	return reply{"pool": c.poolView(r, pool)}, err
}

func (c *Cloud) deletePool(r *request) (reply, error) {
	pool, err := c.needPool(r, r.id())
	if err != nil {
		return nil, err
	}
	if _, monitored := c.monitorOf(pool.ID); monitored || len(c.membersOf(pool.ID)) > 0 {
		return nil, conflict(codeELBConflict, "Pool %s still has members or a health monitor.", pool.ID)
	}
	c.removePool(pool.ID)
	return nil, nil
}

func (c *Cloud) cascadeDeletePool(r *request) (reply, error) {
	pool, err := c.needPool(r, r.id())
	if err = cmp.Or(err, pool.checkUnprotected()); err == nil {
		c.removePool(pool.ID)
	}
	return nil, err
}

func (p Pool) checkUnprotected() error {
	if p.MemberProtection {
		return conflict(codeELBConflict, "The members of pool %s are protected from deletion.", p.ID)
	}
	return nil
}

func (c *Cloud) removePool(id string) {
	for _, l := range c.listenersUsing(id) {
		l.PoolID = ""
		c.db.listeners.put(l)
	}
	c.db.members.remove(c.db.members.idsWith(onPool(id))...)
	c.db.monitors.remove(c.db.monitors.idsWith(onPool(id))...)
	c.db.pools.remove(id)
}
