package oci_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/spec"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

func noTraffic(o *sim.Options) { o.CarriesTraffic = func(string) bool { return false } }

func addNodes(r *rig.OCI, prefix string, count int) {
	for i := range count {
		r.AddNode(sim.InstanceSpec{Name: fmt.Sprint(prefix, i), AvailabilityDomain: r.Cloud.Zones()[i%3]})
	}
}

func TestSwapDropsBackends(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		r.OwnPrograms = true
		addNodes(r, "old-", 147)
		s.Annotate("hawser.io/max-backends", "150").Converge()
		// Oracle's controller leaves no tag.
		edit(r, r.Balancer(s), http.MethodPut, "", `{"freeformTags":{}}`)
		r.Restart()
		s.Unannotate("hawser.io/max-backends").Converge()
		require.Len(t, backendsOf(r, s, "TCP-80"), 150)

		r.Nodes = r.Nodes[60:]
		s.Converge()
		r.Restart()
		addNodes(r, "new-", 70)
		s.Converge()
		require.Len(t, backendsOf(r, s, "TCP-80"), 150)
		s.Annotate("hawser.io/max-backends", "120").Converge()
		require.Len(t, backendsOf(r, s, "TCP-80"), 120)

		created := r.Service("created", "hawser.io/max-backends", "120")
		created.Converge()
		created.Unannotate("hawser.io/max-backends").Converge()
		require.Len(t, backendsOf(r, created, "TCP-80"), 100)
	}, noTraffic)
}

func TestOCIFixedShapes(t *testing.T) {
	for name, refuse := range map[string]func(*sim.Options){
		"not offered": func(o *sim.Options) { o.NoFixedShapes = true },
		"no limit":    func(o *sim.Options) { o.Limits = map[sim.Limit]int{sim.Count100Mbps: 0} },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewOCI(t, refuse)
			s := r.Service("web")
			s.Converge()
			s.Serves(allNodes...)
			require.Equal(t, sim.Bandwidth{Min: 100, Max: 100}, r.Balancer(s).Bandwidth)

			named := r.Service("named", lb+"shape", "100Mbps")
			require.Regexp(t, `(?i)100mbps.*set `+lb+`shape to flexible`, failure(t, named))
			named.Unsettled = true
		})
	}
	t.Run("in the work request", func(t *testing.T) {
		r := rig.NewOCI(t)
		r.Cloud.FailWork(sim.WorkFault{Times: 1, Code: "BAD_INPUT", Message: "The following service limits were exceeded: lb-100mbps-count."})
		s := r.Service("web")
		s.Converge()
		require.Equal(t, "flexible", r.Balancer(s).Shape)
		require.Len(t, r.Cloud.State().Balancers, 1)
	})
}

func withPorts(s *rig.Service, protocol corev1.Protocol, count int) *rig.Service {
	for range count {
		s.AddPort(protocol, 1000+int32(len(s.Spec.Ports)))
	}
	return s
}

