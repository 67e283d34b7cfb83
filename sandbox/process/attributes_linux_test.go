package process_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox/process"
)

func TestChildDiesWithAKilledParent(t *testing.T) {
	const folderVariable = "PARENT_FOLDER"
	if dir := os.Getenv(folderVariable); dir != "" {
		require.NoError(t, process.Run(context.Background(), script(dir, "exec sleep 3600 > alive")))
		return
	}
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	parent, err := process.Start(process.Command{
		Path: os.Args[0], Args: []string{"-test.run=" + t.Name()}, Env: append(os.Environ(), folderVariable+"="+dir), LogFile: filepath.Join(dir, "parent.log"),
	})
	require.NoError(t, err)
	// The pipe opens when the child has started, and ends when it has died.
	alive, err := os.Open(filepath.Join(dir, "alive"))
	require.NoError(t, err)
	defer alive.Close()

	parent.Kill()
	require.NoError(t, alive.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = alive.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}
