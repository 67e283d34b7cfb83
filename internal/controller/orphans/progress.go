package orphans

import (
	"context"
	"fmt"
)

// Progress gets a line when a deletion begins, and one each time an orphan or a leftover is finished. It is never called concurrently.
type Progress func(line string)

// deleteAll deletes what has no KeepReason, and records the outcome in the report.
func (r *Report) deleteAll(ctx context.Context, d deleter, progress Progress) {
	orphans, leftovers := r.Deletable()
	total, finished := orphans+leftovers, 0
	if total == 0 {
		return
	}
	progress(fmt.Sprintf("[0/%d] Deleting", total))
	tell := func(what, keepReason, failure string) {
		outcome := "deleted"
		if failure != "" {
			outcome = "failed"
		} else if keepReason != "" {
			outcome = "spared"
		}
		finished++
		progress(fmt.Sprintf("[%d/%d] %s: %s", finished, total, what, outcome))
	}
	d.deleteAll(ctx, r.Orphans, func(o *Orphan) { tell("Service "+o.String(), o.KeepReason, o.Error) })
	// Leftovers go in turn, since each may depend on those before it.
	for i := range r.Leftovers {
		if l := &r.Leftovers[i]; l.KeepReason == "" {
			l.remove(ctx)
			tell(l.Kind+" "+l.ID, l.KeepReason, l.Error)
		}
	}
}
