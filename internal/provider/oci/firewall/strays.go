package firewall

import (
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/spec"
)

// mostSearched bounds the NSGs that are read only in search of strays. Each costs a call, once in a process.
const mostSearched = 20

// clearStrays removes the Service's rules from NSGs that it no longer names. Its own group is the record of those,
// and someone may have deleted that, or the rules in it.
func (p *planner) clearStrays(ctx context.Context) error {
	others := slices.DeleteFunc(p.groups.Find(mirror.Under(p.Compartment)), func(g api.Group) bool { return uidOf(g) != "" || ended(g) })
	var holding []string
	for _, g := range others {
		last, _, known := p.rules.Of(g.ID).Peek()
		named := p.Access.Mode == spec.ModeNSG && slices.Contains(p.Access.NodeGroups.V, g.ID)
		if named || !known && len(others) > mostSearched {
			continue
		}
		rules, err := p.readableRules(ctx, g.ID, time.Time{}, false)
		if api.Hidden(err) {
			// The group is listed, so the 404 may pass. To forget the rules that it was seen to hold would leak them.
			rules = last
		} else if err != nil {
			return err
		}
		if slices.ContainsFunc(rules, func(w api.Rule) bool { return belongsTo(w, p.Owner.UID) }) {
			holding = append(holding, g.ID)
		}
	}
	return p.clearNodeGroups(ctx, holding)
}
