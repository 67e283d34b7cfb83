package build

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/setting"
)

type network struct {
	// subnet and subnetV6 come from the settings, and may be nil.
	subnet, subnetV6 *model.Subnet
	// home is the subnet of the private address. It is nil for an existing load balancer and a frozen Service.
	home       *model.Subnet
	backendIDs []string
	zones      []string
}

// subnet looks up a setting's subnet, and freezes the Service if there is no such subnet.
func (b *builder) subnet(ctx context.Context, v setting.Value[string]) (*model.Subnet, error) {
	if v.V == "" {
		return nil, nil
	}
	subnet, err := b.Lookups.Subnet(ctx, v.V)
	if err == nil && subnet == nil {
		b.freeze(cloud.ReasonInvalidSetting, "%s=%q: there is no such subnet in this project; use a subnet's network id or its IPv4 subnet id", v.Key, v.V)
	}
	return subnet, err
}

func (b *builder) resolveSubnets(ctx context.Context) (err error) {
	asked, n := b.spec.Balancer, &b.network
	switch {
	case b.have.OnExistingLB() && asked.Subnet.Annotated():
		n.subnet, err = b.Lookups.Subnet(ctx, asked.Subnet.V)
		return err
	case b.have.OnExistingLB(), b.isNew() && asked.ID.Given:
		return nil
	case b.isNew(), asked.Subnet.Annotated():
		n.subnet, err = b.subnet(ctx, asked.Subnet)
	}
	if err == nil && b.dedicated() {
		err = b.resolveDedicatedSubnets(ctx)
	}
	switch {
	case err != nil || b.frozen:
		return err
	case !b.isNew():
		n.home, err = b.Lookups.Subnet(ctx, cmp.Or(b.lb.SubnetID, b.lb.NetworkIDV6))
	case n.subnet == nil:
		n.home, err = b.defaultSubnet(ctx)
	default:
		n.home = n.subnet
	}
	if n.home != nil {
		b.checkVPC(n.home)
		b.chooseSubnetV6()
	}
	return err
}

func (b *builder) resolveDedicatedSubnets(ctx context.Context) (err error) {
	asked := b.spec.Balancer
	b.network.subnetV6, err = b.subnet(ctx, asked.SubnetV6)
	if err != nil {
		return err
	}
	for _, id := range asked.BackendSubnets.V {
		subnet, err := b.subnet(ctx, setting.Value[string]{V: id, Key: asked.BackendSubnets.Key})
		if err != nil {
			return err
		}
		if subnet != nil {
			b.network.backendIDs = append(b.network.backendIDs, subnet.NetworkID)
		}
	}
	return nil
}

// chooseSubnetV6 acts only if the load balancer needs an IPv6 address and has none.
func (b *builder) chooseSubnetV6() {
	a, n := b.spec.Address, &b.network
	if !b.dedicated() || b.lb.AddressV6 != "" || !a.IPv6 && n.subnetV6 == nil {
		return
	}
	subnet := cmp.Or(n.subnetV6, n.home)
	n.subnetV6 = nil
	const switchedOff = "subnet %s has IPv6 switched off; switch it on in the console"
	switch bandwidth := b.spec.Balancer.BandwidthV6; {
	case bandwidth.Given && b.whyNotPublic() != "":
		b.block(cloud.ReasonUnusable, "%s=%q: refused: %s", bandwidth.Key, bandwidth.V, b.whyNotPublic())
	case !subnet.CIDRv6.IsValid() && a.IPv6Optional:
		b.Warn(cloud.ReasonIgnoredSetting, "the Service gets only an IPv4 address: "+switchedOff, subnet.Name)
	case !subnet.CIDRv6.IsValid():
		b.freeze(cloud.ReasonUnusable, "the Service needs IPv6, but "+switchedOff, subnet.Name)
	case !b.NoNewAddress:
		n.subnetV6, b.NewAddress = subnet, true
	}
}

