package nodes

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/controller/node/securitygroup"
	routecontroller "hawser.io/hawser/internal/controller/route"
	"hawser.io/hawser/internal/provider/huawei/firewall"
	huaweiroutes "hawser.io/hawser/internal/provider/huawei/routes"
	"hawser.io/hawser/internal/provider/huawei/servers"
	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

// routePeriod is the default of --route-reconciliation-period.
const routePeriod = 10 * time.Second

// driftPeriod is the default of --drift-check-period.
const driftPeriod = 45 * time.Second

// huawei is Huawei Cloud or a partner cloud.
type huawei struct {
	*rig.Rig
	// These go into the cloud-config of the next start. They begin as the cluster's VPC, a group that no server has, and true.
	vpcID, groupID string
	routesEnabled  bool
	routeTableIDs  []string
}

func onHuawei(t *testing.T, test func(*testing.T, *fixture, *huawei), tune ...func(*sim.Options)) {
	synctest.Test(t, func(t *testing.T) {
		f, h := newHuawei(t, tune...)
		test(t, f, h)
	})
}

func newHuawei(t testing.TB, tune ...func(*sim.Options)) (*fixture, *huawei) {
	r := rig.NewVirtual(t, tune...)
	group, err := r.Cloud.AddSecurityGroup("nodes")
	require.NoError(t, err)
	h := &huawei{Rig: r, vpcID: r.Cloud.DefaultVPC().ID, groupID: group.ID, routesEnabled: true}
	for _, server := range r.Cloud.State().Servers {
		h.deleteServer(server.ID, notFound)
	}
	f := newFixture(t, h, r.Cloud)
	f.uuidIsID = true
	return f, h
}

func (h *huawei) connect() *inventory.Inventory {
	h.Configure("[Vpc]", "id="+h.vpcID, "security-group-id="+h.groupID, "[Routes]", fmt.Sprint("enabled=", h.routesEnabled),
		"route-table-id="+strings.Join(h.routeTableIDs, ","))
	return inventory.New(servers.New(h.API, h.Config))
}

func (h *huawei) startControllers(p *process) {
	require.NoError(h.T, securitygroup.Start(p.ctx, p.nodeInformer, securitygroup.Options{
		Client: p.client, Servers: p.inventory, Groups: firewall.NewPortGroups(h.API), GroupID: h.Config.SecurityGroupID,
		Recorder: p.recorder, Period: driftPeriod,
	}))
	h.startRoutes(p)
}

func (h *huawei) startRoutes(p *process) {
	if !h.Config.Routes {
		p.running.Go(func() { routecontroller.ClearConditions(p.ctx, p.client, p.nodeInformer) })
		return
	}
	tables := huaweiroutes.New(h.API, p.inventory,
		huaweiroutes.Options{ClusterID: h.ClusterID, TableIDs: h.Config.RouteTableIDs, Timing: huaweiroutes.DefaultTiming})
	options := routecontroller.Options{
		Client: p.client, Nodes: p.nodeInformer, Recorder: p.recorder,
		Cloud: tables, Outside: p.inventory.Outside, Ranges: []netip.Prefix{clusterCIDR}, Period: routePeriod,
	}
	p.running.Go(func() { assert.NoError(h.T, routecontroller.Run(p.ctx, options)) })
}

func (h *huawei) addServer(spec serverSpec) (id string, address, publicAddress netip.Addr) {
	nic := sim.NICSpec{SubnetID: spec.subnet, Address: spec.address, EIP: spec.public}
	server, err := h.Cloud.AddServer(sim.ServerSpec{Name: spec.name, NICs: []sim.NICSpec{nic}, SecurityGroupIDs: spec.groups})
	require.NoError(h.T, err)
	return server.ID, server.Address, server.PublicAddress
}

func (h *huawei) hideServer(id string) (show func()) { return h.Cloud.HideServer(id) }

func (h *huawei) addNetwork(name string) (id, subnet string) {
	vpc, err := h.Cloud.AddVPC(name, h.Cloud.DefaultVPC().CIDR)
	require.NoError(h.T, err)
	added, err := h.Cloud.AddSubnet(sim.SubnetSpec{Name: name, VPCID: vpc.ID, CIDR: h.Cloud.DefaultSubnet().CIDR})
	require.NoError(h.T, err)
	return vpc.ID, added.ID
}

func (h *huawei) setRunning(id string, running bool) {
	status := "SHUTOFF"
	if running {
		status = "ACTIVE"
	}
	require.NoError(h.T, h.Cloud.SetServerStatus(id, status))
}

func (h *huawei) deleteServer(id string, how deletion) {
	shown := sim.Gone
	if how == shownAsDeleted {
		shown = sim.ListedAsDeleted
	}
	require.NoError(h.T, h.Cloud.DeleteServer(id, shown))
}

// port returns the primary port of a server that exists.
func (h *huawei) port(m *machine) sim.Port {
	all := h.Cloud.State().Servers
	return all[slices.IndexFunc(all, func(s sim.Server) bool { return s.ID == m.id })].NICs[0]
}

func (h *huawei) hasGroup(m *machine) bool {
	return slices.Contains(h.port(m).SecurityGroupIDs, h.groupID)
}

// nextHops returns the routes of the cluster's table, by destination.
func (h *huawei) nextHops() map[string]string {
	hops := map[string]string{}
	for _, route := range h.Cloud.RouteTables()[0].Routes {
		hops[route.Destination.String()] = route.NextHop
	}
	return hops
}
