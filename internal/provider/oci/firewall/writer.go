package firewall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/batch"
	"hawser.io/hawser/internal/provider/oci/api"
)

// etagAttempts bounds the rounds of reading and writing a list that others write too.
const etagAttempts = 5

// listChange gives a Service its rules in one list.
type listChange struct {
	owner cloud.Owner
	// planned is the list as the plan saw it.
	planned api.SecurityList
	// want returns the Service's rules, given all that the list has at the moment of writing.
	want func(have []api.Rule) []rule
	// err is the outcome.
	err error
}

func (c *listChange) edit(l api.SecurityList) edit {
	have := rulesOf(l)
	return editOf(have, c.owner.UID, c.want(have))
}

// writerKey names a queue of changes to a list. Those that only follow the nodes have their own, so that
// they do not wait for a new Service's write that hangs. The etag keeps the two from overwriting each other.
type writerKey struct {
	list         string
	followsNodes bool
}

// writeList merges the changes of all Services that wait for the list into one write.
func (p *planner) writeList(ctx context.Context, change listChange) error {
	key := writerKey{change.planned.ID, p.Exists && p.followsNodes(change.edit(change.planned))}
	p.mu.Lock()
	if p.writers[key] == nil {
		p.writers[key] = &batch.Queue[listChange]{}
	}
	queue := p.writers[key]
	p.mu.Unlock()
	err := queue.Submit(&change, func() { p.write(ctx, key.list, queue.Take(func(*listChange) bool { return true })) })
	return cmp.Or(err, change.err)
}

func (f *Firewall) write(ctx context.Context, id string, changes []*listChange) {
	err := f.replace(ctx, id, changes)
	if len(changes) > 1 && cloud.Is(err, cloud.Invalid, cloud.QuotaExceeded) {
		// The refusal does not say whose rules are at fault.
		f.write(ctx, id, changes[:len(changes)/2])
		f.write(ctx, id, changes[len(changes)/2:])
		return
	}
	for _, change := range changes {
		if change.err == nil {
			change.err = err
		}
	}
}

// replace computes the rules from the list as it is, so that it can start again whenever another has written first.
func (f *Firewall) replace(ctx context.Context, id string, changes []*listChange) (err error) {
	l, _ := f.lists.One(id)
	for range etagAttempts {
		if l.Etag == "" {
			if l, _, err = f.lists.Reread(ctx, id); err != nil {
				return err
			}
		}
		rules, changed := merged(l, changes)
		if !changed {
			return nil
		}
		err = f.replaceOnce(ctx, l, rules)
		if !api.HasCode(err, api.StaleEtag) {
			break
		}
		l.Etag = ""
	}
	if cloud.Is(err, cloud.OutcomeUnknown) {
		f.noteDoubt(id, changes)
	}
	return err
}

func (f *Firewall) replaceOnce(ctx context.Context, l api.SecurityList, rules api.ListRules) error {
	f.lists.Touch(l.ID)
	written, err := f.client.ReplaceRules(ctx, l.ID, l.Etag, rules)
	known, _ := f.lists.One(l.ID)
	if err == nil && !slices.Contains([]string{"", l.Etag, written.Etag}, known.Etag) {
		// The other queue's write may have followed this one, and been answered first.
		written, err = f.client.SecurityList(ctx, l.ID)
	}
	return f.lists.Record(written, err)
}

// doubt holds the lists in which a write that got no answer may leave rules, and until when it may.
type doubt struct {
	lists []string
	until time.Time
}

// noteDoubt makes the Services' next plans read a list by its id.
func (f *Firewall) noteDoubt(id string, changes []*listChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, change := range changes {
		lists := f.unsure[change.owner.UID].lists
		if !slices.Contains(lists, id) {
			lists = append(lists, id)
		}
		f.unsure[change.owner.UID] = doubt{lists, time.Now().Add(f.settle)}
	}
}

// resolveDoubts reads those lists again.
func (p *planner) resolveDoubts(ctx context.Context) error {
	p.mu.Lock()
	d := p.unsure[p.Owner.UID]
	p.mu.Unlock()
	settled := time.Now().After(d.until)
	for _, id := range d.lists {
		if _, known := p.lists.One(id); !known {
			continue
		}
		if _, _, err := p.lists.Reread(ctx, id); err != nil {
			return err
		}
	}
	if settled {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.unsure, p.Owner.UID)
	}
	return nil
}

func merged(l api.SecurityList, changes []*listChange) (_ api.ListRules, changed bool) {
	for _, change := range changes {
		e := change.edit(l)
		change.err = clash(change.planned, l, change.owner.UID, e.add)
		if change.err != nil || e.empty() {
			continue
		}
		changed = true
		l.Ingress = slices.DeleteFunc(slices.Clone(e.stay), func(w api.Rule) bool { return w.Destination != "" })
		l.Egress = slices.DeleteFunc(e.stay, func(w api.Rule) bool { return w.Destination == "" })
		for _, r := range e.add {
			if w := r.wire(change.owner.Mark()); r.egress {
				l.Egress = append(slices.Clip(l.Egress), w)
			} else {
				l.Ingress = append(slices.Clip(l.Ingress), w)
			}
		}
	}
	return l.ListRules, changed
}
