package oci_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// inBothPlaces gives each test a Service whose rules are in the lists, or in groups.
func inBothPlaces(t *testing.T, test func(*testing.T, *rig.OCI, *rig.Service)) {
	t.Helper()
	for _, place := range []string{"in the list", "in its group"} {
		t.Run(place, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				enforcements[place](r, s)
				test(t, r, s)
			})
		})
	}
}

// admittedTo lists the sources of all rules for the port, wherever they are.
func admittedTo(r *rig.OCI, port int32) (sources []string) {
	var rules []sim.SecurityRule
	state := r.Cloud.State()
	for _, l := range state.SecurityLists {
		rules = append(rules, l.Ingress...)
	}
	for _, g := range state.SecurityGroups {
		rules = append(rules, g.Rules...)
	}
	for _, rule := range rules {
		if ports := rule.Ports(); rule.ByAPI && rule.Source != "" && ports.Min == int(port) {
			sources = append(sources, rule.Source)
		}
	}
	return slices.Sorted(slices.Values(sources))
}

func manyRanges(network, count int) (ranges []string) {
	for i := range count {
		ranges = append(ranges, fmt.Sprintf("100.%d.%d.0/24", network, i))
	}
	return slices.Sorted(slices.Values(ranges))
}

func TestNarrowingHeld(t *testing.T) {
	faults := map[string]func(*rig.Service){
		"a refused edit": func(s *rig.Service) { s.Annotate(prefixOf(s)+"internal", "true") },
		"a bad mode":     func(s *rig.Service) { s.Annotate(modeKey, "perhaps") },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			inBothPlaces(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				makeLocal(s).AddPort(corev1.ProtocolTCP, 81).AddPod("pod", "node-1", "172.16.0.1").Converge()
				removed := s.Spec.Ports[1]
				fault(s)
				s.Spec.Ports = s.Spec.Ports[:1]
				restrict(s, visitors).Settle()
				outsider(r).IsRefused(traffic.HTTP, s.At(80))
				s.Serves("node-1")
				require.NotContains(t, admittedTo(r, s.Spec.Ports[0].NodePort), "0.0.0.0/0")
				require.Empty(t, admittedTo(r, removed.Port))
				require.Empty(t, admittedTo(r, removed.NodePort))

				restrict(s, visitors, partners).Settle()
				require.Equal(t, []string{visitors}, admittedTo(r, 80), "nothing widens")
				require.NotContains(t, admittedTo(r, s.Spec.Ports[0].NodePort), partners)
			})
		})
	}
}

func TestRangesWidenOnlyOnceThePortSpeaksTLS(t *testing.T) {
	for _, place := range []string{"in the list", "in its group"} {
		t.Run(place, func(t *testing.T) {
			r := rig.NewOCI(t)
			s := restrict(r.Service("web"), visitors)
			enforcements[place](r, s)
			s.Converge()
			restrict(s, visitors, partners).Annotate(lb+"ssl-ports", "80", lb+"tls-secret", "shop").Settle()
			require.Equal(t, []string{visitors}, admittedTo(r, 80), "the Secret is missing")
			addSecret(r, "shop/shop", traffic.NewCertificate(t, "shop.example"))
			s.Converge()
			require.Equal(t, []string{partners, visitors}, admittedTo(r, 80))
		})
	}
}

func TestRulesFollowNodesWhileTheModeIsInvalid(t *testing.T) {
	inBothPlaces(t, func(_ *testing.T, _ *rig.OCI, s *rig.Service) {
		s.Converge()
		s.Spec.Ports[0].NodePort += 7
		s.Annotate(modeKey, "perhaps").Settle()
		s.Serves(allNodes...)
	})
}

func TestFullGroupJams(t *testing.T) {
	t.Run("a group", func(t *testing.T) {
		r := rig.NewOCI(t)
		s := inOwnGroup(r, r.Service("web"))
		s.Converge()
		for _, ranges := range [][]string{manyRanges(64, 118), manyRanges(65, 61), manyRanges(66, 61)} {
			restrict(s, ranges...).Converge()
			require.Equal(t, ranges, admittedTo(r, 80))
		}
	})
	t.Run("more ranges than fit", func(t *testing.T) {
		inBothPlaces(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			restrict(s, visitors, partners).Converge()
			r.Cloud.SetLimit(sim.ListRules, 10)
			r.Cloud.SetLimit(sim.GroupRules, 10)
			require.ErrorContains(t, failure(t, restrict(s, append(manyRanges(64, 20), visitors)...)), "LimitExceeded")
			outsider(r).IsRefused(traffic.HTTP, s.At(80))
			s.Serves(allNodes...)
			restrict(s, visitors).Converge()
		})
	})
}

