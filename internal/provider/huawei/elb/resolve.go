package elb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// resolved holds the ids and addresses that a Service's settings stand for.
type resolved struct {
	// subnet is where the private address is, or should be. It is nil if nothing says.
	subnet, subnetV6 *api.Subnet
	backendNetworks  []string
	zones            []string
	// flavors holds those that the Service names, and those that it needs but the load balancer lacks.
	flavors      map[catalog.Layer]string
	certificates []certificate
	ports        []portMembers
	// freeMembers is what is left of the account's quota, or -1 without one.
	freeMembers int
}

// resolver fills in a planner's resolved, through caches. A name that stands for nothing freezes the plan.
type resolver struct {
	*ELB
	*planner
}

func (r resolver) resolve(ctx context.Context) error {
	r.checkSite()
	r.checkPorts()
	r.resolveCertificates()
	for _, stage := range []func(context.Context) error{r.checkListings, r.resolveSubnets, r.resolveFlavors, r.resolveZones, r.resolveMembers} {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkSite diagnoses an existing load balancer before anything is created on it.
func (r resolver) checkSite() {
	id, a := r.spec.Balancer.ID, r.spec.Address
	switch {
	case r.site == nil && id.Given:
		r.refuse(cloud.ReasonUnusable, "%s=%q: there is no such load balancer in this project and region; correct the id", id.Key, id.V)
	case r.site == nil:
	case r.trespasses():
		r.refuse(cloud.ReasonUnusable, "%s=%q: this load balancer belongs to a Service in another namespace or cluster; name another one, "+
			"or have this namespace added to existing-resource-namespaces in the ConfigMap", id.Key, r.lb.ID)
	case busy(r.lb):
		r.pending = fmt.Sprintf("load balancer %s, which is %s", r.lb.ID, r.lb.ProvisioningStatus)
	case r.lb.ProvisioningStatus == "ERROR" || r.lb.OperatingStatus == "FROZEN":
		r.refuse(cloud.ReasonUnusable, "the cloud reports load balancer %s as %s and %s; check the account for arrears, or ask the cloud's support",
			r.lb.ID, r.lb.ProvisioningStatus, r.lb.OperatingStatus)
	case a.IPv4 && r.lb.Address == "" && !r.site.own:
		r.refuse(cloud.ReasonUnusable, "load balancer %s has no private IPv4 address; give it an IPv4 subnet in the console, or name another one", r.lb.ID)
	case a.IPv6 && !a.IPv6Optional && r.lb.Dedicated && r.lb.AddressV6 == "" && !r.site.own:
		r.refuse(cloud.ReasonUnusable, "load balancer %s has no IPv6 address; give it an IPv6 subnet in the console, or name another one", r.lb.ID)
	}
}

// trespasses reports whether the Service would open ports on the address of a stranger's Service.
func (r resolver) trespasses() bool {
	owner, owned := ownerOf(r.lb.Description, r.lb.Tags)
	return owned && !r.site.own && !r.spec.Trusted && r.stranger(owner)
}

func (r resolver) stranger(owner cloud.Owner) bool {
	return owner.Namespace != r.snapshot.Owner.Namespace || owner.Cluster != r.snapshot.Owner.Cluster
}

// checkListings stops a Service from creating objects that could not be found again.
func (r resolver) checkListings(context.Context) error {
	u, _, _ := r.project.census.Peek()
	for _, need := range []struct {
		needed bool
		what   string
		err    error
	}{
		{r.spec.Address.Create.Given, "an EIP", u.eips},
		{len(r.spec.Access.Ranges) > 0, "an IP group for its source ranges", u.groups},
		{len(r.spec.Listeners.Secrets) > 0, "a certificate", u.certificates},
	} {
		if e := need.err; need.needed && e != nil {
			r.refuse(cloud.ReasonUnusable, "the Service needs %s, which this cloud or key does not allow: %s", need.what, cloud.Describe(e))
			r.unsure = false
		}
	}
	r.noGroups = u.groups != nil
	// A listener that is replaced goes before the cloud could refuse its successor, so ids are checked first.
	for _, id := range namedGroups(r.spec) {
		if _, ok := r.project.groups.One(id); !ok && u.groups == nil {
			r.noList = true
			r.refuse(cloud.ReasonInvalidSetting, "kubernetes.io/elb.acl-id: there is no IP group %q in this project; correct the id", id)
		}
	}
	certificates := namedCertificates(r.spec)
	for _, id := range slices.Sorted(maps.Keys(certificates)) {
		c, _ := r.project.certificates.One(id)
		if owner, uploaded := ownerOfNamed(c.Description, c.Name); uploaded && r.stranger(owner) {
			r.refuse(cloud.ReasonInvalidSetting, "the certificate %q comes from a Secret of another namespace or cluster; use hawser.io/tls-secret with a Secret of your own", id)
		} else if c.Type != certificates[id] && u.certificates == nil {
			r.refuse(cloud.ReasonInvalidSetting, "the annotations name the certificate %q, but this project has none of type %s with that id; correct the id", id, certificates[id])
		}
	}
	return nil
}

func namedGroups(s *spec.Spec) []string {
	if list := s.Access.List; list != nil && list.Enabled {
		return list.GroupIDs
	}
	return nil
}

// namedCertificates returns the type that each certificate in the settings must have, by its id.
func namedCertificates(s *spec.Spec) map[string]string {
	types := map[string]string{}
	if l := s.Listeners; s.Has(spec.Protocol.EndsTLS) {
		for _, id := range append([]string{l.CertificateID}, l.SNI...) {
			types[id] = "server"
		}
		types[l.ClientCAID] = "client"
	}
	delete(types, "")
	return types
}

func (r resolver) subnet(ctx context.Context, v setting.Value[string]) (*api.Subnet, error) {
	if v.V == "" {
		return nil, nil
	}
	subnet, err := r.catalog.Subnet(ctx, v.V)
	if err == nil && subnet == nil {
		r.refuse(cloud.ReasonInvalidSetting, "%s=%q: there is no such subnet in this project; use a subnet's network id or its IPv4 subnet id", v.Key, v.V)
	}
	return subnet, err
}

func (r resolver) resolveSubnets(ctx context.Context) (err error) {
	b := r.spec.Balancer
	if r.site != nil && !r.site.own || r.site == nil && b.ID.Given {
		return nil
	}
	if b.Subnet.Annotated() || r.site == nil {
		if r.want.subnet, err = r.subnet(ctx, b.Subnet); err != nil {
			return err
		}
	}
	if r.kind == spec.Dedicated {
		if r.want.subnetV6, err = r.subnet(ctx, b.SubnetV6); err != nil {
			return err
		}
		for _, id := range b.BackendSubnets.V {
			subnet, err := r.subnet(ctx, setting.Value[string]{V: id, Key: b.BackendSubnets.Key})
			if err != nil {
				return err
			}
			if subnet != nil {
				r.want.backendNetworks = append(r.want.backendNetworks, subnet.NetworkID)
			}
		}
	}
	home := r.want.subnet
	switch {
	case r.frozen:
		return nil
	case r.site != nil:
		home, err = r.catalog.Subnet(ctx, cmp.Or(r.lb.SubnetID, r.lb.NetworkIDV6))
	case home == nil:
		home, err = r.defaultSubnet(ctx)
		r.want.subnet = home
	}
	if err != nil || home == nil {
		return err
	}
	r.home = home
	r.resolveIPv6()
	return nil
}

func (r resolver) resolveIPv6() {
	a := r.spec.Address
	if r.kind != spec.Dedicated || r.lb.AddressV6 != "" || !a.IPv6 && r.want.subnetV6 == nil {
		return
	}
	subnet := cmp.Or(r.want.subnetV6, r.home)
	r.want.subnetV6 = nil
	const format = "subnet %s has IPv6 switched off; switch it on in the console"
	switch {
	case subnet.CIDRv6.IsValid():
		r.want.subnetV6 = subnet
	case a.IPv6Optional:
		r.report(cloud.Warning(cloud.ReasonIgnoredSetting, "the Service gets only an IPv4 address: "+format, subnet.Name))
	default:
		r.refuse(cloud.ReasonUnusable, "the Service needs IPv6, but "+format, subnet.Name)
	}
}

// defaultSubnet is the cloud-config's subnet, else the one that most nodes are in.
func (r resolver) defaultSubnet(ctx context.Context) (*api.Subnet, error) {
	if r.config.SubnetID != "" {
		return r.subnet(ctx, setting.Value[string]{V: r.config.SubnetID, Key: "[Vpc] subnet-id"})
	}
	const sample = 50
	nodes := r.placingNodes()
	found, err := r.inventory.Lookup(ctx, nodes[:min(len(nodes), sample)])
	if err != nil {
		return nil, err
	}
	var best *api.Subnet
	votes := map[string]int{}
	for i, result := range found {
		vpcID, addresses := r.config.VPCID, nodes[i].InternalIPs
		if nic := memberNIC(&nodes[i], result.Server, ""); nic != nil {
			vpcID, addresses = nic.Network, nic.Fixed
		}
		if len(addresses) == 0 {
			continue
		}
		subnet, err := r.catalog.SubnetOf(ctx, vpcID, addresses[0])
		if err != nil {
			return nil, err
		}
		if subnet != nil {
			if votes[subnet.NetworkID]++; best == nil || votes[subnet.NetworkID] > votes[best.NetworkID] {
				best = subnet
			}
		}
	}
	if best == nil {
		r.refuse(cloud.ReasonNoBackends, "no subnet is known for the load balancer, since none of the cluster's %d nodes is in one; "+
			"add a node, or set kubernetes.io/elb.subnet-id or [Vpc] subnet-id", len(nodes))
	}
	return best, nil
}

// placingNodes are the nodes near which a new load balancer goes: the eligible ones, if there are any.
func (r resolver) placingNodes() []cloud.Node {
	eligible := slices.DeleteFunc(slices.Clone(r.snapshot.Nodes), func(n cloud.Node) bool { return n.Excluded != "" })
	if len(eligible) == 0 {
		return r.snapshot.Nodes
	}
	return eligible
}

func (r resolver) resolveZones(ctx context.Context) error {
	if r.site != nil || r.frozen || r.kind != spec.Dedicated {
		return nil
	}
	sets, err := r.catalog.Zones(ctx, r.layers())
	if err != nil {
		return err
	}
	asked := r.spec.Balancer.Zones
	wanted := asked.V
	if len(wanted) == 0 {
		if wanted, err = r.nodeZones(ctx); err != nil {
			return err
		}
	}
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	var offered []string
	for _, set := range sets {
		offered = append(offered, strings.Join(set, ";"))
		common := slices.DeleteFunc(slices.Clone(wanted), func(zone string) bool { return !slices.Contains(set, zone) })
		if len(common) > len(r.want.zones) {
			r.want.zones = common
		}
	}
	switch {
	case len(sets) == 0:
		r.refuse(cloud.ReasonUnusable, "no zone of this region offers dedicated load balancers for %v; try kubernetes.io/elb.class: shared", r.layers())
	case len(asked.V) > 0 && len(r.want.zones) < len(wanted):
		r.refuse(cloud.ReasonInvalidSetting, "%s=%q: the cloud does not offer these zones together; choose from %s", asked.Key, asked.Text, strings.Join(offered, " or from "))
	case len(r.want.zones) == 0:
		r.want.zones = sets[0][:1]
	}
	return nil
}

func (r resolver) nodeZones(ctx context.Context) ([]string, error) {
	var zones []string
	var unlabelled []cloud.Node
	for _, node := range r.placingNodes() {
		if zones = append(zones, node.Zone); node.Zone == "" {
			unlabelled = append(unlabelled, node)
		}
	}
	found, err := r.inventory.Lookup(ctx, unlabelled)
	for _, result := range found {
		if result.Server != nil {
			zones = append(zones, result.Server.Zone)
		}
	}
	return zones, err
}

// memberNIC picks the interface through which a node is reached: the primary one.
// Where the cloud does not say which that is, the kubelet's choice counts.
func memberNIC(node *cloud.Node, server *cloud.Server, vpcID string) *cloud.NIC {
	if server == nil {
		return nil
	}
	nics := slices.DeleteFunc(slices.Clone(server.NICs), func(nic cloud.NIC) bool { return vpcID != "" && nic.Network != vpcID })
	if len(nics) == 0 {
		return nil
	}
	named := func(a netip.Addr) bool { return slices.Contains(node.NodeIPs, a) }
	if nic := find(nics, func(nic cloud.NIC) bool { return slices.ContainsFunc(nic.Fixed, named) }); nic != nil && !nics[0].Primary {
		return nic
	}
	return &nics[0]
}
