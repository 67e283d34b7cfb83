package firewall

import (
	"net/netip"
	"slices"
)

var uniqueLocal = netip.MustParsePrefix("fc00::/7")

var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"), uniqueLocal,
}

// isPrivate is also true for an NSG or any other non-CIDR source.
func isPrivate(source string) bool {
	_, err := netip.ParsePrefix(source)
	return err != nil || withinRanges(source, privateRanges)
}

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
	return err == nil && coveredBy(prefix.Masked(), ranges)
}

func coveredBy(prefix netip.Prefix, ranges []netip.Prefix) bool {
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
	// Several smaller ranges may add up to the prefix, so check its two halves.
	bit := prefix.Bits()
	bytes := prefix.Addr().AsSlice()
	bytes[bit/8] |= 0x80 >> (bit % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return coveredBy(netip.PrefixFrom(prefix.Addr(), bit+1), inside) && coveredBy(netip.PrefixFrom(upper, bit+1), inside)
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

func ofFamily(ranges []netip.Prefix, ipv6 bool) []string {
	return textsOf(slices.DeleteFunc(slices.Clone(ranges), func(r netip.Prefix) bool { return r.Addr().Is6() != ipv6 }))
}
