package cloud

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// AddressFilter selects the fixed addresses of a server that may be InternalIPs. The zero value is no filter.
type AddressFilter struct {
	// An address must lie in one of Subnets or CIDRs, unless both are empty.
	Subnets []string
	CIDRs   []netip.Prefix
	// Families limits the IP families, and orders a Node's addresses. Empty allows all.
	Families []corev1.IPFamily
	// Description quotes the settings, for messages.
	Description string
}

// FilteredAddresses is what an [AddressFilter] leaves of a server's fixed addresses.
type FilteredAddresses struct {
	Allowed []netip.Addr
	// Description quotes the settings, and any reason why they could not be applied.
	Description string
}

// Apply returns nil if there is no filter. inSubnets reports whether an address lies in one of f.Subnets.
func (f AddressFilter) Apply(nics []NIC, inSubnets func(NIC, netip.Addr) bool) *FilteredAddresses {
	anywhere := len(f.Subnets) == 0 && len(f.CIDRs) == 0
	if anywhere && len(f.Families) == 0 {
		return nil
	}
	var allowed []netip.Addr
	for _, nic := range nics {
		for _, ip := range nic.Fixed {
			inCIDRs := slices.ContainsFunc(f.CIDRs, func(cidr netip.Prefix) bool { return cidr.Contains(ip) })
			if f.AllowsFamilyOf(ip) && (anywhere || inCIDRs || inSubnets(nic, ip)) {
				allowed = append(allowed, ip)
			}
		}
	}
	slices.SortStableFunc(allowed, func(a, b netip.Addr) int { return f.familyIndex(a) - f.familyIndex(b) })
	return &FilteredAddresses{Allowed: allowed, Description: f.Description}
}

// AllowsFamilyOf reports whether f.Families allows the address.
func (f AddressFilter) AllowsFamilyOf(ip netip.Addr) bool {
	return len(f.Families) == 0 || f.familyIndex(ip) >= 0
}

func (f AddressFilter) familyIndex(ip netip.Addr) int {
	if ip.Is4() {
		return slices.Index(f.Families, corev1.IPv4Protocol)
	}
	return slices.Index(f.Families, corev1.IPv6Protocol)
}
