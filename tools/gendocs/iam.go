package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// narrowActions holds the verbs that Nodes and load balancers need, by IAM resource. The names are those of
// Open Telekom Cloud's permission tables. A wildcard stands where the name that is printed there looks mistyped.
var narrowActions = map[string]string{
	"ecs:cloudServers":       "get list showServer",
	"elb:availability-zones": "list",
	"elb:certificates":       everyVerb,
	"elb:flavors":            "*",
	"elb:healthmonitor":      "delete",
	"elb:healthmonitors":     everyVerb,
	"elb:ipgroups":           everyVerb,
	"elb:listenerTags":       "create delete get",
	"elb:listeners":          everyVerb,
	"elb:loadbalancerTags":   "create delete get",
	"elb:loadbalancers":      everyVerb,
	"elb:members":            everyVerb,
	"elb:pools":              everyVerb,
	"elb:quotas":             "list",
	"elb:security-policies":  "get",
	"vpc:bandwidths":         "get update",
	"vpc:ports":              "get update",
	"vpc:publicIps":          "create delete get insert list remove update",
	"vpc:publicipTags":       "create delete get",
	"vpc:quotas":             "list",
	"vpc:securityGroupRules": "create delete",
	"vpc:securityGroups":     "create delete get",
	"vpc:subnets":            "get",
}

const everyVerb = "create delete get list put"

func narrowActionNames() (actions []string) {
	for _, resource := range slices.Sorted(maps.Keys(narrowActions)) {
		for verb := range strings.FieldsSeq(narrowActions[resource]) {
			actions = append(actions, resource+":"+verb)
		}
	}
	return actions
}

// narrowPolicy renders the IAM policy. JSON has no comments, so the file's name says that it is untested.
func narrowPolicy() (string, error) {
	type statement struct {
		Effect string
		Action []string
	}
	text, err := json.MarshalIndent(struct {
		Version   string
		Statement []statement
	}{"1.1", []statement{{"Allow", narrowActionNames()}}}, "", "  ")
	return string(text) + "\n", err
}
