package huawei_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const (
	elasticL4, elasticL7 = "L4_flavor.elb.pro.max", "L7_flavor.elb.pro.max"
	smallL4, smallL7     = "L4_flavor.elb.s1.small", "L7_flavor.elb.s1.small"
)

// billed returns the names of the flavors of a Service's load balancer.
func billed(r *rig.Rig, s *rig.Service) (names []string) {
	lb := s.Balancer()
	for _, f := range r.Cloud.Flavors() {
		if f.ID == lb.L4FlavorID || f.ID == lb.L7FlavorID {
			names = append(names, f.Name)
		}
	}
	return names
}

func tcpOnly(r *rig.Rig) *rig.Service { return r.Service("tcp").AddPort(corev1.ProtocolUDP, 53) }

func httpOnly(r *rig.Rig) *rig.Service { return r.Service("http", "elb.protocol-port", "http:80") }

func tcpAndHTTP(r *rig.Rig) *rig.Service {
	return r.Service("mixed", "elb.protocol-port", "http:80").AddPort(corev1.ProtocolTCP, 22)
}

func requireBilled(r *rig.Rig, s *rig.Service, names ...string) {
	r.T.Helper()
	s.Converge()
	require.Equal(r.T, names, billed(r, s))
}

func refusingElastic(o *sim.Options) { o.RefusesElasticFlavors = true }

func TestBothLayersBilled(t *testing.T) {
	t.Run("where a layer can be added later", func(t *testing.T) {
		r := rig.New(t)
		requireBilled(r, tcpOnly(r), elasticL4)
		requireBilled(r, httpOnly(r), elasticL7)
		requireBilled(r, tcpAndHTTP(r), elasticL4, elasticL7)
	})
	t.Run("elsewhere an unused layer is there only if it is billed by use", func(t *testing.T) {
		r := rig.New(t, onOTC)
		requireBilled(r, tcpOnly(r), elasticL4, elasticL7)
		r.Cloud.SetFlavors(slices.DeleteFunc(r.Cloud.Flavors(), func(f sim.Flavor) bool { return f.Name == elasticL7 })...)
		r.Restart()
		requireBilled(r, r.Service("web"), elasticL4)
		requireBilled(r, httpOnly(r), smallL7)
	})
}

func TestADefaultFlavorIsOnlyForALayerThatIsNeeded(t *testing.T) {
	r := rig.New(t)
	r.SetDefaults(`{"l4-flavor-id":"` + flavorID(r, smallL4) + `","l7-flavor-id":"` + flavorID(r, smallL7) + `"}`)
	requireBilled(r, httpOnly(r), smallL7)
	s := tcpOnly(r)
	requireBilled(r, s, smallL4)
	requireBilled(r, s.Annotate("elb.protocol-port", "http:80"), smallL4, smallL7)
	requireBilled(r, r.Service("spare", "elb.l7-flavor-id", flavorID(r, smallL7)), smallL4, smallL7)
}

func TestSiteDefaultFlavors(t *testing.T) {
	t.Run("a load balancer that has the cloud's default stays", func(t *testing.T) {
		bothClouds(t, func(t *testing.T, r *rig.Rig) {
			s := r.Service("web")
			id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
			legacyListener(r, id, "web", s.Spec.Ports[0].NodePort)
			publish(r, s, id)
			requireBilled(r, s, smallL4, smallL7)
			for _, call := range r.Cloud.Calls() {
				require.NotContains(t, call.Body+call.Path, "flavor")
			}
		})
	})
	t.Run("elastic is refused at creation", func(t *testing.T) {
		r := rig.New(t, onOTC, refusingElastic)
		requireBilled(r, tcpOnly(r).Annotate(newEIP, rig.PublicIP), smallL4)
		requireBilled(r, httpOnly(r), smallL7)
		requireBilled(r, tcpAndHTTP(r), smallL4, smallL7)
	})
	t.Run("elastic is refused for a further layer", func(t *testing.T) {
		r := rig.New(t)
		s := tcpOnly(r)
		s.Converge()
		r.Cloud.Inject(sim.Fault{Operation: "UpdateLoadBalancer", Status: http.StatusBadRequest, Times: 1})
		requireBilled(r, s.Annotate("elb.protocol-port", "http:80"), elasticL4, smallL7)
		s.Serves(allNodes...)
	})
	t.Run("a flavor that the Service names is not exchanged", func(t *testing.T) {
		r := rig.New(t, refusingElastic)
		s := r.Service("web", "elb.l4-flavor-id", flavorID(r, elasticL4))
		s.Unsettled = true
		_, err := s.Sync()
		require.ErrorContains(t, err, "is elastic")
		require.Equal(t, []string{"CreateLoadBalancer"}, r.Writes())
	})
}

