package firewall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hawser.io/hawser/internal/cache"
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// nodeListingAge is how long one listing of the group's interfaces answers for Nodes that appear.
const nodeListingAge = time.Minute

// NodeGroup is the user's security group that every Node's server should have, on all its interfaces.
type NodeGroup struct {
	id          string
	inventory   *inventory.Inventory
	attachments *attachments
	listing     *cache.Value[struct{}]
}

// NewNodeGroup makes no call to the cloud.
func NewNodeGroup(client *api.Client, inv *inventory.Inventory, id string) *NodeGroup {
	a := newAttachments(client)
	return &NodeGroup{id: id, inventory: inv, attachments: a, listing: cache.New(func(ctx context.Context) (struct{}, error) {
		return struct{}{}, a.list(ctx, id)
	})}
}

// Attach gives the Node's server the group, unless it has it.
func (g *NodeGroup) Attach(ctx context.Context, node cloud.Node) error {
	nics, err := g.nicsOf(ctx, node)
	if err == nil {
		_, _, err = g.listing.Get(ctx, time.Now().Add(-nodeListingAge))
	}
	if err == nil {
		err = g.attachments.set(ctx, g.id, g.attachments.lacking(g.id, nics), true)
	}
	return g.explain("attaching", err)
}

// Detach takes the group off the Node's server. A server that is gone is no error.
func (g *NodeGroup) Detach(ctx context.Context, node cloud.Node) error {
	nics, err := g.nicsOf(ctx, node)
	if err == nil || errors.Is(err, inventory.ErrNoServer) {
		err = g.attachments.set(ctx, g.id, nics, false)
	}
	return g.explain("detaching", err)
}

func (g *NodeGroup) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s security group %s, the cloud-config's [Vpc] security-group-id: %w", doing, g.id, err)
}

func (g *NodeGroup) nicsOf(ctx context.Context, node cloud.Node) (ids []string, err error) {
	results, err := g.inventory.Lookup(ctx, []cloud.Node{node})
	if err != nil {
		return nil, err
	}
	if results[0].Err != nil {
		return nil, results[0].Err
	}
	for _, nic := range results[0].Server.NICs {
		if nic.ID != "" {
			ids = append(ids, nic.ID)
		}
	}
	return ids, nil
}
