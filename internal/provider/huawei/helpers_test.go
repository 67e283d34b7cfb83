package huawei_test

import (
	"fmt"
	"net/http"
	"net/netip"

	"github.com/stretchr/testify/require"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func addresses(texts ...string) (parsed []netip.Addr) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParseAddr(text))
	}
	return parsed
}

func nodePortOf(r *rig.Rig, s *rig.Service, node string) netip.AddrPort {
	return netip.AddrPortFrom(r.Node(node).InternalIPs[0], uint16(s.Spec.Ports[0].NodePort))
}

func addEIP(r *rig.Rig) sim.EIP {
	r.T.Helper()
	eip, err := r.Cloud.AddEIP(sim.EIPSpec{})
	require.NoError(r.T, err)
	return eip
}

func addListener(r *rig.Rig, balancerID string, port int) string {
	r.T.Helper()
	return r.Console(http.MethodPost, "/v3/{p}/elb/listeners", "listener",
		fmt.Sprintf(`{"name":"by-hand","loadbalancer_id":%q,"protocol":"TCP","protocol_port":%d}`, balancerID, port))
}

// addBalancer makes a dedicated load balancer as Terraform would. more is JSON fields, each with a leading comma.
func addBalancer(r *rig.Rig, more string) string {
	r.T.Helper()
	return r.Console(http.MethodPost, "/v3/{p}/elb/loadbalancers", "loadbalancer",
		fmt.Sprintf(`{"name":"terraform","vpc_id":%q,"availability_zone_list":[%q]%s}`, r.Cloud.DefaultVPC().ID, r.Cloud.Zones()[0], more))
}

func inSubnet(r *rig.Rig) string {
	return fmt.Sprintf(`,"vip_subnet_cidr_id":%q`, r.Cloud.DefaultSubnet().IPv4SubnetID)
}

func withEIP(r *rig.Rig) string { return fmt.Sprintf(`,"publicip_ids":[%q]`, addEIP(r).ID) }

func addSubnet(r *rig.Rig, cidr string) sim.Subnet {
	r.T.Helper()
	subnet, err := r.Cloud.AddSubnet(sim.SubnetSpec{Name: "subnet-b", CIDR: netip.MustParsePrefix(cidr)})
	require.NoError(r.T, err)
	return subnet
}

func flavorID(r *rig.Rig, name string) string {
	r.T.Helper()
	var reply struct{ Flavors []sim.Flavor }
	require.NoError(r.T, r.Cloud.Console(http.MethodGet, "elb", "/v3/{p}/elb/flavors?name="+name, nil, &reply))
	require.Len(r.T, reply.Flavors, 1)
	return reply.Flavors[0].ID
}

func addIPGroup(r *rig.Rig, cidr string) string {
	r.T.Helper()
	return r.Console(http.MethodPost, "/v3/{p}/elb/ipgroups", "ipgroup", fmt.Sprintf(`{"name":"by-hand","ip_list":[{"ip":%q}]}`, cidr))
}

func addCertificate(r *rig.Rig, name string) (string, traffic.Certificate) {
	r.T.Helper()
	c := traffic.NewCertificate(r.T, name)
	return r.Console(http.MethodPost, "/v3/{p}/elb/certificates", "certificate",
		fmt.Sprintf(`{"name":"by-hand","type":"server","domain":%q,"certificate":%q,"private_key":%q}`, name, c.Chain, c.Key)), c
}

func from(r *rig.Rig, address string) traffic.Client {
	return traffic.From(r.T, r.Cloud.Network(), address)
}

// refused checks that a Service's settings give these messages, and lead to no write.
func refused(r *rig.Rig, s *rig.Service, messages ...string) {
	r.T.Helper()
	r.Writes()
	got := rig.Messages(s.Settle())
	for _, message := range messages {
		require.Contains(r.T, got, message)
	}
	require.Empty(r.T, r.Writes())
}
