package compat

import (
	"context"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

var everyNode = []string{"node-1", "node-2", "node-3"}

// restricted is a public Service with two ports, each of which has an IP group.
func restricted(r *rig.Rig) *rig.Service {
	s := r.Service("web", otcKey+"eip-bandwidth", "10").AddPort(corev1.ProtocolTCP, 81)
	s.Spec.LoadBalancerSourceRanges = []string{traffic.Internet + "/32", "192.0.2.0/24"}
	return s
}

var otcScenarios = map[string]struct {
	service func(*rig.Rig) *rig.Service
	// keepsEIP is set if the EIP that is made for the Service outlives it.
	keepsEIP bool
}{
	"private": {service: func(r *rig.Rig) *rig.Service { return r.Service("web").AddPort(corev1.ProtocolUDP, 80) }},
	"new EIP": {service: func(r *rig.Rig) *rig.Service {
		return r.Service("web", otcKey+"eip-bandwidth", "10", otcKey+"eip-type", "5_bgp", otcKey+"idle-timeout", "120", otcKey+"lb-algorithm", "LEAST_CONNECTIONS",
			otcKey+"vpc-id", r.Cloud.DefaultVPC().ID, otcKey+"subnet-id", r.Cloud.DefaultSubnet().IPv4SubnetID, otcKey+"availability-zones", r.Cloud.Zones()[0])
	}},
	"long name": {service: func(r *rig.Rig) *rig.Service { return r.Service(strings.Repeat("w", 63), otcKey+"eip-bandwidth", "10") }},
	"kept EIP": {keepsEIP: true, service: func(r *rig.Rig) *rig.Service {
		return r.Service("web", otcKey+"eip-bandwidth", "10", otcKey+"eip-keep", "true", otcKey+"health-check-enabled", "false")
	}},
	"own EIP": {service: func(r *rig.Rig) *rig.Service {
		eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
		require.NoError(r.T, err)
		return r.Service("web", otcKey+"eip-ids", eip.ID)
	}},
	"existing load balancer": {service: func(r *rig.Rig) *rig.Service {
		s := r.Service("web", otcKey+"id", addDedicated(r, "by-hand", "", ""))
		s.Spec.LoadBalancerSourceRanges = []string{"10.0.0.0/8"}
		return s
	}},
	"HTTP probe": {service: func(r *rig.Rig) *rig.Service {
		return r.Service("web", otcKey+"health-check-protocol", "HTTP", otcKey+"health-check-url-path", "/up",
			otcKey+"health-check-http-method", "HEAD", otcKey+"health-check-delay", "7")
	}},
	"policy Local": {service: func(r *rig.Rig) *rig.Service {
		s := r.Service("web", otcKey+"eip-bandwidth", "10")
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 32000
		return s.AddPod("a", "node-1", "172.16.1.1").AddPod("b", "node-2", "172.16.2.1").AddPod("c", "node-3", "172.16.3.1")
	}},
	"source ranges": {service: restricted},
}

// otcResources is stableResources with the IP groups.
func otcResources(r *rig.Rig) map[string]string {
	resources := stableResources(r.Cloud)
	for _, g := range r.Cloud.State().IPGroups {
		resources[g.ID] = "IP group " + g.Name
	}
	return resources
}

func TestAdoptsWhatOTCsControllerMade(t *testing.T) {
	for name, sc := range otcScenarios {
		for _, how := range []string{"adopted", "deleted before its adoption", "made by Hawser"} {
			t.Run(name+", "+how, func(t *testing.T) {
				r := newOTCRig(t)
				s := sc.service(r)
				left := otcResources(r)
				switch how {
				case "adopted":
					serveAsOTC(r, s)
					requireAdoptionOnlyMarks(t, r, s)
				case "made by Hawser":
					s.Converge()
				default:
					serveAsOTC(r, s)
				}
				requireOTCFinds(r, s)
				eip := s.Balancer().EIP
				require.Equal(t, s.Annotations[otcKey+"eip-bandwidth"]+s.Annotations[otcKey+"eip-ids"] != "", eip != nil, "whether it is public")
				if sc.keepsEIP {
					left[eip.ID] = otcResources(r)[eip.ID]
				}
				s.Delete()
				require.Equal(t, left, otcResources(r))
				if sc.keepsEIP && how == "made by Hawser" {
					r.Kept = 1
				}
			})
		}
	}
}

func requireAdoptionOnlyMarks(t *testing.T, r *rig.Rig, s *rig.Service) {
	t.Helper()
	before, address := otcResources(r), s.Address()
	steps := s.Plan().Steps
	require.NotEmpty(t, steps)
	for _, step := range steps {
		require.False(t, step.Disruptive, step)
		for _, change := range step.Changes {
			require.Contains(t, change.Field+change.To, "hawser", "%s changes more than a mark", step)
		}
	}
	require.Equal(t, []netip.Addr{address}, s.Converge().Addresses)
	require.Equal(t, before, otcResources(r))
	traffic.From(t, r.Cloud.Network(), clientAddressFor(address)).Reaches(traffic.HTTP, s.At(80), everyNode...)
	r.Restart()
	require.Empty(t, s.Plan().Steps)
}

func TestOTCsLoadBalancerIsAdoptedOrDeletedWhereverHawserStops(t *testing.T) {
	for _, deleting := range []bool{false, true} {
		for stopAfter, finished := 1, false; !finished; stopAfter++ {
			r := newOTCRig(t)
			s := restricted(r)
			serveAsOTC(r, s)
			before := otcResources(r)
			if deleting {
				s.MarkDeleted()
			}
			ctx, stop := context.WithCancel(t.Context())
			var writes int
			remove := r.Cloud.OnWrite(func(calls.Call) {
				if writes++; writes == stopAfter {
					stop()
				}
			})
			_, err := s.Pass(ctx, time.Now())
			if finished = ctx.Err() == nil; finished {
				require.NoError(t, err)
				require.Greater(t, stopAfter, 5)
			}
			remove()
			stop()
			r.Restart()
			if !deleting {
				s.Converge()
				require.Equal(t, before, otcResources(r), "after %d writes", stopAfter)
			}
			s.Delete()
			require.Empty(t, otcResources(r), "after %d writes", stopAfter)
		}
	}
}

func TestEditsKeepTheNamesThatOTCsControllerNeeds(t *testing.T) {
	r := newOTCRig(t)
	s := restricted(r)
	serveAsOTC(r, s)
	s.Converge()

	s.AddPort(corev1.ProtocolTCP, 82).Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/25", "198.51.100.0/24"}
	s.Converge()
	requireOTCFinds(r, s)
	for _, port := range []uint16{80, 81, 82} {
		traffic.From(t, r.Cloud.Network(), "198.51.100.7").Reaches(traffic.HTTP, s.At(port), everyNode...)
	}

	s.Spec.Ports = s.Spec.Ports[1:]
	s.Converge()
	requireOTCFinds(r, s)
	require.Len(t, r.Cloud.State().IPGroups, 2)

	s.Spec.LoadBalancerSourceRanges = nil
	s.Converge()
	require.False(t, s.Listener(81).AccessList.Enabled)
	require.False(t, s.Listener(82).AccessList.Enabled)
}

func TestAServiceThatOTCsControllerLeftPrivateStaysPrivate(t *testing.T) {
	for _, key := range []string{"eip-bandwidth", "eip-ids"} {
		for _, existing := range []bool{false, true} {
			r := newOTCRig(t)
			s := r.Service("web")
			want := "ImmutableSetting: " + otcKey + key
			if existing {
				s.Annotate(otcKey+"id", addDedicated(r, "by-hand", "", ""))
				want = "IgnoredSetting: " + otcKey + key
			}
			serveAsOTC(r, s)
			eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
			require.NoError(t, err)
			s.Annotate(otcKey+key, map[string]string{"eip-bandwidth": "10", "eip-ids": eip.ID}[key])
			before, address := otcResources(r), s.Address()

			require.Contains(t, rig.Messages(s.Settle()), want)
			require.Equal(t, existing, s.Verdict.Ready)
			require.Equal(t, address, s.Address())
			require.Nil(t, s.Balancer().EIP)
			require.Equal(t, before, otcResources(r))
		}
	}
}

func TestOTCsNamesAloneProveNothing(t *testing.T) {
	t.Run("another cluster has the name", func(t *testing.T) {
		r := newOTCRig(t)
		s := restricted(r)
		serveAsOTC(r, s)
		others := maps.Clone(otcResources(r))
		s.Status.LoadBalancer.Ingress = nil
		require.Contains(t, rig.Messages(s.Settle()), "has this Service's name but not its address")
		s.Delete()
		require.Equal(t, others, otcResources(r))
	})
	t.Run("OpenStack's controller made it", func(t *testing.T) {
		r := newOTCRig(t)
		s := r.Service("web")
		id := addDedicated(r, otcName(r, s), "Kubernetes external service shop/web from cluster kubernetes", "")
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: r.Cloud.State().LoadBalancer(id).VIP.String()}}
		r.Writes()
		require.Contains(t, rig.Messages(s.Settle()), "cannot prove")
		require.Empty(t, r.Writes())
	})
}

