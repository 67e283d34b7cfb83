package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckFailsOnAStalePage(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, run(dir, false))
	require.NoError(t, run(dir, true))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "settings.md"), []byte("# Settings reference\n"), 0o600))
	require.ErrorContains(t, run(dir, true), "is stale; run make generate")
}
