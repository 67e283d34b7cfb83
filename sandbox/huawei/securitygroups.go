package huawei

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"hawser.io/hawser/sandbox/datapath"
)

const (
	ingress = "ingress"
	egress  = "egress"
)

var (
	etherTypes      = []string{"IPv4", "IPv6"}
	protocolNumbers = map[string]string{"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
)

// AddSecurityGroup adds a group as the cloud makes it: it admits only traffic from its own members.
func (c *Cloud) AddSecurityGroup(name string) (SecurityGroup, error) {
	return change(c, func() (SecurityGroup, error) {
		if err := checkPlainName("name", name); err != nil {
			return SecurityGroup{}, err
		}
		return c.describeGroup(c.storeGroup(SecurityGroup{Meta: c.newMeta(false), Name: name})), nil
	})
}

func (c *Cloud) addDefaultGroup() string {
	group := c.storeGroup(SecurityGroup{Meta: c.newMeta(false), Name: "default"})
	if !c.opts.OpenDefaultGroup {
		return group.ID
	}
	for _, etherType := range etherTypes {
		c.addDefaultRule(RuleSettings{SecurityGroupID: group.ID, Direction: ingress, EtherType: etherType})
	}
	return group.ID
}

func (c *Cloud) storeGroup(group SecurityGroup) SecurityGroup {
	c.db.groups.put(group)
	for _, etherType := range etherTypes {
		c.addDefaultRule(RuleSettings{SecurityGroupID: group.ID, Direction: egress, EtherType: etherType})
		c.addDefaultRule(RuleSettings{SecurityGroupID: group.ID, Direction: ingress, EtherType: etherType, RemoteGroupID: group.ID})
	}
	return group
}

func (c *Cloud) addDefaultRule(settings RuleSettings) {
	settings.Action, settings.Priority = "allow", 100
	c.db.rules.put(SecurityGroupRule{c.newMeta(false), settings})
}

func (c *Cloud) describeGroup(group SecurityGroup) SecurityGroup {
	group.Rules = c.db.rules.where(func(rule *SecurityGroupRule) bool { return rule.SecurityGroupID == group.ID })
	return group
}

func missingGroupCode(r *request) string {
	if r.v3() {
		return "VPC.9904"
	}
	return "VPC.0603"
}

func (c *Cloud) needGroup(r *request, id string) (SecurityGroup, error) {
	return c.db.groups.need(id, missingGroupCode(r), "Security group")
}

func (c *Cloud) checkGroups(ids []string) error {
	for _, id := range ids {
		if _, err := c.db.groups.need(id, "VPC.0603", "Security group"); err != nil {
			return err
		}
	}
	return nil
}

func publishSecurityGroups(under func(service, prefix string) api, _ traits) {
	for prefix, created := range map[string]int{"/v3/{p}/vpc": http.StatusCreated, "/v1/{p}": http.StatusOK} {
		a := under(serviceVPC, prefix)
		a.collection("/security-groups", "SecurityGroup", created,
			(*Cloud).createGroup, (*Cloud).listGroups, (*Cloud).showGroup, nil, (*Cloud).deleteGroup)
		a.collection("/security-group-rules", "SecurityGroupRule", created,
			(*Cloud).createRule, (*Cloud).listRules, (*Cloud).showRule, nil, (*Cloud).deleteRule)
	}
}

type groupView struct {
	SecurityGroup
	stamps
	RuleViews []ruleView `json:"security_group_rules,omitempty"`
}

func (c *Cloud) groupView(r *request, group SecurityGroup) groupView {
	view := groupView{SecurityGroup: group, stamps: c.stamps(r, group.Meta)}
	// The entries of a v3 list have no rules.
	if !r.v3() || r.route.operation != "ListSecurityGroups" {
		view.RuleViews = mapped(c.describeGroup(group).Rules, func(rule SecurityGroupRule) ruleView { return c.ruleView(r, rule) })
	}
	return view
}

func groupQuotaCode(r *request) string {
	if r.v3() {
		return "VPC.9905"
	}
	return "VPC.0604"
}

func (c *Cloud) createGroup(r *request) (reply, error) {
	var body struct {
		Name                string `json:"name"`
		Description         string `json:"description"`
		VPCID               string `json:"vpc_id"`
		EnterpriseProjectID string `json:"enterprise_project_id"`
	}
	sent, err := r.unwrap("security_group", &body, "name", "vpc_id", "enterprise_project_id")
	project, projectErr := c.enterpriseProject(sent, body.EnterpriseProjectID)
	if err = cmp.Or(err, projectErr, checkPlainName("name", body.Name), checkPlainDescription(body.Description),
		checkQuota(groupQuotaCode(r), "security_group", c.quotas.SecurityGroups, c.db.groups.size()+1),
	); err != nil {
		return nil, err
	}
	group := c.storeGroup(SecurityGroup{Meta: c.newMeta(r.signed), Name: body.Name, Description: body.Description, EnterpriseProjectID: project})
	return reply{"security_group": c.groupView(r, group)}, nil
}

func (c *Cloud) listGroups(r *request) (reply, error) {
	return list(c, r, listing[SecurityGroup]{key: "security_groups", fields: "id name description vpc_id"}, c.db.groups.inIDOrder(), c.groupView)
}

func (c *Cloud) showGroup(r *request) (reply, error) {
	group, err := c.needGroup(r, r.id())
	return reply{"security_group": c.groupView(r, group)}, err
}

func (c *Cloud) deleteGroup(r *request) (reply, error) {
	group, err := c.needGroup(r, r.id())
	if err != nil {
		return nil, err
	}
	if group.ID == c.group || c.db.ports.has(func(p *Port) bool { return slices.Contains(p.SecurityGroupIDs, group.ID) }) {
		return nil, conflict("VPC.9902", "Security group %s is in use.", group.ID)
	}
	c.db.rules.remove(idsOf(c.db.rules.where(func(rule *SecurityGroupRule) bool {
		return rule.SecurityGroupID == group.ID || rule.RemoteGroupID == group.ID
	}))...)
	c.db.groups.remove(group.ID)
	return nil, nil
}

// portBounds is how v1 writes the ports of a rule.
type portBounds struct {
	Min int `json:"port_range_min,omitempty"`
	Max int `json:"port_range_max,omitempty"`
}

type ruleView struct {
	SecurityGroupRule
	stamps
	portBounds
	Enabled bool `json:"enabled"`
}

func (c *Cloud) ruleView(r *request, rule SecurityGroupRule) ruleView {
	view := ruleView{SecurityGroupRule: rule, stamps: c.stamps(r, rule.Meta), Enabled: true}
	if spans, _ := parseSpans("multiport", rule.Ports, 1, 65535); !r.v3() && len(spans) > 0 {
		view.Ports, view.portBounds = "", portBounds{spans[0].Low, spans[0].High}
	}
	return view
}

// parseSpans reads a list such as 22,80-90.
func parseSpans(name, text string, low, high int) (datapath.Spans, error) {
	if text == "" {
		return nil, nil
	}
	var spans datapath.Spans
	for part := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		from, fromErr := strconv.Atoi(first)
		to, toErr := strconv.Atoi(last)
		if fromErr != nil || toErr != nil || from < low || to < from || to > high {
			return nil, invalid("Parameter %s is %q, but must list numbers or ranges from %d to %d.", name, text, low, high)
		}
		spans = append(spans, datapath.Span{Low: from, High: to})
	}
	return spans, nil
}

