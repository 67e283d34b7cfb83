//go:debug rsa1024min=0

package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	product "hawser.io/hawser/internal/provider/oci"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
)

const (
	oracle    = "oci.oraclecloud.com/"
	lbPrefix  = "service.beta.kubernetes.io/oci-load-balancer-"
	nlbPrefix = "oci-network-load-balancer.oraclecloud.com/"

	hostKey       = "hawser.io/load-balancer-id"
	typeKey       = oracle + "load-balancer-type"
	modeKey       = oracle + "security-rule-management-mode"
	nodeGroupsKey = oracle + "oci-backend-network-security-group"
	tlsPortsKey   = lbPrefix + "ssl-ports"
	tlsSecretKey  = lbPrefix + "tls-secret"
)

// oci is the adapter for Oracle Cloud.
type oci struct {
	*world
	rig   *rig.OCI
	Cloud *sim.Cloud
	// state is the simulator's, as of the last read.
	state sim.State
	// nodeGroup is the user's NSG that all nodes are in.
	nodeGroup string
	// ownGroups hold the NSG of each Service whose user writes the rules for clients.
	ownGroups map[*service]string
	// imported holds the ids in the Certificates service, by the number of the certificate.
	imported map[int]string
}

var onOCI = platform{
	name: "oci", traits: product.Traits, hostKey: hostKey,
	classes: []class{lb, lb, nlb, nlb, onExistingLB, onExistingNLB},
	interrupted: []subject{
		{class: lb}, {class: nlb}, {class: onExistingLB}, {class: onExistingNLB},
		{class: lb, families: dualStack}, {class: nlb, families: dualStack}, {class: nlb, families: ipv6Only},
	},
	modes: func(c class) []mode {
		if c.usesExistingBalancer() {
			return []mode{noRules, frontRules, backRules, allRules, allRules, allRules, allRules}
		}
		return []mode{noRules, frontRules, backRules, allRules, allRules, allRules, allRules, groupRules, groupRules, groupRules}
	},
	transfers: class.ownsBalancer,
	prefixes:  []string{"service.beta.kubernetes.io/", "service.kubernetes.io/", oracle, "hawser.io/"},
	verbs:     []string{"Get", "Create", "Create", "Delete", "Update", "Update", "Security"},
	// Each work request takes a round or two. This pause sees one end while listings may still lag behind it.
	rounds: 100, longestPause: 22 * time.Second,
	rulesAdmit: true, rulesMove: true, probesFindPods: true, asynchronous: true, retryTokens: true,
	sharedWrite: "UpdateSecurityList", members: func(class) []memberKind { return []memberKind{nodeMembers} },
	neededToFollow: []string{"ListLoadBalancers", "ListNetworkLoadBalancers"},
	open:           openOCI,
}

// tinyKey signs ten times as fast as a real one, with which signing would take most of the run.
var tinyKey = sync.OnceValue(func() sim.Key { return sim.NewKeyOf(512) })

// internalPrefix is where an internal balancer gets its IPv6 address, since the subnet is a public one.
var internalPrefix = netip.MustParsePrefix("fd0c:1:0:1::/64")

func openOCI(t testing.TB, in *world, h *history) provider {
	r := rig.NewVirtualOCI(t, func(o *sim.Options) {
		if o.Key = tinyKey(); h != nil {
			o.Seed, o.MaxPageSize, o.EmptyPages, o.LateRefusals, o.NoQueue = h.Int64(), pick(h, 0, 0, 0, 2), h.oneIn(8), h.oneIn(2), h.oneIn(4)
			o.ProvisionTime, o.UpdateTime = pick(h, time.Second, 20*time.Second, 50*time.Second), pick(h, 300*time.Millisecond, 4*time.Second, 20*time.Second)
		}
		// No work request ends at the moment of a call or of another's end, so that each change has one author.
		o.ProvisionTime, o.UpdateTime = o.ProvisionTime+time.Microsecond, o.UpdateTime+time.Nanosecond
	})
	w := &oci{world: in, rig: r, Cloud: r.Cloud, ownGroups: map[*service]string{}}
	w.Cluster = r.Cluster
	require.NoError(t, w.Cloud.AddIPv6Prefix(w.Cloud.BalancerSubnet().ID, internalPrefix))
	w.populate()
	if h != nil && h.oneIn(3) {
		w.admitBalancers()
	}
	w.Cloud.OnWorkEnd(func(work sim.WorkRequest) { w.auditEffect(work.Accepted, fmt.Sprint(work.State, work.Errors)) })
	return w
}

// object is a request's body.
type object = map[string]any