func TestARefusedFlavorDoesNotCostARebuiltLoadBalancerItsAddress(t *testing.T) {
	r := rig.New(t, refusingElastic)
	s := r.Service("web")
	s.Converge()
	address := s.Address()
	r.Console(http.MethodDelete, "/v3/{p}/elb/loadbalancers/"+s.Balancer().ID+"/force-elb", "", "")
	r.Restart()
	s.Settle()
	require.Equal(t, address, s.Address())
}

func TestTheCheapestFlavorOnSaleIsChosen(t *testing.T) {
	for want, offered := range map[string][]sim.Flavor{
		"L4_flavor.elb.s1.medium": {
			{Name: smallL4, Type: "L4", SoldOut: true}, {Name: elasticL4, Type: "L4_elastic_max", SoldOut: true},
			{Name: "L4_flavor.elb.s1.extra-large", Type: "L4"}, {Name: "L4_flavor.elb.s1.large", Type: "L4"},
			{Name: "L4_flavor.elb.s2.medium", Type: "L4"}, {Name: "L4_flavor.elb.s1.medium", Type: "L4"},
		},
		elasticL4: {{Name: "L4_flavor.elb.pro.s1.small", Type: "L4_elastic_max"}, {Name: elasticL4, Type: "L4_elastic_max"}},
	} {
		r := rig.New(t)
		r.Cloud.SetFlavors(offered...)
		requireBilled(r, tcpOnly(r), want)
	}
}

func TestTheLayersOfANewLoadBalancerAreBothElasticOrBothFixed(t *testing.T) {
	r := rig.New(t)
	r.Cloud.SetFlavors(slices.DeleteFunc(r.Cloud.Flavors(), func(f sim.Flavor) bool { return f.Name == elasticL7 })...)
	requireBilled(r, tcpAndHTTP(r), smallL4, smallL7)
}

func TestTheChoiceOfFlavorsIsNotLeftToTheCloudInSilence(t *testing.T) {
	t.Run("they cannot be listed", func(t *testing.T) {
		r := rig.New(t)
		r.Cloud.Inject(sim.Fault{Operation: "ListFlavors", Status: http.StatusForbidden})
		s := r.Service("web", newEIP, rig.PublicIP)
		_, err := s.Sync()
		require.ErrorContains(t, err, "kubernetes.io/elb.l4-flavor-id")
		require.ErrorContains(t, err, "elb:flavors")
		require.Empty(t, r.Writes())
		requireBilled(r, s.Annotate("elb.l4-flavor-id", flavorID(r, smallL4)), smallL4)
	})
	t.Run("the layer is sold out", func(t *testing.T) {
		r := rig.New(t)
		r.Cloud.SetFlavors(sim.Flavor{Name: smallL4, Type: "L4", SoldOut: true}, sim.Flavor{Name: smallL7, Type: "L7"})
		refused(r, r.Service("web", newEIP, rig.PublicIP), "no layer 4 flavor is on sale")
	})
}

func TestACloudWithoutFlavorsChoosesWithAWarning(t *testing.T) {
	r := rig.New(t)
	r.Cloud.SetFlavors()
	s := r.Service("web")
	s.Unsettled = true
	require.Contains(t, rig.Messages(s.Plan()), "the cloud lists no flavors")
}

func TestAPortThatIsStoppedBringsNoLayer(t *testing.T) {
	r := rig.New(t)
	s := tcpOnly(r)
	s.Converge()
	addListener(r, s.Balancer().ID, 81)
	refused(r, s.AddPort(corev1.ProtocolTCP, 81).Annotate("elb.protocol-port", "http:81"), "PortConflict")
	r.Kept = 1
}
