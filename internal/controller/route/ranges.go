package route

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
)

// ParseRanges reads --cluster-cidr by the rules of kube-controller-manager.
func ParseRanges(flag string) (ranges cloud.PodRanges, err error) {
	for text := range strings.SplitSeq(strings.TrimSpace(flag), ",") {
		prefix, err := netip.ParsePrefix(text)
		if err != nil || indexOfFamily(ranges, prefix) >= 0 {
			return nil, fmt.Errorf("--cluster-cidr=%q is not valid; give one CIDR, or an IPv4 and an IPv6 one, as in 172.16.0.0/16,fd00:16::/48", flag)
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges, nil
}

func indexOfFamily(ranges cloud.PodRanges, cidr netip.Prefix) int {
	return slices.IndexFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == cidr.Addr().Is4() })
}

// inferRanges returns the narrowest ranges that hold all pod CIDRs, and have at least the usual room for 256 Nodes.
func inferRanges(nodes []*corev1.Node) (ranges cloud.PodRanges) {
	const nodeBits = 8
	for _, node := range nodes {
		for _, text := range node.Spec.PodCIDRs {
			cidr, err := netip.ParsePrefix(text)
			if err != nil {
				continue
			}
			i := indexOfFamily(ranges, cidr)
			if i < 0 {
				i = len(ranges)
				ranges = append(ranges, widen(cidr, nodeBits))
			}
			for ranges[i].Bits() > cidr.Bits() || !ranges[i].Contains(cidr.Addr()) {
				ranges[i] = widen(ranges[i], 1)
			}
		}
	}
	return ranges
}

func widen(cidr netip.Prefix, bits int) netip.Prefix {
	return netip.PrefixFrom(cidr.Addr(), max(cidr.Bits()-bits, 0)).Masked()
}
