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

// etagAttempts bounds the retries of a read-modify-write.
const etagAttempts = 5

// listChange sets one Service's rules in one list.
type listChange struct {
	owner cloud.Owner
	// planned is the list as the plan saw it.
	planned api.SecurityList
	// want returns the Service's rules, given the list's rules at the time of writing.
	want func(have []api.Rule) []rule
	// transfer, if set, moves the marks of a former owner's rules instead.
	transfer *Transfer
	err      error
}

func (c *listChange) edit(have []api.Rule) edit { return editOf(have, c.owner.UID, c.want(have)) }

// writerKey names a queue of changes to a list. Changes of node rules have their own queue, so that a new Service's slow write does not
// delay them. The etag keeps the two queues from overwriting each other.
type writerKey struct {
	list         string
	followsNodes bool
}

// writeList merges the changes of all Services that wait for the list into one write.
func (p *planner) writeList(ctx context.Context, change listChange) error {
	key := writerKey{change.planned.ID, p.Exists && p.followsNodes(p.plannedEdit(change))}
	p.mu.Lock()
	if p.writers[key] == nil {
		p.writers[key] = &batch.Queue[listChange]{}
	}
	queue := p.writers[key]
	p.mu.Unlock()
	// The Services that are planned meanwhile can join the write.
	cloud.FreeWorker(ctx)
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
		change.err = cmp.Or(change.err, err)
	}
}

// replace applies the changes to the current list, and starts again if someone else writes first.
func (f *Firewall) replace(ctx context.Context, id string, changes []*listChange) (err error) {
	l, _ := f.lists.One(id)
	for range etagAttempts {
		if l.Etag == "" {
			l, _, err = f.lists.Reread(ctx, id)
			if err != nil {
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
		f.noteUnanswered(id, changes)
	}
	return err
}

func (f *Firewall) replaceOnce(ctx context.Context, l api.SecurityList, rules api.ListRules) error {
	f.lists.Touch(l.ID)
	written, err := f.client.ReplaceRules(ctx, l.ID, l.Etag, rules)
	known, _ := f.lists.One(l.ID)
	if err == nil && !slices.Contains([]string{"", l.Etag, written.Etag}, known.Etag) {
		// The other queue may have written after this one but been answered first, so this reply may be stale.
		written, err = f.client.SecurityList(ctx, l.ID)
	}
	return f.lists.Record(written, err)
}

// unansweredWrites records a Service's list writes that got no answer, and until when they may take effect.
type unansweredWrites struct {
	lists []string
	until time.Time
}

func (f *Firewall) noteUnanswered(id string, changes []*listChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, change := range changes {
		lists := f.unanswered[change.owner.UID].lists
		if !slices.Contains(lists, id) {
			lists = append(lists, id)
		}
		f.unanswered[change.owner.UID] = unansweredWrites{lists, time.Now().Add(f.settle)}
	}
}

func (p *planner) rereadUnanswered(ctx context.Context) error {
	p.mu.Lock()
	d := p.unanswered[p.Owner.UID]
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
		delete(p.unanswered, p.Owner.UID)
	}
	return nil
}

func merged(l api.SecurityList, changes []*listChange) (_ api.ListRules, changed bool) {
	for _, change := range changes {
		if t := change.transfer; t != nil {
			changed, l = changed || slices.ContainsFunc(rulesOf(l), t.isFormers), t.remarked(l)
			continue
		}
		e := change.edit(rulesOf(l))
		change.err = checkNewRestrictions(change.planned, l, change.owner.UID, e.add)
		if change.err != nil || e.empty() {
			continue
		}
		changed = true
		l.Ingress, l.Egress = splitByDirection(e.stay)
		for _, r := range e.add {
			if w := r.toAPI(change.owner.Mark()); r.egress {
				l.Egress = append(l.Egress, w)
			} else {
				l.Ingress = append(l.Ingress, w)
			}
		}
	}
	return l.ListRules, changed
}

// checkNewRestrictions runs just before a write. It fails if another Service has restricted the port of an added rule since the plan read
// the list. Claims cannot catch that if the Service is in another cluster.
func checkNewRestrictions(planned, current api.SecurityList, uid string, added []rule) error {
	for _, r := range added {
		if r.egress || slices.ContainsFunc(current.Ingress, func(w api.Rule) bool { return covers(w, r) }) {
			continue
		}
		known := restrictedBy(planned, r.to())
		for _, owner := range restrictedBy(current, r.to()) {
			if owner.UID != uid && !slices.Contains(known, owner) {
				return &cloud.Pending{What: "another look, since the Service " + owner.String() + " has just restricted the same port"}
			}
		}
	}
	return nil
}
