package huawei_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// These tests build by hand the borderline cases of adoption. test/compat has what the incumbent really made.

func legacyBalancer(r *rig.Rig, name, description string) string {
	id := addBalancer(r, inSubnet(r))
	r.Console(http.MethodPut, "/v3/{p}/elb/loadbalancers/"+id, "loadbalancer", fmt.Sprintf(`{"name":%q,"description":%q}`, name, description))
	return id
}

// legacyListener makes port 80 as the incumbent does, with node-1 as its member on nodePort unless that is 0.
func legacyListener(r *rig.Rig, balancerID, service string, nodePort int32) string {
	name := service + "_TCP_80"
	listener := r.Console(http.MethodPost, "/v3/{p}/elb/listeners", "listener", fmt.Sprintf(`{"name":%q,"loadbalancer_id":%q,"protocol":"TCP","protocol_port":80}`, name, balancerID))
	pool := r.Console(http.MethodPost, "/v3/{p}/elb/pools", "pool", fmt.Sprintf(`{"name":"pl_%s","listener_id":%q,"protocol":"TCP","lb_algorithm":"ROUND_ROBIN"}`, name, listener))
	r.Console(http.MethodPost, "/v3/{p}/elb/healthmonitors", "healthmonitor", fmt.Sprintf(`{"pool_id":%q,"type":"TCP","delay":5,"timeout":3,"max_retries":3}`, pool))
	if nodePort != 0 {
		r.Console(http.MethodPost, "/v3/{p}/elb/pools/"+pool+"/members", "member", fmt.Sprintf(`{"address":%q,"protocol_port":%d,"subnet_cidr_id":%q}`,
			r.Node("node-1").InternalIPs[0], nodePort, r.Cloud.DefaultSubnet().IPv4SubnetID))
	}
	return listener
}

func legacyEIP(r *rig.Rig, balancerID, bandwidthName string) {
	var reply struct {
		EIP struct{ ID string } `json:"publicip"`
	}
	require.NoError(r.T, r.Cloud.Console(http.MethodPost, "vpc", "/v1/{p}/publicips",
		fmt.Sprintf(`{"publicip":{"type":"5_bgp"},"bandwidth":{"share_type":"PER","size":5,"charge_mode":"traffic","name":%q}}`, bandwidthName), &reply))
	require.NoError(r.T, r.Cloud.BindEIP(reply.EIP.ID, balancerID))
}

func publish(r *rig.Rig, s *rig.Service, balancerID string) {
	lb := r.Cloud.State().LoadBalancer(balancerID)
	address := lb.VIP
	if lb.EIP != nil {
		address = lb.EIP.Address
	}
	s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String()}}
}

func TestAdoptionTakesTheTwinWithTheAddress(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		r.ClusterName = "prod"
		s := r.Service("web", newEIP, rig.PublicIP, "elb.health-check-option", `{"protocol":"HTTP","path":"/up"}`)
		twin, id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", ""), legacyBalancer(r, "k8s_service_prod_shop_web", "")
		listener := legacyListener(r, id, "web", s.Spec.Ports[0].NodePort)
		legacyEIP(r, id, "shop_web")
		publish(r, s, id)
		address := s.Address()

		messages := rig.Messages(s.Settle())
		require.Contains(t, messages, "OwnershipUnproven: load balancer "+twin)
		require.Contains(t, messages, "AdoptionChangedSetting: update health check TCP:80 (type TCP -> HTTP")
		require.NotContains(t, strings.Join(r.Writes(), " "), "Delete")
		require.Equal(t, []any{id, listener, address}, []any{s.Balancer().ID, s.Listener(80).ID, s.Address()})
		s.Serves(allNodes...)

		s.Status = corev1.ServiceStatus{}
		r.Restart()
		s.Delete()
		state := r.Cloud.State()
		require.Len(t, state.LoadBalancers, 1)
		require.Equal(t, twin, state.LoadBalancers[0].ID)
		require.Empty(t, state.EIPs)
	})
}

func TestNeitherNameNorAddressAloneIsProof(t *testing.T) {
	r := rig.New(t)
	namesake := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "Created by the ELB service(shop/web) of the k8s cluster(kubernetes).")
	named := r.Service("web")
	named.Settle()
	require.NotEqual(t, namesake, named.Balancer().ID)

	addressed, other := r.Service("other"), legacyBalancer(r, "kube_service_openstack", "")
	publish(r, addressed, other)
	refused(r, addressed, "the Service's address is on load balancer "+other)
	addressed.Delete()

	described := r.Service("renamed")
	id := legacyBalancer(r, "edited", "Created by the ELB service(shop/renamed) of the k8s cluster(old).")
	legacyEIP(r, id, "someone-elses")
	publish(r, described, id)
	r.Restart()
	described.Annotate(newEIP, rig.PublicIP).Converge()
	require.Contains(t, rig.Messages(described.Delete()), "nothing proves that it was allocated for this Service")
	require.Len(t, r.Cloud.State().EIPs, 1)
	require.Len(t, r.Cloud.State().LoadBalancers, 3)
}