func TestTooManyPorts(t *testing.T) {
	t.Run("the check", func(t *testing.T) {
		for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP} {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				s.Unsettled, r.OwnPrograms = true, true
				if prefixOf(s) == lb {
					s.Annotate(lb+"backend-protocol", "GRPC")
				}
				findings, effective := spec.Check(withPorts(s, protocol, 20_000).Service, r.Config.LoadBalancer)
				require.Less(t, len(fmt.Sprint(findings, effective)), 2000)
				require.Equal(t, 1, strings.Count(fmt.Sprint(findings), "spec.ports"))
				require.Regexp(t, "move some ports to another Service|19999 more ports", fmt.Sprint(findings))
			})
		}
	})
	t.Run("a live Service", func(t *testing.T) {
		r := rig.NewOCI(t)
		s := withPorts(r.Service("web"), corev1.ProtocolTCP, 14)
		s.Converge()
		// The programs of the first ports run already.
		r.OwnPrograms = true
		withPorts(s, corev1.ProtocolTCP, 1000)
		r.Nodes = r.Nodes[:2]
		require.Less(t, len(s.Settle().Problems), 40)
		requireNotReady(t, s, "move some ports to another Service")
		require.Len(t, listening(r, s), 16)
		s.Serves("node-1", "node-2")
		requireNoRefusal(t, r)
	})
	t.Run("a host without room for backends", func(t *testing.T) {
		r := rig.NewOCI(t, noTraffic)
		existing := addExistingLB(r, "lb", "full")
		backends := make([]string, 512)
		for i := range backends {
			backends[i] = fmt.Sprintf(`{"ipAddress":"10.0.16.9","port":%d}`, 1+i)
		}
		edit(r, existing, http.MethodPut, "/backendSets/ssh",
			`{"policy":"IP_HASH","healthChecker":{"protocol":"TCP"},"backends":[%s]}`, strings.Join(backends, ","))
		settlesUnready(t, r.Service("web", existingLBKey, existing.ID), "limit of 512 backends")
		require.Empty(t, r.Writes())
	})
	t.Run("rule sets", func(t *testing.T) {
		r := rig.NewOCI(t)
		items := strings.Join(slices.Repeat([]string{`{"action":"REMOVE_HTTP_REQUEST_HEADER","header":"x"}`}, 20), ",")
		rules := fmt.Sprintf(`{"a":{"items":[%s]},"b":{"items":[%[1]s]},"c":{"items":[%[1]s]}}`, items)
		s := r.Service("web", lb+"backend-protocol", "HTTP", oracle+"oci-load-balancer-rule-sets", rules)
		requireCheckFails(t, r, s, "takes 50")
		settlesUnready(t, s, "takes 50")
		require.Empty(t, r.Writes())
	})
}

func requireNoRefusal(t *testing.T, r *rig.OCI) {
	t.Helper()
	for _, call := range r.Cloud.Writes() {
		require.NotEqual(t, "LimitExceeded", call.Code, call.Operation)
	}
}

// leaveRoom fills the ingress rules of the nodes' list, or their group, until there is room for that many.
func leaveRoom(t *testing.T, r *rig.OCI, group string, room int) {
	t.Helper()
	rule := tcpRule("192.168.0.0/16", 9)
	if group == "" {
		var held struct {
			Ingress []json.RawMessage `json:"ingressSecurityRules"`
		}
		path := "/securityLists/" + r.Cloud.NodeSubnet().SecurityListIDs[0]
		require.NoError(t, r.Cloud.Console(http.MethodGet, "iaas", path, nil, &held))
		held.Ingress = append(held.Ingress, slices.Repeat([]json.RawMessage{[]byte(rule)}, 200-room-len(held.Ingress))...)
		require.NoError(t, r.Cloud.Console(http.MethodPut, "iaas", path, held, nil))
		return
	}
	for some := range slices.Chunk(slices.Repeat([]string{`{"direction":"INGRESS",` + rule[1:]}, 120-room), 25) {
		r.Console(http.MethodPost, "iaas", "/networkSecurityGroups/"+group+"/actions/addSecurityRules", `{"securityRules":[%s]}`, strings.Join(some, ","))
	}
}

func syncAll(t *testing.T, services []*rig.Service, what string, done func() bool) {
	t.Helper()
	syncUntil(t, services[0], what, func() bool {
		for _, s := range services[1:] {
			_, _ = s.Sync()
		}
		return done()
	})
}

