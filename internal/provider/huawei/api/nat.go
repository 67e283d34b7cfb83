package api

import (
	"context"
	"net/http"
	"sync/atomic"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// NATGateway is a public NAT gateway.
type NATGateway struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	VPCID  string `json:"router_id"`
}

// DNATRule forwards a port of an EIP to a port of an interface.
type DNATRule struct {
	DNATFields
	Created model.Time `json:"created_at"`
	ID      string     `json:"id"`
	Status  string     `json:"status"`
	Address string     `json:"floating_ip_address"`
	// ExternalRange, such as 8000-8100, stands in for the external port.
	ExternalRange string `json:"external_service_port_range"`
}

// Key returns the id.
func (r DNATRule) Key() string { return r.ID }

// DNATFields holds the fields of a rule that are written.
type DNATFields struct {
	GatewayID string `json:"nat_gateway_id"`
	EIPID     string `json:"floating_ip_id"`
	// Protocol is TCP, UDP or ANY. Replies may spell it in lower case.
	Protocol     string `json:"protocol"`
	ExternalPort int    `json:"external_service_port"`
	InternalPort int    `json:"internal_service_port"`
	// PortID is the interface. It is empty in a rule that forwards to a bare address.
	PortID      string `json:"port_id"`
	Description string `json:"description"`
}

// NAT calls the NAT API, and learns which of two families of paths the cloud publishes: Huawei Cloud's
// /v2/{project}, or Open Telekom Cloud's /v2.0. It is safe for concurrent use.
type NAT struct {
	client *Client
	// neutron is the family that answered last.
	neutron atomic.Bool
	// noUsualFamily is about the family that the cloud's profile names.
	noUsualFamily, noUpdate cache.Refusal
}

// NewNAT makes no call to the cloud.
func NewNAT(client *Client) *NAT {
	n := &NAT{client: client}
	n.neutron.Store(client.Capabilities().NeutronPaths)
	return n
}

func natCall(neutron bool, op, method, path string, args ...string) call {
	prefix := "/v2/{project}"
	if neutron {
		prefix = "/v2.0"
	}
	return call{service: nat, op: op, method: method, path: prefix + path, args: args}
}

// inEitherFamily may repeat a write, because a request for an unpublished path never reaches the service.
func inEitherFamily[T any](n *NAT, send func(neutron bool) (T, error)) (T, error) {
	usual := n.client.Capabilities().NeutronPaths
	neutron := usual
	if n.noUsualFamily.Recent() {
		neutron = n.neutron.Load()
	}
	value, err := send(neutron)
	if cloud.Is(err, cloud.NotOffered) {
		neutron = !neutron
		value, err = send(neutron)
		if err == nil && neutron != usual {
			n.noUsualFamily.Record()
		}
	}
	if err == nil {
		n.neutron.Store(neutron)
	}
	return value, err
}

// Gateways lists every gateway of the project.
func (n *NAT) Gateways(ctx context.Context) ([]NATGateway, error) {
	return inEitherFamily(n, func(neutron bool) ([]NATGateway, error) {
		r := natCall(neutron, "ListNATGateways", http.MethodGet, "/nat_gateways")
		return list(ctx, n.client, r, "nat_gateways", func(g NATGateway) string { return g.ID })
	})
}

// Rules lists the rules of every gateway.
func (n *NAT) Rules(ctx context.Context) ([]DNATRule, error) {
	return inEitherFamily(n, func(neutron bool) ([]DNATRule, error) {
		return list(ctx, n.client, natCall(neutron, "ListDNATRules", http.MethodGet, "/dnat_rules"), "dnat_rules", DNATRule.Key)
	})
}

// Rule reads one rule.
func (n *NAT) Rule(ctx context.Context, id string) (DNATRule, error) {
	return inEitherFamily(n, func(neutron bool) (DNATRule, error) {
		return one[DNATRule](ctx, n.client, natCall(neutron, "ShowDNATRule", http.MethodGet, "/dnat_rules/{}", id), "dnat_rule", nil)
	})
}

// CreateRule makes a rule. After an unclear error, look before trying again.
func (n *NAT) CreateRule(ctx context.Context, fields DNATFields) (DNATRule, error) {
	return inEitherFamily(n, func(neutron bool) (DNATRule, error) {
		return one[DNATRule](ctx, n.client, natCall(neutron, "CreateDNATRule", http.MethodPost, "/dnat_rules"), "dnat_rule", fields)
	})
}

// CanUpdate is false while the cloud has lately shown that it cannot change a rule.
func (n *NAT) CanUpdate() bool { return !n.neutron.Load() && !n.noUpdate.Recent() }

// UpdateRule changes a rule in place. The /v2.0 family has no such call.
func (n *NAT) UpdateRule(ctx context.Context, id string, fields DNATFields) (DNATRule, error) {
	rule, err := one[DNATRule](ctx, n.client, natCall(false, "UpdateDNATRule", http.MethodPut, "/dnat_rules/{}", id), "dnat_rule", fields)
	if cloud.Is(err, cloud.NotOffered) {
		n.noUpdate.Record()
	}
	return rule, err
}

// DeleteRule removes a rule, which may stay PENDING_DELETE for a while.
func (n *NAT) DeleteRule(ctx context.Context, gatewayID, id string) error {
	_, err := inEitherFamily(n, func(neutron bool) (struct{}, error) {
		path, args := "/nat_gateways/{}/dnat_rules/{}", []string{gatewayID, id}
		if neutron {
			path, args = "/dnat_rules/{}", []string{id}
		}
		return struct{}{}, n.client.do(ctx, natCall(neutron, "DeleteDNATRule", http.MethodDelete, path, args...), nil, nil)
	})
	return err
}