func (c *Cloud) createRule(r *request) (reply, error) {
	body := struct {
		RuleSettings
		portBounds
	}{RuleSettings: RuleSettings{EtherType: "IPv4", Action: "allow", Priority: 100}}
	sent, err := r.unwrap("security_group_rule", &body, "security_group_id", "description", "direction", "ethertype",
		"protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id")
	if err == nil && r.v3() {
		err = sent.forbid("belongs to v1: use multiport", "port_range_min", "port_range_max")
	}
	if body.portBounds != (portBounds{}) {
		body.Ports = strings.TrimSuffix(fmt.Sprintf("%d-%d", body.Min, body.Max), fmt.Sprintf("-%d", body.Min))
	}
	rule := SecurityGroupRule{c.newMeta(r.signed), body.RuleSettings}
	rule.Protocol = cmp.Or(protocolNumbers[rule.Protocol], strings.ToLower(rule.Protocol))
	group, missing := c.needGroup(r, rule.SecurityGroupID)
	if err = cmp.Or(err, sent.require("security_group_id"), sent.nonEmpty("remote_ip_prefix", "remote_group_id"), missing, c.checkRule(rule)); err != nil {
		return nil, err
	}
	siblings := c.describeGroup(group).Rules
	if i := slices.IndexFunc(siblings, func(other SecurityGroupRule) bool { return other.duplicateKey() == rule.duplicateKey() }); i >= 0 {
		return nil, conflict("VPC.9902", "Security group rule already exists. Rule id is %s.", siblings[i].ID)
	}
	if err := checkQuota(groupQuotaCode(r), "security_group_rule", c.quotas.RulesPerGroup, len(siblings)+1); err != nil {
		return nil, err
	}
	c.db.rules.put(rule)
	return reply{"security_group_rule": c.ruleView(r, rule)}, nil
}

