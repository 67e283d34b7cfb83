package oci_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	visitors     = "203.0.113.0/24"
	outsiderIP   = "198.51.100.7"
	elsewhereKey = "hawser.io/source-ranges-enforced-elsewhere"
	nodeGroupKey = oracle + "oci-backend-network-security-group"
)

func restrict(s *rig.Service, ranges ...string) *rig.Service {
	s.Spec.LoadBalancerSourceRanges = ranges
	return s
}

func addNodeGroup(r *rig.OCI, name string) string {
	r.T.Helper()
	group, err := r.Cloud.AddSecurityGroup(name)
	require.NoError(r.T, err)
	for _, instance := range r.Cloud.State().Instances {
		require.NoError(r.T, r.Cloud.SetInstanceGroups(instance.ID, append(instance.VNICs[0].NSGIDs, group.ID)...))
	}
	return group.ID
}

func TestSourceRangesAreEnforced(t *testing.T) {
	for _, mode := range []string{"SL-All", "NSG"} {
		t.Run(mode, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				if s.Annotate(modeKey, mode); mode == "NSG" {
					s.Annotate(nodeGroupKey, addNodeGroup(r, "nodes"))
				}
				outsider := traffic.From(t, r.Cloud.Network(), outsiderIP)
				restrict(s, visitors).Converge()
				s.Serves(allNodes...)
				outsider.IsRefused(traffic.HTTP, s.At(80))
				restrict(s, outsiderIP+"/32").Converge()
				outsider.Reaches(traffic.HTTP, s.At(80), allNodes...)
				r.InternetClient().IsRefused(traffic.HTTP, s.At(80))
			})
		})
	}
}

func TestAListenerWhoseRangesNoRuleEnforcesIsNotOpened(t *testing.T) {
	r := rig.NewOCI(t)
	s := restrict(r.Service("web", typeKey, "nlb"), visitors)
	require.Contains(t, rig.Messages(s.Settle()),
		"SourceRangesUnenforced: port TCP:80 is not opened: only security rules can enforce source ranges, and the mode None")
	require.Empty(t, r.Writes())
	openPaths(r)
	addRule(r, "balancers", tcpRule(visitors, 80))
	s.Annotate(elsewhereKey, "true").Converge()

	plan := s.Unannotate(elsewhereKey).Settle()
	require.Contains(t, rig.Messages(plan), "port TCP:80 stays open")
	require.False(t, plan.Problems[0].Blocking)
	require.Contains(t, rig.Messages(s.AddPort(corev1.ProtocolTCP, 81).Settle()), "port TCP:81 is not opened")
	require.Equal(t, []string{"TCP-80"}, names(r.Balancer(s).Listeners))
}

func TestAWiderRuleKeepsARestrictedListenerShut(t *testing.T) {
	r := rig.NewOCI(t)
	addRule(r, "balancers", `{"protocol":"all","source":"10.0.0.0/16"}`)
	addRule(r, "balancers", tcpRule("0.0.0.0/0", 81))
	s := restrict(r.Service("web").AddPort(corev1.ProtocolTCP, 81), visitors)
	require.Equal(t, "SourceRangesUnenforced: port TCP:81 is not opened: a rule in security list balancers admits 0.0.0.0/0, beyond the source ranges; "+
		`narrow or remove that rule; or use another port or subnet, or accept it with `+elsewhereKey+`: "true"`+"\n", rig.Messages(s.Settle()))
	require.Equal(t, []string{"TCP-80"}, names(r.Balancer(s).Listeners))
	require.Contains(t, rig.Messages(restrict(r.Service("inner", lb+"internal", "true"), visitors).Settle()), "admits 10.0.0.0/16")
}

func TestOfTwoServicesOnAPortTheSecondIsRefused(t *testing.T) {
	r := rig.NewOCI(t)
	admin, open := restrict(r.Service("admin"), visitors), r.Service("open")
	admin.Converge()
	require.Contains(t, rig.Messages(open.Settle()), "would undo the source ranges of the Service shop/admin")
	open.Annotate(modeKey, "NSG", nodeGroupKey, addNodeGroup(r, "nodes")).Converge()
	outsider := traffic.From(t, r.Cloud.Network(), outsiderIP)
	outsider.Reaches(traffic.HTTP, open.At(80), allNodes...)
	admin.Serves(allNodes...)
	outsider.IsRefused(traffic.HTTP, admin.At(80))

	restrict(admin).Converge()
	require.Contains(t, rig.Messages(restrict(r.Service("late"), visitors).Settle()),
		"a rule of the Service shop/admin in security list balancers admits 0.0.0.0/0")
}

