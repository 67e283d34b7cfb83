package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndependentBackendSteps(t *testing.T) {
	setting, barrier := Step{ID: "setting"}, Step{Barrier: true}
	members, dependent := Step{Backends: true}, Step{Backends: true, Needs: []StepID{"setting"}}
	membersBarrier := Step{Backends: true, Barrier: true}
	for name, c := range map[string]struct{ steps, want []Step }{
		"one needs a setting":       {[]Step{setting, dependent, members}, []Step{members}},
		"before the setting":        {[]Step{dependent, setting}, []Step{dependent}},
		"after a barrier":           {[]Step{members, barrier, members}, []Step{members}},
		"a barrier after a setting": {[]Step{setting, membersBarrier, members}, nil},
		"a barrier that is first":   {[]Step{membersBarrier, members}, []Step{membersBarrier, members}},
	} {
		require.Equal(t, c.want, (&Plan{Steps: c.steps}).IndependentBackendSteps(), name)
	}
}
