package oci_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// These are the problems that users of oracle/oci-cloud-controller-manager have reported, each with the right outcome.
// Those of Nodes are in servers_test.go and in the end-to-end tests.

func TestARenewedSecretReachesTheBalancer(t *testing.T) {
	r := rig.NewOCI(t)
	old, renewed := traffic.NewCertificate(t, "shop.example"), traffic.NewCertificate(t, "shop.example")
	addSecret(r, "shop/site", old)
	s := tlsService(r, "site")
	s.Converge()
	r.InternetClient().Trusting(old).Reaches(traffic.HTTPS, s.At(80), allNodes...)
	r.Writes()

	addSecret(r, "shop/site", renewed)
	require.NotContains(t, fmt.Sprint(s.Plan().Steps), "BEGIN")
	s.Converge()
	require.Equal(t, []string{"CreateCertificate", "UpdateListener", "DeleteCertificate"}, r.Writes())
	r.InternetClient().Trusting(renewed).Reaches(traffic.HTTPS, s.At(80), allNodes...)
}

func TestTheConfiguredModeIsObeyed(t *testing.T) {
	clients, toNodes := []string{"6 80 0.0.0.0/0"}, []string{"6 10256 10.0.0.0/22", "6 30001 10.0.0.0/22"}
	for _, c := range []struct {
		line        string
		annotations []string
		front, back []string
	}{
		{"securityListManagementMode: All", nil, clients, toNodes},
		{"securityListManagementMode: Frontend", nil, clients, nil},
		{"securityListManagementMode: Backend", nil, nil, toNodes},
		{"securityListManagementMode: None", nil, nil, nil},
		{"disableSecurityListManagement: true", nil, nil, nil},
		{"securityListManagementMode: None", []string{lb + "security-list-management-mode", "frontend"}, clients, nil},
		{"securityListManagementMode: All", []string{lb + "security-list-management-mode", "All", modeKey, "None"}, nil, nil},
		{"securityListManagementMode: All", []string{typeKey, "nlb"}, nil, nil},
		{"nlbSecurityListManagementMode: All", []string{typeKey, "nlb"}, clients, toNodes},
	} {
		t.Run(fmt.Sprint(c.line, c.annotations), func(t *testing.T) {
			r := rig.NewOCI(t)
			r.Configure(c.line)
			s := r.Service("web", c.annotations...)
			s.Settle()
			require.Equal(t, c.front != nil && c.back != nil, s.Readiness().Ready, "it answers only with both kinds of rule")
			front, _ := rulesIn(r, "balancers")
			back, _ := rulesIn(r, "nodes")
			require.Equal(t, [][]string{c.front, c.back}, [][]string{front, back})
		})
	}
}

func TestAMisspeltModeOpensNothing(t *testing.T) {
	r := rig.NewOCI(t)
	require.Contains(t, rig.Messages(r.Service("value", lb+"security-list-management-mode", "Nnoe").Settle()), "use All, Frontend, Backend or None")
	require.Contains(t, rig.Messages(r.Service("key", lb+"security-list-manage-mode", "None").Settle()),
		"the nearest known key is "+lb+"security-list-management-mode")
	require.Empty(t, r.Writes())
}

func TestSecurityListEditsSurviveConflictsAndSpareOthersRules(t *testing.T) {
	r := rig.NewOCI(t)
	addRule(r, "balancers",
		`{"protocol":"6","source":"192.0.2.0/24","isStateless":true,"tcpOptions":{"sourcePortRange":{"min":1,"max":9}},"description":"ours"}`)
	addRule(r, "balancers", tcpRule("198.51.100.0/24", 80))
	before := r.Cloud.State().SecurityList("balancers").Ingress
	conflicts := 0
	remove := r.Cloud.Inject(sim.Fault{Operation: "UpdateSecurityList", Match: func(call sim.Call) bool {
		if strings.HasSuffix(call.Path, r.Cloud.BalancerSubnet().SecurityListIDs[0]) && conflicts < 2 {
			conflicts++
			addRule(r, "balancers", tcpRule("192.0.2.0/24", 9000+conflicts))
		}
		return false
	}})
	first, second := r.Service("first"), r.Service("second")
	first.Converge()
	remove()
	require.Equal(t, 2, len(slices.DeleteFunc(r.Cloud.Writes(), func(call sim.Call) bool { return call.Status != http.StatusPreconditionFailed })))

	second.Converge()
	first.Delete()
	second.Serves(allNodes...)
	second.Delete()
	after := r.Cloud.State().SecurityList("balancers").Ingress
	require.Equal(t, before, after[:len(before)])
	require.Len(t, after, len(before)+2, "what was added meanwhile stays too")
}

