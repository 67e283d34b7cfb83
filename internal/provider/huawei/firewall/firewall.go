package firewall

import (
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/nodes/inventory"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// Served lists the UIDs of a cluster's Services that have listeners. known is false before the first listing.
type Served func(cluster string) (uids []string, known bool)

// Firewall keeps one security group for each cluster, and one for each Service that asks for its own. It is safe for concurrent use.
type Firewall struct {
	client            *api.Client
	inventory         *inventory.Inventory
	attachments       *attachments
	served            Served
	enterpriseProject string
	settle            time.Duration

	mu     sync.Mutex
	groups map[string]*group
	// owned holds the groups of single Services, by their UID.
	owned map[string]*group
}

// New makes no call to the cloud. settle is how long listings get to show a group whose create got no answer.
func New(client *api.Client, cfg *config.Config, inv *inventory.Inventory, settle time.Duration, served Served) *Firewall {
	return &Firewall{
		client: client, inventory: inv, attachments: newAttachments(client), served: served,
		enterpriseProject: cfg.EnterpriseProjectID, settle: settle, groups: map[string]*group{}, owned: map[string]*group{},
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

// ownGroup returns the Service's own group. It is nil if the Service needs none and is not known to have one.
func (f *Firewall) ownGroup(owner cloud.Owner, needed bool) *group {
	c, _, _ := f.group(owner.Cluster).census.Peek()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.owned[owner.UID] == nil && (needed || len(c.owned[owner.UID]) > 0) {
		f.owned[owner.UID] = newGroup(f, owner.Cluster, &owner)
	}
	return f.owned[owner.UID]
}

func (f *Firewall) forgetOwnGroup(uid string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.owned, uid)
}
