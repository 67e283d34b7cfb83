package mirror

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

func TestOnlyACreateOfUnknownOutcomeWaitsForALaterListing(t *testing.T) {
	for name, c := range map[string]struct {
		verb cloud.Verb
		err  error
		lost bool
	}{
		"unanswered create":  {cloud.Create, &cloud.Error{Kind: cloud.OutcomeUnknown}, true},
		"interrupted create": {cloud.Create, context.Canceled, true},
		"refused create":     {cloud.Create, &cloud.Error{Kind: cloud.Invalid}, false},
		"unanswered update":  {cloud.Update, &cloud.Error{Kind: cloud.OutcomeUnknown}, false},
	} {
		t.Run(name, func(t *testing.T) {
			failures := FailedSteps{Creates: LostWrites{Settle: time.Minute}}
			steps := []cloud.Step{{Verb: c.verb, Apply: func(context.Context) error { return c.err }}}
			failures.Watch("uid", steps)
			listed := time.Now()
			require.ErrorIs(t, steps[0].Apply(t.Context()), c.err)

			require.True(t, failures.Has("uid"))
			require.Equal(t, c.lost, cloud.IsPending(failures.Creates.Pending("uid", listed)))
			require.NoError(t, failures.Creates.Pending("uid", time.Now().Add(time.Minute)))
			require.NoError(t, failures.Creates.Pending("another", listed))
		})
	}
}
