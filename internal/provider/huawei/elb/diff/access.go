package diff

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// IPGroupStep creates or updates the IP group for a [state.Listener.IPGroupName].
func IPGroupStep(name string) cloud.StepID { return cloud.StepID("write IP group " + name) }

// AdoptIPGroups marks the IP groups that the previous controller made. That must precede the deletion of a listener,
// since only the listener proves whose its group is.
func AdoptIPGroups(owner cloud.Owner, have *state.Observed) (changes []Change) {
	for _, g := range have.AdoptedIPGroups {
		step := cloud.Step{Verb: cloud.Update, Resource: "IP group " + g.Name, Reason: mark.Adopted}
		step.Changes.Compare("description", g.Description, owner.Mark())
		changes = append(changes, Change{step, AdoptIPGroup{IPGroup: g}})
	}
	return changes
}

func (d *differ) ipGroup(name string) {
	want, group := d.want.IPGroup, d.have.IPGroup(name)
	wanted := model.Texts(want.Ranges, netip.Prefix.String)
	step := cloud.Step{Verb: cloud.Create, Resource: strings.TrimSpace("IP group " + name), ID: IPGroupStep(name)}
	if group == nil {
		note(&step.Changes, "ranges", cloud.Summarize(wanted))
		d.add(step, CreateIPGroup{IPGroupFields: model.IPGroupFields{
			Name:                cmp.Or(name, d.want.Owner.ShortMark()),
			Description:         d.want.Owner.Mark(),
			Entries:             entries(wanted),
			EnterpriseProjectID: d.want.EnterpriseProjectID,
		}})
		return
	}
	has, users := model.Texts(group.Entries, normalRange), d.have.UsedBy[group.ID]
	// narrowed is what can be written without admitting a new client.
	narrowed := wanted
	if slices.ContainsFunc(users, func(l model.Listener) bool { return l.Access.Enabled }) {
		narrowed = intersection(has, want.Ranges)
	}
	if want.OnlyNarrow {
		wanted = narrowed
	}
	if model.SameSet(has, wanted) {
		return
	}
	d.Narrows = d.Narrows || len(users) > 0
	update := &UpdateIPGroup{ID: group.ID, Entries: entries(wanted)}
	if !model.SameSet(has, narrowed) {
		update.Narrowed = entries(narrowed)
	}
	if !model.SameSet(narrowed, wanted) {
		d.widening[step.ID] = update
	}
	step.Verb, step.Disruptive = cloud.Update, true
	step.Changes = cloud.Changes{{Field: "ranges", From: cloud.Summarize(has), To: cloud.Summarize(wanted)}}
	d.add(step, update)
}

// addClosing adds a change that deletes a listener or makes it require a client certificate. It precedes any widening
// of the ranges, so that new clients never reach the old listener.
func (d *differ) addClosing(change Change) {
	d.Narrows = true
	at := len(d.changes)
	for id, widening := range d.widening {
		at = min(at, d.indexOf(id))
		widening.After = append(widening.After, change.ID)
	}
	d.changes = slices.Insert(d.changes, at, change)
}

// entries never returns nil, because an empty list must be sent too. It admits nobody.
func entries(ranges []string) []model.IPEntry {
	list := make([]model.IPEntry, len(ranges))
	for i, r := range ranges {
		list[i].IP = r
	}
	return list
}

// intersection returns the parts of the asked ranges that the entries admit.
func intersection(entries []string, asked []netip.Prefix) (common []string) {
	for _, want := range asked {
		var parts []string
		for _, entry := range entries {
			has, _ := netip.ParsePrefix(entry)
			if has.Overlaps(want) && has.Bits() <= want.Bits() {
				parts = []string{want.String()}
				break
			}
			if has.Overlaps(want) {
				parts = append(parts, entry)
			}
		}
		common = append(common, parts...)
	}
	return model.Distinct(common)
}

// normalRange returns an entry as a prefix. The cloud drops a /32.
func normalRange(entry model.IPEntry) string {
	if a := model.Addr(entry.IP); a.IsValid() {
		return netip.PrefixFrom(a, a.BitLen()).String()
	}
	if prefix, err := netip.ParsePrefix(entry.IP); err == nil {
		return prefix.Masked().String()
	}
	return entry.IP
}
