package huawei

import "cmp"

// Profile names the cloud that is simulated.
type Profile string

// The profiles.
const (
	HuaweiCloud Profile = "huaweicloud"
	// OTC is Open Telekom Cloud in region eu-de, as its API reference describes it.
	OTC Profile = "otc"
)

// Special values of a quota. They are needed because zero means "unchanged".
const (
	Unlimited   = -1
	NoneAllowed = -2
)

// Quotas limit the project. A zero field keeps the profile's or the current value.
type Quotas struct {
	LoadBalancers, Listeners, Pools, Members, Monitors, Certificates, IPGroups int

	ListenersPerLoadBalancer, MembersPerPool, IPGroupEntries, ListenersPerIPGroup int

	EIPs, SecurityGroups, RulesPerGroup, DNATRulesPerGateway int
}

// publishedQuotas are the defaults in Open Telekom Cloud's guides. Huawei Cloud publishes the same for load balancers,
// listeners, pools and members.
var publishedQuotas = Quotas{
	LoadBalancers: 50, Listeners: 100, Pools: 500, Members: 500, Monitors: Unlimited, Certificates: 120,
	IPGroups: 50, ListenersPerLoadBalancer: 50, MembersPerPool: 500, IPGroupEntries: 300, ListenersPerIPGroup: 50,
	EIPs: 50, SecurityGroups: 100, RulesPerGroup: 50, DNATRulesPerGateway: 200,
}

// LiftedQuotas are those of an account that has had its totals raised for a large cluster. The limits per resource stay.
var LiftedQuotas = Quotas{LoadBalancers: 10_000, Listeners: 20_000, Pools: 20_000, Members: 1_000_000, IPGroups: 10_000, EIPs: 10_000}

func (q *Quotas) fields() []*int {
	return []*int{
		&q.LoadBalancers, &q.Listeners, &q.Pools, &q.Members, &q.Monitors, &q.Certificates, &q.IPGroups,
		&q.ListenersPerLoadBalancer, &q.MembersPerPool, &q.IPGroupEntries, &q.ListenersPerIPGroup,
		&q.EIPs, &q.SecurityGroups, &q.RulesPerGroup, &q.DNATRulesPerGateway,
	}
}

func (q Quotas) overriddenBy(other Quotas) Quotas {
	overrides := other.fields()
	for i, field := range q.fields() {
		*field = cmp.Or(*overrides[i], *field)
		if *field == NoneAllowed {
			*field = 0
		}
	}
	return q
}

func exceeds(quota, wanted int) bool { return quota != Unlimited && wanted > quota }

// traits are the differences between the clouds.
type traits struct {
	// neutronPaths publishes shared load balancers and DNAT rules under /v2.0, without a project.
	neutronPaths bool
	// sdkOnlyAPIs publishes the calls that only the Huawei Cloud SDK lists: batches, cascades, v1 and v3 ports, DNAT updates.
	sdkOnlyAPIs bool
	// ignoresFilters drops query parameters that the cloud does not list, where otherwise they are refused.
	ignoresFilters bool
	// unlistedFilters and unlistedFields are known to the SDK but not to this cloud, by operation and by JSON object.
	unlistedFilters, unlistedFields map[string]string
	// alwaysNextMarker sets page_info.next_marker on the last page too.
	alwaysNextMarker bool
	// minimalServerView leaves out what the SDK marks optional: the primary flag and network_interfaces.
	minimalServerView bool

	plainTags           bool
	maxTagValueAtCreate int
	enterpriseProjects  bool
	// listsDefaultProject keeps an ELB listing that names no enterprise project to the default one.
	listsDefaultProject bool

	tlsListeners     bool
	defaultTLSPolicy string
	maxSNI           int
	// forceDeletesPool makes a forced delete of a listener delete its pool too.
	forceDeletesPool bool
	// primaryNICOnly extends to dedicated load balancers the rule that members are on a server's primary NIC.
	primaryNICOnly    bool
	udpIPBackends     bool
	ignoresUDPTimeout bool
	ipv6MemberSubnet  subnetKind
	// defaultFlavors are the L4 and L7 flavor types of a load balancer that asks for none. Open Telekom Cloud's Terraform
	// provider reports both layers. No source gives Huawei Cloud's, so it is assumed to be the same.
	defaultFlavors [2]string
	// unprobedHealth is what a member shows before it has passed or failed.
	unprobedHealth string

	// fixedLayers refuses a flavor for a layer that a load balancer was created without.
	fixedLayers bool
	minHTTPIdle int
	// bindsByInstance hides the port of a dedicated load balancer from EIP v1, which cannot unbind from it.
	bindsByInstance bool

	eipTypes, chargeModes []string
	maxBandwidth          int

	quotas Quotas
}

var profiles = map[Profile]traits{
	HuaweiCloud: {
		sdkOnlyAPIs: true, maxTagValueAtCreate: 255, enterpriseProjects: true,
		tlsListeners: true, defaultTLSPolicy: "tls-1-2", maxSNI: 50, udpIPBackends: true, unprobedHealth: HealthInitial,
		ipv6MemberSubnet: networkID, defaultFlavors: [2]string{"L4", "L7"},
		eipTypes: []string{"5_bgp", "5_sbgp"}, chargeModes: []string{"bandwidth", "traffic"}, maxBandwidth: 2000,
		quotas: publishedQuotas,
	},
	OTC: {
		neutronPaths: true, ignoresFilters: true, alwaysNextMarker: true, minimalServerView: true, listsDefaultProject: true,
		unlistedFilters: map[string]string{
			"ListServersDetails": "ip_eq server_id enterprise_project_id marker",
			"ListPublicips":      "id port_id public_ip_address private_ip_address",
			"ListDnatRules":      "marker",
		},
		unlistedFields: map[string]string{
			"publicip": "alias",
			"pool":     "connection_drain",
			"listener": "proxy_protocol_enable",
		},
		plainTags: true, maxTagValueAtCreate: 43, fixedLayers: true, minHTTPIdle: 1, bindsByInstance: true,
		defaultTLSPolicy: "tls-1-0", maxSNI: 30, forceDeletesPool: true, primaryNICOnly: true, unprobedHealth: HealthOffline,
		ignoresUDPTimeout: true, ipv6MemberSubnet: ipv6SubnetID, defaultFlavors: [2]string{"L4", "L7"},
		eipTypes: []string{"5_bgp", "5_mailbgp"}, chargeModes: []string{"traffic"}, maxBandwidth: 1000,
		quotas: publishedQuotas,
	},
}
