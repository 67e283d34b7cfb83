package elb

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/catalog"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
	"hawser.io/hawser/internal/setting"
)

// resolved holds the ids and addresses that a Service's settings stand for.
type resolved struct {
	// subnet is where the private address is, or should be. It is nil if nothing says.
	subnet, subnetV6 *model.Subnet
	backendNetworks  []string
	zones            []string
	// flavors holds those that the Service names, and those that it needs but the load balancer lacks.
	flavors map[catalog.Layer]string
	// fixedFlavors holds the replacements for the elastic flavors that Hawser chose, in case the cloud refuses those.
	fixedFlavors map[catalog.Layer]string
	certificates []certificate
	ports        []portMembers
	// clientCA is the authority that the Service names, if it exists and may be used.
	clientCA string
	// namedUsable is set if the certificates that the Service names by id exist, and no error concerns them.
	namedUsable bool
	// barred holds the ids that the Service names and may not use.
	barred []string
	// chargeMode is that of the bound EIP. It is read only if the Service states one.
	chargeMode string
	// freeMembers is what is left of the account's quota, or -1 without one.
	freeMembers int
	// poolSize is the most members that the cloud allows in a pool. A value below 1 is no limit.
	poolSize int
}

// resolver fills in a planner's resolved, through caches. A name that stands for nothing freezes the plan.
type resolver struct {
	*ELB
	*planner
}

func (r resolver) resolve(ctx context.Context) error {
	for _, port := range r.spec.Ports {
		r.want.ports = append(r.want.ports, r.match(port))
	}
	r.checkSite()
	r.checkPorts()
	r.checkReservedPorts()
	r.resolveCertificates()
	if (r.site == nil || len(r.site.mine) == 0) && !slices.ContainsFunc(r.want.ports, func(port portMembers) bool { return !port.Frozen }) {
		// Without a port to open, nothing else is worth creating.
		r.frozen = true
	}
	if r.site == nil && !r.frozen && r.kind == spec.Dedicated {
		r.catalog.Prefetch(ctx)
	}
	stages := []func(context.Context) error{
		r.checkTenancy, r.checkListings, r.checkExpiry, r.resolveSubnets, r.checkPredecessor, r.checkLimits,
		r.resolveFlavors, r.resolveZones, r.resolveChargeMode, r.resolveMembers,
	}
	for _, stage := range stages {
		err := stage(ctx)
		if err != nil && r.site == nil {
			return err
		}
		if err != nil && r.failure == nil {
			// Closing a port and narrowing access need no look-up.
			r.frozen, r.failure = true, err
			r.plan.Report(cloud.Warning(cloud.ReasonSyncFailed, "settings stay as they are for now: %s", cloud.Describe(err)))
		}
	}
	return nil
}

func (r resolver) subnet(ctx context.Context, v setting.Value[string]) (*model.Subnet, error) {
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
	if r.borrows() && b.Subnet.Annotated() {
		r.want.subnet, err = r.catalog.Subnet(ctx, b.Subnet.V)
	}
	if r.borrows() || r.site == nil && b.ID.Given {
		return err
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
	switch bandwidth := r.spec.Balancer.BandwidthV6; {
	case bandwidth.Given && r.exposure() != "":
		r.block(cloud.ReasonUnusable, "%s=%q: refused: %s", bandwidth.Key, bandwidth.V, r.exposure())
	case subnet.CIDRv6.IsValid() && r.holdAddresses:
	case subnet.CIDRv6.IsValid():
		r.want.subnetV6, r.exposes = subnet, true
	case a.IPv6Optional:
		r.plan.Report(cloud.Warning(cloud.ReasonIgnoredSetting, "the Service gets only an IPv4 address: "+format, subnet.Name))
	default:
		r.refuse(cloud.ReasonUnusable, "the Service needs IPv6, but "+format, subnet.Name)
	}
}

// defaultSubnet is the cloud-config's subnet, else the one that most nodes are in.
func (r resolver) defaultSubnet(ctx context.Context) (*model.Subnet, error) {
	if r.config.SubnetID != "" {
		return r.subnet(ctx, setting.Value[string]{V: r.config.SubnetID, Key: "[Vpc] subnet-id"})
	}
	const sample = 50
	nodes := r.placingNodes()
	found, err := r.inventory.Lookup(ctx, cloud.CopyNodes(nodes[:min(len(nodes), sample)]))
	if err != nil {
		return nil, err
	}
	var best *model.Subnet
	votes := map[string]int{}
	for i, result := range found {
		vpcID, addresses := r.config.VPCID, nodes[i].InternalIPs
		if nic := memberNIC(nodes[i], result.Server, ""); nic != nil {
			vpcID, addresses = nic.Network, nic.Fixed
		}
		if len(addresses) == 0 || result.Server == nil && nodes[i].Uninitialized {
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
		r.refuse(cloud.ReasonNoBackends, "no subnet is known for the load balancer, since none of the cluster's %d nodes in this cloud is in one; "+
			"add a node, or set kubernetes.io/elb.subnet-id or [Vpc] subnet-id", len(nodes))
	}
	return best, nil
}

// placingNodes are the nodes in this cloud near which a new load balancer goes: those that are not excluded, if there are any.
// A stopped one counts, since the place cannot be changed when it runs again.
func (r resolver) placingNodes() []*cloud.Node {
	nodes := slices.DeleteFunc(slices.Clone(r.snapshot.Nodes.All), func(n *cloud.Node) bool { return n.Machine.Foreign() })
	excluded := func(n *cloud.Node) bool { return n.Excluded != "" }
	if slices.ContainsFunc(nodes, func(n *cloud.Node) bool { return !excluded(n) }) {
		return slices.DeleteFunc(nodes, excluded)
	}
	return nodes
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
		if node.Zone == "" {
			unlabelled = append(unlabelled, *node)
		} else if !slices.Contains(zones, node.Zone) {
			zones = append(zones, node.Zone)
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
