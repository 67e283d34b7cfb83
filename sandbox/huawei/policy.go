package huawei

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

// This file enforces an IAM policy. The names of actions are those of Open Telekom Cloud's permission tables.

// policy is a custom IAM policy of version 1.1.
type policy struct {
	Statement []struct {
		Effect string
		Action []string
	}
}

// SetPolicy limits every key to the actions of an IAM policy, given as JSON. Until then keys may do everything.
func (c *Cloud) SetPolicy(document []byte) error {
	var p policy
	if err := json.Unmarshal(document, &p); err != nil {
		return fmt.Errorf("reading the IAM policy: %w", err)
	}
	c.policy.Store(&p)
	return nil
}

// authorize refuses a call whose action the policy does not allow. Logins need no action.
func (c *Cloud) authorize(call *Call) error {
	p := c.policy.Load()
	if p == nil || call.Service == serviceIAM {
		return nil
	}
	action := actionOf(call.Service, call.Operation)
	if p.has("Allow", action) && !p.has("Deny", action) {
		return nil
	}
	return faultRefusal(Fault{Status: http.StatusForbidden, Message: "Policy doesn't allow " + action + " to be performed."}, *call)
}

// has ignores letter case, as IAM does.
func (p *policy) has(duplicateKey, action string) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(action))
		return matched
	}
	for _, statement := range p.Statement {
		if statement.Effect == duplicateKey && slices.ContainsFunc(statement.Action, matches) {
			return true
		}
	}
	return false
}

// irregularActions holds the operations whose action does not follow from their verb and noun.
var irregularActions = map[string]string{
	"ListServersDetails": "cloudServers:list", "ShowServer": "cloudServers:showServer", "ListServerInterfaces": "cloudServers:listServerInterfaces",

	"ListAllMembers": "members:list", "BatchCreateMembers": "members:create", "BatchUpdateMembers": "members:put", "BatchDeleteMembers": "members:delete",
	"ShowQuota": "quotas:list", "ListQuotaDetails": "quotas:list", "ListAvailabilityZones": "availability-zones:list",
	"CreateSecurityPolicy": "security-policies:create", "ShowSecurityPolicy": "security-policies:get",
	"ChangeLoadBalancerTags": "loadbalancerTags:create", "ChangeListenerTags": "listenerTags:create",
	// No table lists these two calls, so the actions are those of the nearest ones.
	"BatchAddAvailableZones": "loadbalancers:put", "ChangePublicipTags": "publicipTags:create",

	"AssociatePublicip": "publicIps:update", "DisassociatePublicip": "publicIps:update",
	"AddSecurityGroups": "ports:update", "RemoveSecurityGroups": "ports:update", "BindSecurityGroup": "ports:update",
	"ListPorts": "ports:get", "ListSubnets": "subnets:get",
	"ListSecurityGroups": "securityGroups:get", "ListSecurityGroupRules": "securityGroupRules:get",
}

// actionOf names the action that an operation needs, such as elb:listeners:create for CreateListener.
func actionOf(service, operation string) string {
	verbs := map[string]string{"Create": "create", "Show": "get", "List": "list", "Update": "update", "Delete": "delete"}
	if service == serviceELB {
		verbs["Update"] = "put"
	}
	regular := operation + ":call"
	for prefix, verb := range verbs {
		noun, found := strings.CutPrefix(operation, prefix)
		if found {
			regular = strings.ToLower(noun[:1]) + strings.TrimSuffix(noun[1:], "s") + "s:" + verb
		}
	}
	return service + ":" + cmp.Or(irregularActions[operation], regular)
}
