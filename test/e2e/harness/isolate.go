package harness

import (
	"debug/buildinfo"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/sandbox"
	"hawser.io/hawser/sandbox/binaries"
)

// Peer returns the binary that HAWSER_PEER names if that is the incumbent which is asked for: Oracle's, or else
// Huawei's. Otherwise it returns "".
func Peer(oracle bool) string {
	binary := os.Getenv("HAWSER_PEER")
	info, err := buildinfo.ReadFile(binary)
	if isOracles := err == nil && info.Main.Path == "github.com/oracle/oci-cloud-controller-manager"; isOracles != oracle {
		return ""
	}
	return binary
}

// Isolate runs a top-level test again in a copy of this program that has no network but loopback, as a foreign
// controller needs. It returns true in that copy, which is to do the test's work, and false once the copy has passed.
func Isolate(t *testing.T, output io.Writer) (inside bool) {
	t.Helper()
	const marker = "HAWSER_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		return true
	}
	// Nothing can be installed from inside.
	_, err := binaries.Find(t.Context(), binaries.Options{}, binaries.Etcd, binaries.APIServer, binaries.ControllerManager, binaries.Scheduler, binaries.Kubectl)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	args := []string{"-test.run=^" + t.Name() + "$", fmt.Sprint("-test.v=", testing.Verbose())}
	if deadline, ok := t.Deadline(); ok {
		// The copy must time out first, or it would be left running.
		args = append(args, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, fmt.Sprintf("-%s=%s", f.Name, f.Value))
		}
	})
	cmd := sandbox.Isolated(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), marker+"=1", "HAWSER_BINARY="+Binary)
	cmd.Stdout, cmd.Stderr = output, output
	require.NoError(t, cmd.Run())
	return false
}
