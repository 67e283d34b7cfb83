package firewall

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
)

// Port is a destination of traffic in one address family.
type Port struct {
	Protocol corev1.Protocol
	Number   int
	IPv6     bool
}

func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Protocol, p.Number) }

// rule is the only shape that Hawser writes: stateful, with one peer, one protocol and one port.
type rule struct {
	egress bool
	// peer is a CIDR range, an NSG's OCID or frontGroup.
	peer     string
	protocol corev1.Protocol
	port     int
	// restricted marks a list's rule that enforces source ranges, so that no other Service opens its port wider.
	restricted bool
}

const (
	// frontGroup stands for the Service's own NSG, which may not exist when its rules are planned.
	frontGroup = "the load balancer's group"
	// groupMark begins the description of an NSG's rule. It is Oracle's, whose controller cleans up by it after a rollback.
	groupMark      = "service-uid-"
	restrictedNote = " restricted"
)

var protocolNumbers = map[corev1.Protocol]string{corev1.ProtocolTCP: "6", corev1.ProtocolUDP: "17"}

func (r rule) String() string {
	way := "from"
	if r.egress {
		way = "to"
	}
	return fmt.Sprintf("%s %d %s %s", r.protocol, r.port, way, r.peer)
}

// to is the port that the rule is for, in the family of its peer.
func (r rule) to() Port { return Port{r.protocol, r.port, strings.Contains(r.peer, ":")} }

func (r rule) wire(description string) api.Rule {
	w, kind := api.Rule{Protocol: protocolNumbers[r.protocol], Description: description}, "CIDR_BLOCK"
	if isGroup(r.peer) {
		kind = "NETWORK_SECURITY_GROUP"
	}
	if r.egress {
		w.Destination, w.DestinationType = r.peer, kind
	} else {
		w.Source, w.SourceType = r.peer, kind
	}
	if options := (&api.PortOptions{Destination: &api.PortRange{Min: r.port, Max: r.port}}); r.protocol == corev1.ProtocolUDP {
		w.UDP = options
	} else {
		w.TCP = options
	}
	if r.restricted {
		w.Description += restrictedNote
	}
	return w
}

func isGroup(peer string) bool { return strings.HasPrefix(peer, "ocid1.") }

func isRestricted(w api.Rule) bool { return strings.HasSuffix(w.Description, restrictedNote) }

func peerOf(w api.Rule) string { return w.Source + w.Destination }

func optionsOf(w api.Rule) api.PortOptions {
	for _, options := range []*api.PortOptions{w.TCP, w.UDP} {
		if options != nil {
			return *options
		}
	}
	return api.PortOptions{}
}

// ruleOf reads a rule back. One that has been edited out of shape gets the port 0, which nobody wants.
func ruleOf(w api.Rule) rule {
	r := rule{egress: w.Destination != "", peer: peerOf(w), restricted: isRestricted(w)}
	if prefix, err := netip.ParsePrefix(r.peer); err == nil {
		r.peer = prefix.String()
	}
	for protocol, number := range protocolNumbers {
		if w.Protocol == number {
			r.protocol = protocol
		}
	}
	if o := optionsOf(w); !w.Stateless && o.Source == nil && o.Destination != nil && o.Destination.Min == o.Destination.Max {
		r.port = o.Destination.Min
	}
	return r
}

// ownerOf is empty for a rule that carries no Service's mark.
func ownerOf(w api.Rule) cloud.Owner {
	if uid, ok := strings.CutPrefix(w.Description, groupMark); ok {
		return cloud.Owner{UID: uid}
	}
	owner, _ := cloud.OwnerOf(w.Description)
	return owner
}

// belongsTo spares parsing the marks of other Services, which fill most of a shared list.
func belongsTo(w api.Rule, uid string) bool {
	return strings.Contains(w.Description, uid) && ownerOf(w).UID == uid
}

