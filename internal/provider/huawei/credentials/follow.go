package credentials

import (
	"context"

	"hawser.io/hawser/internal/cloudconfig"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// Follow passes changed credentials in the cloud-config to rotate, until ctx ends.
func Follow(ctx context.Context, path string, running *config.Config, rotate func(config.Credentials)) {
	inUse := running.Credentials
	cloudconfig.Follow(ctx, path, config.Parse, func(read *config.Config) (change cloudconfig.Change) {
		if !inUse.Equal(read.Credentials) {
			inUse = read.Credentials
			rotate(inUse)
			change.Reloaded = string(inUse.Method)
		}
		change.NeedRestart = running.Differences(read)
		return change
	})
}
