package oci_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

var globalPrefix, localPrefix = netip.MustParsePrefix("2001:db8:c1:64::/64"), netip.MustParsePrefix("fd0c:1:0:64::/64")

func internal(s *rig.Service) *rig.Service { return s.Annotate(prefixOf(s)+"internal", "true") }

func inSubnet(s *rig.Service, subnet sim.Subnet) *rig.Service {
	if prefixOf(s) == nlb {
		return s.Annotate(nlb+"subnet", subnet.ID)
	}
	return s.Annotate(lb+"subnet1", subnet.ID)
}

func TestOCIPrivateIPv6(t *testing.T) {
	t.Run("a public subnet with only a global prefix", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			settlesUnready(t, dualStack(internal(s)), "unique local")
			require.Empty(t, r.Writes())

			s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
			s.Converge()
			require.False(t, r.Balancer(s).IPv6Address.IsValid())
			require.Equal(t, []string{"0.0.0.0/0"}, admittedTo(r, 80))

			settlesUnready(t, dualStack(s), "unique local")
			require.False(t, r.Balancer(s).IPv6Address.IsValid(), "an edit does not add it either")
		})
	})
	t.Run("a public subnet with both", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			subnet := addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{IPv6CIDR: globalPrefix, MoreIPv6CIDRs: []netip.Prefix{localPrefix}})
			other := func(name string) *rig.Service {
				return inSubnet(r.Service(name, typeKey, s.Annotations[typeKey], modeKey, "SL-All"), subnet)
			}
			later, public := internal(other("later")), dualStack(other("public"))
			later.Converge()
			for service, want := range map[*rig.Service]netip.Prefix{inSubnet(internal(s), subnet): localPrefix, later: localPrefix, public: globalPrefix} {
				dualStack(service).Converge()
				require.True(t, want.Contains(r.Balancer(service).IPv6Address), service.Name)
			}
		})
	})
	t.Run("a private subnet", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			dualStack(inSubnet(internal(s), addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{IPv6CIDR: globalPrefix, Private: true}))).Converge()
			require.True(t, globalPrefix.Contains(r.Balancer(s).IPv6Address))
		})
	})
	t.Run("an assigned address", func(t *testing.T) {
		r := rig.NewOCI(t)
		s := dualStack(internal(r.Service("web", typeKey, "nlb", modeKey, "SL-All", nlb+"assigned-ipv6", "2001:db8:c1::9")))
		s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
		settlesUnready(t, s, "assigned-ipv6")
		require.Empty(t, r.Writes())
	})
	t.Run("a balancer that has a global address", func(t *testing.T) {
		onBothKinds(t, testExposedBalancer, func(o *sim.Options) { o.PrivateGlobalIPv6 = true })
	})
}

func testExposedBalancer(t *testing.T, r *rig.OCI, s *rig.Service) {
	internal(s).Converge()
	families := `{"ipMode":"IPV6"}`
	if prefixOf(s) == nlb {
		families = `{"nlbIpVersion":"IPV4_AND_IPV6"}`
	}
	edit(r, r.Balancer(s), "PUT", "", "%s", families)
	addRule(r, "balancers", `{"protocol":"6","source":"::/0","tcpOptions":{"destinationPortRange":{"min":80,"max":80}},`+
		`"description":"`+s.Snapshot().Owner.Mark()+`"}`)
	before := r.Balancer(s)
	at := netip.AddrPortFrom(before.IPv6Address, 80)
	r.Restart()

	settlesUnready(t, dualStack(s), "loadBalancerSourceRanges")
	require.Equal(t, []any{before.ID, before.IPv6Address}, []any{r.Balancer(s).ID, r.Balancer(s).IPv6Address})
	traffic.From(t, r.Cloud.Network(), "fd0c:1:0:99::9").Reaches(traffic.HTTP, at, allNodes...)
	traffic.From(t, r.Cloud.Network(), "2001:db8:ffff::9").IsRefused(traffic.HTTP, at)

	restrict(s, "10.0.0.0/16", "fd0c:1::/48").Converge()

	// The user's own rules decide where Hawser writes none for clients.
	addRule(r, "balancers", tcpRule("10.0.0.0/16", 80))
	addRule(r, "balancers", tcpRule("fd0c:1::/48", 80))
	r.Restart()
	restrict(s).Annotate(modeKey, "SL-Backend").Converge()
	addRule(r, "balancers", tcpRule("::/0", 80))
	requireNotReady(t, s, "global IPv6 address")
}
