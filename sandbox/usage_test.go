package sandbox

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestUsageIsReadPastTheProgramsName(t *testing.T) {
	const stat = "42 (a (b) c) S 1 42 42 0 -1 4194560 900 0 3 0 120 35 7 9 20 0 8 0"
	usage, err := parseUsage(stat, "VmPeak:\t 9000 kB\nVmHWM:\t 2048 kB\nVmRSS:\t 1024 kB\n")
	require.NoError(t, err)
	require.Equal(t, Usage{CPU: 1550 * time.Millisecond, Memory: 1 << 20, PeakMemory: 2 << 20}, usage)

	_, err = parseUsage(stat, "State:\tZ (zombie)\n")
	require.Error(t, err)
}
