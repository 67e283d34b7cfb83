package apply

import (
	"context"
	"sync/atomic"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/panics"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// overlapLimit is how many calls to the members of one pool may be under way at once. Terraform sends that many by
// default, and Open Telekom Cloud's provider for it neither locks nor waits around the members of ELB v3.
const overlapLimit = 10

// overlap sends one call for each member, several at a time, and starts no more once one has failed. It returns the
// members that must be sent in turn instead.
//
// No source says how a cloud refuses calls that overlap. So a conflict or a rejection counts only once the call has gone alone.
func (w *Writer) overlap(
	ctx context.Context, members []model.MemberFields, send func(model.MemberFields) error,
) (inTurn []model.MemberFields, _ error) {
	if len(members) < 2 || w.noOverlap.Recent() {
		return members, nil
	}
	done := make([]bool, len(members))
	var failed atomic.Bool
	// A failure cancels no other call, since the outcome of that would be unknown.
	var calls panics.Group
	calls.SetLimit(overlapLimit)
	for i, member := range members {
		calls.Go(ctx, func() error {
			if failed.Load() {
				return nil
			}
			err := send(member)
			done[i] = err == nil
			if err != nil {
				failed.Store(true)
			}
			// A busy cloud may answer 500 or 503 too.
			if cloud.Is(err, cloud.Conflict, cloud.OutcomeUnknown) {
				w.noOverlap.Record()
			}
			return cloud.Ignore(err, cloud.Conflict, cloud.Invalid)
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	for i, member := range members {
		if !done[i] {
			inTurn = append(inTurn, member)
		}
	}
	return inTurn, nil
}
