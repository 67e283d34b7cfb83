package api

import "context"

const (
	groupsPath = "/v3/{project}/vpc/security-groups"
	rulesPath  = "/v3/{project}/vpc/security-group-rules"
)

// SecurityGroup filters the traffic of its ports.
type SecurityGroup struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// Rules is empty in a listing.
	Rules []SecurityRule `json:"security_group_rules"`
}

// Key returns the id.
func (g SecurityGroup) Key() string { return g.ID }

// SecurityGroupFields creates a group.
type SecurityGroupFields struct {
	Name                string `json:"name"`
	Description         string `json:"description"`
	EnterpriseProjectID string `json:"enterprise_project_id,omitzero"`
}

// SecurityRule is a rule of a group. Rules cannot be updated.
type SecurityRule struct {
	ID string `json:"id"`
	SecurityRuleFields
}

// SecurityRuleFields creates a rule. An empty protocol, port or remote matches everything.
type SecurityRuleFields struct {
	GroupID              string `json:"security_group_id"`
	Description          string `json:"description"`
	Direction            string `json:"direction"`
	EtherType            string `json:"ethertype"`
	Protocol             string `json:"protocol,omitzero"`
	Ports                string `json:"multiport,omitzero"`
	RemotePrefix         string `json:"remote_ip_prefix,omitzero"`
	RemoteGroupID        string `json:"remote_group_id,omitzero"`
	RemoteAddressGroupID string `json:"remote_address_group_id,omitzero"`
	Action               string `json:"action,omitzero"`
}

// SecurityGroups lists the project's groups, without their rules.
func (c *Client) SecurityGroups(ctx context.Context) ([]SecurityGroup, error) {
	r := vpc.get("ListSecurityGroups", groupsPath)
	return list(ctx, c, r, "security_groups", SecurityGroup.Key)
}

// SecurityGroup reads one group with its rules.
func (c *Client) SecurityGroup(ctx context.Context, id string) (SecurityGroup, error) {
	return one[SecurityGroup](ctx, c, showGroup(id), "security_group", nil)
}

func showGroup(id string) call {
	return vpc.get("ShowSecurityGroup", groupsPath+"/{}", id)
}

// RankedGroup is a group with its rules' priorities. It is separate from [SecurityGroup] because the clouds' references
// disagree on the priority's type, and a decoding error must not stop Hawser from managing its own rules.
type RankedGroup struct {
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Rules       []RankedRule `json:"security_group_rules"`
}

// RankedRule is a rule of a [RankedGroup].
type RankedRule struct {
	ID string `json:"id"`
	SecurityRuleFields
	Priority int `json:"priority"`
	// Enabled is nil on a cloud that cannot switch a rule off.
	Enabled *bool `json:"enabled"`
}

// Disabled reports whether the rule is switched off.
func (r RankedRule) Disabled() bool { return r.Enabled != nil && !*r.Enabled }

// RankedGroup reads one group.
func (c *Client) RankedGroup(ctx context.Context, id string) (RankedGroup, error) {
	return one[RankedGroup](ctx, c, showGroup(id), "security_group", nil)
}

// CreateSecurityGroup makes a group, which the cloud fills with rules of its own.
func (c *Client) CreateSecurityGroup(ctx context.Context, fields SecurityGroupFields) (SecurityGroup, error) {
	r := vpc.post("CreateSecurityGroup", groupsPath)
	return one[SecurityGroup](ctx, c, r, "security_group", fields)
}

// DeleteSecurityGroup removes a group that no port has, with all its rules.
func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	return c.do(ctx, vpc.delete("DeleteSecurityGroup", groupsPath+"/{}", id), nil, nil)
}

// CreateSecurityRule adds a rule. The cloud refuses one that has the same effect as another in the group.
func (c *Client) CreateSecurityRule(ctx context.Context, fields SecurityRuleFields) (SecurityRule, error) {
	r := vpc.post("CreateSecurityGroupRule", rulesPath)
	return one[SecurityRule](ctx, c, r, "security_group_rule", fields)
}

// DeleteSecurityRule removes a rule.
func (c *Client) DeleteSecurityRule(ctx context.Context, id string) error {
	return c.do(ctx, vpc.delete("DeleteSecurityGroupRule", rulesPath+"/{}", id), nil, nil)
}
