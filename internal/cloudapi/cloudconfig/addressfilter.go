package cloudconfig

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/setting"
)

// List is a key that holds several values.
type List struct {
	// Place names the key in messages.
	Place string
	Items []string
}

// SplitList splits at commas and spaces. It returns nil if there is no item.
func SplitList(text string) []string {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(items) == 0 {
		return nil
	}
	return items
}

// AddressFilter parses the keys that select InternalIPs. The caller validates the subnet ids.
func (n *Notes) AddressFilter(subnets, cidrs, families List) cloud.AddressFilter {
	filter := cloud.AddressFilter{Subnets: subnets.Items, CIDRs: n.cidrs(cidrs), Families: n.families(families)}
	for _, cidr := range filter.CIDRs {
		if !filter.AllowsFamilyOf(cidr.Addr()) {
			n.Refuse("%s holds %s, but %s leaves out its family: remove the range, or add the family", cidrs.Place, cidr, families.Place)
		}
	}
	var quoted []string
	for _, list := range []List{subnets, cidrs, families} {
		if len(list.Items) > 0 {
			quoted = append(quoted, list.Place+" = "+strings.Join(list.Items, ","))
		}
	}
	filter.Description = strings.Join(quoted, "; ")
	return filter
}

func (n *Notes) cidrs(list List) (cidrs []netip.Prefix) {
	for _, item := range list.Items {
		cidr, err := netip.ParsePrefix(item)
		if err != nil || cidr.Addr().Is4In6() {
			n.Invalid(list.Place, Quote(item), "CIDRs such as 10.0.1.0/24 or 2001:db8::/64, separated by commas")
			continue
		}
		cidrs = append(cidrs, cidr.Masked())
	}
	return cidrs
}

func (n *Notes) families(list List) (families []corev1.IPFamily) {
	known := []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	for _, item := range list.Items {
		i := slices.IndexFunc(known, func(family corev1.IPFamily) bool { return strings.EqualFold(string(family), item) })
		if i < 0 {
			n.Invalid(list.Place, Quote(item), "IPv4, IPv6, or both separated by a comma")
			continue
		}
		families = append(families, known[i])
	}
	return families
}

// FilterKeys names the keys of an address filter in one cloud's file.
type FilterKeys struct{ Subnets, CIDRs, Families string }

// All lists the keys.
func (k FilterKeys) All() []string { return []string{k.Subnets, k.CIDRs, k.Families} }

// Settings lists the filter's values under these keys of a section.
func (k FilterKeys) Settings(section string, filter cloud.AddressFilter) Settings {
	return Settings{
		{section + "." + k.Subnets, joined(filter.Subnets)},
		{section + "." + k.CIDRs, joined(filter.CIDRs)},
		{section + "." + k.Families, joined(filter.Families)},
	}
}

// Resembles returns the key that is nearest to name, and whether name looks like a typo of it.
// Such a typo must not be ignored, since Nodes would get the addresses that the filter was to leave out.
func (k FilterKeys) Resembles(name string) (nearest string, resembles bool) {
	const mostEdits = 3
	nearest, distance := setting.Nearest(name, k.All())
	return nearest, distance <= mostEdits
}

func joined[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}
