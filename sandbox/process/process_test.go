package process_test

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/process"
)

func script(dir, text string) process.Command {
	return process.Command{Path: "/bin/sh", Args: []string{"-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: dir, LogFile: filepath.Join(dir, "log")}
}

func TestServerIsStartedAgainOnlyAfterLosingItsPort(t *testing.T) {
	dir := t.TempDir()
	ready := func(context.Context, netip.AddrPort) error {
		_, err := os.Stat(filepath.Join(dir, "ready"))
		return err
	}
	starts := 0
	start := func(scripts ...string) (*process.Process, error) {
		starts = 0
		p, _, err := process.StartServer(t.Context(), func(netip.AddrPort) process.Command {
			starts++
			return script(dir, scripts[starts-1])
		}, ready)
		return p, err
	}
	const lost = "echo bind: address already in use; exit 1"

	_, err := start(lost, "echo bad flag; exit 2")
	require.EqualError(t, err, "sh ended (exit status 2); its log ends:\n    bad flag")

	p, err := start(lost, lost, "trap 'exit 7' TERM; : > ready; while :; do sleep 0.05; done")
	require.NoError(t, err)
	require.Equal(t, 3, starts)
	code, err := p.Stop(t.Context())
	require.NoError(t, err)
	require.Equal(t, 7, code)
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	interrupted := errors.New("interrupted")
	cancel(interrupted)
	require.ErrorIs(t, process.Run(ctx, script(t.TempDir(), "sleep 600")), interrupted)
}
