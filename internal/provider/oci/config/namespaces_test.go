package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hawser.io/hawser/internal/setting"
)

func TestListsOfNamespaces(t *testing.T) {
	for key, read := range map[string]func(LoadBalancer) []string{
		"sharedSecretNamespaces":     func(lb LoadBalancer) []string { return lb.SharedSecretNamespaces },
		"existingResourceNamespaces": func(lb LoadBalancer) []string { return lb.ExistingResourceNamespaces },
	} {
		t.Run(key, func(t *testing.T) {
			file := instance + "loadBalancer:\n  " + key + ": "
			assert.Nil(t, read(parse(t, instance).LoadBalancer))
			for text, want := range map[string][]string{
				"[certs, team-*]": {"certs", "team-*"}, "\n    - certs\n    - 'team-*'": {"certs", "team-*"}, "certs, team-*": {"certs", "team-*"},
				`"*"`: {"*"}, "[2024]": {"2024"},
				// An empty list is none, where an absent or null key can be all.
				"[]": {}, `""`: {}, "": nil,
			} {
				c := parse(t, file+text+"\n")
				assert.Equal(t, want, read(c.LoadBalancer), "%q", text)
				assert.Empty(t, c.Warnings, text)
			}
			for _, text := range []string{"[Certs]", "certs/www", "certs team", "{certs: true}", "[[certs]]", "\n    - name: certs"} {
				_, err := Parse([]byte(file + text + "\n"))
				assert.ErrorContains(t, err, "loadBalancer."+key, "%q", text)
				assert.ErrorContains(t, err, "a namespace", "%q", text)
			}

			c := parse(t, file+"[certs, team-*]\n")
			assert.Contains(t, c.Effective(), setting.Effective{Key: "loadBalancer." + key, Value: "[certs, team-*]", Source: setting.CloudConfig})
			assert.Equal(t, []string{"loadBalancer." + key}, parse(t, file+"[]\n").Differences(parse(t, instance)))
		})
	}
}
