package firewall

import (
	"cmp"
	"fmt"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// obstacles collects why interfaces reject flows, so that a message can name the rules and give only remedies that would help.
type obstacles struct {
	// denials names the deny rules that block a flow. firstPriority is the lowest of their priorities.
	denials       []string
	firstPriority int
	// groups names the groups of the interfaces on which no rule admits a flow.
	groups []string
	// disabled names the rules that would admit a flow, but are switched off.
	disabled []string
}

// add takes an interface's filter that blocks the flow. groups holds the groups of its rules by id.
func (o *obstacles) add(f *filter, need flow, groups map[string]api.RankedGroup) {
	if a, denials := evaluate(f.rules, need); a == accessDenied {
		rule := denials[len(denials)-1]
		o.denials = append(o.denials, describeRule(rule, groups))
		o.firstPriority = min(cmp.Or(o.firstPriority, rule.Priority), rule.Priority)
		return
	}
	for _, rule := range f.rules {
		if rule.Disabled() && rule.Action != "deny" && matches(rule, need) {
			o.disabled = append(o.disabled, describeRule(rule, groups))
			return
		}
	}
	o.groups = append(o.groups, f.names...)
}

func describeRule(rule api.RankedRule, groups map[string]api.RankedGroup) string {
	return fmt.Sprintf("rule %s (priority %d) of group %q", rule.ID, rule.Priority, cmp.Or(groups[rule.GroupID].Name, rule.GroupID))
}

// cause continues a sentence that says what is blocked.
func (o *obstacles) cause() string {
	if len(o.denials) == 0 {
		return ""
	}
	return ", by the deny " + summarize(o.denials)
}

// remedy takes the way in which Hawser would add a missing rule itself, as a continuation of "admit that".
func (o *obstacles) remedy(alternative string) string {
	var remedies []string
	switch {
	case len(o.denials) == 0:
	case o.firstPriority > 1:
		remedies = append(remedies, fmt.Sprintf("delete or narrow what denies it, or admit that with a priority below %d", o.firstPriority))
	default:
		remedies = append(remedies, "delete or narrow what denies it, since no rule can come before one of priority 1")
	}
	if len(o.disabled) > 0 {
		remedies = append(remedies, "enable "+summarize(o.disabled))
	}
	if len(o.groups) > 0 {
		remedies = append(remedies, fmt.Sprintf("admit that in one of the members' groups (%s)%s", summarize(o.groups), alternative))
	}
	return strings.Join(remedies, "; and ")
}

// byHawser says what it takes for Hawser to add a missing rule, given what the Service and the ConfigMap set already.
func byHawser(s *spec.Spec) string {
	switch {
	case s.RulesDisabled:
		return ", or take disable-create-security-group out of the ConfigMap"
	case s.ManageSecurityGroup.V:
		return ", or see in kubectl describe service why Hawser has not, though it manages the rules"
	}
	return `, or annotate the Service with hawser.io/manage-security-group: "true"`
}
