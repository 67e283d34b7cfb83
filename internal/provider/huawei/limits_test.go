package huawei_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// driftCheck repairs the Services from one round of listings.
func driftCheck(t *testing.T, services ...*rig.Service) {
	t.Helper()
	began := time.Now()
	for _, s := range services {
		_, err := s.Pass(context.Background(), began)
		require.NoError(t, err)
		s.Settle()
	}
}

// withPorts adds TCP ports until the Service has n.
func withPorts(s *rig.Service, n int) *rig.Service {
	for len(s.Spec.Ports) < n {
		s.AddPort(corev1.ProtocolTCP, int32(1000+len(s.Spec.Ports)))
	}
	return s
}

func TestTooManyPorts(t *testing.T) {
	t.Run("a new Service", func(t *testing.T) {
		bothKinds(t, func(_ *testing.T, r *rig.Rig, _ string) {
			refused(r, withPorts(r.Service("web", newEIP, rig.PublicIP), 60), "QuotaExceeded", "60", "50")
		})
	})
	t.Run("quotas that cannot be read", func(t *testing.T) {
		r := rig.New(t)
		r.Cloud.Deny("ShowQuota")
		refused(r, withPorts(r.Service("web"), 51), "QuotaExceeded")
	})
	t.Run("a limit that was raised", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) {
			o.Quotas.ListenersPerLoadBalancer, o.CarriesTraffic = 60, func(string) bool { return false }
		})
		withPorts(r.Service("web"), 51).Converge()
	})
	t.Run("a live Service", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) { o.Quotas.ListenersPerLoadBalancer = 3 })
		s := withPorts(r.Service("web", newEIP, rig.PublicIP), 2)
		s.Converge()
		refused(r, withPorts(s, 5), "QuotaExceeded")
		r.Nodes = r.Nodes[:2]
		s.Spec.Ports = append(s.Spec.Ports[:1], s.Spec.Ports[2:]...)
		notReady(t, s, "listeners")
		require.Len(t, s.Balancer().Listeners, 1)
		s.Serves("node-1", "node-2")
		s.Spec.Ports = s.Spec.Ports[:3]
		s.Converge()

		s.Spec.Ports[2].Port++
		s.Converge()
	})
	t.Run("on an existing LB", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) { o.Quotas.ListenersPerLoadBalancer = 3 })
		host := addBalancer(r, inSubnet(r))
		addListener(r, host, 1)
		listener := addListener(r, host, 2)
		s := withPorts(r.Service("web", "elb.id", host), 2)
		s.Spec.LoadBalancerSourceRanges = []string{officeRange}
		refused(r, s, "QuotaExceeded", host)
		r.Console(http.MethodDelete, "/v3/{p}/elb/listeners/"+listener, "", "")
		driftCheck(t, s)
		s.Converge()
	})
	t.Run("DNAT", func(t *testing.T) {
		r := newNATRig(t)
		r.OwnPrograms = true
		first := withPorts(r.forwarded("first"), 2)
		first.Converge()
		s := r.forwarded("web")
		s.Spec.Ports = nil
		for i := range int32(199) {
			s.AddPort(corev1.ProtocolUDP, 2000+i)
		}
		refused(r.Rig, s.AddPod("all", "node-1", "172.16.0.9"), "QuotaExceeded", "200")
		s.Spec.Ports = s.Spec.Ports[:2]
		s.Converge()
	})
	t.Run("hawser check", func(t *testing.T) {
		r := newNATRig(t)
		for s, ports := range map[*rig.Service]int{r.Service("web"): 20_000, r.Service("few"): 51, r.forwarded("dnat"): 201} {
			findings, effective := spec.Check(withPorts(s, ports).Service, r.Defaults)
			require.Len(t, findings, 1)
			require.Equal(t, setting.Error, findings[0].Severity)
			require.Less(t, len(fmt.Sprint(findings, effective)), 2000)
			s.Spec.Ports, s.Unsettled = s.Spec.Ports[:50], true
			findings, _ = spec.Check(s.Service, r.Defaults)
			require.Empty(t, findings)
		}
	})
}