func TestServicesShareTheWritesOfAList(t *testing.T) {
	const services = 12
	r := rig.NewOCI(t, func(o *sim.Options) { o.Latency = 10 * time.Millisecond })
	var plans []*cloud.Plan
	for i := range services {
		s := r.Service(fmt.Sprint("web-", i))
		s.Unsettled, plans = true, append(plans, s.Plan())
	}
	var applying sync.WaitGroup
	for _, plan := range plans {
		applying.Go(func() {
			_, err := plan.Apply(klog.NewContext(t.Context(), klog.Logger{}))
			assert.NoError(t, err)
		})
	}
	applying.Wait()
	ingress, _ := rulesIn(r, "balancers")
	require.Len(t, ingress, services)
	require.Less(t, len(slices.DeleteFunc(r.Writes(), func(op string) bool { return op != "UpdateSecurityList" })), 2*services)
}

func TestAServiceAttachesToABalancerOfTerraforms(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		existing := addExistingLB(r, s.Annotations[typeKey], "terraform")
		s.Annotate(existingLBKey, existing.ID).Converge()
		require.Equal(t, existing.PublicAddress, s.Address())
		s.Serves(allNodes...)

		other := r.Service("other", existingLBKey, existing.ID, modeKey, "SL-All").AddPort(corev1.ProtocolTCP, 22).AddPort(corev1.ProtocolTCP, 81)
		problems := rig.Messages(other.Settle())
		require.Contains(t, problems, "port TCP:22 is held by the listener ssh")
		require.Contains(t, problems, "port TCP:80 is held by the Service shop/web")
		r.InternetClient().Reaches(traffic.HTTP, other.At(81), allNodes...)

		require.Contains(t, rig.Messages(s.Unannotate(existingLBKey).Settle()), "the Service has its listeners on "+existing.ID)
		r.Restart()
		s.Delete()
		r.InternetClient().Reaches(traffic.HTTP, other.At(81), allNodes...)
		other.Delete()
		left := r.Cloud.State().Balancer(existing.ID)
		require.Equal(t, []any{existing.Name, existing.Tags, existing.Listeners, existing.BackendSets},
			[]any{left.Name, left.Tags, left.Listeners, left.BackendSets})
	})
}

func TestTheNameIsFree(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Annotate("hawser.io/load-balancer-name", "Shop front").Converge()
		id := r.Cloud.State().Balancer("Shop front").ID
		r.Restart()
		s.Unannotate("hawser.io/load-balancer-name").Converge()
		require.Equal(t, id, r.Balancer(s).ID)
		require.Contains(t, r.Balancer(s).Name, s.UID)
	})
}

func TestTheHealthCheckCanBeConfigured(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		probe := func() string {
			h := r.Balancer(s).BackendSets["TCP-80"].HealthChecker
			return fmt.Sprintf("%s %d%s %d %d %d", h.Protocol, h.Port, h.Path, h.Retries, h.Timeout, h.Interval)
		}
		s.Converge()
		require.Equal(t, "HTTP 10256/healthz 3 3000 10000", probe())
		s.Annotate("hawser.io/health-check-port", "node-port", "hawser.io/health-check-path", "/ready", prefixOf(s)+"health-check-retries", "1",
			prefixOf(s)+"health-check-timeout", "9000", prefixOf(s)+"health-check-interval", "12000").Converge()
		require.Equal(t, "HTTP 30001/ready 1 9000 12000", probe())
		r.Silence(netip.AddrPortFrom(r.Nodes[0].InternalIPs[0], 30001))
		s.Serves("node-2", "node-3")
		s.Unannotate("hawser.io/health-check-path").Annotate("hawser.io/health-check-protocol", "tcp").Converge()
		require.Equal(t, "TCP 30001 1 9000 12000", probe())
	})
}

func TestABalancerDeletedByHandIsRebuilt(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		for _, restart := range []bool{false, true} {
			edit(r, r.Balancer(s), http.MethodDelete, "", "")
			if restart {
				r.Cloud.ForgetDeleted()
				r.Restart()
			}
			require.Contains(t, fmt.Sprint(s.Plan().Steps), "is gone")
			repair(s)
			s.Serves(allNodes...)
		}
	})
}

func TestABalancerThatFailedIsReplaced(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		r.Cloud.FailWork(sim.WorkFault{Times: 1, Message: "out of capacity"})
		require.ErrorContains(t, failure(t, s), "the cloud accepted it, and then failed: INTERNAL_ERROR out of capacity")
		require.Empty(t, s.Status.LoadBalancer.Ingress)
		s.Converge()
		s.Serves(allNodes...)
		require.Len(t, r.Cloud.State().Balancers, 1)
	})
}

