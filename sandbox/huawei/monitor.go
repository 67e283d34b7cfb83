package huawei

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
)

const monitorUDP = "UDP_CONNECT"

var (
	monitorFieldsV2 = strings.Fields("name admin_state_up monitor_port timeout type expected_codes domain_name url_path http_method delay max_retries")
	probePath       = regexp.MustCompile(`^/[!-~]{0,79}$`)
	probeHost       = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]{0,99})?$`)
)

type monitorView struct {
	Monitor
	stamps
	Pools []link `json:"pools"`
}

func (c *Cloud) monitorView(r *request, m Monitor) monitorView {
	return monitorView{m, c.stamps(r, m.Meta), []link{{m.PoolID}}}
}

func (c *Cloud) balancerOfMonitor(m Monitor) string { return c.db.pools.at(m.PoolID).LoadBalancerID }

func (c *Cloud) needMonitor(r *request) (Monitor, error) {
	return needELB(c, r, &c.db.monitors, "Healthmonitor", r.id(), c.balancerOfMonitor)
}

func (c *Cloud) createMonitor(r *request) (reply, error) {
	body := struct {
		MonitorSettings
		projectFields
		PoolID string `json:"pool_id"`
	}{MonitorSettings: MonitorSettings{AdminStateUp: true, MaxRetriesDown: 3, Path: "/", Method: http.MethodGet, ExpectedCodes: "200"}}
	sent, err := r.unwrap("healthmonitor", &body, append([]string{"tenant_id", "pool_id"}, monitorFieldsV2...)...)
	pool, missing := c.needPool(r, body.PoolID)
	if err = cmp.Or(err, sent.require("pool_id", "type", "delay", "timeout", "max_retries"), sent.nonEmpty("pool_id"), missing,
		c.checkProject(body.projectFields), checkELBQuota("healthmonitor", c.quotas.Monitors, c.db.monitors.size()+1),
	); err != nil {
		return nil, err
	}
	if other, ok := c.monitorOf(pool.ID); ok {
		return nil, conflict(codeELBConflict, "Pool %s already has health monitor %s.", pool.ID, other.ID)
	}
	return c.storeMonitor(r, Monitor{Meta: c.newMeta(r.signed), MonitorSettings: body.MonitorSettings, PoolID: pool.ID}, sent)
}

func (c *Cloud) updateMonitor(r *request) (reply, error) {
	m, missing := c.needMonitor(r)
	m.knownBefore = c.knownBefore(m)
	sent, err := r.unwrap("healthmonitor", &m.MonitorSettings, monitorFieldsV2...)
	// On Huawei Cloud the SDK's UpdateHealthMonitorOption lets a UDP pool's monitor repeat its type.
	if err == nil && c.opts.Profile == OTC && c.db.pools.at(m.PoolID).Protocol == protocolUDP {
		err = withCode("ELB.9899", sent.forbid("can be updated only if the pool's protocol is TCP or HTTP", "type"))
	}
	if err = cmp.Or(missing, err); err != nil {
		return nil, err
	}
	if sent.null("monitor_port") {
		m.Port = 0
	}
	if sent.null("domain_name") {
		m.DomainName = ""
	}
	m.touch()
	return c.storeMonitor(r, m, sent)
}

func (c *Cloud) storeMonitor(r *request, m Monitor, sent fields) (reply, error) {
	types := []string{protocolTCP, protocolHTTP}
	if c.db.pools.at(m.PoolID).Protocol == protocolUDP {
		types = one(monitorUDP)
	} else if r.v3() {
		types = append(types, protocolHTTPS)
	}
	_, codesErr := parseSpans("expected_codes", m.ExpectedCodes, 200, 599)
	if err := cmp.Or(
		oneOf("type", m.Type, types...), maxLength("name", m.Name, 255), inRange("delay", m.Delay, 1, 50), inRange("timeout", m.Timeout, 1, 50),
		inRange("max_retries", m.MaxRetries, 1, 10), inRange("max_retries_down", m.MaxRetriesDown, 1, 10),
		check(!sent.has("monitor_port") || m.Port >= 1 && m.Port <= 65535, "Parameter monitor_port is %d, but must be from 1 to 65535, or null.", m.Port),
		check(probePath.MatchString(m.Path), "Parameter url_path is %q, but must start with / and have at most 80 characters, without spaces.", m.Path),
		check(probeHost.MatchString(m.DomainName), "Parameter domain_name %q is not a host name.", m.DomainName),
		oneOf("http_method", m.Method, http.MethodGet, http.MethodHead, http.MethodPost), sent.nonEmpty("expected_codes", "domain_name"), codesErr,
	); err != nil {
		return nil, err
	}
	c.db.monitors.put(m)
	return reply{"healthmonitor": c.monitorView(r, m)}, nil
}

func (c *Cloud) listMonitors(r *request) (reply, error) {
	return list(c, r, listing[Monitor]{
		key: "healthmonitors", fields: "id name type monitor_port delay timeout max_retries url_path admin_state_up",
		visible: func(m *Monitor) bool { return c.visible(r, c.balancerOfMonitor(*m)) },
	}, c.db.monitors.inIDOrder(), c.monitorView)
}

func (c *Cloud) showMonitor(r *request) (reply, error) {
	m, err := c.needMonitor(r)
	return reply{"healthmonitor": c.monitorView(r, m)}, err
}

func (c *Cloud) deleteMonitor(r *request) (reply, error) {
	m, err := c.needMonitor(r)
	if err == nil {
		c.db.monitors.remove(m.ID)
	}
	return nil, err
}
