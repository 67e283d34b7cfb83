package firewall

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/huawei/api"
)

const listingTimeout = 20 * time.Second

// PortGroups attaches the user's security groups to the Nodes' interfaces. It is safe for concurrent use.
type PortGroups struct {
	client      *api.Client
	attachments *attachments
	listings    *cache.Keyed[string, struct{}]
}

// NewPortGroups makes no call to the cloud.
func NewPortGroups(client *api.Client) *PortGroups {
	a := newAttachments(client)
	list := func(ctx context.Context, group string) (struct{}, error) { return struct{}{}, a.list(ctx, group) }
	return &PortGroups{client: client, attachments: a, listings: cache.NewKeyed(time.Hour, list)}
}

// Members returns the interfaces that have the group. With an error it returns what was last known.
func (g *PortGroups) Members(ctx context.Context, group string, notBefore time.Time) (map[string]cloud.SecuredNIC, error) {
	_, _, err := g.listings.Of(group).Within(ctx, notBefore, listingTimeout)
	members := map[string]cloud.SecuredNIC{}
	for _, port := range g.attachments.of(group) {
		members[port.ID] = cloud.SecuredNIC{Server: port.DeviceID, Groups: port.GroupIDs}
	}
	return members, err
}

// Has reads the interface and reports whether it has the group.
func (g *PortGroups) Has(ctx context.Context, nic, group string) (bool, error) {
	port, exists, err := g.attachments.ports.Reread(ctx, nic)
	if err == nil && !exists {
		err = &cloud.Error{Kind: cloud.NotFound, Op: "reading interface " + nic, Message: "it does not exist"}
	}
	return slices.Contains(port.GroupIDs, group), err
}

// Attach adds the group to an interface that [PortGroups.Has] has just read.
func (g *PortGroups) Attach(ctx context.Context, nic, group string) error {
	port, _ := g.attachments.ports.One(nic)
	port.ID = nic
	return g.attachments.write(ctx, port, group, true)
}

// Detach removes the group from an interface, unless it is the only one.
func (g *PortGroups) Detach(ctx context.Context, nic, group string) error {
	return g.attachments.setOne(ctx, group, nic, false)
}

// Find returns an error unless the group exists.
func (g *PortGroups) Find(ctx context.Context, group string) error {
	_, err := g.client.SecurityGroup(ctx, group)
	return err
}
