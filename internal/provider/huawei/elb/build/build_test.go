package build

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// buildCase expects each step as its verb and resource, and each problem as its reason.
type buildCase struct {
	edit     func(*scenario)
	steps    string
	problems []cloud.Reason
}

func runCases(t *testing.T, start func() *scenario, cases map[string]buildCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := start()
			c.edit(s)
			result, steps := s.plan(t)
			texts := model.Texts(steps, func(step cloud.Step) string { return string(step.Verb) + " " + step.Resource })
			require.Equal(t, c.steps, strings.Join(texts, "; "))
			var reasons []cloud.Reason
			for _, problem := range result.Problems {
				reasons = append(reasons, problem.Reason)
			}
			require.Equal(t, c.problems, reasons, "%v", result.Problems)
		})
	}
}

func TestANewServiceThatCannotBeBuiltGetsNothing(t *testing.T) {
	runCases(t, newService, map[string]buildCase{
		"a bad value": {
			edit:     func(s *scenario) { s.annotate("kubernetes.io/elb.lb-algorithm", "FASTEST") },
			problems: []cloud.Reason{cloud.ReasonInvalidSetting},
		},
		"no such subnet": {
			edit:     func(s *scenario) { s.annotate("kubernetes.io/elb.subnet-id", "elsewhere") },
			problems: []cloud.Reason{cloud.ReasonInvalidSetting},
		},
		"no such zone": {
			edit:     func(s *scenario) { s.annotate("kubernetes.io/elb.availability-zones", "zone-c") },
			problems: []cloud.Reason{cloud.ReasonInvalidSetting},
		},
		"no such load balancer": {
			edit:     func(s *scenario) { s.annotate("kubernetes.io/elb.id", "absent") },
			problems: []cloud.Reason{cloud.ReasonUnusable},
		},
		"no such EIP": {
			edit:     func(s *scenario) { s.annotate("kubernetes.io/elb.eip-id", "absent") },
			problems: []cloud.Reason{cloud.ReasonUnusable},
		},
		"no node":  {edit: func(s *scenario) { s.nodes = nil }, problems: []cloud.Reason{cloud.ReasonNoBackends}},
		"no quota": {edit: func(s *scenario) { s.project.full = true }, problems: []cloud.Reason{cloud.ReasonQuota}},
	})
}

func TestEditsOfAServingService(t *testing.T) {
	runCases(t, servingService, map[string]buildCase{
		"none": {edit: func(*scenario) {}},
		"algorithm": {
			edit:  func(s *scenario) { s.annotate("kubernetes.io/elb.lb-algorithm", "SOURCE_IP") },
			steps: "update pool TCP:80",
		},
		"a port": {
			edit:  func(s *scenario) { s.addPort(81) },
			steps: "create listener TCP:81; create pool TCP:81; create health check TCP:81; add members of TCP:81",
		},
		"a port without quota, and the algorithm": {
			edit: func(s *scenario) {
				s.addPort(81)
				s.project.full = true
				s.annotate("kubernetes.io/elb.lb-algorithm", "SOURCE_IP")
			},
			steps:    "update pool TCP:80",
			problems: []cloud.Reason{cloud.ReasonQuota},
		},
		"a port that another listener holds": {
			edit: func(s *scenario) {
				s.addPort(22)
				s.have.Balancer().OtherListeners = []model.Listener{{Protocol: "TCP", Port: 22}}
			},
			problems: []cloud.Reason{cloud.ReasonPortConflict},
		},
		"an immutable setting": {
			edit:     func(s *scenario) { s.annotate("kubernetes.io/elb.availability-zones", "zone-b") },
			problems: []cloud.Reason{cloud.ReasonImmutableSetting},
		},
		"an EIP that must wait": {
			edit: func(s *scenario) {
				s.annotate("kubernetes.io/elb.eip-id", "eip")
				s.have.NamedEIPs = []model.EIP{{ID: "eip", Address: "198.18.0.7"}}
				s.options.NoNewAddress = true
			},
		},
	})
}

func TestWhatAFrozenServiceStillDoes(t *testing.T) {
	frozen := func() *scenario {
		s := servingService()
		s.annotate("kubernetes.io/elb.idle-timeout", "soon")
		return s
	}
	invalid := []cloud.Reason{cloud.ReasonInvalidSetting}
	runCases(t, frozen, map[string]buildCase{
		"it keeps its settings": {func(s *scenario) { s.annotate("kubernetes.io/elb.lb-algorithm", "SOURCE_IP") }, "", invalid},
		"it opens no port":      {func(s *scenario) { s.addPort(81) }, "", invalid},
		"it closes a port":      {func(s *scenario) { s.service.Spec.Ports[0].Port = 81 }, "delete listener TCP:80", invalid},
		"it follows the nodes":  {func(s *scenario) { s.nodes[0] = node(3) }, "add members of TCP:80; remove members of TCP:80", invalid},
		"it narrows access": {
			func(s *scenario) { s.service.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} },
			"create IP group; update listener TCP:80", invalid,
		},
		"it does not open access": {
			func(s *scenario) {
				s.have.IPGroups = []model.IPGroup{{ID: "group"}}
				s.have.Listeners()[0].Access = model.Access{GroupID: "group", Enabled: true, Type: model.AllowList}
			},
			"", invalid,
		},
		"it records what to keep": {
			func(s *scenario) { s.annotate("kubernetes.io/elb.instance-reclaim-policy", "retain") },
			"update load balancer lb", invalid,
		},
	})
}

func TestAFailedLookUpOnlyTakesAFreedNodePortAway(t *testing.T) {
	s := servingService()
	s.project.subnetErr = errors.New("the cloud is down")
	s.service.Spec.Ports[0].NodePort = 30081
	s.annotate("kubernetes.io/elb.lb-algorithm", "SOURCE_IP")

	result, steps := s.plan(t)
	require.ErrorIs(t, result.Failure, s.project.subnetErr)
	require.Equal(t, []string{"remove members of TCP:80: the Service no longer has their port"}, model.Texts(steps, cloud.Step.String))
}

func TestOnlyAServiceWithoutFaultsGivesUpLeftovers(t *testing.T) {
	s := servingService()
	s.have.Pools = append(s.have.Pools, state.ObservedPool{Pool: model.Pool{ID: "unused pool"}})
	s.have.EIPs = []model.EIP{{ID: "unused EIP"}}
	result, _ := s.plan(t)
	require.ElementsMatch(t, []string{"pool"}, sets.List(result.Desired.Keep))

	s.annotate("kubernetes.io/elb.idle-timeout", "soon")
	result, _ = s.plan(t)
	require.Subset(t, sets.List(result.Desired.Keep), []string{"pool", "unused pool", "unused EIP"})
}