// defaultSubnet is the cloud-config's subnet, or else the one that most nodes are in.
func (b *builder) defaultSubnet(ctx context.Context) (*model.Subnet, error) {
	if b.Config.SubnetID != "" {
		return b.subnet(ctx, setting.Value[string]{V: b.Config.SubnetID, Key: "[Vpc] subnet-id"})
	}
	const sample = 50
	nodes := b.placingNodes()
	found, err := b.Lookups.LookupInSet(ctx, nodes[:min(len(nodes), sample)])
	if err != nil {
		return nil, err
	}
	var best *model.Subnet
	votes := map[string]int{}
	for i, result := range found {
		vpcID, addresses := b.Config.VPCID, nodes[i].InternalIPs
		if nic := memberNIC(nodes[i], result.Server, ""); nic != nil {
			vpcID, addresses = nic.Network, nic.Fixed
		}
		if len(addresses) == 0 || result.Server == nil && nodes[i].Uninitialized {
			continue
		}
		subnet, err := b.Lookups.SubnetOf(ctx, vpcID, addresses[0])
		if err != nil {
			return nil, err
		}
		if subnet == nil {
			continue
		}
		votes[subnet.NetworkID]++
		if best == nil || votes[subnet.NetworkID] > votes[best.NetworkID] {
			best = subnet
		}
	}
	if best == nil {
		b.freeze(cloud.ReasonNoBackends, "no subnet is known for the load balancer, since none of the cluster's %d nodes in this cloud is in one; "+
			"add a node, or set kubernetes.io/elb.subnet-id or [Vpc] subnet-id", len(nodes))
	}
	return best, nil
}

// placingNodes returns the nodes that decide where a new load balancer goes, preferring those not excluded. Stopped
// ones count, since the load balancer cannot move when they run again.
func (in *input) placingNodes() []*cloud.Node {
	nodes := slices.DeleteFunc(slices.Clone(in.snapshot.Nodes.All), func(n *cloud.Node) bool { return n.Machine.Foreign() })
	if included := slices.DeleteFunc(slices.Clone(nodes), func(n *cloud.Node) bool { return n.Excluded != "" }); len(included) > 0 {
		return included
	}
	return nodes
}

// resolveZones picks as many of the wanted zones as the cloud offers together.
func (b *builder) resolveZones(ctx context.Context) error {
	if !b.isNew() || b.frozen || !b.dedicated() {
		return nil
	}
	groups, err := b.Lookups.Zones(ctx, b.layers())
	asked := b.spec.Balancer.Zones
	wanted := sets.New(asked.V...)
	if err == nil && len(wanted) == 0 {
		wanted, err = b.nodeZones(ctx)
	}
	if err != nil {
		return err
	}
	var best, offered []string
	for _, group := range groups {
		offered = append(offered, strings.Join(group, ";"))
		if common := wanted.Intersection(sets.New(group...)); len(common) > len(best) {
			best = sets.List(common)
		}
	}
	switch {
	case len(groups) == 0:
		b.freeze(cloud.ReasonUnusable, "no zone of this region offers dedicated load balancers for %v; try kubernetes.io/elb.class: shared", b.layers())
	case len(asked.V) > 0 && len(best) < len(wanted):
		b.freeze(cloud.ReasonInvalidSetting, "%s=%q: the cloud does not offer these zones together; choose from %s",
			asked.Key, asked.Text, strings.Join(offered, " or from "))
	case len(best) == 0:
		best = groups[0][:1]
	}
	b.network.zones = best
	return nil
}

func (b *builder) nodeZones(ctx context.Context) (sets.Set[string], error) {
	zones := sets.New[string]()
	var unlabelled []*cloud.Node
	for _, node := range b.placingNodes() {
		if node.Zone == "" {
			unlabelled = append(unlabelled, node)
		} else {
			zones.Insert(node.Zone)
		}
	}
	found, err := b.Lookups.LookupInSet(ctx, unlabelled)
	for _, result := range found {
		if result.Server != nil {
			zones.Insert(result.Server.Zone)
		}
	}
	return zones, err
}
