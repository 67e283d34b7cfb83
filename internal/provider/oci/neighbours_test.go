package oci_test

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	partners     = "198.51.100.0/24"
	outsiderIPv6 = "2001:db8:ffff::7"
	insiderIP    = "10.0.200.7"
	groupsKey    = oracle + "oci-network-security-groups"
	rangesKey    = corev1.AnnotationLoadBalancerSourceRangesKey
)

func requireReady(t *testing.T, s *rig.Service) {
	t.Helper()
	verdict := s.Readiness()
	require.True(t, verdict.Ready, verdict.Message)
}

func requireNotReady(t *testing.T, s *rig.Service, cause string) {
	t.Helper()
	verdict := s.Readiness()
	require.False(t, verdict.Ready)
	require.Contains(t, verdict.Message, cause)
}

func outsider(r *rig.OCI) traffic.Client { return traffic.From(r.T, r.Cloud.Network(), outsiderIP) }

func inOwnGroup(r *rig.OCI, s *rig.Service) *rig.Service {
	return s.Annotate(modeKey, "NSG", nodeGroupKey, addNodeGroup(r, "nodes-of-"+s.Name))
}

// openPaths adds the user's own rules between the balancers and the nodes.
func openPaths(r *rig.OCI) {
	r.Console(http.MethodPut, "iaas", "/securityLists/"+r.Cloud.State().SecurityList("balancers").ID,
		`{"egressSecurityRules":[{"protocol":"all","destination":"10.0.16.0/20"}]}`)
	addRule(r, "nodes", `{"protocol":"all","source":"10.0.0.0/22"}`)
}

// enforcements are the ways in which a Service can admit only the visitors.
var enforcements = map[string]func(*rig.OCI, *rig.Service){
	"in the list":  func(_ *rig.OCI, s *rig.Service) { s.Annotate(modeKey, "SL-All") },
	"in its group": func(r *rig.OCI, s *rig.Service) { inOwnGroup(r, s) },
	"elsewhere": func(r *rig.OCI, s *rig.Service) {
		openPaths(r)
		addRule(r, "balancers", tcpRule(visitors, 80))
		s.Annotate(modeKey, "None", elsewhereKey, "true")
	},
	"on an existing LB": func(r *rig.OCI, s *rig.Service) {
		s.Annotate(existingLBKey, addExistingLB(r, "lb", "host").ID)
		r.Kept = len(r.Cloud.Leftovers())
	},
}

func TestNeighbourOpensNSG(t *testing.T) {
	states := map[string]func(*rig.Service){
		"serving": func(*rig.Service) {},
		"paused":  func(s *rig.Service) { s.Annotate("hawser.io/paused", "true").Spec.Ports[0].Port = 81 },
		"invalid": func(s *rig.Service) { restrict(s).Annotate(rangesKey, "everyone but strangers") },
		"retyped": func(s *rig.Service) { restrict(s).Spec.Type = corev1.ServiceTypeClusterIP },
	}
	for way, enforce := range enforcements {
		for state, enter := range states {
			t.Run(way+", "+state, func(t *testing.T) {
				r := rig.NewOCI(t)
				admin := restrict(r.Service("admin"), visitors)
				enforce(r, admin)
				admin.Converge()
				before := admin.DeepCopy()
				enter(admin)
				r.Restart()
				plain := r.Service("plain")
				require.Contains(t, rig.Messages(plain.Settle()), "shop/admin")
				requireNotReady(t, plain, modeKey+" to NSG")
				outsider(r).IsRefused(traffic.HTTP, admin.At(80))

				inOwnGroup(r, plain).Converge()
				outsider(r).Reaches(traffic.HTTP, plain.At(80), allNodes...)
				outsider(r).IsRefused(traffic.HTTP, admin.At(80))
				admin.Service = before
			})
		}
	}
}

func TestANeighbourInAnotherCompartmentAndSubnetIsProtected(t *testing.T) {
	r := rig.NewOCI(t)
	subnet := addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{SecurityListIDs: r.Cloud.BalancerSubnet().SecurityListIDs})
	admin := inOwnGroup(r, restrict(r.Service("admin", oracle+"compartment-id", r.Cloud.AddCompartment(), lb+"subnet1", subnet.ID), visitors))
	admin.Converge()
	r.Restart()
	require.Contains(t, rig.Messages(r.Service("plain").Settle()), "shop/admin")
	outsider(r).IsRefused(traffic.HTTP, admin.At(80))
	r.Service("apart", lb+"subnet1", addSubnet(r, "10.0.9.0/24", sim.SubnetSpec{}).ID).Converge()
}

func TestNeighbourOpensIPv6(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, admin *rig.Service) {
		restrict(dualStack(admin), visitors).Converge()
		six := r.Service("six", typeKey, "nlb", modeKey, "SL-All")
		six.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
		require.Contains(t, rig.Messages(six.Settle()), "shop/web")
		traffic.From(t, r.Cloud.Network(), outsiderIPv6).IsRefused(traffic.HTTP, netip.AddrPortFrom(r.Balancer(admin).IPv6Address, 80))
		requireReady(t, admin)
	})
}

