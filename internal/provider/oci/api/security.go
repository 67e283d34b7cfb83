package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
)

// Rule is a rule of a security list or of a network security group (NSG).
type Rule struct {
	// Only an NSG's rules have an ID and a Direction.
	ID        string `json:"id,omitempty"`
	Direction string `json:"direction,omitempty"`
	// Protocol is an IANA number, or "all".
	Protocol        string       `json:"protocol"`
	Source          string       `json:"source,omitempty"`
	SourceType      string       `json:"sourceType,omitempty"`
	Destination     string       `json:"destination,omitempty"`
	DestinationType string       `json:"destinationType,omitempty"`
	Stateless       bool         `json:"isStateless"`
	TCP             *PortOptions `json:"tcpOptions,omitempty"`
	UDP             *PortOptions `json:"udpOptions,omitempty"`
	Description     string       `json:"description,omitempty"`
	// read is the rule's original JSON. A list is written back whole, and other people's rules must keep all their fields.
	read json.RawMessage
}

// PortOptions limit a rule to ports. A nil range means all.
type PortOptions struct {
	Destination *PortRange `json:"destinationPortRange,omitempty"`
	Source      *PortRange `json:"sourcePortRange,omitempty"`
}

// PortRange includes both ends.
type PortRange struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

type plainRule Rule

// UnmarshalJSON also keeps the original JSON.
func (r *Rule) UnmarshalJSON(data []byte) error {
	r.read = slices.Clone(data)
	return json.Unmarshal(data, (*plainRule)(r))
}

// MarshalJSON returns the original JSON if there is any.
func (r Rule) MarshalJSON() ([]byte, error) {
	if r.read != nil {
		return r.read, nil
	}
	return json.Marshal(plainRule(r))
}

// WithDescription returns the rule to send in its place. That has only the fields that Hawser writes.
func (r Rule) WithDescription(text string) Rule {
	r.Description, r.read = text, nil
	return r
}

// ListRules holds a security list's rules.
type ListRules struct {
	Ingress []Rule `json:"ingressSecurityRules"`
	Egress  []Rule `json:"egressSecurityRules"`
}

// SecurityList holds rules for whole subnets.
type SecurityList struct {
	ListRules
	ID          string    `json:"id"`
	Compartment string    `json:"compartmentId"`
	Name        string    `json:"displayName"`
	Created     time.Time `json:"timeCreated"`
	// Etag is empty in a listing.
	Etag string `json:"-"`
}

// Key returns the OCID.
func (l SecurityList) Key() string { return l.ID }

// SecurityLists lists a compartment's security lists with their rules.
func (c *Client) SecurityLists(ctx context.Context, compartment string) ([]SecurityList, error) {
	return list[SecurityList](ctx, c, coreAPI.get("ListSecurityLists", "securityLists").in(compartment))
}

// SecurityList reads one security list.
func (c *Client) SecurityList(ctx context.Context, id string) (SecurityList, error) {
	return tagged(oneWithEtag[SecurityList](ctx, c, coreAPI.get("GetSecurityList", "securityLists", id), nil))
}

// ReplaceRules writes a list's rules, if it still has the etag.
func (c *Client) ReplaceRules(ctx context.Context, id, etag string, rules ListRules) (SecurityList, error) {
	r := coreAPI.call(http.MethodPut, "UpdateSecurityList", "securityLists", id).ifMatch(etag)
	if etag == "" {
		return SecurityList{}, r.fail(cloud.OutcomeUnknown, "not sent: the cloud gave no etag, so another's change could be overwritten")
	}
	// A null would leave the last rule in place.
	rules.Ingress, rules.Egress = append([]Rule{}, rules.Ingress...), append([]Rule{}, rules.Egress...)
	return tagged(oneWithEtag[SecurityList](ctx, c, r, rules))
}

func tagged(l SecurityList, etag string, err error) (SecurityList, error) {
	l.Etag = etag
	return l, err
}

// GroupFields describe an NSG.
type GroupFields struct {
	Compartment string `json:"compartmentId"`
	VCN         string `json:"vcnId"`
	Name        string `json:"displayName"`
	Tags        Tags   `json:"freeformTags"`
}