// populate makes what belongs to others. Much of it resembles what the Service shop/web-0 would have.
func (w *oci) populate() {
	twin := cloud.Owner{Cluster: "cluster-2", UID: "99999999-0000-4000-8000-000000000000", Namespace: "shop", Name: "web-0"}
	lodger := fmt.Sprintf("hawser-v1_%s_%s_TCP-8080", twin.UID, cloud.DigestOf(twin.Cluster))
	w.hosts = map[class]string{}
	for _, c := range []class{onExistingLB, onExistingNLB} {
		w.hosts[c] = w.addBalancer(c, object{"displayName": "shop"},
			plainPort{"TCP-22", "TCP-22", 22, 0}, plainPort{lodger, "hawser-v1_" + cloud.DigestOf(twin.UID) + "_8080", 8080, 0})
	}
	w.addBalancer(nlb, object{"displayName": "shop/web-0/" + twin.UID, "freeformTags": object{markTag: twin.Mark()}})
	// This is a person's copy of the first Service's balancer.
	w.addBalancer(lb, object{"displayName": "copy-of-" + uidOf(0)})
	w.rig.Console(http.MethodPost, "iaas", "/networkSecurityGroups",
		`{"compartmentId":%q,"vcnId":%q,"displayName":"shop/web-0/%s/nsg","freeformTags":{"CreatedBy":"CCM","ServiceUid":%[3]q}}`,
		w.Cloud.CompartmentID(), w.Cloud.DefaultVCN().ID, twin.UID)
	w.addListRule("balancers", tcpRule(everyone, 8080, twin.Mark()))
	group, err := w.Cloud.AddSecurityGroup("nodes", sim.SecurityRule{
		Direction: sim.Ingress, Protocol: "6", Source: others,
		TCP:         &sim.PortOptions{Destination: &sim.PortRange{Min: rig.KubeProxyPort, Max: rig.KubeProxyPort}},
		Description: "service-uid-" + twin.UID,
	})
	require.NoError(w.T, err)
	w.nodeGroup = group.ID
	for _, node := range w.Nodes {
		require.NoError(w.T, w.Cloud.SetInstanceGroups(instanceOf(node), w.nodeGroup))
	}
	for i := range w.lent {
		ip, err := w.Cloud.AddReservedIP("")
		require.NoError(w.T, err)
		w.lent[i] = ip.Address
	}
}

// admitBalancers writes the wide rules with which a user has no need of Hawser's between the balancers and the nodes.
func (w *oci) admitBalancers() {
	w.openNodes = true
	balancers, nodes := w.Cloud.BalancerSubnet(), w.Cloud.NodeSubnet()
	for _, path := range [][2]netip.Prefix{{balancers.CIDR, nodes.CIDR}, {balancers.IPv6CIDR, nodes.IPv6CIDR}, {internalPrefix, nodes.IPv6CIDR}} {
		from, to := path[0], path[1]
		w.addListRule("nodes", fmt.Appendf(nil, `{"protocol":"all","source":%q}`, from))
		w.editList("balancers", sim.Egress, func(rules []json.RawMessage) []json.RawMessage {
			return append(rules, fmt.Appendf(nil, `{"protocol":"all","destination":%q}`, to))
		})
	}
}

func kindOf(c class) sim.Kind {
	if c.forwardsPackets() {
		return sim.NLB
	}
	return sim.LB
}

func collectionOf(kind sim.Kind) string {
	return map[sim.Kind]string{sim.LB: "/loadBalancers", sim.NLB: "/networkLoadBalancers"}[kind]
}

// plainPort is a TCP listener and its set. With a node port, node-1 is its backend.
type plainPort struct {
	listener, set    string
	number, nodePort int
}

// addBalancer makes a public one with these further fields, and returns its id.
func (w *oci) addBalancer(c class, body object, ports ...plainPort) string {
	kind, listeners, sets := kindOf(c), object{}, object{}
	policy, _ := c.algorithms()
	for _, p := range ports {
		l := object{"port": p.number, "protocol": "TCP", "defaultBackendSetName": p.set}
		set := object{"policy": policy, "healthChecker": object{"protocol": "TCP"}}
		if kind == sim.NLB {
			l["name"] = p.listener
		}
		if p.nodePort != 0 {
			set["backends"] = []object{{"ipAddress": w.Nodes[0].InternalIPs[0], "port": p.nodePort}}
		}
		listeners[p.listener], sets[p.set] = l, set
	}
	body["compartmentId"], body["isPrivate"], body["listeners"], body["backendSets"] = w.Cloud.CompartmentID(), false, listeners, sets
	if subnet := w.Cloud.BalancerSubnet().ID; kind == sim.NLB {
		body["subnetId"] = subnet
	} else {
		body["subnetIds"], body["shapeName"] = []string{subnet}, "100Mbps"
	}
	var made struct{ ID string }
	require.NoError(w.T, w.Cloud.Console(http.MethodPost, string(kind), collectionOf(kind), body, &made))
	return made.ID
}

func tcpRule(source string, number int, description string) json.RawMessage {
	return fmt.Appendf(nil, `{"protocol":"6","source":%q,"description":%q,"tcpOptions":{"destinationPortRange":{"min":%d,"max":%[3]d}}}`,
		source, description, number)
}