// An LB's listener answers on every address that the LB has.
func TestRangesHoldInAFamilyThatTheServiceHasGivenUp(t *testing.T) {
	r := rig.NewOCI(t)
	s := restrict(dualStack(r.Service("admin")), visitors)
	s.Converge()
	s.Spec.IPFamilies, s.Spec.IPFamilyPolicy = s.Spec.IPFamilies[:1], nil
	s.Settle()
	addRule(r, "balancers", tcpRule("::/0", 80))
	requireNotReady(t, s, "admits ::/0")
}

func TestNeighbourOpensDying(t *testing.T) {
	r := rig.NewOCI(t)
	admin, plain := restrict(r.Service("admin"), visitors), r.Service("plain")
	admin.Converge()
	plain.Settle()
	allow := r.Cloud.Deny("DeleteLoadBalancer")
	admin.MarkDeleted()
	require.Error(t, failure(t, admin))
	require.Contains(t, rig.Messages(plain.Settle()), "shop/admin")
	outsider(r).IsRefused(traffic.HTTP, admin.At(80))

	allow()
	admin.Delete()
	plain.Converge()
	plain.Serves(allNodes...)
}

func TestTwinsCannotWiden(t *testing.T) {
	r := rig.NewOCI(t)
	first, second := restrict(r.Service("first"), visitors), restrict(r.Service("second"), visitors)
	first.Converge()
	second.Converge()
	restrict(first).Settle()
	requireNotReady(t, first, "shop/second")
	first.Serves(allNodes...)
	outsider(r).IsRefused(traffic.HTTP, second.At(80))

	restrict(first, visitors, partners)
	restrict(second, visitors, partners)
	for _, s := range []*rig.Service{first, second} {
		s.Converge()
		outsider(r).Reaches(traffic.HTTP, s.At(80), allNodes...)
	}
}

func TestUnenforcedRangesReady(t *testing.T) {
	t.Run("beside a plain Service", func(t *testing.T) {
		r := rig.NewOCI(t)
		admin, plain := r.Service("admin"), r.Service("plain")
		admin.Converge()
		plain.Converge()
		restrict(admin, visitors).Settle()
		requireNotReady(t, admin, "a rule of the Service shop/plain")

		r.Restart()
		r.Writes()
		require.Contains(t, rig.Messages(plain.Settle()), "shop/admin")
		require.Empty(t, r.Writes(), "what serves stays")
		requireReady(t, plain)
		requireNotReady(t, r.Service("third"), "shop/admin")

		inOwnGroup(r, plain).Converge()
		requireReady(t, admin)
		outsider(r).IsRefused(traffic.HTTP, admin.At(80))
	})
	for _, mode := range []string{"SL-All", "None"} {
		t.Run("beside a rule without a mark, in mode "+mode, func(t *testing.T) {
			r := rig.NewOCI(t)
			openPaths(r)
			addRule(r, "balancers", tcpRule("0.0.0.0/0", 80))
			s := r.Service("admin", modeKey, mode)
			s.Converge()
			restrict(s, visitors).Settle()
			requireNotReady(t, s, "admits 0.0.0.0/0")

			r.Console(http.MethodPut, "iaas", "/securityLists/"+r.Cloud.State().SecurityList("balancers").ID,
				`{"ingressSecurityRules":[%s]}`, tcpRule(visitors, 80))
			repair(s)
			requireReady(t, s)
		})
	}
}

func TestBothReadyOneDead(t *testing.T) {
	for way, enforce := range enforcements {
		for _, first := range []string{"admin", "plain"} {
			t.Run(way+", "+first+" first", func(t *testing.T) {
				r := rig.NewOCI(t)
				admin, plain := restrict(r.Service("admin"), visitors), r.Service("plain")
				enforce(r, admin)
				services := []*rig.Service{admin, plain}
				if first == "plain" {
					slices.Reverse(services)
				}
				early, late := services[0].Plan(), services[1].Plan()
				// A step may have to wait, which the syncs below do.
				_, _ = early.Apply(t.Context())
				_, _ = late.Apply(t.Context())
				for _, s := range slices.Concat(services, services) {
					s.Settle()
				}
				requireReady(t, services[0])
				services[0].Serves(allNodes...)
				requireNotReady(t, services[1], "shop/"+first)
				require.Empty(t, services[1].Status.LoadBalancer.Ingress)
			})
		}
	}
}

