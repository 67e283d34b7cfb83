package firewall

import (
	"context"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// Listeners tells which Services have listeners, and so may rely on a shared rule.
type Listeners interface {
	// Served returns the UIDs of the cluster's Services with listeners, from the cache. known is false before the first listing.
	Served(cluster string) (uids []string, known bool)
	// StillServes reads a Service's listeners afresh, and reports whether any may be left.
	StillServes(ctx context.Context, uid string) bool
}

// Firewall keeps one security group for each cluster, and one for each Service that asks for its own. It is safe for concurrent use.
type Firewall struct {
	client            *api.Client
	inventory         *inventory.Inventory
	attachments       *attachments
	listeners         Listeners
	enterpriseProject string
	settle            time.Duration

	mu     sync.Mutex
	groups map[string]*group
	// serviceGroups is keyed by Service UID.
	serviceGroups map[string]*group
}

// New makes no call to the cloud. settle is how long listings get to show a group whose create got no answer.
func New(client *api.Client, cfg *config.Config, inv *inventory.Inventory, settle time.Duration, listeners Listeners) *Firewall {
	return &Firewall{
		client: client, inventory: inv, attachments: newAttachments(client), listeners: listeners,
		enterpriseProject: cfg.EnterpriseProjectID, settle: settle, groups: map[string]*group{}, serviceGroups: map[string]*group{},
	}
}

func (f *Firewall) group(cluster string) *group {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.groups[cluster] == nil {
		f.groups[cluster] = newGroup(f, cluster, nil)
	}
	return f.groups[cluster]
}

// ownGroup returns nil if the Service neither needs nor has a group of its own.
func (f *Firewall) ownGroup(owner cloud.Owner, needed bool) *group {
	c, _, _ := f.group(owner.Cluster).listing.Peek()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.serviceGroups[owner.UID] == nil && (needed || len(c.serviceGroups[owner.UID]) > 0) {
		f.serviceGroups[owner.UID] = newGroup(f, owner.Cluster, &owner)
	}
	return f.serviceGroups[owner.UID]
}

func (f *Firewall) forgetOwnGroup(uid string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.serviceGroups, uid)
}
