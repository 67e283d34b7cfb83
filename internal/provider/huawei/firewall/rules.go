package firewall

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// The cloud refuses duplicate rules and updates none, so a rule cannot list the Services that need it.
// A rule for a node port has one such Service and carries its mark. Any other rule carries the cluster's
// mark, and each Service that needs it keeps a claim beside it: a rule that admits nobody, whose
// description is the Service's mark and the name of the shared rule.
//
// An automatic rule has a note after its mark. A shared one gets no claims, since they would fill the group.
// It is deleted once every Service has been planned and none needs it.
//
// These texts are stored on users' resources. Every later release must read them.
const (
	clusterMarkFormat = "hawser/v1 cluster=%s shared"
	claimInfix        = " needs="
	automaticNote     = " automatic"
)

const (
	ingress = "ingress"
	ipv4    = "IPv4"
	ipv6    = "IPv6"
	icmpv6  = "icmpv6"
)

// claimSources is reserved for documentation (RFC 3849), so no packet comes from it.
var claimSources = netip.MustParsePrefix("2001:db8::/32")

func clusterMark(cluster string) string { return fmt.Sprintf(clusterMarkFormat, cluster) }

// hasClusterMark ignores text around the mark.
func hasClusterMark(description, cluster string) bool {
	return strings.Contains(" "+strings.Join(strings.Fields(description), " ")+" ", " "+clusterMark(cluster)+" ")
}

// hasLaterMark reports a mark written by a later release, which makes the group or rule someone else's.
func hasLaterMark(description, cluster string) bool {
	owner, _ := cloud.OwnerOf(strings.Replace(strings.Join(strings.Fields(description), " "), clusterMark(cluster), "", 1))
	return owner.Unknown()
}

// Kubernetes' default node port range.
const firstNodePort, lastNodePort = 30000, 32767

// allNodePorts, as a flow's port, means that whole range.
const allNodePorts = -1

// flow is the traffic that one rule admits.
type flow struct {
	protocol Protocol
	port     int
	from     netip.Prefix
}

// String is the flow's name in claims and steps.
func (o flow) String() string {
	if o.protocol == ICMP {
		return fmt.Sprintf("%s@%s", o.protocol, o.from)
	}
	return fmt.Sprintf("%s:%s@%s", o.protocol, o.ports(), o.from)
}

func (o flow) ports() string {
	if o.port == allNodePorts {
		return fmt.Sprintf("%d-%d", firstNodePort, lastNodePort)
	}
	return strconv.Itoa(o.port)
}

func (o flow) widened() flow {
	if firstNodePort <= o.port && o.port <= lastNodePort {
		o.port = allNodePorts
	}
	return o
}

func (o flow) covers(need flow) bool { return o == need || o == need.widened() }

func (o flow) rule(description string) api.SecurityRuleFields {
	f := api.SecurityRuleFields{Description: description, Direction: ingress, EtherType: ipv4, Protocol: string(o.protocol), RemotePrefix: o.from.String()}
	if o.from.Addr().Is6() {
		f.EtherType = ipv6
		if o.protocol == ICMP {
			f.Protocol = icmpv6
		}
	}
	if o.protocol != ICMP {
		f.Ports = o.ports()
	}
	return f
}

// claim returns a Service's claim on the flow. Its source is a hash of both, since the cloud refuses duplicate rules.
func (o flow) claim(owner cloud.Owner) api.SecurityRuleFields {
	const discardPort, longest = 9, 255
	sum, source := sha256.Sum256([]byte(owner.UID+" "+o.String())), claimSources.Addr().As16()
	copy(source[claimSources.Bits()/8:], sum[:])
	suffix := claimInfix + o.String()
	if len(owner.Mark()+suffix) > longest {
		// Only the UID identifies the owner, so shorten the names.
		const kept = 30
		owner.Namespace, owner.Name = fmt.Sprintf("%.*s", kept, owner.Namespace), fmt.Sprintf("%.*s", kept, owner.Name)
	}
	return flow{TCP, discardPort, netip.PrefixFrom(netip.AddrFrom16(source), 128)}.rule(owner.Mark() + suffix)
}

// flowOf returns the zero value for a rule of a kind that Hawser does not make.
func flowOf(r api.SecurityRuleFields) flow {
	o := flow{Protocol(strings.ToLower(r.Protocol)), allNodePorts, remoteOf(r)}
	if o.protocol == icmpv6 {
		o.protocol = ICMP
	}
	var err error
	if r.Ports != o.ports() {
		o.port, err = strconv.Atoi(cmp.Or(r.Ports, "0"))
	}
	if err != nil || !o.from.IsValid() || r.Direction != ingress || r.Action == "deny" || r.RemoteGroupID+r.RemoteAddressGroupID != "" {
		return flow{}
	}
	return o
}

// rule is a rule in the cloud, with its description parsed.
type rule struct {
	api.SecurityRule
	flow flow
	// uid is the Service in the mark. claimOn names the flow, if the rule is a claim.
	uid, claimOn      string
	shared, automatic bool
	later             bool
}

func readRules(group api.SecurityGroup, cluster string) []rule {
	rules := make([]rule, len(group.Rules))
	for i, raw := range group.Rules {
		rules[i] = readRule(raw, cluster)
	}
	return rules
}

func readRule(raw api.SecurityRule, cluster string) rule {
	r := rule{SecurityRule: raw, flow: flowOf(raw.SecurityRuleFields), later: hasLaterMark(raw.Description, cluster)}
	if r.later {
		return r
	}
	r.shared = hasClusterMark(raw.Description, cluster)
	if owner, ok := cloud.ParseMark(raw.Description); ok {
		r.uid = owner.UID
		_, r.claimOn, _ = strings.Cut(raw.Description, claimInfix)
		r.claimOn, _, _ = strings.Cut(r.claimOn, " ")
	}
	r.automatic = !r.unmarked() && strings.Contains(raw.Description+" ", automaticNote+" ")
	return r
}

func (r rule) unmarked() bool { return !r.shared && r.uid == "" }

// looksDefault matches the rules that the cloud creates with a group: all egress, and all ingress from the group.
func (r rule) looksDefault() bool {
	if !r.unmarked() || r.later || r.Protocol != "" && r.Protocol != "any" {
		return false
	}
	return r.Direction != ingress || r.RemoteGroupID == r.GroupID
}

func (r rule) String() string {
	if r.claimOn != "" {
		return "claim on " + r.claimOn
	}
	return r.flow.String()
}
