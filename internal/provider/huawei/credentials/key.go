// Package credentials keeps a key fit to sign with: it renews temporary keys, follows a rotated
// cloud-config, reads the cloud's clock, and stops calls before refusals lock the key.
package credentials

import (
	"time"

	"hawser.io/hawser/internal/provider/huawei/config"
)

// Key signs calls.
type Key struct {
	Access, Secret config.Secret
	// Token is empty for a permanent key.
	Token config.Secret
	// Expires is by the cloud's clock. It is zero if the key is permanent or its end is unknown.
	Expires time.Time
	// ProjectID is set if the login that gave the key named the project.
	ProjectID string
}

// Secrets lists what must be struck from any text that the cloud sends back.
func (k Key) Secrets() []config.Secret { return []config.Secret{k.Token, k.Secret, k.Access} }

func (k Key) same(other Key) bool {
	return k.Access.Reveal() == other.Access.Reveal() && k.Secret.Reveal() == other.Secret.Reveal() && k.Token.Reveal() == other.Token.Reveal()
}
