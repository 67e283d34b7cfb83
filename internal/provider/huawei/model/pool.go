package model

import "fmt"

// Pool is a group of members behind a listener.
type Pool struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	Description string     `json:"description"`
	Balancers   []Ref      `json:"loadbalancers"`
	Protocol    string     `json:"protocol"`
	Algorithm   string     `json:"lb_algorithm"`
	Stickiness  Stickiness `json:"session_persistence"`
	Drain       Drain      `json:"connection_drain"`
	Members     []Ref      `json:"members"`
	MonitorID   string     `json:"healthmonitor_id"`
	// MemberProtection makes the cloud refuse to remove a member, or the pool.
	MemberProtection bool `json:"member_deletion_protection_enable"`
}

// Key returns the id.
func (p Pool) Key() string { return p.ID }

// CheckDeletable returns why the cloud would refuse to delete the pool, or nil.
func (p Pool) CheckDeletable() error {
	if !p.MemberProtection {
		return nil
	}
	return fmt.Errorf("pool %s (%s) has removal protection for its members (member_deletion_protection_enable), so nothing is deleted; "+
		"switch that off in the console", p.ID, p.Name)
}

// Types of stickiness. SourceIP is also the name of an algorithm.
const (
	SourceIP  = "SOURCE_IP"
	AppCookie = "APP_COOKIE"
)

// Stickiness keeps a client on one member. The zero value is none.
type Stickiness struct {
	Type    string `json:"type"`
	Cookie  string `json:"cookie_name,omitzero"`
	Minutes int    `json:"persistence_timeout,omitzero"`
}

func (s Stickiness) String() string {
	switch s.Type {
	case "":
		return ""
	case AppCookie:
		return s.Type + " " + s.Cookie
	}
	return fmt.Sprintf("%s for %d minutes", s.Type, s.Minutes)
}

// Drain lets the connections of a removed member finish.
type Drain struct {
	Enabled bool `json:"enable"`
	Seconds int  `json:"timeout,omitzero"`
}

// PoolFields creates or updates a pool.
type PoolFields struct {
	ListenerID  string            `json:"listener_id,omitzero"`
	BalancerID  string            `json:"loadbalancer_id,omitzero"`
	Name        string            `json:"name,omitzero"`
	Description Field[string]     `json:"description,omitzero"`
	Protocol    string            `json:"protocol,omitzero"`
	IPVersion   string            `json:"ip_version,omitzero"`
	Algorithm   Field[string]     `json:"lb_algorithm,omitzero"`
	Stickiness  Field[Stickiness] `json:"session_persistence,omitzero"`
	Drain       Field[Drain]      `json:"connection_drain,omitzero"`
}

// Monitor is a pool's health check.
type Monitor struct {
	ID      string `json:"id"`
	Pools   []Ref  `json:"pools"`
	Enabled bool   `json:"admin_state_up"`
	Type    string `json:"type"`
	Delay   int    `json:"delay"`
	Timeout int    `json:"timeout"`
	Retries int    `json:"max_retries"`
	// Port is 0 when each member is probed on its own port.
	Port   int    `json:"monitor_port"`
	Path   string `json:"url_path"`
	Codes  string `json:"expected_codes"`
	Method string `json:"http_method"`
}

// Key returns the id.
func (m Monitor) Key() string { return m.ID }

// MonitorFields creates or updates a monitor.
type MonitorFields struct {
	PoolID  string        `json:"pool_id,omitzero"`
	Enabled Field[bool]   `json:"admin_state_up,omitzero"`
	Type    Field[string] `json:"type,omitzero"`
	Delay   Field[int]    `json:"delay,omitzero"`
	Timeout Field[int]    `json:"timeout,omitzero"`
	Retries Field[int]    `json:"max_retries,omitzero"`
	Port    Field[int]    `json:"monitor_port,omitzero"`
	Path    Field[string] `json:"url_path,omitzero"`
	Codes   Field[string] `json:"expected_codes,omitzero"`
	Method  Field[string] `json:"http_method,omitzero"`
}
