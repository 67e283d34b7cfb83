package credentials

import (
	"context"

	"hawser.io/hawser/internal/cloudapi/rotation"
	"hawser.io/hawser/internal/provider/huawei/config"
)

// Follow watches the cloud-config and validates new credentials until ctx ends.
func Follow(ctx context.Context, path string, running *config.Config, newValidator func(config.Credentials) rotation.Validator) {
	parse := func(data []byte) (*rotation.File[config.Credentials], error) {
		read, err := config.Parse(data)
		if err != nil {
			return nil, err
		}
		return &rotation.File[config.Credentials]{Credentials: read.Credentials, Method: string(read.Method), NeedRestart: running.Differences(read)}, nil
	}
	rotation.Follow(ctx, rotation.Source[config.Credentials]{Path: path, InUse: running.Credentials, Parse: parse, NewValidator: newValidator})
}