func TestAServiceStaysInItsGroupWhileTheListCannotTakeOver(t *testing.T) {
	r := rig.NewOCI(t)
	admin, plain := restrict(r.Service("admin"), visitors), inOwnGroup(r, r.Service("plain"))
	admin.Converge()
	plain.Converge()
	plain.Annotate(modeKey, "SL-All").Unannotate(nodeGroupKey).Settle()
	requireNotReady(t, plain, "shop/admin")
	outsider(r).Reaches(traffic.HTTP, plain.At(80), allNodes...)
	outsider(r).IsRefused(traffic.HTTP, admin.At(80))
	admin.Delete()
	plain.Converge()
	require.Empty(t, r.Balancer(plain).NSGIDs)
}

func TestARestrictedBalancerJoinsNoGroupThatAdmitsMore(t *testing.T) {
	r := rig.NewOCI(t)
	s := restrict(r.Service("admin"), visitors)
	s.Converge()
	wide, err := r.Cloud.AddSecurityGroup("wide", sim.SecurityRule{Direction: sim.Ingress, Protocol: "all", Source: "0.0.0.0/0"})
	require.NoError(t, err)
	s.Annotate(groupsKey, wide.ID).Settle()
	requireNotReady(t, s, "does not move to these groups")
	outsider(r).IsRefused(traffic.HTTP, s.At(80))
}

// The new leader has made no claim, and the cloud does not show the listener yet.
func TestAListenerThatAnEarlierLeaderHasBegunIsProtected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.NewVirtualOCI(t)
		admin := inOwnGroup(r, restrict(r.Service("admin"), visitors))
		settle := func(done func() bool) {
			for !done() {
				_, _ = admin.Sync()
				time.Sleep(time.Second)
			}
		}
		settle(func() bool { return len(admin.Status.LoadBalancer.Ingress) > 0 })
		admin.AddPort(corev1.ProtocolTCP, 81)
		settle(func() bool { return slices.Contains(r.Writes(), "CreateListener") })
		r.Restart()
		plain := r.Service("plain")
		plain.Spec.Ports[0].Port = 81
		require.Contains(t, rig.Messages(plain.Plan()), "shop/admin")
	})
}

func TestAForeignListenerIsNotOpened(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	existing := addExistingLB(r, "lb", "terraform")
	edit(r, existing, http.MethodPost, "/listeners", `{"name":"console","port":8443,"protocol":"TCP","defaultBackendSetName":"ssh"}`)
	s.AddPort(corev1.ProtocolTCP, 8443)
	require.Contains(t, rig.Messages(s.Settle()), "the listener console of the load balancer terraform")
	ingress, _ := rulesIn(r, "balancers")
	require.Equal(t, []string{"6 80 0.0.0.0/0"}, ingress)

	addRule(r, "balancers", tcpRule("0.0.0.0/0", 8443))
	repair(s)
	requireReady(t, s)
}

func TestJoinsForeignGroup(t *testing.T) {
	r := rig.NewOCI(t)
	owner := inOwnGroup(r, r.Service("owner"))
	owner.Converge()
	group := r.Balancer(owner).NSGIDs[0]
	for _, key := range []string{groupsKey, nodeGroupKey} {
		s := inOwnGroup(r, r.Service("joiner")).Annotate(key, group)
		s.Namespace, s.Unsettled = "other", true
		s.Settle()
		requireNotReady(t, s, "shop/owner")
		for _, rule := range r.Cloud.State().SecurityGroup(group).Rules {
			require.NotContains(t, rule.Description, s.UID)
		}
	}
	owner.Delete()
	require.Nil(t, r.Cloud.State().SecurityGroup(group))
}

func TestABalancerThatIsInAForeignGroupStaysAndHoldsUpNoDeletion(t *testing.T) {
	r := rig.NewOCI(t)
	owner, joiner := inOwnGroup(r, r.Service("owner")), r.Service("joiner")
	owner.Converge()
	joiner.Converge()
	group := r.Balancer(owner).NSGIDs[0]
	edit(r, r.Balancer(joiner), http.MethodPut, "/networkSecurityGroups", `{"networkSecurityGroupIds":[%q]}`, group)
	r.Restart()
	require.Contains(t, rig.Messages(joiner.Annotate(groupsKey, group).Settle()), "shop/owner")
	requireReady(t, joiner)
	require.Contains(t, rig.Messages(owner.Delete()), "ResourceKept")
	require.Equal(t, []string{group}, r.Balancer(joiner).NSGIDs)
}

func TestPrivateSideOpen(t *testing.T) {
	r := rig.NewOCI(t)
	s := restrict(r.Service("admin", typeKey, "nlb", modeKey, "SL-All"), visitors)
	s.Converge()
	addRule(r, "balancers", `{"protocol":"all","source":"10.0.0.0/16"}`)
	traffic.From(t, r.Cloud.Network(), insiderIP).Answer(traffic.HTTP, netip.AddrPortFrom(r.Balancer(s).PrivateAddress, 80))
	requireNotReady(t, s, "admits 10.0.0.0/16")
	require.Contains(t, rig.Messages(repair(s.AddPort(corev1.ProtocolTCP, 81))), "port TCP:81 is not opened")
	restrict(s, visitors, "10.0.0.0/16").Converge()
}
