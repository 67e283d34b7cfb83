package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEditIsAValueOtherThanTheRecordedOne(t *testing.T) {
	for _, c := range []struct {
		lastSeen, asked string
		state           EditState
		next            string
	}{
		{"", "5", Unedited, "Last seen: size=5"},
		{"", "", Unedited, "Last seen: none"},
		{"Last seen: none", "5", Edited, "Last seen: none"},
		{"Last seen: size=5", "5", Unedited, "Last seen: size=5"},
		{"Last seen: size=5", "", Edited, "Last seen: size=5"},
		{"Last seen: other-size=9 size=5", "9", Edited, "Last seen: size=5"},
		{"Last seen: size=9(applying)", "9", Applying, "Last seen: size=9(applying)"},
		{"Last seen: size=9(applying)", "5", Edited, "Last seen: size=9(applying)"},
	} {
		size := Tracked{"size", c.asked}
		edits := TrackEdits(c.lastSeen, size)
		require.Equal(t, c.state, edits.State("size"), c)
		require.Equal(t, c.next, edits.LastSeen(), c)
		edits.Begin("size")
		require.Equal(t, Applying, TrackEdits(edits.LastSeen(), size).State("size"), c)
		edits.Finish("size")
		require.Equal(t, Unedited, TrackEdits(edits.LastSeen(), size).State("size"), c)
	}
}
