package lb

import (
	"fmt"
	"strings"

	"hawser.io/hawser/internal/provider/oci/firewall"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// OCI has no deny rules, so what stops traffic is a rule that is missing. These messages name the lists and groups that
// lack it, and advise only the settings that the Service does not have yet.

// missingRule is a rule between the balancer and a node. It may go into any of the lists and groups in places.
type missingRule struct{ rule, places string }

func (m missingRule) String() string { return m.rule + " in " + m.places }

func missingEgressTo(to firewall.Port, front firewall.Rules) missingRule {
	return missingRule{fmt.Sprintf("egress from the balancer to %s %d", to.Protocol, to.Number), front.Places()}
}

func missingIngressOn(to firewall.Port, node firewall.Rules) missingRule {
	return missingRule{fmt.Sprintf("ingress to the nodes on %s %d", to.Protocol, to.Number), node.Places()}
}

// describeMissing names each place once.
func describeMissing(missing []missingRule) string {
	var places, parts []string
	rules := map[string][]string{}
	for _, m := range missing {
		if rules[m.places] == nil {
			places = append(places, m.places)
		}
		rules[m.places] = append(rules[m.places], m.rule)
	}
	for _, place := range places {
		parts = append(parts, missingRule{strings.Join(rules[place], " and "), place}.String())
	}
	return strings.Join(parts, "; ")
}

func describeNoIngress(who string, to firewall.Port, front firewall.Rules) string {
	text := fmt.Sprintf("no rule in %s lets %s reach %s %d", front.Places(), who, to.Protocol, to.Number)
	if to.IPv6 {
		text += " over IPv6"
	}
	return text
}

// seeWhyNot ends the remedy for a rule that the Service's mode should have written.
const seeWhyNot = "see in kubectl describe service why Hawser has not, though that mode writes such rules"

// clientsRemedy is for a missing rule from clients to the balancer.
func (p *planner) clientsRemedy() string {
	access := p.spec.Access
	if access.AdmitsClients() {
		return fmt.Sprintf("the mode is %s; add an ingress rule there, or %s", access.Mode, seeWhyNot)
	}
	return fmt.Sprintf("the mode is %s; add an ingress rule there, or have Hawser write the rules by setting %s to SL-All", access.Mode, spec.ModeKey)
}

// nodesRemedy is for missing rules between the balancer and the nodes. byHand says what to add.
func (p *planner) nodesRemedy(byHand string) string {
	access, alternative := p.spec.Access, ""
	switch {
	case access.Mode == spec.ModeNSG && access.ReachesNodes():
		alternative = fmt.Sprintf("see that %s names a group that the nodes are in; it has %s", access.NodeGroups.Key, joined(access.NodeGroups.V))
	case access.Mode == spec.ModeNSG:
		alternative = "have Hawser write the rules by naming a group that the nodes are in, in " + access.NodeGroups.Key
	case access.ReachesNodes():
		alternative = seeWhyNot
	default:
		alternative = "have Hawser write the rules by setting " + spec.ModeKey + " to SL-All"
	}
	return fmt.Sprintf("the mode is %s; %s, or %s", access.Mode, byHand, alternative)
}