// reaches reports whether the rule lets anyone use the port.
func reaches(w api.Rule, protocol corev1.Protocol, port int) bool {
	to := optionsOf(w).Destination
	return (w.Protocol == "all" || w.Protocol == protocolNumbers[protocol]) && (to == nil || to.Min <= port && port <= to.Max)
}

// admits reports whether w lets anyone in to the port, in its family.
func admits(w api.Rule, to Port) bool {
	if w.Source == "" || !reaches(w, to.Protocol, to.Number) {
		return false
	}
	prefix, err := netip.ParsePrefix(w.Source)
	return err != nil || prefix.Addr().Is6() == to.IPv6
}

// covers reports whether w allows all that r does.
func covers(w api.Rule, r rule) bool {
	return (w.Destination != "") == r.egress && !w.Stateless && optionsOf(w).Source == nil && reaches(w, r.protocol, r.port) && within(r.peer, peerOf(w))
}

// within reports whether one peer is part of another.
func within(inner, outer string) bool {
	in, errIn := netip.ParsePrefix(inner)
	out, errOut := netip.ParsePrefix(outer)
	if errIn != nil || errOut != nil {
		return inner == outer
	}
	return out.Bits() <= in.Bits() && out.Contains(in.Addr())
}

// withinRanges reports whether the ranges together hold all of a peer.
func withinRanges(peer string, ranges []netip.Prefix) bool {
	prefix, err := netip.ParsePrefix(peer)
	return err == nil && tiledBy(prefix.Masked(), ranges)
}

func tiledBy(prefix netip.Prefix, ranges []netip.Prefix) bool {
	var inside []netip.Prefix
	for _, r := range ranges {
		if !r.Overlaps(prefix) {
			continue
		}
		if r.Bits() <= prefix.Bits() {
			return true
		}
		inside = append(inside, r)
	}
	if len(inside) < 2 {
		return false
	}
	bytes, bit := prefix.Addr().AsSlice(), prefix.Bits()
	bytes[bit/8] |= 0x80 >> (bit % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return tiledBy(netip.PrefixFrom(prefix.Addr(), bit+1), inside) && tiledBy(netip.PrefixFrom(upper, bit+1), inside)
}

func overlaps(peer string, other netip.Prefix) bool {
	prefix, err := netip.ParsePrefix(peer)
	return err == nil && prefix.Overlaps(other)
}

func everyone(ipv6 bool) netip.Prefix {
	if ipv6 {
		return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
}

func textsOf[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}

// edit is the difference between a Service's rules in one list or group and those that it should have there.
type edit struct {
	add    []rule
	remove []api.Rule
	// stay holds all other rules, whoever's they are.
	stay []api.Rule
}

// editOf also removes the second of two equal rules, which a repeated call leaves in an NSG.
func editOf(have []api.Rule, uid string, want []rule) (e edit) {
	kept := map[rule]bool{}
	for _, w := range have {
		if !belongsTo(w, uid) {
			e.stay = append(e.stay, w)
			continue
		}
		if r := ruleOf(w); !kept[r] && slices.Contains(want, r) {
			kept[r] = true
			e.stay = append(e.stay, w)
		} else {
			e.remove = append(e.remove, w)
		}
	}
	for _, r := range want {
		if !kept[r] {
			e.add, kept[r] = append(e.add, r), true
		}
	}
	return e
}

func (e edit) empty() bool { return len(e.add)+len(e.remove) == 0 }

func (e edit) changes() (changes []cloud.Change) {
	if len(e.add) > 0 {
		changes = append(changes, cloud.Change{Field: "allow", To: cloud.Summarize(textsOf(e.add))})
	}
	if removed := make([]rule, len(e.remove)); len(removed) > 0 {
		for i, w := range e.remove {
			removed[i] = ruleOf(w)
		}
		changes = append(changes, cloud.Change{Field: "no longer allow", To: cloud.Summarize(textsOf(removed))})
	}
	return changes
}
