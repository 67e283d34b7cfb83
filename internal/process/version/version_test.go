package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatTheGoToolRecordsIsRead(t *testing.T) {
	changed := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}}
	for _, c := range []struct {
		version         string
		settings        []debug.BuildSetting
		release, commit string
	}{
		{"(devel)", nil, "", ""},
		{"v1.2.3", nil, "1.2.3", ""},
		{"v1.2.3+dirty", changed, "1.2.3", "abc-dirty"},
		{"v0.0.0-20260102030405-0123456789ab", nil, "0.0.0-20260102030405-0123456789ab", "0123456789ab"},
	} {
		release, commit := recorded(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings})
		assert.Equal(t, []string{c.release, c.commit}, []string{release, commit}, c.version)
	}
}
