package build

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/traffic"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// TestGoldenPlans plans each Service in testdata. The cloud is that of [servingService] for a file named edit-*, and otherwise empty.
func TestGoldenPlans(t *testing.T) {
	manifests, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, manifests)
	certificate := traffic.NewCertificate(t, "shop.example")
	secret := cloud.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": certificate.Chain, "tls.key": certificate.Key}}

	for _, manifest := range manifests {
		t.Run(filepath.Base(manifest), func(t *testing.T) {
			s := newService()
			if strings.HasPrefix(filepath.Base(manifest), "edit-") {
				s = servingService()
			}
			s.secrets = map[string]cloud.Secret{"web-tls": secret}
			data, err := os.ReadFile(manifest)
			require.NoError(t, err)
			require.NoError(t, yaml.UnmarshalStrict(data, s.service))

			got, golden := render(s.plan(t)), strings.TrimSuffix(manifest, ".yaml")+".plan"
			if *update {
				require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
			}
			want, err := os.ReadFile(golden)
			require.NoError(t, err)
			require.Equal(t, string(want), got, "if the change is meant, run go test -update in this folder")
		})
	}
}

func render(result *Result, steps []cloud.Step) string {
	var text strings.Builder
	for i, step := range steps {
		fmt.Fprintf(&text, "%2d. %s\n", i+1, step)
		var needs []string
		for j, earlier := range steps[:i] {
			if slices.Contains(step.Needs, earlier.ID) {
				needs = append(needs, fmt.Sprint(j+1))
			}
		}
		switch {
		case step.Barrier:
			text.WriteString("      all later steps need it\n")
		case len(needs) > 0:
			fmt.Fprintf(&text, "      needs %s\n", strings.Join(needs, ", "))
		}
	}
	for _, problem := range result.Problems {
		fmt.Fprintf(&text, "%s: %s\n", problem.Reason, problem.Message)
	}
	fmt.Fprintf(&text, "status: %v\n", result.Addresses)
	return text.String()
}
