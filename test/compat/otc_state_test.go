package compat

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// This file describes what opentelekomcloud/cloud-provider-opentelekomcloud makes, and what it looks for. It was
// written from reading that controller's source at commit 218fa0b7, and not recorded from its binary.

const otcKey = "loadbalancer.opentelekomcloud.com/"

// newOTCRig has that controller's cloud-config. The lines go into [LoadBalancer].
func newOTCRig(t *testing.T, lines ...string) *rig.Rig {
	t.Helper()
	r := rig.New(t, func(o *sim.Options) { o.Profile = sim.OTC })
	r.Configure(append([]string{
		"[LoadBalancer]", "subnet-id=" + r.Cloud.DefaultSubnet().IPv4SubnetID, "vpc-id=" + r.Cloud.DefaultVPC().ID, "availability-zone=" + r.Cloud.Zones()[0],
	}, lines...)...)
	return r
}

func otcName(r *rig.Rig, s *rig.Service) string {
	return "kube_service_" + r.ClusterName + "_" + s.Namespace + "_" + s.Name
}

func otcPortName(r *rig.Rig, s *rig.Service, port corev1.ServicePort) string {
	return fmt.Sprintf("%s_%s_%d", otcName(r, s), port.Protocol, port.Port)
}

func otcDescription(s *rig.Service) string { return "Kubernetes service " + s.Namespace + "/" + s.Name }

func post(r *rig.Rig, path, kind, format string, args ...any) string {
	r.T.Helper()
	return r.Console(http.MethodPost, "/v3/{p}/elb/"+path, kind, "{"+fmt.Sprintf(format, args...)+"}")
}

// addDedicated makes a load balancer. more is JSON fields, each with a leading comma.
func addDedicated(r *rig.Rig, name, description, more string) string {
	r.T.Helper()
	return post(r, "loadbalancers", "loadbalancer", `"name":%q,"description":%q,"vpc_id":%q,"vip_subnet_cidr_id":%q,"availability_zone_list":[%q]%s`,
		name, description, r.Cloud.DefaultVPC().ID, r.Cloud.DefaultSubnet().IPv4SubnetID, r.Cloud.Zones()[0], more)
}

// serveAsOTC leaves the cloud and the Service's status as that controller does.
func serveAsOTC(r *rig.Rig, s *rig.Service) {
	r.T.Helper()
	id, name := s.Annotations[otcKey+"id"], otcName(r, s)
	var more string
	if size := s.Annotations[otcKey+"eip-bandwidth"]; size != "" {
		more = fmt.Sprintf(`,"publicip":{"network_type":"5_bgp","description":%q,"bandwidth":{"name":%q,"size":%s,"charge_mode":"traffic","share_type":"PER"}}`,
			otcDescription(s), name[:min(len(name), 64)], size)
	} else if eip := s.Annotations[otcKey+"eip-ids"]; eip != "" {
		more = fmt.Sprintf(`,"publicip_ids":[%q]`, eip)
	}
	if id == "" {
		id = addDedicated(r, name, otcDescription(s), more)
	}
	for _, port := range s.Spec.Ports {
		addOTCPort(r, s, id, port)
	}
	lb := r.Cloud.State().LoadBalancer(id)
	address := lb.VIP
	if lb.EIP != nil {
		address = lb.EIP.Address
	}
	s.Finalizers, s.Status.LoadBalancer.Ingress = []string{rig.Finalizer}, []corev1.LoadBalancerIngress{{IP: address.String()}}
	r.Cloud.ResetCalls()
}

func addOTCPort(r *rig.Rig, s *rig.Service, balancerID string, port corev1.ServicePort) {
	r.T.Helper()
	name := otcPortName(r, s, port)
	annotated := func(key, otherwise string) string { return cmp.Or(s.Annotations[otcKey+key], otherwise) }
	var idle string
	if seconds := annotated("idle-timeout", ""); seconds != "" {
		idle = `,"keepalive_timeout":` + seconds
	}
	listener := post(r, "listeners", "listener", `"name":%q,"loadbalancer_id":%q,"protocol":%q,"protocol_port":%d%s`, name, balancerID, port.Protocol, port.Port, idle)
	if ranges := s.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
		group := post(r, "ipgroups", "ipgroup", `"name":%q,"description":%q,"ip_list":[{"ip":"%s"}]`, name, otcDescription(s), strings.Join(ranges, `"},{"ip":"`))
		r.Console(http.MethodPut, "/v3/{p}/elb/listeners/"+listener, "listener", fmt.Sprintf(`{"ipgroup":{"ipgroup_id":%q,"enable_ipgroup":true,"type":"white"}}`, group))
	}
	pool := post(r, "pools", "pool", `"name":%q,"description":%q,"listener_id":%q,"protocol":%q,"lb_algorithm":%q`,
		name, otcDescription(s), listener, port.Protocol, annotated("lb-algorithm", "ROUND_ROBIN"))
	for _, node := range r.Nodes {
		post(r, "pools/"+pool+"/members", "member", `"name":%q,"address":%q,"protocol_port":%d,"subnet_cidr_id":%q`,
			node.Name, node.InternalIPs[0], port.NodePort, r.Cloud.DefaultSubnet().IPv4SubnetID)
	}
	probe := `"type":"TCP"`
	switch {
	case annotated("health-check-enabled", "true") == "false":
		return
	case port.Protocol == corev1.ProtocolUDP:
		probe = `"type":"UDP_CONNECT"`
	case s.Spec.HealthCheckNodePort != 0:
		probe = fmt.Sprintf(`"type":"HTTP","monitor_port":%d,"url_path":"/healthz","http_method":"GET"`, s.Spec.HealthCheckNodePort)
	case annotated("health-check-protocol", "") == "HTTP":
		probe = fmt.Sprintf(`"type":"HTTP","url_path":%q,"http_method":%q`, annotated("health-check-url-path", "/"), annotated("health-check-http-method", "GET"))
	}
	post(r, "healthmonitors", "healthmonitor", `"name":%q,"pool_id":%q,"delay":%s,"timeout":3,"max_retries":3,%s`, name, pool, annotated("health-check-delay", "5"), probe)
}

// requireOTCFinds checks the names that a rollback depends on. That controller looks for the load balancer by its name,
// deletes only listeners with its own names, and fails a Service whose listener has an IP group of another name.
func requireOTCFinds(r *rig.Rig, s *rig.Service) {
	r.T.Helper()
	lb, state := s.Balancer(), r.Cloud.State()
	if s.Annotations[otcKey+"id"] == "" {
		require.Equal(r.T, otcName(r, s), lb.Name)
	}
	for _, port := range s.Spec.Ports {
		name := otcPortName(r, s, port)
		i := slices.IndexFunc(lb.Listeners, func(l sim.Listener) bool { return l.Name == name })
		require.GreaterOrEqual(r.T, i, 0, "there is a listener named %s", name)
		if ranges := s.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
			access := lb.Listeners[i].AccessList
			group := state.IPGroups[slices.IndexFunc(state.IPGroups, func(g sim.IPGroup) bool { return g.ID == access.IPGroupID })]
			require.True(r.T, access.Enabled)
			require.Equal(r.T, name, group.Name)
			require.ElementsMatch(r.T, ranges, group.IPs())
		}
	}
}