func TestRefusedYetBilled(t *testing.T) {
	for name, quotas := range map[string]sim.Quotas{
		"load balancers": {LoadBalancers: 1}, "listeners": {Listeners: 3}, "pools": {Pools: 3}, "health checks": {Monitors: 3},
		"EIPs": {EIPs: 1}, "certificates": {Certificates: 1}, "IP groups": {IPGroups: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, func(o *sim.Options) { o.Quotas = quotas })
			r.Secrets["shop"] = tlsSecret(traffic.NewCertificate(t, "shop.example"))
			add := func(name string) *rig.Service {
				s := withPorts(r.Service(name, newEIP, rig.PublicIP, "hawser.io/tls-secret", "shop"), 2)
				s.Spec.LoadBalancerSourceRanges = []string{officeRange}
				return s
			}
			first, second := add("first"), add("second")
			first.Converge()
			refused(r, second, "QuotaExceeded", name)
			first.Delete()
			second.Converge()
		})
	}
	t.Run("members", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) { o.Quotas.Members = 1 })
		s := withPorts(r.Service("web", newEIP, rig.PublicIP), 2)
		refused(r, s, "QuotaExceeded", "members")
		r.Cloud.SetQuotas(sim.Quotas{Members: 100})
		driftCheck(t, s)
		s.Serves(allNodes...)
	})
	t.Run("a quota of zero", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) { o.Quotas.LoadBalancers = sim.NoneAllowed })
		refused(r, r.Service("web", newEIP, rig.PublicIP), "QuotaExceeded")
	})
	t.Run("room that goes between the plan and the write", func(t *testing.T) {
		r := rig.New(t, func(o *sim.Options) { o.Quotas.LoadBalancers = 1 })
		s := r.Service("web", newEIP, rig.PublicIP)
		plan := s.Plan()
		addBalancer(r, inSubnet(r))
		_, err := plan.Apply(t.Context())
		require.Error(t, err)
		driftCheck(t, s)
		require.Empty(t, r.Cloud.Leftovers())
	})
	t.Run("quotas that cannot be read", func(t *testing.T) {
		r := rig.New(t)
		r.Cloud.Deny("ShowQuota")
		r.Cloud.Deny("ListQuotas")
		r.Service("web", newEIP, rig.PublicIP).Converge()
	})
	t.Run("security group rules", func(t *testing.T) {
		c := tighten(rig.New(t, func(o *sim.Options) { o.CarriesTraffic = func(string) bool { return false } }))
		large := withPorts(c.Service("large", manageGroup, "true"), 48)
		large.Converge()
		live := c.Service("live", manageGroup, "true")
		live.Converge()
		refused(c.Rig, withPorts(live, 3), "QuotaExceeded")
		s := withPorts(c.Service("web", manageGroup, "true", newEIP, rig.PublicIP), 2)
		refused(c.Rig, s, "QuotaExceeded")
		large.Delete()
		s.Converge()
		live.Converge()
	})
	for name, quotas := range map[string]sim.Quotas{"security groups": {SecurityGroups: 1}, "a lower limit of rules": {RulesPerGroup: 1}} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.ClosedSecurityGroup, func(o *sim.Options) { o.Quotas = quotas })
			s := withPorts(r.Service("web", newEIP, rig.PublicIP), 2)
			syncDespiteErrors(s)
			require.Contains(t, s.Verdict.Message, "Quota exceeded")
			require.Empty(t, r.Cloud.State().EIPs)
			require.Empty(t, r.Cloud.State().LoadBalancers)
			r.Cloud.SetQuotas(sim.Quotas{SecurityGroups: 100, RulesPerGroup: 50})
			driftCheck(t, s)
			s.Serves(allNodes...)
		})
	}
}