func TestTheModeChangesWithoutAGap(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		s.Serves(allNodes...)
		first, second := addNodeGroup(r, "first"), addNodeGroup(r, "second")
		at := s.At(80)
		stop := r.InternetClient().Load(func(c traffic.Client) (traffic.Reply, error) { return c.Ask(traffic.HTTP, at) })
		remove := r.Cloud.OnWrite(func(call sim.Call) {
			_, err := r.InternetClient().Ask(traffic.HTTP, at)
			assert.NoError(t, err, "after %s", call.Operation)
		})
		s.Annotate(modeKey, "nsg", nodeGroupKey, first).Converge()
		group := r.Cloud.State().SecurityGroup("shop/web/" + string(s.UID) + "/nsg")
		require.Equal(t, map[string]string{"CreatedBy": "CCM", "ServiceUid": string(s.UID)}, group.Tags, "Oracle's controller owns it after a rollback")
		ingress, egress := rulesIn(r, "balancers")
		require.Empty(t, append(ingress, egress...))

		r.Restart()
		s.Annotate(nodeGroupKey, second).Converge()
		require.Empty(t, r.Cloud.State().SecurityGroup(first).Rules)
		s.Annotate(modeKey, "SL-All").Unannotate(nodeGroupKey).Converge()
		require.Len(t, r.Cloud.State().SecurityGroups, 2)
		require.Empty(t, r.Cloud.State().SecurityGroup(second).Rules)
		remove()
		require.Empty(t, stop().Failures)
	}, func(o *sim.Options) { o.Second = 10 * rig.Second })
}

func TestTheGroupsOfABalancer(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		key := map[string]string{lb: oracle, nlb: nlb}[prefixOf(s)] + "oci-network-security-groups"
		first, second := addNodeGroup(r, "first"), addNodeGroup(r, "second")
		s.Annotate(key, first).Converge()
		require.Equal(t, []string{first}, r.Balancer(s).NSGIDs)
		s.Annotate(key, second+" , "+second).Converge()
		s.Unannotate(key).Converge()
		require.Equal(t, []string{second}, r.Balancer(s).NSGIDs)
		s.Annotate(key, "").Converge()
		require.Empty(t, r.Balancer(s).NSGIDs)
	})
}

func TestTheListToEditIsTheConfiguredOneElseTheOldest(t *testing.T) {
	r := rig.NewOCI(t)
	subnet := r.Cloud.BalancerSubnet()
	younger, err := r.Cloud.AddSecurityList(sim.SecurityListSpec{Name: "younger", CompartmentID: r.Cloud.AddCompartment()})
	require.NoError(t, err)
	require.NoError(t, r.Cloud.SetSecurityLists(subnet.ID, younger.ID, subnet.SecurityListIDs[0]))
	s := r.Service("web")
	s.Converge()
	oldest, _ := rulesIn(r, "balancers")
	require.Equal(t, []string{"6 80 0.0.0.0/0"}, oldest)

	r.Configure("securityLists:", "  "+subnet.ID+": "+younger.ID)
	s.Converge()
	oldest, _ = rulesIn(r, "balancers")
	named, _ := rulesIn(r, "younger")
	require.Equal(t, [][]string{nil, {"6 80 0.0.0.0/0"}}, [][]string{oldest, named})
}

func TestAFullListHoldsUpNoBackend(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.Cloud.SetLimit(sim.ListRules, 4)
	r.AddNode(sim.InstanceSpec{Name: "node-4"})
	require.ErrorContains(t, failure(t, s.AddPort(corev1.ProtocolTCP, 81)), "LimitExceeded")
	poll.Until(t, "the new backend", func() error {
		_, _ = s.Sync()
		if len(backendsOf(r, s, "TCP-80")) != 4 {
			return errors.New("it is missing")
		}
		return nil
	})
	require.Equal(t, "security_list_rules", r.Provider.Quotas(t.Context())[0].Resource)
	r.Cloud.SetLimit(sim.ListRules, 200)
	s.Converge()
}

func TestRulesChangedByHandArePutBack(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.Console(http.MethodPut, "iaas", "/securityLists/"+r.Cloud.State().SecurityList("nodes").ID, `{"ingressSecurityRules":[]}`)
	r.InternetClient().IsRefused(traffic.HTTP, s.At(80))
	repair(s)
	s.Serves(allNodes...)
}

func TestModeNoneNeedsNoRightToSecurityRules(t *testing.T) {
	r := rig.NewOCI(t)
	r.Cloud.OpenEverything()
	for _, operation := range []string{"ListSecurityLists", "GetSecurityList", "ListNetworkSecurityGroups"} {
		r.Cloud.Deny(operation)
	}
	s := r.Service("web", modeKey, "None")
	s.Converge()
	s.Serves(allNodes...)
}
