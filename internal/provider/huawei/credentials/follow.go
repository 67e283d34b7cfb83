package credentials

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/provider/huawei/config"
)

// followPeriod is far below the minute that the kubelet takes to update a mounted Secret.
const followPeriod = time.Second

// Follow passes changed credentials in the cloud-config to rotate, until ctx ends. It reads the path
// afresh each time, which covers edits, renames and the kubelet's swap of a symbolic link alike.
func Follow(ctx context.Context, path string, running *config.Config, rotate func(config.Credentials)) {
	logger := klog.FromContext(ctx).WithValues("file", path)
	inUse := running.Credentials
	var fault string
	var waiting []string
	wait.UntilWithContext(ctx, func(context.Context) {
		read, err := config.Load(path)
		if err != nil {
			if err.Error() != fault {
				logger.Error(err, "The changed cloud-config is not usable, so the last credentials stay in use")
			}
			fault = err.Error()
			return
		}
		fault = ""
		if !inUse.Equal(read.Credentials) {
			inUse = read.Credentials
			rotate(inUse)
			logger.Info("Reloaded the credentials", "method", inUse.Method)
		}
		changed := running.Differences(read)
		if len(changed) > 0 && !slices.Equal(changed, waiting) {
			logger.Info("These changes to the cloud-config need a restart", "keys", changed)
		}
		waiting = changed
	}, followPeriod)
}
