package firewall

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/huawei/api"
)

const parallelPorts = 8

// attachments caches and changes which interfaces have which groups.
type attachments struct {
	remote *api.SecuredPorts
	ports  *mirror.Store[api.SecuredPort]
	// gone holds the ids of deleted interfaces, which the inventory may still show.
	gone sync.Map
}

func newAttachments(client *api.Client) *attachments {
	remote := client.SecuredPorts()
	return &attachments{remote: remote, ports: mirror.NewStore(func(p api.SecuredPort) (keys []mirror.Key) {
		for _, id := range p.GroupIDs {
			keys = append(keys, mirror.Under(id))
		}
		return keys
	}, remote.Get)}
}

func (a *attachments) list(ctx context.Context, groupID string) error {
	started := time.Now()
	listed, err := a.remote.In(ctx, groupID)
	if err != nil {
		return err
	}
	return mirror.IgnoreUnreadable(a.ports.Merge(ctx, mirror.Under(groupID), listed, started))
}

func (a *attachments) of(groupID string) []api.SecuredPort {
	return a.ports.Find(mirror.Under(groupID))
}

func portIDs(ports []api.SecuredPort) (ids []string) {
	for _, port := range ports {
		ids = append(ids, port.ID)
	}
	return ids
}

func hasOneGroup(port api.SecuredPort) bool { return len(port.GroupIDs) == 1 }

func (a *attachments) lacking(groupID string, nics []string) []string {
	return slices.DeleteFunc(slices.Clone(nics), func(id string) bool {
		port, _ := a.ports.One(id)
		_, gone := a.gone.Load(id)
		return gone || slices.Contains(port.GroupIDs, groupID)
	})
}

// set attaches or detaches the group. A failure on one interface does not stop the others.
func (a *attachments) set(ctx context.Context, groupID string, nics []string, attached bool) error {
	var calls panics.Group
	calls.SetLimit(parallelPorts)
	for _, id := range nics {
		calls.Go(ctx, func() error {
			if err := a.setOne(ctx, groupID, id, attached); err != nil {
				return fmt.Errorf("interface %s: %w", id, err)
			}
			return nil
		})
	}
	return calls.Wait()
}

func (a *attachments) setOne(ctx context.Context, groupID, id string, attached bool) error {
	port, exists, err := a.ports.Reread(ctx, id)
	switch {
	case err != nil:
		return err
	case !exists:
		a.gone.Store(id, true)
		return nil
	case slices.Contains(port.GroupIDs, groupID) == attached:
		return nil
	case !attached && hasOneGroup(port):
		return &cloud.Error{
			Kind: cloud.Invalid, Op: "detaching", Message: "it is the interface's only security group, so it stays",
			Remedy: "give the interface another group, then remove this one",
		}
	}
	err = a.write(ctx, port, groupID, attached)
	if err == nil {
		return nil
	}
	if _, readErr := a.remote.Get(ctx, id); !cloud.Is(readErr, cloud.NotFound) {
		return err
	}
	a.gone.Store(id, true)
	a.ports.Remove(id)
	return nil
}

func (a *attachments) write(ctx context.Context, port api.SecuredPort, groupID string, attached bool) error {
	return a.ports.Record(port.With(groupID, attached), a.remote.Set(ctx, port.ID, groupID, attached))
}