func TestRefusedYetBilled(t *testing.T) {
	for _, mode := range []string{"SL-All", "NSG"} {
		t.Run("a race in the mode "+mode, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, first *rig.Service) { testRaceForRoom(t, r, first, mode) })
		})
	}
	t.Run("more source ranges than fit", func(t *testing.T) {
		inBothPlaces(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			restrict(s.AddPort(corev1.ProtocolTCP, 81), append(manyRanges(64, 110), visitors)...)
			requireCheckFails(t, r, s, "need 222 rules")
			require.Equal(t, cloud.ReasonQuota, s.Readiness().Reason)
			require.Empty(t, s.Plan().Steps)

			restrict(s, visitors, partners).Converge()
			syncUntil(t, restrict(s, append(manyRanges(64, 110), visitors)...), "the partners to be shut out", func() bool {
				return slices.Equal(admittedTo(r, 80), []string{visitors})
			})
			requireNotReady(t, s, "has no room")
			s.Serves(allNodes...)
			requireNoRefusal(t, r)
		})
	})
	t.Run("a lower limit than Hawser knows", func(t *testing.T) {
		inBothPlaces(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			r.Cloud.SetLimit(sim.ListRules, 3)
			r.Cloud.SetLimit(sim.GroupRules, 2)
			require.ErrorContains(t, failure(t, s), "LimitExceeded")
			syncUntil(t, s, "nothing to be left", func() bool { return len(r.Cloud.Leftovers()) == 0 })
			require.Empty(t, r.Cloud.State().Balancers)
			r.Cloud.SetLimit(sim.ListRules, 200)
			r.Cloud.SetLimit(sim.GroupRules, 120)
			s.Converge()
		})
	})
	t.Run("the limit on balancers", func(t *testing.T) {
		inBothPlaces(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			allow := func(n int) {
				for _, limit := range []sim.Limit{sim.Count100Mbps, sim.CountFlexible, sim.CountNLBs} {
					r.Cloud.SetLimit(limit, n)
				}
			}
			allow(0)
			for range 3 {
				require.True(t, cloud.Is(failure(t, s), cloud.QuotaExceeded))
			}
			require.Empty(t, r.Cloud.Leftovers())
			r.Writes()
			require.Error(t, failure(t, s))
			require.Subset(t, []string{"CreateLoadBalancer", "CreateNetworkLoadBalancer"}, r.Writes(), "a retry only asks for the balancer")
			allow(1)
			s.Converge()
			s.Serves(allNodes...)
		})
	})
	t.Run("a live Service", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			s.Converge()
			leaveRoom(t, r, "", 0)
			r.Restart()
			r.AddNode(sim.InstanceSpec{Name: "node-4"})
			syncUntil(t, s.AddPort(corev1.ProtocolTCP, 81), "the new backend", func() bool { return len(backendsOf(r, s, "TCP-80")) == 4 })
			requireNotReady(t, s, "security list nodes")
			require.Equal(t, []string{"TCP:80"}, listening(r, s))
			requireNoRefusal(t, r)
		})
	})
}

// testRaceForRoom plans five Services before any of them writes. Two fit, with a rule each for traffic and probe.
func testRaceForRoom(t *testing.T, r *rig.OCI, first *rig.Service, mode string) {
	services, group := []*rig.Service{first}, ""
	for i := range 4 {
		services = append(services, r.Service(fmt.Sprint("web-", i), typeKey, first.Annotations[typeKey]))
	}
	if mode == "NSG" {
		group = addNodeGroup(r, "nodes")
	}
	leaveRoom(t, r, group, 5)
	var plans []*cloud.Plan
	for _, s := range services {
		s.Annotate(modeKey, mode).Unsettled = true
		if group != "" {
			s.Annotate(nodeGroupKey, group)
		}
		plans = append(plans, s.Plan())
	}
	for _, plan := range plans {
		_, _ = plan.Apply(klog.NewContext(t.Context(), klog.Logger{}))
	}
	syncAll(t, services, "two to be ready", func() bool { return services[0].Verdict.Ready && services[1].Verdict.Ready })
	require.Len(t, r.Cloud.State().Balancers, 2)
	requireNoRefusal(t, r)
	for _, s := range services[2:] {
		require.Equal(t, cloud.ReasonQuota, s.Readiness().Reason)
		for _, call := range r.Cloud.Writes() {
			require.NotContains(t, call.Body, string(s.UID), "nothing is written for a Service that does not fit")
		}
	}
	first.Delete()
	services[2].Converge()
	services[2].Serves(allNodes...)
}
