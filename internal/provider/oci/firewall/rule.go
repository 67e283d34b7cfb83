package firewall

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/mark"
)

// Port is a port in one IP family.
type Port struct {
	Protocol corev1.Protocol
	Number   int
	IPv6     bool
}

func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Protocol, p.Number) }

func (p Port) from(peer string) rule { return rule{peer: peer, protocol: p.Protocol, port: p.Number} }

func (p Port) egressTo(peer string) rule {
	return rule{egress: true, peer: peer, protocol: p.Protocol, port: p.Number}
}

// rule is the only kind of rule that Hawser writes: stateful, with one peer, one protocol and one port.
type rule struct {
	egress bool
	// peer is a CIDR range, an NSG's OCID or ownGroupPeer.
	peer     string
	protocol corev1.Protocol
	port     int
	// restricted marks a list's rule that enforces source ranges, so that no other Service opens its port wider.
	restricted bool
}

const (
	// ownGroupPeer stands for the Service's own NSG, which may not exist yet.
	ownGroupPeer = "the load balancer's group"
	// groupMark begins the description of an NSG's rule. Oracle's controller uses the same, so it can clean up after a rollback.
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

func (r rule) toAPI(description string) api.Rule {
	w := api.Rule{Protocol: protocolNumbers[r.protocol], Description: description}
	kind := "CIDR_BLOCK"
	if isGroup(r.peer) {
		kind = "NETWORK_SECURITY_GROUP"
	}
	if r.egress {
		w.Destination, w.DestinationType = r.peer, kind
	} else {
		w.Source, w.SourceType = r.peer, kind
	}
	options := &api.PortOptions{Destination: &api.PortRange{Min: r.port, Max: r.port}}
	if r.protocol == corev1.ProtocolUDP {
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

func optionsOf(w api.Rule) api.PortOptions { return *cmp.Or(w.TCP, w.UDP, &api.PortOptions{}) }

func splitByDirection(rules []api.Rule) (ingress, egress []api.Rule) {
	for _, w := range rules {
		if w.Destination == "" {
			ingress = append(ingress, w)
		} else {
			egress = append(egress, w)
		}
	}
	return ingress, egress
}

// ruleOf converts a rule from the API. One of a kind that Hawser does not write gets port 0, so it matches no wanted rule.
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

func convertRules(fromAPI []api.Rule) (rules []rule) {
	for _, w := range fromAPI {
		rules = append(rules, ruleOf(w))
	}
	return rules
}

// ownerOf is empty for an unmarked rule.
func ownerOf(w api.Rule) cloud.Owner {
	if uid, ok := strings.CutPrefix(w.Description, groupMark); ok {
		return cloud.Owner{UID: uid}
	}
	owner, _ := mark.Parse(w.Description)
	return owner
}

// belongsTo checks for the UID first, to avoid parsing the marks of all other Services in a shared list.
func belongsTo(w api.Rule, uid string) bool {
	return strings.Contains(w.Description, uid) && ownerOf(w).UID == uid
}

// reaches reports whether w applies to the protocol and the port, for any peer.
func reaches(w api.Rule, to Port) bool {
	span := optionsOf(w).Destination
	return (span == nil || span.Min <= to.Number && to.Number <= span.Max) && (w.Protocol == "all" || w.Protocol == protocolNumbers[to.Protocol])
}

// admits reports whether w is an ingress rule for the port, in its IP family.
func admits(w api.Rule, to Port) bool {
	if w.Source == "" || !reaches(w, to) {
		return false
	}
	prefix, err := netip.ParsePrefix(w.Source)
	return err != nil || prefix.Addr().Is6() == to.IPv6
}

// covers reports whether w allows all that r does.
func covers(w api.Rule, r rule) bool {
	return (w.Destination != "") == r.egress && reaches(w, Port{Protocol: r.protocol, Number: r.port}) &&
		!w.Stateless && optionsOf(w).Source == nil && within(r.peer, peerOf(w))
}

func textsOf[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
