package model

import (
	"cmp"
	"net/netip"
)

// Member is an address and port that a pool sends traffic to.
type Member struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Address string `json:"address"`
	Port    int    `json:"protocol_port"`
	Weight  int    `json:"weight"`
	Health  string `json:"operating_status"`
	// ByListener takes precedence over Health where the cloud fills it. Only the first entry is read.
	ByListener [1]MemberHealth `json:"status"`
}

// MemberHealth is a member's health as one listener sees it.
type MemberHealth struct {
	Health string `json:"operating_status"`
}

// Key returns the id.
func (m Member) Key() string { return m.ID }

func (m Member) health() string { return cmp.Or(m.ByListener[0].Health, m.Health) }

// Online reports whether the member has passed its health check.
func (m Member) Online() bool { return m.health() == "ONLINE" }

// Failing reports whether the member has failed its health check.
func (m Member) Failing() bool { return m.health() == "OFFLINE" }

// MemberFields creates or updates a member.
type MemberFields struct {
	// ID is for batch calls only.
	ID       string     `json:"id,omitzero"`
	Name     string     `json:"name,omitzero"`
	Address  string     `json:"address,omitzero"`
	Port     int        `json:"protocol_port,omitzero"`
	SubnetID string     `json:"subnet_cidr_id,omitzero"`
	Weight   Field[int] `json:"weight,omitzero"`
}

// At returns the member's address and port.
func (m Member) At() netip.AddrPort { return netip.AddrPortFrom(Addr(m.Address), uint16(m.Port)) }
