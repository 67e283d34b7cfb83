package credentials

import (
	"cmp"
	"context"

	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/provider/oci/config"
)

// Follow watches the cloud-config and validates new credentials until ctx ends.
func Follow(ctx context.Context, path string, running *config.Config, newValidator func(config.Credentials) rotation.Validator) {
	parse := func(data []byte) (*rotation.File[config.Credentials], error) {
		read, err := config.Parse(data)
		if err != nil {
			return nil, err
		}
		// Values that the file omits came from the instance's metadata, and have not changed.
		read.Region, read.Compartment = cmp.Or(read.Region, running.Region), cmp.Or(read.Compartment, running.Compartment)
		return &rotation.File[config.Credentials]{
			Credentials: read.Credentials, Method: string(read.Credentials.Method), NeedRestart: running.Differences(read),
		}, nil
	}
	rotation.Follow(ctx, rotation.Source[config.Credentials]{Path: path, InUse: running.Credentials, Parse: parse, NewValidator: newValidator})
}