func TestOTCsCloudConfigGivesDefaults(t *testing.T) {
	r := newOTCRig(t, "lb-algorithm=LEAST_CONNECTIONS", "health-check-delay=9", "health-check-timeout=8", "health-check-max-retries=2")
	s := r.Service("web", otcKey+"health-check-delay", "4", otcKey+"health-check-protocol", "HTTP", otcKey+"health-check-http-method", "head")
	s.Converge()
	require.Equal(t, r.Cloud.Zones()[:1], s.Balancer().Zones, "the nodes are in two zones")
	require.Equal(t, "LEAST_CONNECTIONS", r.Cloud.State().Pools[0].Algorithm)
	m := r.Cloud.State().Monitors[0]
	require.Equal(t, []int{4, 8, 2}, []int{m.Delay, m.Timeout, m.MaxRetries})
	require.Equal(t, "HEAD", m.Method)

	s.Unannotate(otcKey + "health-check-http-method").Converge()
	require.Equal(t, "GET", r.Cloud.State().Monitors[0].Method)

	r.Writes()
	elsewhere := r.Service("elsewhere", otcKey+"vpc-id", "another")
	require.Contains(t, rig.Messages(elsewhere.Settle()), "is in VPC "+r.Cloud.DefaultVPC().ID)
	require.Empty(t, r.Writes())
}
