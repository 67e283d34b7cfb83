package firewall

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"hawser.io/hawser/internal/provider/huawei/api"
)

// access is how the groups of an interface treat a flow.
type access int

const (
	accessUnknown access = iota
	accessOpen
	// accessPartial means that only some source addresses may pass.
	accessPartial
	// accessUnhealthy is accessPartial for traffic from the load balancer, while no member passes its health check.
	accessUnhealthy
	// accessMissing means that no rule matches, and accessDenied that a deny rule does.
	accessMissing
	accessDenied
)

func (a access) blocked() bool { return a == accessMissing || a == accessDenied }

// sortRules sorts by precedence: the lowest priority first, and deny before allow.
func sortRules(rules []api.RankedRule) {
	slices.SortFunc(rules, func(a, b api.RankedRule) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), strings.Compare(b.Action, a.Action))
	})
}

// accessOf evaluates sorted rules as the cloud does.
func accessOf(rules []api.RankedRule, need flow) access {
	result, _ := evaluate(rules, need)
	return result
}

// evaluate also returns the deny rules that reject some of the flow's sources. With accessDenied, the last rejects all.
func evaluate(rules []api.RankedRule, need flow) (result access, denials []api.RankedRule) {
	result = accessMissing
	for _, r := range rules {
		if r.Disabled() || !matches(r, need) {
			continue
		}
		deny := r.Action == "deny"
		if deny {
			denials = append(denials, r)
		}
		// An address group might hold anything.
		switch whole := r.RemoteAddressGroupID == "" && remoteOf(r.SecurityRuleFields).Bits() <= need.from.Bits(); {
		case !deny && whole:
			return accessOpen, denials
		case !deny:
			result = accessPartial
		case whole && result == accessMissing:
			return accessDenied, denials
		case whole:
			return result, denials
		}
	}
	return result, denials
}

// matches reports whether a rule applies to some sources of the flow. A load balancer is in no security group.
func matches(r api.RankedRule, need flow) bool {
	return r.Direction == ingress && r.RemoteGroupID == "" && remoteOf(r.SecurityRuleFields).Overlaps(need.from) && carries(r.SecurityRuleFields, need)
}

var anywhere = map[string]string{ipv4: "0.0.0.0/0", ipv6: "::/0"}

// remoteOf returns the rule's source range, which is invalid if malformed.
func remoteOf(r api.SecurityRuleFields) netip.Prefix {
	remote := cmp.Or(r.RemotePrefix, anywhere[r.EtherType])
	prefix, err := netip.ParsePrefix(remote)
	if err != nil {
		addr, _ := netip.ParseAddr(remote)
		prefix = netip.PrefixFrom(addr, addr.BitLen())
	}
	return prefix.Masked()
}

var spellings = map[Protocol][]string{TCP: {"tcp", "6"}, UDP: {"udp", "17"}, ICMP: {"icmp", icmpv6, "1", "58"}}

func carries(r api.SecurityRuleFields, need flow) bool {
	if protocol := strings.ToLower(r.Protocol); protocol != "" && protocol != "any" && !slices.Contains(spellings[need.protocol], protocol) {
		return false
	}
	if r.Ports == "" || need.protocol == ICMP {
		return true
	}
	for span := range strings.SplitSeq(r.Ports, ",") {
		first, last, _ := strings.Cut(span, "-")
		low, _ := strconv.Atoi(strings.TrimSpace(first))
		high, _ := strconv.Atoi(strings.TrimSpace(cmp.Or(last, first)))
		if low <= need.port && need.port <= high {
			return true
		}
	}
	return false
}