// Group is an NSG.
type Group struct {
	GroupFields
	ID      string    `json:"id"`
	State   string    `json:"lifecycleState"`
	Created time.Time `json:"timeCreated"`
	// Etag is empty in a listing.
	Etag string `json:"-"`
}

// Key returns the OCID.
func (g Group) Key() string { return g.ID }

const groups = "networkSecurityGroups"

// Groups lists a compartment's NSGs.
func (c *Client) Groups(ctx context.Context, compartment string) ([]Group, error) {
	return list[Group](ctx, c, coreAPI.get("ListNetworkSecurityGroups", groups).in(compartment))
}

// Group reads one NSG.
func (c *Client) Group(ctx context.Context, id string) (Group, error) {
	g, etag, err := oneWithEtag[Group](ctx, c, coreAPI.get("GetNetworkSecurityGroup", groups, id), nil)
	g.Etag = etag
	return g, err
}

type groupUpdate struct {
	Name string `json:"displayName,omitempty"`
	Tags Tags   `json:"freeformTags"`
}

// UpdateGroup replaces an NSG's name and tags, if it still has the etag.
func (c *Client) UpdateGroup(ctx context.Context, id, etag, name string, tags Tags) (Group, error) {
	r := coreAPI.call(http.MethodPut, "UpdateNetworkSecurityGroup", groups, id).ifMatch(etag)
	return one[Group](ctx, c, r, groupUpdate{name, tags})
}

// CreateGroup creates an empty NSG. The retry token makes it idempotent.
func (c *Client) CreateGroup(ctx context.Context, fields GroupFields, token string) (Group, error) {
	r := coreAPI.call(http.MethodPost, "CreateNetworkSecurityGroup", groups)
	r.token = token
	return one[Group](ctx, c, r, fields)
}

// DeleteGroup deletes an NSG if it has no members and still has the etag.
func (c *Client) DeleteGroup(ctx context.Context, id, etag string) error {
	_, err := c.send(ctx, coreAPI.call(http.MethodDelete, "DeleteNetworkSecurityGroup", groups, id).ifMatch(etag), nil)
	return err
}

// GroupRules lists an NSG's rules.
func (c *Client) GroupRules(ctx context.Context, id string) ([]Rule, error) {
	return list[Rule](ctx, c, coreAPI.get("ListNetworkSecurityGroupSecurityRules", groups, id, "securityRules"))
}

type groupEdit struct {
	Rules []Rule   `json:"securityRules,omitempty"`
	IDs   []string `json:"securityRuleIds,omitempty"`
}

// rulesPerCall is the cloud's limit.
const rulesPerCall = 25

// AddGroupRules is not idempotent: the API takes no retry token, so a retry adds the rules twice.
func (c *Client) AddGroupRules(ctx context.Context, id string, rules []Rule) error {
	for some := range slices.Chunk(rules, rulesPerCall) {
		if err := c.editGroup(ctx, "AddNetworkSecurityGroupSecurityRules", id, "addSecurityRules", groupEdit{Rules: some}); err != nil {
			return err
		}
	}
	return nil
}

// UpdateGroupRules replaces the rules that have those ids.
func (c *Client) UpdateGroupRules(ctx context.Context, id string, rules []Rule) error {
	for some := range slices.Chunk(rules, rulesPerCall) {
		if err := c.editGroup(ctx, "UpdateNetworkSecurityGroupSecurityRules", id, "updateSecurityRules", groupEdit{Rules: some}); err != nil {
			return err
		}
	}
	return nil
}

// RemoveGroupRules removes rules by id.
func (c *Client) RemoveGroupRules(ctx context.Context, id string, rules []string) error {
	for some := range slices.Chunk(rules, rulesPerCall) {
		if err := c.editGroup(ctx, "RemoveNetworkSecurityGroupSecurityRules", id, "removeSecurityRules", groupEdit{IDs: some}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) editGroup(ctx context.Context, op, id, action string, edit groupEdit) error {
	_, err := c.send(ctx, coreAPI.call(http.MethodPost, op, groups, id, "actions", action), edit)
	return err
}
