package chaos

import (
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	product "hawser.io/hawser/internal/provider/huawei"
	"hawser.io/hawser/internal/provider/huawei/servers"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

const (
	classKey       = "kubernetes.io/elb.class"
	algorithmKey   = "kubernetes.io/elb.lb-algorithm"
	newEIPKey      = "kubernetes.io/elb.eip-auto-create-option"
	keepEIPKey     = "kubernetes.io/elb.keep-eip"
	protocolsKey   = "kubernetes.io/elb.protocol-port"
	secretsKey     = "hawser.io/tls-secret"
	manageGroupKey = "hawser.io/manage-security-group"
)

// huawei is the adapter for Huawei Cloud and its partner clouds.
type huawei struct {
	*world
	rig   *rig.Rig
	Cloud *sim.Cloud
	// state is the simulator's, as of the last read.
	state sim.State
	// gateway is the user's to share, with natEIP. lentIDs are those of the lent addresses.
	gateway string
	natEIP  sim.EIP
	lentIDs [slots]string
	// podSubnet is also the second backend subnet.
	podSubnet sim.Subnet
	// quickProbes lets a member serve after one probe, so that a port which is open by mistake shows at once.
	quickProbes bool
	// policyID is that of the user's custom security policy, once there is one.
	policyID string
}

func onHuawei(profile sim.Profile) platform {
	pods := subnetPods
	if profile == sim.OTC {
		// There, a member in a subnet must be a server.
		pods = routedPods
	}
	interrupted := []subject{
		{class: shared}, {class: dedicated}, {class: dnat}, {class: onExistingELB},
		{class: dedicated, families: dualStack}, {class: dedicated, families: ipv6Only}, {class: dedicated, members: pods},
	}
	return platform{
		name: string(profile), traits: product.Traits, hostKey: "kubernetes.io/elb.id",
		classes: []class{shared, dedicated, onExistingELB, dnat}, interrupted: interrupted,
		modes: func(class) []mode { return []mode{noRules, allRules} }, probesOptional: true, servicesHost: true, sharersCarryName: true, marksAll: true,
		transfers: func(class) bool { return true },
		prefixes:  []string{"kubernetes.io/", "hawser.io/", "service.kubernetes.io/", "service.beta.kubernetes.io/"},
		verbs:     []string{"Show", "Create", "Create", "Delete", "Update"}, rounds: 20, longestPause: 5 * time.Minute,
		members: func(c class) []memberKind {
			kinds := []memberKind{nodeMembers, nodeMembers}
			if c == dedicated {
				kinds = append(kinds, routedPods)
			}
			if (c == dedicated || c == onExistingELB) && pods == subnetPods {
				kinds = append(kinds, subnetPods)
			}
			return kinds
		},
		open: func(t testing.TB, in *world, h *history) provider {
			r := rig.NewVirtual(t, func(o *sim.Options) {
				o.Profile, o.ProvisionTime = profile, 200*time.Millisecond
				if h != nil {
					o.Seed, o.MaxPageSize, o.ProvisionTime = h.Int64(), pick(h, 0, 0, 0, 4), pick(h, 0, 0, 300*time.Millisecond, 20*time.Second)
				}
			})
			w := &huawei{world: in, rig: r, Cloud: r.Cloud}
			w.Cluster = r.Cluster
			w.populate()
			if h != nil {
				w.quickProbes = !h.oneIn(4)
				if h.oneIn(3) {
					w.shutDefaultGroup()
				}
			}
			return w
		},
	}
}

// populate makes what belongs to others. Much of it resembles what the Service shop/web-0 would have.
func (w *huawei) populate() {
	const name = "k8s_service_kubernetes_shop_web-0"
	const twinMark = "hawser/v1 cluster=cluster-2 uid=99999999-0000-4000-8000-000000000000 service=shop/web-0"
	host := w.addBalancer(dedicated, name, "")
	w.hosts = map[class]string{onExistingELB: host}
	require.NoError(w.T, w.Cloud.BindEIP(w.addEIP("shop_web-0").ID, host))
	group := w.post("ipgroups", `{"name":%q,"ip_list":[{"ip":"192.0.2.0/24"}]}`, name)
	listener := w.addListener(host, "ssh", 22, 2222)
	w.put("listeners", listener, `{"ipgroup":{"ipgroup_id":%q,"enable_ipgroup":true,"type":"white"}}`, group)
	w.post("listeners", `{"loadbalancer_id":%q,"name":"web-0_TCP_8080","description":%q,"protocol":"TCP","protocol_port":8080}`, host, twinMark)
	w.addBalancer(dedicated, name, twinMark)
	w.post("ipgroups", `{"name":%q,"description":%q,"ip_list":[{"ip":"192.0.2.0/24"}]}`, name, twinMark)
	_, err := w.Cloud.AddSecurityGroup("hawser-cluster-1")
	require.NoError(w.T, err)
	pods, err := w.Cloud.AddSubnet(sim.SubnetSpec{Name: "pods", CIDR: netip.MustParsePrefix("10.0.8.0/22"), IPv6: true})
	require.NoError(w.T, err)
	w.podSubnet = pods
	w.podRanges = map[corev1.IPFamily]netip.Prefix{corev1.IPv4Protocol: pods.CIDR, corev1.IPv6Protocol: pods.IPv6CIDR}
	gateway, err := w.Cloud.AddNATGateway("gateway", "")
	require.NoError(w.T, err)
	w.gateway, w.natEIP = gateway.ID, w.addEIP("gateway")
	w.addRule(22, 2222)
	for i := range w.lent {
		eip := w.addEIP(fmt.Sprint("shop_web-", i))
		w.lent[i], w.lentIDs[i] = eip.Address, eip.ID
	}
}

// shutDefaultGroup leaves the nodes with no rule for incoming traffic, so that each Service depends on Hawser's.
func (w *huawei) shutDefaultGroup() {
	w.shutNodes = true
	group, _ := first(w.Cloud.State().SecurityGroups, func(g sim.SecurityGroup) bool { return g.Name == "default" })
	for _, r := range where(group.Rules, func(r sim.SecurityGroupRule) bool { return r.Direction == "ingress" && r.RemoteGroupID == "" }) {
		w.rig.Console(http.MethodDelete, "/v1/{p}/security-group-rules/"+r.ID, "", "")
	}
}

func (w *huawei) post(collection, format string, args ...any) string {
	return w.rig.Console(http.MethodPost, "/v3/{p}/elb/"+collection, keyOf(collection), fmt.Sprintf(format, args...))
}

func (w *huawei) put(collection, id, format string, args ...any) {
	w.rig.Console(http.MethodPut, "/v3/{p}/elb/"+collection+"/"+id, keyOf(collection), fmt.Sprintf(format, args...))
}

func keyOf(collection string) string {
	return strings.TrimSuffix(collection[strings.LastIndex(collection, "/")+1:], "s")
}

// path picks the spelling of a path that differs between the clouds.
func (w *huawei) path(huawei, otc string) string {
	if w.Cloud.Profile() == sim.OTC {
		return otc
	}
	return huawei
}

func (w *huawei) addBalancer(c class, name, description string) string {
	subnet := w.Cloud.DefaultSubnet()
	if c == shared {
		return w.rig.Console(http.MethodPost, w.path("/v2/{p}/elb/loadbalancers", "/v2.0/lbaas/loadbalancers"), "loadbalancer",
			fmt.Sprintf(`{"name":%q,"description":%q,"vip_subnet_id":%q}`, name, description, subnet.IPv4SubnetID))
	}
	return w.post("loadbalancers",
		`{"name":%q,"description":%q,"vpc_id":%q,"availability_zone_list":[%q],"vip_subnet_cidr_id":%q,"l4_flavor_id":%q,"l7_flavor_id":%q}`,
		name, description, subnet.VPCID, w.Cloud.Zones()[0], subnet.IPv4SubnetID, w.Cloud.FlavorID("L4"), w.Cloud.FlavorID("L7"))
}

// addListener makes a port with one member, under the names that cloud-provider-huaweicloud gives.
func (w *huawei) addListener(balancerID, service string, number, nodePort int) string {
	name := fmt.Sprint(service, "_TCP_", number)
	listener := w.post("listeners", `{"name":%q,"loadbalancer_id":%q,"protocol":"TCP","protocol_port":%d}`, name, balancerID, number)
	w.addMember(w.post("pools", `{"name":"pl_%s","listener_id":%q,"protocol":"TCP","lb_algorithm":"ROUND_ROBIN"}`, name, listener), nodePort)
	return listener
}

func (w *huawei) addMember(poolID string, nodePort int) {
	w.post("pools/"+poolID+"/members", `{"address":%q,"protocol_port":%d,"subnet_cidr_id":%q}`,
		w.Nodes[0].InternalIPs[0], nodePort, w.Cloud.DefaultSubnet().IPv4SubnetID)
}

func (w *huawei) addEIP(bandwidthName string) sim.EIP {
	var reply struct {
		EIP sim.EIP `json:"publicip"`
	}
	require.NoError(w.T, w.Cloud.Console(http.MethodPost, "vpc", "/v1/{p}/publicips",
		fmt.Sprintf(`{"publicip":{"type":"5_bgp"},"bandwidth":{"share_type":"PER","size":5,"charge_mode":"traffic","name":%q}}`, bandwidthName), &reply))
	return reply.EIP
}

// addRule makes a DNAT rule to node-1 as cloud-provider-huaweicloud does.
func (w *huawei) addRule(number, nodePort int) {
	w.rig.Console(http.MethodPost, w.path("/v2/{p}/dnat_rules", "/v2.0/dnat_rules"), "dnat_rule", fmt.Sprintf(
		`{"nat_gateway_id":%q,"floating_ip_id":%q,"protocol":"TCP","external_service_port":%d,"internal_service_port":%d,"port_id":%q,"description":%q}`,
		w.gateway, w.natEIP.ID, number, nodePort, w.Cloud.State().Servers[0].NICs[0].ID,
		`{"cluster_id":"","description":"It is auto-generated by cloud-provider-huaweicloud, do not modify!"}`))
}

func incumbentName(s *service) string { return "k8s_service_kubernetes_shop_" + s.Name }

func (w *huawei) createAsPredecessor(s *service) netip.Addr {
	if s.class == dnat {
		for _, p := range s.ports {
			w.addRule(s.number(p), p.nodePort)
		}
		return w.natEIP.Address
	}
	id, eip := w.addBalancer(s.class, incumbentName(s), ""), w.addEIP("shop_"+s.Name)
	require.NoError(w.T, w.Cloud.BindEIP(eip.ID, id))
	for _, p := range s.ports {
		w.addListener(id, s.Name, s.number(p), p.nodePort)
	}
	return eip.Address
}

func (w *huawei) inventory() *inventory.Inventory {
	return inventory.New(servers.New(w.rig.API, w.rig.Config))
}

func (w *huawei) join(name string) { w.rig.AddNode(sim.ServerSpec{Name: name, IPv6: w.dualStack}) }

func (w *huawei) destroy(node cloud.Node) error {
	return w.Cloud.DeleteServer(node.ProviderID, sim.Gone)
}

func (w *huawei) spell(s *service) {
	s.state(classKey, string(s.class), string(dedicated))
	s.state(manageGroupKey, strconv.FormatBool(s.mode == allRules), "false")
	if s.class == dnat {
		s.Annotate("natgateway.id", w.gateway).Spec.LoadBalancerIP = w.natEIP.Address.String()
		return
	}
	s.state(algorithmKey, s.algorithm(), "ROUND_ROBIN")
	switch {
	case s.class == onExistingELB:
		s.Unannotate(classKey).Annotate("elb.id", w.balancerOf(s))
	case s.internal:
		s.Annotate(hawserInternalKey, "true")
	case s.named:
		s.Annotate("elb.eip-id", w.lentIDs[s.slot])
	case s.public:
		s.Annotate(newEIPKey, rig.PublicIP)
	}
	w.spellSizing(s)
	if s.members == routedPods {
		s.Annotate("elb.enable-cross-vpc", "true")
	}
	if s.keepsAddress {
		s.Annotate(keepEIPKey, "true")
	}
	if s.unprobed {
		s.Annotate("elb.health-check-flag", "off")
	} else if w.quickProbes {
		s.Annotate("elb.health-check-option", `{"max_retries":1}`)
	}
	if s.endsTLS() {
		s.Annotate(protocolsKey, fmt.Sprint("https:", securePort+s.shift), secretsKey, s.Name)
		w.spellEncryption(s)
	}
}

func (w *huawei) mistakes(s *service) []mistake {
	mistakes := []mistake{
		badValue(manageGroupKey, "perhaps"), badValue(algorithmKey, "ROUND_ROBBIN"), badValue(classKey, "dedicted"), badValue(keepEIPKey, "perhaps"),
		badValue(newEIPKey, `{"bandwidth_size":`), badValue(protocolsKey, "https:433"),
		{kind: unissued, key: secretsKey, value: s.Name + ",not-issued"},
		{kind: emptied, key: hawserInternalKey}, badValue(hawserInternalKey, "perhaps"),
		{kind: emptied, key: secretsKey}, {kind: dropped, key: secretsKey},
		{kind: optedOut, key: manageGroupKey}, {kind: optedOut, key: keepEIPKey},
	}
	if s.class == dnat {
		mistakes = append(mistakes, mistake{kind: dropped, key: classKey}, mistake{kind: dropped, key: "kubernetes.io/natgateway.id"})
	}
	if s.inForce() {
		other := map[class]class{shared: dedicated, dedicated: shared, dnat: shared}[s.class]
		mistakes = append(mistakes, mistake{kind: immutable, key: classKey, value: string(other)}, mistake{kind: immutable, key: newEIPKey})
	}
	return mistakes
}
