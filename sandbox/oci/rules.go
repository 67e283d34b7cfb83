package oci

import (
	"cmp"
	"net/netip"
	"strconv"
	"time"
)

// The directions of a security rule.
const (
	Ingress = "INGRESS"
	Egress  = "EGRESS"
)

// The kinds of a rule's source or destination.
const (
	CIDRBlock    = "CIDR_BLOCK"
	ServiceBlock = "SERVICE_CIDR_BLOCK"
	OtherGroup   = "NETWORK_SECURITY_GROUP"
)

// SecurityRule is a rule of a security list or NSG. Only those of an NSG have an id and a time.
type SecurityRule struct {
	ID        string    `nsg:"id"`
	Direction string    `nsg:"direction,need,INGRESS|EGRESS"`
	Created   time.Time `nsg:"timeCreated,ro"`
	// Valid is false once the NSG that the rule names has been deleted.
	Valid bool `nsg:"isValid,ro"`
	// Protocol is "all" or a number: 6 for TCP, 17 for UDP.
	Protocol        string       `api:"protocol,need"`
	Source          string       `api:"source,omit"`
	SourceType      string       `api:"sourceType,omit"`
	Destination     string       `api:"destination,omit"`
	DestinationType string       `api:"destinationType,omit"`
	Stateless       bool         `api:"isStateless"`
	TCP             *PortOptions `api:"tcpOptions,omit"`
	UDP             *PortOptions `api:"udpOptions,omit"`
	ICMP            *ICMPOptions `api:"icmpOptions,omit"`
	Description     string       `api:"description,omit,1..255"`
	// ByAPI is true if a signed call added the rule.
	ByAPI bool
}

// PortOptions narrow a rule. A missing range means all ports.
type PortOptions struct {
	Destination *PortRange `api:"destinationPortRange,omit"`
	Source      *PortRange `api:"sourcePortRange,omit"`
}

// PortRange includes both ends.
type PortRange struct {
	Min int `api:"min,need,1..65535"`
	Max int `api:"max,need,1..65535"`
}

// ICMPOptions narrow a rule to one type of message.
type ICMPOptions struct {
	Type int  `api:"type,need,0..255"`
	Code *int `api:"code,omit,0..255"`
}

func (r SecurityRule) key() string { return r.ID }

// Peer is the source of an ingress rule, or the destination of an egress rule.
func (r SecurityRule) Peer() string { return cmp.Or(r.Source, r.Destination) }

func (r SecurityRule) peerType() string { return cmp.Or(r.SourceType, r.DestinationType) }

// Ports returns the destination ports, or nil if the rule is for all.
func (r SecurityRule) Ports() *PortRange { return r.options().Destination }

func (r SecurityRule) options() PortOptions { return *cmp.Or(r.TCP, r.UDP, &PortOptions{}) }

func allowAll(direction string) []SecurityRule {
	return mapped([]string{"0.0.0.0/0", "::/0"}, func(everyone string) SecurityRule {
		if direction == Ingress {
			return SecurityRule{Direction: direction, Protocol: "all", Source: everyone}
		}
		return SecurityRule{Direction: direction, Protocol: "all", Destination: everyone}
	})
}

// completeRule checks a rule that has its direction, and fills in the type of its peer.
func (c *Cloud) completeRule(r *SecurityRule, peerTypes ...string) error {
	peer, peerType, surplus := r.Source, &r.SourceType, r.Destination
	if r.Direction == Egress {
		peer, peerType, surplus = r.Destination, &r.DestinationType, r.Source
	}
	*peerType = cmp.Or(*peerType, CIDRBlock)
	number, numberErr := strconv.Atoi(r.Protocol)
	ordered := func(ports *PortRange) bool { return ports == nil || ports.Min <= ports.Max }
	if err := cmp.Or(
		check(peer != "" && surplus == "", "An ingress rule has a source, and an egress rule a destination."),
		oneOf("The type of a source or destination", *peerType, peerTypes...),
		check(r.Protocol == "all" || numberErr == nil && number >= 0 && number <= 255, "protocol is %q and must be all or a number.", r.Protocol),
		check(r.TCP == nil || r.Protocol == "6", "tcpOptions need protocol 6."),
		check(r.UDP == nil || r.Protocol == "17", "udpOptions need protocol 17."),
		check(r.ICMP == nil || r.Protocol == "1" || r.Protocol == "58", "icmpOptions need protocol 1 or 58."),
		check(ordered(r.options().Destination) && ordered(r.options().Source), "A port range ends before it starts."),
	); err != nil {
		return err
	}
	switch *peerType {
	case CIDRBlock:
		prefix, err := netip.ParsePrefix(peer)
		return check(err == nil && prefix == prefix.Masked(), "%q is not a valid CIDR block.", peer)
	case OtherGroup:
		_, err := c.groups.related(peer)
		return err
	}
	return nil
}
