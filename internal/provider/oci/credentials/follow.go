package credentials

import (
	"cmp"
	"context"

	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloudconfig"
	"hawser.io/hawser/internal/provider/oci/config"
)

// Follow has the signer use changed credentials in the cloud-config, until ctx ends.
func Follow(ctx context.Context, path string, cfg *config.Config, s *Signer) {
	inUse := cfg.Credentials
	cloudconfig.Follow(ctx, path, config.Parse, func(read *config.Config) (change cloudconfig.Change) {
		if !inUse.Equal(read.Credentials) {
			if err := s.Rotate(read.Credentials); err != nil {
				klog.FromContext(ctx).Error(err, "The changed credentials are not usable, so the last ones stay in use")
				return change
			}
			inUse, change.Reloaded = read.Credentials, string(read.Credentials.Method)
		}
		// What the file leaves out came from the instance's metadata, and is no change.
		read.Region, read.Compartment = cmp.Or(read.Region, cfg.Region), cmp.Or(read.Compartment, cfg.Compartment)
		change.NeedRestart = cfg.Differences(read)
		return change
	})
}
