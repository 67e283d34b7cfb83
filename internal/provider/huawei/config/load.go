package config

import "hawser.io/hawser/internal/cloudapi/cloudconfig"

// MaxSize is the size in bytes past which a cloud-config is refused.
const MaxSize = cloudconfig.MaxSize

// Secret is a credential that no format verb, logger or encoder prints.
type Secret = cloudconfig.Secret

// NewSecret wraps a credential.
func NewSecret(value string) Secret { return cloudconfig.NewSecret(value) }

// Load reads and parses the file. Its errors are one line that names the path.
func Load(path string) (*Config, error) { return cloudconfig.Load(path, Parse) }
