package firewall

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cache"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// groupRules returns an NSG's rules, read after the last write to it.
func (f *Firewall) groupRules(ctx context.Context, id string, notBefore time.Time) ([]api.Rule, error) {
	f.mu.Lock()
	edited := f.edited[id]
	f.mu.Unlock()
	return listing.Read(ctx, f.rules.Of(id), cache.Latest(notBefore, edited))
}

// editGroup adds rules before it removes any, except revoked rules that no new rule replaces. id is read when the step runs.
func (p *planner) editGroup(name string, id *string, e edit) {
	// remove takes the matching rules off e, so that none is removed twice.
	remove := func(ctx context.Context, matches func(api.Rule) bool) error {
		var ids []string
		for _, w := range e.remove {
			if matches(w) {
				ids = append(ids, w.ID)
			}
		}
		e.remove = slices.DeleteFunc(slices.Clone(e.remove), matches)
		if len(ids) == 0 {
			return nil
		}
		return p.removeRules(ctx, *id, ids)
	}
	all := func(api.Rule) bool { return true }
	dead := func(w api.Rule) bool {
		return p.revokes(w) && !slices.ContainsFunc(e.add, func(r rule) bool { return covers(w, r) })
	}
	apply := func(ctx context.Context) error {
		if err := remove(ctx, dead); err != nil {
			return err
		}
		err := p.addToGroup(ctx, *id, e.add)
		full := cloud.Is(err, cloud.QuotaExceeded) && len(e.remove) > 0
		if err != nil && !full {
			return err
		}
		if err := remove(ctx, all); err != nil || !full {
			return err
		}
		return &cloud.Pending{What: "another try, now that the group has room"}
	}
	p.addEditStep(name, e, apply, func(ctx context.Context) error { return remove(ctx, p.revokes) })
}

func (p *planner) addToGroup(ctx context.Context, id string, rules []rule) error {
	added := make([]api.Rule, len(rules))
	for i, r := range rules {
		if r.peer == ownGroupPeer {
			r.peer = p.ownGroupID
		}
		added[i] = r.toAPI(groupMark + p.Owner.UID)
		added[i].Direction = "INGRESS"
		if r.egress {
			added[i].Direction = "EGRESS"
		}
	}
	err := p.client.AddGroupRules(ctx, id, added)
	p.noteEdit(id, err)
	return err
}

// noteEdit invalidates the cached rules of a group. A write that got no answer may take effect a little later.
func (f *Firewall) noteEdit(id string, err error) {
	at := time.Now()
	if cloud.Is(err, cloud.OutcomeUnknown) {
		at = at.Add(f.settle)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.edited[id] = cache.Latest(f.edited[id], at)
}

// removeRules is the only way to remove rules from an NSG. The call takes no etag, so their marks are checked just before it.
func (p *planner) removeRules(ctx context.Context, group string, ids []string) error {
	defer p.noteEdit(group, nil)
	rules, err := p.client.GroupRules(ctx, group)
	if err != nil {
		return err
	}
	var own []string
	for _, w := range p.ownRules(rules) {
		if slices.Contains(ids, w.ID) {
			own = append(own, w.ID)
		}
	}
	return p.client.RemoveGroupRules(ctx, group, own)
}