func TestAFailedUpdateIsExplainedAndHoldsUpNoOtherPort(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		stopFault := r.Cloud.FailWork(sim.WorkFault{Operation: "CreateListener", Message: "no luck"})
		s.AddPort(corev1.ProtocolTCP, 81)
		s.Spec.Ports[0], s.Spec.Ports[1] = s.Spec.Ports[1], s.Spec.Ports[0]
		require.ErrorContains(t, failure(t, s), "create listener TCP-81")
		r.AddNode(sim.InstanceSpec{Name: "node-4"})
		poll.Until(t, "the new backend", func() error {
			_, _ = s.Sync()
			if len(backendsOf(r, s, "TCP-80")) != 4 {
				return errors.New("it is missing")
			}
			return nil
		})
		stopFault()
		poll.Until(t, "the listener", func() error { _, err := s.Sync(); return err })
		s.Converge()
		require.Len(t, r.Cloud.State().Deleted, 0, "an error deletes nothing that has an address")
	})
}

func TestTheLimitOnAFixedShapeIsExplained(t *testing.T) {
	for _, late := range []bool{false, true} {
		r := rig.NewOCI(t, func(o *sim.Options) { o.LateRefusals = late })
		kept := r.Service("kept", lb+"shape", "400Mbps")
		kept.Converge()
		require.Empty(t, kept.Unannotate(lb+"shape").Plan().Steps, "a balancer keeps its shape")

		r.Cloud.SetLimit(sim.Count100Mbps, 0)
		s := r.Service("web", lb+"shape", "100Mbps")
		err := failure(t, s)
		require.True(t, cloud.Is(err, cloud.QuotaExceeded), err)
		require.Regexp(t, `lb-100mbps-count.*set `+lb+`shape to flexible`, err)
		s.Annotate(lb+"shape", "flexible", lb+"shape-flex-min", "10", lb+"shape-flex-max", "10").Converge()
	}
}

func TestALargeCompartmentIsListedInBulkAndThrottlingIsWaitedOut(t *testing.T) {
	r := rig.NewOCI(t)
	var services []*rig.Service
	r.Cloud.Inject(sim.Fault{Operation: "CreateLoadBalancer", Status: http.StatusTooManyRequests, Times: 2})
	for i := range 8 {
		services = append(services, r.Service(fmt.Sprint("web-", i)))
		services[i].Converge()
	}
	r.Cloud.ResetCalls()
	check := time.Now()
	for _, s := range services {
		_, err := s.Pass(t.Context(), check)
		require.NoError(t, err)
	}
	seen := map[string]int{}
	for _, call := range r.Cloud.Calls() {
		seen[call.Operation]++
	}
	delete(seen, "GetBackendSetHealth")
	require.Equal(t, map[string]int{
		"ListLoadBalancers": 1, "ListNetworkLoadBalancers": 1, "ListLoadBalancerHealths": 1,
		"ListSecurityLists": 1, "ListNetworkSecurityGroups": 1, "GetSubnet": 1,
	}, seen)
}

func TestUDPGetsUDPRules(t *testing.T) {
	for _, mode := range []string{"NSG", "SL-All"} {
		r := rig.NewOCI(t)
		s := r.Service("dns", typeKey, "nlb", modeKey, mode)
		s.Spec.Ports[0].Protocol = corev1.ProtocolUDP
		if mode == "NSG" {
			s.Annotate(nodeGroupKey, addNodeGroup(r, "nodes"))
		}
		makeLocal(s).AddPod("pod", "node-1", "172.16.0.1").Converge()
		r.InternetClient().Reaches(traffic.UDP, s.At(80), "node-1")
		state := r.Cloud.State()
		rules := state.SecurityList("balancers").Ingress
		for _, group := range state.SecurityGroups {
			rules = append(rules, group.Rules...)
		}
		for _, rule := range rules {
			require.False(t, rule.ByAPI && rule.Protocol != "17" && rule.Ports().Min != int(s.Spec.HealthCheckNodePort), "%+v", rule)
		}
	}
}

func TestAChangeOfTypeLeaksNoBalancer(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		s.Annotate(typeKey, map[string]string{lb: "nlb", nlb: "lb"}[prefixOf(s)])
		r.Restart()
		require.Contains(t, rig.Messages(s.Settle()), "ImmutableSetting: "+typeKey)
		s.Serves(allNodes...)
		require.Len(t, r.Cloud.State().Balancers, 1)
		r.Restart()
		s.Delete()
		require.Empty(t, r.Cloud.Leftovers())
	})
}

func TestASelectorThatMatchesNoNodeIsExplained(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		key := selectorKeyOf(s)
		require.Contains(t, rig.Messages(s.Annotate(key, "pool in (edge)").Settle()),
			`UnAvailableLoadBalancer: port TCP:80 has no backends: `+key+`="pool in (edge)" matches none of the 3 nodes`)
		require.Empty(t, backendsOf(r, s, "TCP-80"))
		r.Node("node-3").Labels = map[string]string{"pool": "edge"}
		s.Converge()
		s.Serves("node-3")
		require.Contains(t, rig.Messages(s.Annotate(key, "pool in (").Settle()), "use a label selector")
		require.Len(t, backendsOf(r, s, "TCP-80"), 1, "an invalid selector moves nothing")
	})
}
