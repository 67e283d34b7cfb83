package main

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/config"
)

func TestTheNarrowPolicyLiesBetweenTheDoctorsNeedsAndTheDefaultPolicy(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(file, []byte("[Global]\nregion=eu-de\naccess-key=AK\nsecret-key=SK\n"), 0o600))
	cfg, err := config.Load(file)
	require.NoError(t, err)
	client, err := api.New(cfg)
	require.NoError(t, err)
	for _, right := range client.Rights() {
		assert.Contains(t, narrowActionNames(), right.Action)
	}

	text, err := os.ReadFile("../../deploy/iam-policy.json")
	require.NoError(t, err)
	var wide struct{ Statement []struct{ Action []string } }
	require.NoError(t, json.Unmarshal(text, &wide))
	for _, action := range narrowActionNames() {
		assert.True(t, slices.ContainsFunc(wide.Statement[0].Action, func(pattern string) bool {
			matches, _ := path.Match(pattern, action)
			return matches
		}), action)
	}
}
