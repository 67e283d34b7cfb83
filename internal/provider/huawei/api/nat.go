package api

import (
	"context"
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
	// ExternalRange, such as 8000-8100, replaces ExternalPort.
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

// NAT calls the NAT API, whose paths start with /v2/{project} on Huawei Cloud and /v2.0 on Open Telekom Cloud. It tries both
// and remembers which works. It is safe for concurrent use.
type NAT struct {
	client  *Client
	neutron atomic.Bool
	// noUsualPrefix records that the cloud lacks its profile's prefix.
	noUsualPrefix, noUpdate cache.Refusal
}

// NewNAT makes no call to the cloud.
func NewNAT(client *Client) *NAT {
	n := &NAT{client: client}
	n.neutron.Store(client.Capabilities().NeutronPaths)
	return n
}

const neutronPrefix = "/v2.0"

func natPrefix(neutron bool) string {
	if neutron {
		return neutronPrefix
	}
	return "/v2/{project}"
}

func listGateways(prefix string) call { return nat.get("ListNATGateways", prefix+"/nat_gateways") }

// withEitherPrefix falls back to the other prefix. That is safe for writes: an unknown path never reaches the service.
func withEitherPrefix[T any](n *NAT, send func(prefix string) (T, error)) (T, error) {
	usual := n.client.Capabilities().NeutronPaths
	neutron := usual
	if n.noUsualPrefix.Recent() {
		neutron = n.neutron.Load()
	}
	value, err := send(natPrefix(neutron))
	if cloud.Is(err, cloud.NotOffered) {
		neutron = !neutron
		value, err = send(natPrefix(neutron))
		if err == nil && neutron != usual {
			n.noUsualPrefix.Record()
		}
	}
	if err == nil {
		n.neutron.Store(neutron)
	}
	return value, err
}

// Gateways lists every gateway of the project.
func (n *NAT) Gateways(ctx context.Context) ([]NATGateway, error) {
	return withEitherPrefix(n, func(prefix string) ([]NATGateway, error) {
		return list(ctx, n.client, listGateways(prefix), "nat_gateways", func(g NATGateway) string { return g.ID })
	})
}

// Rules lists the rules of every gateway.
func (n *NAT) Rules(ctx context.Context) ([]DNATRule, error) {
	return withEitherPrefix(n, func(prefix string) ([]DNATRule, error) {
		return list(ctx, n.client, nat.get("ListDNATRules", prefix+"/dnat_rules"), "dnat_rules", DNATRule.Key)
	})
}

// Rule reads one rule.
func (n *NAT) Rule(ctx context.Context, id string) (DNATRule, error) {
	return withEitherPrefix(n, func(prefix string) (DNATRule, error) {
		return one[DNATRule](ctx, n.client, nat.get("ShowDNATRule", prefix+"/dnat_rules/{}", id), "dnat_rule", nil)
	})
}

// CreateRule makes a rule. After an unknown outcome, list before retrying.
func (n *NAT) CreateRule(ctx context.Context, fields DNATFields) (DNATRule, error) {
	return withEitherPrefix(n, func(prefix string) (DNATRule, error) {
		return one[DNATRule](ctx, n.client, nat.post("CreateDNATRule", prefix+"/dnat_rules"), "dnat_rule", fields)
	})
}

// CanUpdate is false if the cloud has recently shown that it cannot update rules.
func (n *NAT) CanUpdate() bool { return !n.neutron.Load() && !n.noUpdate.Recent() }

// UpdateRule changes a rule in place. The /v2.0 API has no such call.
func (n *NAT) UpdateRule(ctx context.Context, id string, fields DNATFields) (DNATRule, error) {
	rule, err := one[DNATRule](ctx, n.client, nat.put("UpdateDNATRule", "/v2/{project}/dnat_rules/{}", id), "dnat_rule", fields)
	if cloud.Is(err, cloud.NotOffered) {
		n.noUpdate.Record()
	}
	return rule, err
}

// DeleteRule removes a rule, which may stay PENDING_DELETE for a while.
func (n *NAT) DeleteRule(ctx context.Context, gatewayID, id string) error {
	_, err := withEitherPrefix(n, func(prefix string) (struct{}, error) {
		r := nat.delete("DeleteDNATRule", prefix+"/nat_gateways/{}/dnat_rules/{}", gatewayID, id)
		if prefix == neutronPrefix {
			r.path, r.args = prefix+"/dnat_rules/{}", []string{id}
		}
		return struct{}{}, n.client.do(ctx, r, nil, nil)
	})
	return err
}
