package doctor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
)

func TestTheTreeMarksTheBrokenLinkAndFoldsWhatWorks(t *testing.T) {
	report := newReport([]cloud.Check{
		group("Service a", "192.0.2.1", []cloud.Check{cloud.Passed.Of("address", "fine")}),
		group("Service b", "", []cloud.Check{
			group("port", "", []cloud.Check{cloud.Failed.Of("listener", "held by \x1b[2Jx\ny").FixedBy("free it")}),
			cloud.Warned.Of("IgnoredSetting", "odd"),
		}),
	})
	text := func(s Style) string {
		var out strings.Builder
		report.Style = s
		require.NoError(t, report.WriteText(&out))
		return out.String()
	}
	require.False(t, report.OK)
	require.Equal(t, strings.Join([]string{
		"ok        Service a: 192.0.2.1",
		"affected  Service b",
		"affected  |- port",
		"FAILED    |  `- listener: held by  [2Jx y",
		"          |       fix: free it",
		"warning   `- IgnoredSetting: odd",
		"",
		"1 failure, 1 warning.\n",
	}, "\n"), text(Style{}))
	require.Contains(t, text(Style{Terminal: true, Colour: true, ExpandAll: true}), "\x1b[32mok        \x1b[0m└─ address: fine")
}
