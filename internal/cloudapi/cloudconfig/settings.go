package cloudconfig

import "hawser.io/hawser/internal/setting"

// Settings lists keys with their values. An empty value means unset.
type Settings [][2]string

// Effective lists the settings that have a value.
func (s Settings) Effective() (settings []setting.Effective) {
	for _, pair := range s {
		if pair[1] != "" {
			settings = append(settings, setting.Effective{Key: pair[0], Value: pair[1], Source: setting.CloudConfig})
		}
	}
	return settings
}

// Differences returns the keys whose values differ in other, which must list the same keys in the same order.
func (s Settings) Differences(other Settings) (keys []string) {
	for i, pair := range s {
		if pair != other[i] {
			keys = append(keys, pair[0])
		}
	}
	return keys
}

// Placeholder is shown in place of a credential.
type Placeholder string

// The placeholders say where the credential came from.
const (
	FromFile        Placeholder = "(hidden)"
	FromEnvironment Placeholder = "(hidden, from the environment)"
)

// Hidden returns the placeholder, or "" if the credential is not set.
func (s Secret) Hidden(as Placeholder) string {
	if s.Reveal() == "" {
		return ""
	}
	return string(as)
}