func TestNarrowingDoesNotWaitForAMoveToAGroup(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.Cloud.SetLimit(sim.CountGroups, 0)
	require.ErrorContains(t, failure(t, restrict(inOwnGroup(r, s), visitors)), "LimitExceeded")
	outsider(r).IsRefused(traffic.HTTP, s.At(80))
	s.Serves(allNodes...)
	s.Unsettled = true
}

func TestUnreadableRulesHoldUpNoClosing(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web").AddPort(corev1.ProtocolTCP, 81)
	s.Converge()
	allow := r.Cloud.Deny("ListSecurityLists")
	s.Spec.Ports = s.Spec.Ports[:1]
	s.AddPort(corev1.ProtocolTCP, 82)
	_, err := s.Repair()
	require.Error(t, err)
	poll.Until(t, "the port to close", func() error {
		_, err := s.Sync()
		if slices.Equal(names(r.Balancer(s).Listeners), []string{"TCP-80"}) {
			return nil
		}
		return errors.Join(errors.New("it has not"), err)
	})
	allow()
	repair(s)
	requireReady(t, s)
}

func TestAnUnreadableSubnetHoldsUpNoNarrowing(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	subnet := addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{})
	r.AddNode(sim.InstanceSpec{Name: "node-4", VNICSpec: sim.VNICSpec{SubnetID: subnet.ID}})
	allow := r.Cloud.Deny("GetSubnet")
	require.ErrorContains(t, failure(t, restrict(s, visitors)), "finding the subnet of node node-4")
	require.Equal(t, []string{visitors}, admittedTo(r, 80))
	allow()
	r.Restart()
	s.Converge()
}

func TestTheRulesOfAFrozenServiceWithoutABalancerAreNarrowed(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	edit(r, r.Balancer(s), http.MethodDelete, "", "")
	repair(restrict(s, visitors).Annotate(oracle+"loadbalancer-policy", "perhaps"))
	require.Equal(t, []string{visitors}, admittedTo(r, 80))
}

func TestAMisspeltPauseHoldsADeletion(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	require.Contains(t, rig.Messages(s.Annotate("hawser.io/pause", "true").Delete()), "hawser.io/pause")
	s.Serves(allNodes...)
	s.Unannotate("hawser.io/pause")
}

func TestUnreachableReady(t *testing.T) {
	t.Run("an NLB with no other annotation", func(t *testing.T) {
		r := rig.NewOCI(t)
		s := r.Service("web", typeKey, "nlb")
		s.Settle()
		requireNotReady(t, s, "lets a client reach TCP 80")
		addRule(r, "balancers", tcpRule("0.0.0.0/0", 80))
		requireNotReady(t, s, "egress from the balancer")
		openPaths(r)
		requireReady(t, s)
		s.Serves(allNodes...)
	})
	t.Run("mode NSG without the nodes' group", func(t *testing.T) {
		r := rig.NewOCI(t)
		s := r.Service("web", modeKey, "NSG")
		s.Settle()
		requireNotReady(t, s, nodeGroupKey)
		empty, err := r.Cloud.AddSecurityGroup("no node is in it")
		require.NoError(t, err)
		s.Annotate(nodeGroupKey, empty.ID).Settle()
		requireNotReady(t, s, "a group that the nodes are in")
		for _, instance := range r.Cloud.State().Instances {
			require.NoError(t, r.Cloud.SetInstanceGroups(instance.ID, empty.ID))
		}
		requireReady(t, s)
		s.Serves(allNodes...)
	})
	t.Run("a change to mode None", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, _ *rig.OCI, s *rig.Service) {
			s.Converge()
			s.Annotate(modeKey, "None").Settle()
			requireNotReady(t, s, "cannot answer")
		})
	})
	t.Run("a rule for IPv6 that admits only the subnet", func(t *testing.T) {
		r := rig.NewOCI(t)
		addRule(r, "balancers", tcpRule("0.0.0.0/0", 80))
		addRule(r, "balancers", tcpRule(r.Cloud.BalancerSubnet().IPv6CIDR.String(), 80))
		s := dualStack(r.Service("web", modeKey, "SL-Backend"))
		s.Settle()
		requireNotReady(t, s, "TCP 80 over IPv6")
	})
	t.Run("nodes whose interfaces cannot be read", func(t *testing.T) {
		r := rig.NewOCI(t)
		r.Cloud.Deny("GetVnic")
		s := r.Service("web", modeKey, "SL-Frontend")
		s.Settle()
		requireNotReady(t, s, "egress from the balancer")
	})
	t.Run("nodes that admit the balancer but not its clients", func(t *testing.T) {
		r := rig.NewOCI(t)
		openPaths(r)
		s := makeLocal(r.Service("web", typeKey, "nlb", nlb+"internal", "true", modeKey, "SL-Frontend")).AddPod("pod", "node-1", "172.16.0.1")
		s.Settle()
		requireNotReady(t, s, "ingress to the nodes")
		addRule(r, "nodes", tcpRule("0.0.0.0/0", int(s.Spec.Ports[0].NodePort)))
		requireReady(t, s)
		s.Serves("node-1")
	})
}

