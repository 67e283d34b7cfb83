// Package credentials supplies the key that signs each call. It renews temporary keys, reloads rotated ones, and holds calls
// back before repeated refusals lock the key.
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
	// Expires is by the cloud's clock, and zero if permanent or unknown.
	Expires time.Time
	// ProjectID is set if the login that gave the key named the project.
	ProjectID string
}

// Secrets lists what must be redacted from the cloud's replies.
func (k Key) Secrets() []config.Secret { return []config.Secret{k.Token, k.Secret, k.Access} }
