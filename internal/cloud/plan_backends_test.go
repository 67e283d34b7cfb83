package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndependentBackendSteps(t *testing.T) {
	setting := func(lane string) Step { return Step{Lane: lane} }
	members := func(lane string) Step { return Step{Lane: lane, Backends: true} }
	for name, c := range map[string]struct{ steps, want []Step }{
		"another lane":                {[]Step{setting("a"), members("a"), members("b")}, []Step{members("b")}},
		"ahead in the lane":           {[]Step{members("a"), setting("a")}, []Step{members("a")}},
		"after a setting with none":   {[]Step{members("a"), setting(""), members("b")}, []Step{members("a")}},
		"with none, after a setting":  {[]Step{setting("a"), members(""), members("b")}, nil},
		"with none, and none to wait": {[]Step{members(""), members("b")}, []Step{members(""), members("b")}},
	} {
		require.Equal(t, c.want, (&Plan{Steps: c.steps}).IndependentBackendSteps(), name)
	}
}