func TestJudgingTheUsersRulesCostsNoCallForEachService(t *testing.T) {
	r := rig.NewOCI(t)
	r.Cloud.OpenEverything()
	s := r.Service("web", modeKey, "None", groupsKey, addNodeGroup(r, "mine"))
	s.Converge()
	r.Cloud.ResetCalls()
	s.Converge()
	require.Empty(t, r.Cloud.Calls())
}

func TestNoRuleIsAddedThatTheUsersOwnCovers(t *testing.T) {
	r := rig.NewOCI(t)
	openPaths(r)
	makeLocal(r.Service("web", typeKey, "nlb", modeKey, "SL-All")).AddPod("pod", "node-1", "172.16.0.1").Converge()
	ingress, _ := rulesIn(r, "nodes")
	require.Equal(t, []string{"6 30001 0.0.0.0/0"}, ingress)
}

func TestRulesForANewNodeLeaveTheServiceReady(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.AddNode(sim.InstanceSpec{Name: "node-4", VNICSpec: sim.VNICSpec{SubnetID: addSubnet(r, "10.0.64.0/24", sim.SubnetSpec{}).ID}})
	plan := s.Plan()
	require.Contains(t, fmt.Sprint(rig.Texts(plan.Steps)), "security list")
	require.True(t, cloud.Judge(plan, nil, true).Ready)
	s.Converge()

	for _, list := range []string{"nodes", "10.0.64.0/24"} {
		r.Console(http.MethodPut, "iaas", "/securityLists/"+r.Cloud.State().SecurityList(list).ID, `{"ingressSecurityRules":[]}`)
	}
	require.False(t, cloud.Judge(s.Plan(), nil, true).Ready, "no node can be reached")
	repair(s)
}

func TestHalfOfAPairKeepsTheRules(t *testing.T) {
	for name, mistake := range map[string]func(*rig.Service){
		modeKey:      func(s *rig.Service) { s.Unannotate(modeKey) },
		nodeGroupKey: func(s *rig.Service) { s.Unannotate(nodeGroupKey) },
		elsewhereKey: func(s *rig.Service) { restrict(s) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewOCI(t)
			s := restrict(inOwnGroup(r, r.Service("web", elsewhereKey, "true")), visitors)
			s.Converge()
			r.Writes()
			mistake(s)
			s.Settle()
			require.Empty(t, r.Writes())
			requireNotReady(t, s, name)
		})
	}
	for key, value := range map[string]string{elsewhereKey: "true", nodeGroupKey: "ocid1.networksecuritygroup.oc1..nodes"} {
		t.Run("only "+key, func(t *testing.T) {
			r := rig.NewOCI(t)
			running := r.Service("running")
			running.Converge()
			r.Writes()
			running.Annotate(key, value).Settle()
			requireReady(t, running)
			existing := addExistingLB(r, "lb", "host")
			for _, s := range []*rig.Service{r.Service("new", key, value), r.Service("guest", key, value, existingLBKey, existing.ID)} {
				s.Settle()
				requireNotReady(t, s, key)
			}
			require.Empty(t, r.Writes())
		})
	}
}
