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
		"internal/reconcile":                {module + "internal/controller"},
		"internal/provider/...":             {"k8s.io/client-go/kubernetes", "k8s.io/client-go/rest", module + "internal/controller"},
		"internal/provider/huawei/elb/diff": {module + "internal/cloudapi", module + "internal/provider/huawei/api", "github.com/huaweicloud"},
	} {
		out, err := exec.Command("go", "list", "-deps", module+packages).Output()
		require.NoError(t, err)
		require.Contains(t, string(out), module+strings.TrimSuffix(packages, "..."))
		for _, prefix := range forbidden {
			require.NotContains(t, "\n"+string(out), "\n"+prefix, "%s must not reach it", packages)
		}
	}
}
