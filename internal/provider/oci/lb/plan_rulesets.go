package lb

import (
	"encoding/json"
	"reflect"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// defaultedFields get a value from the cloud if a rule leaves them out.
var defaultedFields = []string{"responseCode", "statusCode", "areInvalidCharactersAllowed", "httpLargeHeaderSizeInKB"}

// checkRuleSets refuses more rules than an LB takes, unless it has them already.
func (p *planner) checkRuleSets() {
	why := p.spec.TooManyHTTPRules()
	for name, want := range p.spec.Listeners.RuleSets {
		if why != "" && len(want.Items) > len(p.balancer.RuleSets[name].Items) {
			p.refuse(cloud.ReasonQuota, "%s", why)
		}
	}
}

func (p *planner) planRuleSets() {
	for _, name := range sortedKeys(p.spec.Listeners.RuleSets) {
		want := p.spec.Listeners.RuleSets[name]
		has, exists := p.balancer.RuleSets[name]
		step := cloud.Step{Verb: cloud.Create, Resource: "rule set " + name, ID: ruleSetsStep, Needs: []cloud.StepID{ruleSetsStep}}
		if exists && slices.EqualFunc(has.Items, want.Items, sameRule) {
			continue
		}
		// Parsed JSON always marshals.
		items, _ := json.Marshal(want.Items)
		step.Changes.Compare("content", "", cloud.DigestOf(string(items)))
		if exists {
			step.Verb = cloud.Update
		}
		p.add(write{step: step, request: func() api.Write { return api.PutRuleSet(p.balancer.ID, want, exists) }})
	}
}

// removeRuleSets keeps those that a foreign listener uses.
func (p *planner) removeRuleSets(listeners map[string]api.Listener) {
	if p.spec.Listeners.RuleSets == nil {
		return
	}
	for _, name := range sortedKeys(p.balancer.RuleSets) {
		_, wanted := p.spec.Listeners.RuleSets[name]
		if !wanted && !anyValue(listeners, func(l api.Listener) bool { return slices.Contains(l.RuleSets, name) }) {
			p.deleteChild(p.balancer, api.RuleSetChild, "rule set", name, cloud.Step{Barrier: true})
		}
	}
}

func sameRule(has, want json.RawMessage) bool {
	var a, b any
	return json.Unmarshal(has, &a) == nil && json.Unmarshal(want, &b) == nil && sameJSON(a, b)
}

// sameJSON treats null, empty and absent as equal.
func sameJSON(has, want any) bool {
	switch wanted := want.(type) {
	case map[string]any:
		held, _ := has.(map[string]any)
		for key, value := range held {
			if _, given := wanted[key]; !given && !blank(value) && !slices.Contains(defaultedFields, key) {
				return false
			}
		}
		for key, value := range wanted {
			if !sameJSON(held[key], value) {
				return false
			}
		}
		return true
	case []any:
		held, _ := has.([]any)
		return slices.EqualFunc(held, wanted, sameJSON)
	}
	return has == want || blank(has) && blank(want)
}

func blank(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
}
