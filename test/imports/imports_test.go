// Package imports checks what the linter cannot see: imports that are reached through other packages.
package imports

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPackagesReachOnlyWhatTheyMay(t *testing.T) {
	const module = "hawser.io/hawser/"
	for packages, forbidden := range map[string][]string{
		"cmd/hawser":              {module + "sandbox", module + "test"},
		"cmd/hawser-sandbox":      {module + "internal/provider", module + "internal/cloud", "github.com/huaweicloud"},
		"internal/controller/...": {module + "internal/provider", "github.com/huaweicloud"},
		"internal/reconcile":      {module + "internal/provider", module + "internal/controller"},
		"internal/provider/...":   {module + "internal/controller", "k8s.io/client-go/kubernetes", "k8s.io/client-go/rest"},
	} {
		out, err := exec.Command("go", "list", "-deps", module+packages).Output()
		require.NoError(t, err)
		require.Contains(t, string(out), module+strings.TrimSuffix(packages, "..."))
		for _, prefix := range forbidden {
			require.NotContains(t, "\n"+string(out), "\n"+prefix, "%s must not reach it", packages)
		}
	}
}
