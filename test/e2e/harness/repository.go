package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Output runs a program in a folder, with further variables, and returns its standard output.
func Output(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s %s:\n%s%s", program, strings.Join(args, " "), out, &stderr)
	return strings.TrimSpace(string(out))
}

// Root is the top folder of the repository.
func Root(t *testing.T) string {
	t.Helper()
	return filepath.Dir(Output(t, "", nil, "go", "env", "GOMOD"))
}

// Helm returns the path of that program, which it installs if need be.
func Helm(t *testing.T) string {
	t.Helper()
	return Output(t, Root(t), nil, ".ci/tool", "helm")
}
