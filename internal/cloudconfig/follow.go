package cloudconfig

import (
	"bytes"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// FollowPeriod is far below the minute that the kubelet takes to update a mounted Secret.
const FollowPeriod = time.Second

// Change is what a provider made of a file that it was given by [Follow].
type Change struct {
	// Reloaded names the kind of the credentials that were put to use. It is empty if they are the same.
	Reloaded string
	// NeedRestart names the keys that differ from those that the process started with.
	NeedRestart []string
}

// Follow passes the file to adopt at first and after each valid edit, until ctx ends. It reads the
// path afresh each time, which covers edits, renames and the kubelet's swap of a symbolic link alike.
func Follow[C any](ctx context.Context, path string, parse func([]byte) (*C, error), adopt func(*C) Change) {
	logger := klog.FromContext(ctx).WithValues("file", path)
	var fault string
	var waiting []string
	var adopted []byte
	// Parsing may mean decrypting a key, which is too slow to repeat every second.
	parseChanged := func(data []byte) (*C, error) {
		if adopted != nil && bytes.Equal(data, adopted) {
			return nil, nil
		}
		read, err := parse(data)
		if err == nil {
			adopted = data
		}
		return read, err
	}
	wait.UntilWithContext(ctx, func(context.Context) {
		read, err := Load(path, parseChanged)
		if err != nil {
			if err.Error() != fault {
				logger.Error(err, "The changed cloud-config is not usable, so the last credentials stay in use")
			}
			fault = err.Error()
			return
		}
		if fault = ""; read == nil {
			return
		}
		change := adopt(read)
		if change.Reloaded != "" {
			logger.Info("Reloaded the credentials", "method", change.Reloaded)
		}
		if len(change.NeedRestart) > 0 && !slices.Equal(change.NeedRestart, waiting) {
			logger.Info("These changes to the cloud-config need a restart", "keys", change.NeedRestart)
		}
		waiting = change.NeedRestart
	}, FollowPeriod)
}
