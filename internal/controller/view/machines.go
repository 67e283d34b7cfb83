package view

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
)

// relistAfter is a little longer than the time between the listings that the Node controller causes by default.
const relistAfter = 75 * time.Second

// withMachine adds the last listed state of the Node's server. before is the Node's previous version, or nil.
func withMachine(servers *inventory.Inventory, node cloud.Node, before *cloud.Node) cloud.Node {
	result := servers.Known(node)
	node.Server = result.Server
	// A server that is missing from this listing keeps its last known state.
	remembered := before != nil && servers.Understands(node.ProviderID) &&
		before.ProviderID == node.ProviderID && before.SystemUUID == node.SystemUUID
	switch {
	case errors.Is(result.Err, inventory.ErrOutside):
		node.Machine = cloud.MachineOutside
	case errors.Is(result.Err, inventory.ErrMismatch):
		node.Machine = cloud.MachineMismatched
	case errors.Is(result.Err, inventory.ErrDeleted):
		node.Machine = cloud.MachineDeleted
	case result.Err == nil && result.Server.Power == cloud.Stopped && !hasRestarted(node, before):
		node.Machine = cloud.MachineStopped
	case result.Err == nil:
	case remembered && before.Machine.Down() && (before.Ready || !node.Ready):
		// An unlisted server counts as running again only once its kubelet is back.
		node.Machine = before.Machine
	case !node.Ready, errors.Is(result.Err, inventory.ErrUnconfirmed):
		node.Machine = cloud.MachineUnknown
	}
	if result.Err != nil && remembered && !node.Machine.Foreign() {
		node.Server = before.Server
	}
	return withoutWrongIPs(servers, node)
}

// hasRestarted reports whether the Node has turned Ready since the listing that shows its server as stopped.
// Listings may fail for hours, and its pods must not go without traffic for that long.
func hasRestarted(node cloud.Node, before *cloud.Node) bool {
	sameListing := before != nil && before.Server == node.Server
	return sameListing && node.Ready && (!before.Ready || before.Machine == cloud.MachineUp)
}

// withoutWrongIPs sets aside the addresses of the server that the providerID names, if that is not the Node's.
func withoutWrongIPs(servers *inventory.Inventory, node cloud.Node) cloud.Node {
	if node.Machine.Foreign() {
		node.WrongServer = servers.Named(node.ProviderID)
		node.WrongIPs = node.WrongServer.FixedIPs()
		return node
	}
	replaced := node.Server != nil && !servers.Names(node.ProviderID, node.Server) && servers.Understands(node.ProviderID)
	if !replaced {
		return node
	}
	// The Node's status has the old server's addresses until its next refresh.
	own, named := node.Server.FixedIPs(), servers.Named(node.ProviderID)
	node.WrongServer = named
	node.WrongIPs = slices.DeleteFunc(slices.Concat(node.InternalIPs, named.FixedIPs()), func(ip netip.Addr) bool { return slices.Contains(own, ip) })
	node.InternalIPs, node.NodeIPs = own, slices.DeleteFunc(node.NodeIPs, func(ip netip.Addr) bool { return slices.Contains(node.WrongIPs, ip) })
	return node
}

// sameServer compares what decides where a Node's traffic goes.
func sameServer(a, b *cloud.Server) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ID == b.ID && slices.Equal(a.FixedIPs(), b.FixedIPs())
}

// watchStopped lists the servers if no Node controller does, so that a stopped one gets traffic again once it runs.
func (v *View) watchStopped(ctx context.Context) {
	tick := time.Tick(relistAfter)
	for {
		listings := v.nodes.listings.Load()
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		nodes := v.nodes.get().All
		stopped := slices.IndexFunc(nodes, func(n *cloud.Node) bool { return n.Machine == cloud.MachineStopped })
		if stopped >= 0 && v.nodes.listings.Load() == listings {
			// This is called for the listing that it causes. The next tick retries a failure.
			_, _ = v.Servers.Describe(ctx, *nodes[stopped])
		}
	}
}

// Plan returns the provider's plan and the snapshot that it used. It plans again if planning listed the servers, as
// after a start, and found a Node that must get no traffic.
func (v *View) Plan(ctx context.Context, s *cloud.Snapshot) (*cloud.Plan, *cloud.Snapshot, error) {
	for {
		plan, err := v.Balancers.Plan(ctx, s)
		nodes := v.nodes.get()
		if err != nil || s.Release || nodes.Revision == s.Nodes.Revision {
			return plan, s, err
		}
		newer := *s
		newer.Nodes = nodes
		s = &newer
	}
}