// editList changes the rules of one direction in the security list with that name or id.
func (w *oci) editList(key, direction string, edit func([]json.RawMessage) []json.RawMessage) {
	path, field := "/securityLists/"+w.Cloud.ShallowState().SecurityList(key).ID, strings.ToLower(direction)+"SecurityRules"
	var list map[string]json.RawMessage
	var rules []json.RawMessage
	require.NoError(w.T, w.Cloud.Console(http.MethodGet, "iaas", path, nil, &list))
	require.NoError(w.T, json.Unmarshal(list[field], &rules))
	require.NoError(w.T, w.Cloud.Console(http.MethodPut, "iaas", path, object{field: edit(rules)}, nil))
}

func (w *oci) addListRule(key string, rule json.RawMessage) {
	w.editList(key, sim.Ingress, func(rules []json.RawMessage) []json.RawMessage { return append(rules, rule) })
}

func (w *oci) createAsPredecessor(s *service) netip.Addr {
	var ports []plainPort
	for _, p := range s.ports {
		_, name := w.names(s, p)
		ports = append(ports, plainPort{name, name, s.number(p), p.nodePort})
	}
	name, _ := w.names(s, s.ports[0])
	body := object{"displayName": name}
	if ip, ok := first(w.state.PublicIPs, func(ip sim.PublicIP) bool { return ip.Address == w.lent[s.slot] }); ok && s.named {
		body["reservedIps"] = []object{{"id": ip.ID}}
	}
	id := w.addBalancer(s.class, body, ports...)
	return w.Cloud.ShallowState().Balancer(id).PublicAddress
}

func (w *oci) inventory() *inventory.Inventory { return w.rig.Provider.Inventory }

func (w *oci) join(name string) {
	w.rig.AddNode(sim.InstanceSpec{Name: name, VNICSpec: sim.VNICSpec{NSGIDs: []string{w.nodeGroup}, IPv6: w.dualStack}})
}

func instanceOf(node cloud.Node) string { return strings.TrimPrefix(node.ProviderID, "oci://") }

func (w *oci) destroy(node cloud.Node) error { return w.Cloud.RemoveInstance(instanceOf(node)) }

// keysOf gives the keys that the two kinds of balancer spell differently.
func keysOf(c class) (internal, policy, groups string) {
	if kindOf(c) == sim.NLB {
		return nlbPrefix + "internal", nlbPrefix + "backend-policy", nlbPrefix + "oci-network-security-groups"
	}
	return lbPrefix + "internal", oracle + "loadbalancer-policy", oracle + "oci-network-security-groups"
}

var modeNames = map[mode]string{noRules: "None", frontRules: "SL-Frontend", backRules: "SL-Backend", allRules: "SL-All", groupRules: "NSG"}

func (w *oci) spell(s *service) {
	internalKey, policyKey, groupsKey := keysOf(s.class)
	usual, _ := s.class.algorithms()
	s.state(policyKey, s.algorithm(), usual)
	s.state(modeKey, modeNames[s.mode], map[sim.Kind]string{sim.LB: "SL-All", sim.NLB: "None"}[kindOf(s.class)])
	if s.mode == groupRules {
		s.Annotate(nodeGroupsKey, w.nodeGroup)
	}
	if s.class.usesExistingBalancer() {
		s.Annotate(hostKey, w.hosts[s.class])
	} else {
		s.state(typeKey, string(s.class), string(lb))
		s.state(internalKey, strconv.FormatBool(!s.public && !s.named), "false")
	}
	if s.named {
		s.Spec.LoadBalancerIP = w.lent[s.slot].String()
	}
	if s.endsTLS() {
		s.Annotate(tlsPortsKey, strconv.Itoa(securePort+s.shift), tlsSecretKey, s.Name)
		w.spellEncryption(s)
	}
	w.spellSizing(s)
	if s.ownRules {
		s.Annotate(groupsKey, w.writeOwnRules(s))
	}
	if s.ownRules && len(s.ranges) > 0 {
		s.Annotate("hawser.io/source-ranges-enforced-elsewhere", "true")
	}
}

func (*oci) mistakes(s *service) []mistake {
	internalKey, policyKey, _ := keysOf(s.class)
	mistakes := []mistake{
		badValue(modeKey, "perhaps"), badValue(policyKey, "perhaps"), badValue(internalKey, "perhaps"), badValue(tlsPortsKey, "433"),
		{kind: emptied, key: internalKey}, {kind: emptied, key: tlsPortsKey}, {kind: emptied, key: tlsSecretKey},
		{kind: dropped, key: tlsPortsKey}, {kind: dropped, key: tlsSecretKey},
		{kind: emptied, key: certificateMapKey}, {kind: dropped, key: certificateMapKey},
		{kind: emptied, key: modeKey}, {kind: optedOut, key: nodeGroupsKey},
	}
	if s.inForce() {
		other := map[class]class{lb: nlb, nlb: lb}[s.class]
		mistakes = append(mistakes, mistake{kind: immutable, key: typeKey, value: string(other)})
		// A balancer with IPv6 alone has no public IPv4 address to gain or lose.
		if s.born != ipv6Only {
			mistakes = append(mistakes, mistake{kind: immutable, key: internalKey, value: strconv.FormatBool(s.public || s.named)})
		}
	}
	return mistakes
}