func TestOnAnothersLoadBalancerMembersMustFitToo(t *testing.T) {
	r := rig.New(t)
	for name, c := range map[string]struct {
		nodePort           func(own int32) int32
		published, adopted bool
	}{
		"same node port":              {func(own int32) int32 { return own }, false, true},
		"another namespace's Service": {func(own int32) int32 { return own + 1 }, true, false},
		"empty pool, published":       {func(int32) int32 { return 0 }, true, true},
		"empty pool, not published":   {func(int32) int32 { return 0 }, false, false},
	} {
		id := addBalancer(r, inSubnet(r))
		s := r.Service("web", "elb.id", id)
		listener := legacyListener(r, id, "web", c.nodePort(s.Spec.Ports[0].NodePort))
		if c.published {
			publish(r, s, id)
		}
		require.Equal(t, !c.adopted, strings.Contains(rig.Messages(s.Settle()), "PortConflict"), name)
		lb := r.Cloud.State().LoadBalancer(id)
		require.Equal(t, []any{listener, c.adopted, ""}, []any{lb.Listeners[0].ID, lb.Listeners[0].Description != "", lb.Description}, name)
		s.Delete()
		require.Equal(t, c.adopted, len(r.Cloud.State().LoadBalancer(id).Listeners) == 0, name)
	}
}

func TestAServiceDeletedBeforeAdoptionIsCleanedUp(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", newEIP, rig.PublicIP)
	id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
	legacyListener(r, id, "web", s.Spec.Ports[0].NodePort)
	legacyEIP(r, id, "shop_web")
	publish(r, s, id)
	s.MarkDeleted()
	r.Cloud.Inject(sim.Fault{Operation: "DeletePublicip", Times: 1})
	_, err := s.Sync()
	require.Error(t, err)
	r.Restart()
	s.Delete()
	require.Empty(t, r.Cloud.State().LoadBalancers)
	require.Empty(t, r.Cloud.State().EIPs)
}

func TestAPoolWithAnEditedDescriptionIsStillOurs(t *testing.T) {
	bothKinds(t, func(t *testing.T, r *rig.Rig, _ string) {
		s := r.Service("web")
		s.Converge()
		pool := s.Listener(80).Pool
		edit := func() { r.Console(http.MethodPut, "/v3/{p}/elb/pools/"+pool.ID, "pool", `{"description":"ask ops"}`) }
		edit()
		_, err := s.Repair()
		require.NoError(t, err)
		require.Equal(t, pool.PoolSettings, s.Listener(80).Pool.PoolSettings)
		edit()
		s.Delete()
	})
}

func TestLegacyDNATRulesAreAdopted(t *testing.T) {
	t.Setenv("CLUSTER_ID", "old-id")
	for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
		r := rig.New(t, func(o *sim.Options) { o.Profile = profile })
		gateway, err := r.Cloud.AddNATGateway("gateway", "")
		require.NoError(t, err)
		eip := addEIP(r)
		s := r.Service("web", "elb.class", "dnat", "natgateway.id", gateway.ID)
		s.Spec.LoadBalancerIP = eip.Address.String()
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: s.Spec.LoadBalancerIP}}
		path := map[sim.Profile]string{sim.HuaweiCloud: "/v2/{p}/dnat_rules", sim.OTC: "/v2.0/dnat_rules"}[profile]
		add := func(port int, nodePort int32, cluster string) string {
			return r.Console(http.MethodPost, path, "dnat_rule", fmt.Sprintf(
				`{"nat_gateway_id":%q,"floating_ip_id":%q,"protocol":"TCP","external_service_port":%d,"internal_service_port":%d,"port_id":%q,"description":%q}`,
				gateway.ID, eip.ID, port, nodePort, r.Cloud.State().Servers[1].NICs[0].ID,
				`{"cluster_id":"`+cluster+`","description":"It is auto-generated by cloud-provider-huaweicloud, do not modify!"}`))
		}
		own, foreign := add(80, s.Spec.Ports[0].NodePort, "old-id"), add(81, 32001, "old-id")
		s.Converge()
		rules := r.Cloud.State().DNATRules
		require.Equal(t, own, rules[0].ID)
		require.Equal(t, profile == sim.HuaweiCloud, strings.Contains(rules[0].Description, string(s.UID)))
		s.Serves("node-2")
		r.Restart()
		s.Delete()
		rules = r.Cloud.State().DNATRules
		require.Len(t, rules, 1)
		require.Equal(t, foreign, rules[0].ID)
	}
}

func TestKeepingAnEIPThatWasNeverAdoptedEnds(t *testing.T) {
	bothClouds(t, func(t *testing.T, r *rig.Rig) {
		s := r.Service("web", newEIP, rig.PublicIP, "elb.keep-eip", "true")
		id := legacyBalancer(r, "k8s_service_kubernetes_shop_web", "")
		addListener(r, id, 22)
		legacyEIP(r, id, "shop_web")
		publish(r, s, id)
		s.Delete()
		require.Empty(t, r.Writes())
	})
}

func TestAnEIPStaysForAServiceThatIsNotAdoptedYet(t *testing.T) {
	r := rig.New(t)
	id := addBalancer(r, inSubnet(r))
	legacyListener(r, id, "other", 31000)
	r.SetDefaults(`{"existing-resource-namespaces":["shop"]}`)
	s := r.Service("web", "elb.id", id, newEIP, rig.PublicIP)
	s.Spec.Ports[0].Port = 81
	s.Converge()
	refused(r, s.Annotate("elb.custom-eip-id", addEIP(r).ID), "others may rely on")
	require.Contains(t, rig.Messages(s.Delete()), "seems to serve another Service")
	require.Equal(t, s.Address(), r.Cloud.State().LoadBalancer(id).EIP.Address)
	r.Kept = 1
}