// duplicateKey is the rule without the fields that the cloud ignores when it looks for duplicates.
func (s RuleSettings) duplicateKey() RuleSettings {
	prefix, _ := parseRange(s.RemotePrefix)
	if s.Description, s.Priority, s.RemotePrefix = "", 0, ""; prefix.Bits() > 0 {
		s.RemotePrefix = prefix.String()
	}
	return s
}

func (c *Cloud) checkRule(rule SecurityGroupRule) error {
	_, portsErr := parseSpans("multiport", rule.Ports, 1, 65535)
	var remoteErr error
	if rule.RemotePrefix != "" {
		prefix, err := parseRange(rule.RemotePrefix)
		remoteErr = cmp.Or(err,
			check(prefix.Addr().Is6() == (rule.EtherType == "IPv6"), "Parameter remote_ip_prefix %s does not fit ethertype %s.", prefix, rule.EtherType),
			check(rule.RemoteGroupID == "", "Only one of remote_ip_prefix and remote_group_id may be given."))
	} else if rule.RemoteGroupID != "" {
		remoteErr = c.checkGroups(one(rule.RemoteGroupID))
	}
	return cmp.Or(
		oneOf("direction", rule.Direction, ingress, egress), oneOf("ethertype", rule.EtherType, etherTypes...),
		oneOf("protocol", rule.Protocol, "", "tcp", "udp", "icmp", "icmpv6"), oneOf("action", rule.Action, "allow", "deny"),
		inRange("priority", rule.Priority, 1, 100), checkPlainDescription(rule.Description), portsErr, remoteErr,
		check(rule.Ports == "" || rule.Protocol == "tcp" || rule.Protocol == "udp", "Ports go only with protocol tcp or udp."),
	)
}

func (c *Cloud) listRules(r *request) (reply, error) {
	return list(c, r, listing[SecurityGroupRule]{
		key:    "security_group_rules",
		fields: "id security_group_id protocol description remote_group_id direction action remote_ip_prefix priority ethertype",
	}, c.db.rules.inIDOrder(), c.ruleView)
}

func (c *Cloud) showRule(r *request) (reply, error) {
	rule, err := c.db.rules.need(r.id(), missingGroupCode(r), "Security group rule")
	return reply{"security_group_rule": c.ruleView(r, rule)}, err
}

func (c *Cloud) deleteRule(r *request) (reply, error) {
	_, err := c.showRule(r)
	c.db.rules.remove(r.id())
	return nil, err
}
