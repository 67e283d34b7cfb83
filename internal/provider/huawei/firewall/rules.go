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
// A rule that Hawser added without being asked has a note after its mark. If it is shared it needs no claims,
// since they would fill the group: it goes once every Service was planned and none needs it.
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

// hasClusterMark allows for a note before or after the mark.
func hasClusterMark(description, cluster string) bool {
	return strings.Contains(" "+strings.Join(strings.Fields(description), " ")+" ", " "+clusterMark(cluster)+" ")
}

// hasLaterMark reports whether a later release of Hawser has marked a group or a rule, which makes it someone else's.
func hasLaterMark(description, cluster string) bool {
	owner, _ := cloud.OwnerOf(strings.Replace(strings.Join(strings.Fields(description), " "), clusterMark(cluster), "", 1))
	return owner.Unknown()
}

// Kubernetes gives out node ports from this range, unless the API server is told otherwise.
const firstNodePort, lastNodePort = 30000, 32767

// allNodePorts stands for that range as the port of an opening.
const allNodePorts = -1

// opening is what one rule admits.
type opening struct {
	protocol Protocol
	port     int
	from     netip.Prefix
}

// String is the opening's name in claims and steps.
func (o opening) String() string {
	if o.protocol == ICMP {
		return fmt.Sprintf("%s@%s", o.protocol, o.from)
	}
	return fmt.Sprintf("%s:%s@%s", o.protocol, o.ports(), o.from)
}

func (o opening) ports() string {
	if o.port == allNodePorts {
		return fmt.Sprintf("%d-%d", firstNodePort, lastNodePort)
	}
	return strconv.Itoa(o.port)
}

// widened returns the opening for all node ports that includes this one, or else this one.
func (o opening) widened() opening {
	if firstNodePort <= o.port && o.port <= lastNodePort {
		o.port = allNodePorts
	}
	return o
}

func (o opening) covers(need opening) bool { return o == need || o == need.widened() }

func (o opening) rule(description string) api.SecurityRuleFields {
	f := api.SecurityRuleFields{Description: description, Direction: ingress, EtherType: ipv4, Protocol: string(o.protocol), RemotePrefix: o.from.String()}
	if o.from.Addr().Is6() {
		if f.EtherType = ipv6; o.protocol == ICMP {
			f.Protocol = icmpv6
		}
	}
	if o.protocol != ICMP {
		f.Ports = o.ports()
	}
	return f
}

// claim has a source of its own for each Service and opening, so that it is no duplicate.
func (o opening) claim(owner cloud.Owner) api.SecurityRuleFields {
	const discardPort, longest = 9, 255
	sum, source := sha256.Sum256([]byte(owner.UID+" "+o.String())), claimSources.Addr().As16()
	copy(source[claimSources.Bits()/8:], sum[:])
	suffix := claimInfix + o.String()
	if len(owner.Mark()+suffix) > longest {
		// Only the UID counts, so the names can give way.
		const kept = 30
		owner.Namespace, owner.Name = fmt.Sprintf("%.*s", kept, owner.Namespace), fmt.Sprintf("%.*s", kept, owner.Name)
	}
	return opening{TCP, discardPort, netip.PrefixFrom(netip.AddrFrom16(source), 128)}.rule(owner.Mark() + suffix)
}

// openingOf reports false for a rule of a kind that Hawser does not make.
func openingOf(r api.SecurityRuleFields) (opening, bool) {
	o := opening{protocol: Protocol(strings.ToLower(r.Protocol))}
	if o.protocol == icmpv6 {
		o.protocol = ICMP
	}
	var err error
	o.from = remoteOf(r)
	o.port = allNodePorts
	if r.Ports != o.ports() {
		o.port, err = strconv.Atoi(cmp.Or(r.Ports, "0"))
	}
	return o, err == nil && o.from.IsValid() && r.Direction == ingress && r.Action != "deny" && r.RemoteGroupID+r.RemoteAddressGroupID == ""
}

// rule is a rule in the cloud, with what its description says.
type rule struct {
	api.SecurityRule
	// opening is the zero value for a rule of a kind that Hawser does not make.
	opening opening
	// holder is the UID in the mark, and needs the name of the opening that a claim is for.
	holder, needs     string
	shared, automatic bool
	// later is set for a rule with the mark of a later release.
	later bool
}

func readRules(group api.SecurityGroup, cluster string) []rule {
	rules := make([]rule, len(group.Rules))
	for i, raw := range group.Rules {
		rules[i] = readRule(raw, cluster)
	}
	return rules
}

func readRule(raw api.SecurityRule, cluster string) rule {
	r := rule{SecurityRule: raw, later: hasLaterMark(raw.Description, cluster)}
	if o, ok := openingOf(raw.SecurityRuleFields); ok {
		r.opening = o
	}
	if r.later {
		return r
	}
	r.shared = hasClusterMark(raw.Description, cluster)
	if owner, ok := cloud.ParseMark(raw.Description); ok {
		r.holder = owner.UID
		_, r.needs, _ = strings.Cut(raw.Description, claimInfix)
		r.needs, _, _ = strings.Cut(r.needs, " ")
	}
	r.automatic = r.marked() && strings.Contains(raw.Description+" ", automaticNote+" ")
	return r
}

func (r rule) marked() bool { return r.shared || r.holder != "" }

// stockShaped matches what the cloud puts in a group at creation: all egress, and all ingress from the group.
func (r rule) stockShaped() bool {
	if r.marked() || r.later || r.Protocol != "" && r.Protocol != "any" {
		return false
	}
	return r.Direction != ingress || r.RemoteGroupID == r.GroupID
}

func (r rule) String() string {
	if r.needs != "" {
		return "claim on " + r.needs
	}
	return r.opening.String()
}
