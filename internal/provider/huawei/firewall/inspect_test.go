package firewall

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"hawser.io/hawser/internal/provider/huawei/api"
)

func TestADisabledRuleIsToBeEnabledAndNotAddedAgain(t *testing.T) {
	rule := api.RankedRule{ID: "r1", Priority: 3, Enabled: new(false)}
	rule.GroupID, rule.Direction, rule.EtherType, rule.Action = "g1", ingress, ipv4, "allow"
	var why obstacles
	need := flow{TCP, 30080, netip.MustParsePrefix("10.0.1.0/24")}
	why.add(&filter{names: []string{`"nodes"`}, rules: []api.RankedRule{rule}}, need, map[string]api.RankedGroup{"g1": {Name: "nodes"}})
	assert.Equal(t, `enable rule r1 (priority 3) of group "nodes"`, why.remedy(", or let Hawser"))
}

func TestAPathIsBlockedOnlyIfNothingOfItCanPass(t *testing.T) {
	type fields = api.SecurityRuleFields
	in := func(priority int, f fields) api.RankedRule {
		f.Direction, f.EtherType = ingress, ipv4
		return api.RankedRule{SecurityRuleFields: f, Priority: priority}
	}
	all := in(100, fields{Action: "allow"})
	for name, c := range map[string]struct {
		rules []api.RankedRule
		want  bool
	}{
		"no rule":              {nil, false},
		"everything":           {[]api.RankedRule{all}, true},
		"only egress":          {[]api.RankedRule{{SecurityRuleFields: fields{Direction: "egress", EtherType: ipv4}}}, false},
		"only IPv6":            {[]api.RankedRule{{SecurityRuleFields: fields{Direction: ingress, EtherType: ipv6}}}, false},
		"only the group":       {[]api.RankedRule{in(1, fields{RemoteGroupID: "g"})}, false},
		"an address group":     {[]api.RankedRule{in(1, fields{RemoteAddressGroupID: "g"})}, true},
		"a range in a list":    {[]api.RankedRule{in(1, fields{Protocol: "TCP", Ports: "22, 30000-32767"})}, true},
		"other ports":          {[]api.RankedRule{in(1, fields{Protocol: "tcp", Ports: "22,80-443"})}, false},
		"another protocol":     {[]api.RankedRule{in(1, fields{Protocol: "udp"})}, false},
		"a protocol by number": {[]api.RankedRule{in(1, fields{Protocol: "6"})}, true},
		"another source":       {[]api.RankedRule{in(1, fields{RemotePrefix: "10.0.2.0/24"})}, false},
		"one address of it":    {[]api.RankedRule{in(1, fields{RemotePrefix: "10.0.1.7"})}, true},
		"an equal denial":      {[]api.RankedRule{all, in(100, fields{Action: "deny"})}, false},
		"a later denial":       {[]api.RankedRule{in(100, fields{Action: "deny"}), in(1, fields{Action: "allow"})}, true},
		"a partial denial":     {[]api.RankedRule{all, in(1, fields{Action: "deny", RemotePrefix: "10.0.1.0/25"})}, true},
	} {
		sortRules(c.rules)
		assert.Equal(t, c.want, !accessOf(c.rules, flow{TCP, 30080, netip.MustParsePrefix("10.0.1.0/24")}).blocked(), name)
	}
}
