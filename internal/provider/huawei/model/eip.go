package model

import "hawser.io/hawser/internal/cloud"

// EIP is a public address.
type EIP struct {
	Created Time   `json:"create_time"`
	ID      string `json:"id"`
	Address string `json:"public_ip_address"`
	Alias   string `json:"alias"`
	Status  string `json:"status"`
	Type    string `json:"type"`
	// PortID is empty while the address is free, and on Open Telekom Cloud while a dedicated load balancer has it.
	PortID        string `json:"port_id"`
	BandwidthID   string `json:"bandwidth_id"`
	BandwidthName string `json:"bandwidth_name"`
	BandwidthSize int    `json:"bandwidth_size"`
	ShareType     string `json:"bandwidth_share_type"`
	Order         Order  `json:"profile"`
}

// Order is the subscription of a prepaid EIP.
type Order struct {
	ID string `json:"order_id"`
}

// Prepaid reports whether it is billed by the month or year. The cloud then refuses to release it.
func (e EIP) Prepaid() bool { return e.Order.ID != "" }

// Key returns the id.
func (e EIP) Key() string { return e.ID }

// Bound reports whether anything has the address.
func (e EIP) Bound() bool {
	return e.PortID != "" || e.Status == "ACTIVE" || e.Status == "ELB" || e.Status == "VPN"
}

// Allocating reports whether the cloud is still creating the address.
func (e EIP) Allocating() bool { return e.Status == "PENDING_CREATE" || e.Status == "NOTIFYING" }

// BeingAllocated describes the allocation, to follow "waiting for".
func (e EIP) BeingAllocated() string { return "EIP " + e.Address + " to be allocated" }

// Unusable reports whether the address carries no traffic, whatever it is bound to.
func (e EIP) Unusable() bool {
	return e.Status == "FREEZED" || e.Status == "ERROR" || e.Status == "BIND_ERROR"
}

// Limit is the size of its bandwidth.
func (e EIP) Limit() cloud.Bandwidth {
	return cloud.Bandwidth{Max: e.BandwidthSize, Shared: e.ShareType == SharedBandwidth}
}

// SetFree records that the address has been unbound.
func (e *EIP) SetFree() { e.PortID, e.Status = "", "DOWN" }

// EIPRequest allocates an EIP.
type EIPRequest struct {
	EIP                 EIPFields `json:"publicip"`
	Bandwidth           Bandwidth `json:"bandwidth"`
	EnterpriseProjectID string    `json:"enterprise_project_id,omitzero"`
}

// EIPFields holds the fields of the address itself.
type EIPFields struct {
	Type  string `json:"type"`
	Alias string `json:"alias,omitzero"`
}

// The ways in which an EIP gets its bandwidth.
const (
	OwnBandwidth    = "PER"
	SharedBandwidth = "WHOLE"
)

// Bandwidth is either the EIP's own (PER), with a name and size, or a shared one (WHOLE), with an id.
type Bandwidth struct {
	ShareType  string `json:"share_type"`
	ID         string `json:"id,omitzero"`
	Name       string `json:"name,omitzero"`
	Size       int    `json:"size,omitzero"`
	ChargeMode string `json:"charge_mode,omitzero"`
}

// BandwidthFields updates an EIP's own bandwidth.
type BandwidthFields struct {
	Size       int    `json:"size"`
	ChargeMode string `json:"charge_mode,omitzero"`
}
