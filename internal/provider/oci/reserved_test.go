package oci_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const reservedPrivateKey = oracle + "reserved-private-ips"

func reserveInSubnet(r *rig.OCI, ipv6 bool) sim.ReservedAddress {
	r.T.Helper()
	subnet := r.Cloud.BalancerSubnet()
	in := subnet.CIDR
	if ipv6 {
		in = subnet.IPv6CIDR
	}
	address, err := r.Cloud.AddReservedAddress(subnet.ID, in)
	require.NoError(r.T, err)
	return address
}

func withBothFamilies(s *rig.Service) *rig.Service {
	s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	return s
}

func TestAReservedPrivateIPOutlivesItsService(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		ip, other := reserveInSubnet(r, false).Address, reserveInSubnet(r, false).Address
		settlesUnready(t, s.Annotate(reservedPrivateKey, ip.String()), "the balancer would be public")
		s.Annotate(prefixOf(s)+"internal", "true")
		for text, why := range map[string]string{
			other.Next().String():              "is not reserved in subnet",
			"192.168.7.7":                      "is not in the balancer's subnet",
			ip.String() + "," + other.String(): "one such address of each family",
			"2001:db8::1":                      "use an IPv4 address",
		} {
			require.Contains(t, rig.Messages(s.Annotate(reservedPrivateKey, text).Plan()), why)
			require.Empty(t, s.Plan().Steps, text)
		}
		s.Unannotate(reservedPrivateKey)
		settlesUnready(t, s.Annotate(oracle+"reserved-private-ip", ip.String()), "the nearest known key is "+reservedPrivateKey)
		require.Empty(t, r.Writes())

		s.Unannotate(oracle+"reserved-private-ip").Annotate(reservedPrivateKey, ip.String()).Spec.LoadBalancerIP = ip.String()
		s.Converge()
		require.Equal(t, ip, s.Address())
		traffic.From(t, r.Cloud.Network(), other.Next().String()).Reaches(traffic.HTTP, s.At(80), allNodes...)
		s.Spec.LoadBalancerIP = ""
		settlesUnready(t, s.Annotate(reservedPrivateKey, other.String()), "the balancer has "+ip.String())
		s.Annotate(reservedPrivateKey, ip.String())

		edit(r, r.Balancer(s), http.MethodDelete, "", "")
		repair(s)
		require.Equal(t, ip, r.Balancer(s).PrivateAddress, "a rebuilt balancer has the address again")

		next := r.Service("next", typeKey, s.Annotations[typeKey], modeKey, "SL-All", prefixOf(s)+"internal", "true", reservedPrivateKey, ip.String())
		require.Contains(t, rig.Messages(next.Plan()), "hawser.io/transfer-", "naming another Service's address asks for a transfer")
		require.Empty(t, next.Plan().Steps)
		s.Delete()
		next.Converge()
		require.Equal(t, ip, next.Address())
	})
}

func TestAReservedIPv6OutlivesItsService(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		v4, err := r.Cloud.AddReservedIP("")
		require.NoError(t, err)
		v6 := reserveInSubnet(r, true).Address
		both := v6.String() + ", " + v4.Address.String()
		settlesUnready(t, s.Annotate(reservedKey, both), "spec.ipFamilies lacks the family")

		internal := withBothFamilies(r.Service("internal", typeKey, s.Annotations[typeKey], modeKey, "SL-All", prefixOf(s)+"internal", "true", reservedKey, v6.String()))
		internal.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
		settlesUnready(t, internal, "the internet could reach")
		require.Empty(t, r.Writes())
		internal.Delete()

		addresses := withBothFamilies(s).Converge().Addresses
		require.Contains(t, addresses, v4.Address)
		require.Contains(t, addresses, v6)
		s.Delete()
		next := withBothFamilies(r.Service("next", typeKey, s.Annotations[typeKey], modeKey, "SL-All", reservedKey, v6.String()))
		require.Contains(t, next.Converge().Addresses, v6)
	})
}

func TestAReservedIPThatComesTooLateGivesNoOtherAddress(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Annotate(prefixOf(s)+"internal", "true").Converge()
		require.Contains(t, rig.Messages(s.Annotate(reservedPrivateKey, s.Address().String()).Settle()), "may be lost with it")
		rival := r.Service("rival", lb+"internal", "true", reservedPrivateKey, s.Address().String())
		require.Contains(t, rig.Messages(rival.Plan()), s.Address().String())
		require.Empty(t, rival.Plan().Steps)

		public := r.Service("public", typeKey, s.Annotations[typeKey], modeKey, "SL-All")
		public.Converge()
		settlesUnready(t, withBothFamilies(public).Annotate(reservedKey, reserveInSubnet(r, true).Address.String()), reservedKey)
		require.False(t, r.Balancer(public).IPv6Address.IsValid())
	})
}
