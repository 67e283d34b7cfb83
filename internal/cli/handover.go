package cli

import (
	"context"
	"os"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	appconfig "k8s.io/cloud-provider/app/config"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/controller/handover"
)

// writers are the controllers that write to the cloud.
type writers struct {
	// running is held from their start until the lease has been given up.
	running sync.Mutex
}

// start runs write in the background once no pod of the previous controller can write.
func (w *writers) start(ctx context.Context, completed *appconfig.CompletedConfig, client kubernetes.Interface, p parts, write func(context.Context) error) {
	election := completed.ComponentConfig.Generic.LeaderElection
	// The identity is unique without the host's name.
	host, _ := os.Hostname()
	options := handover.Options{
		Leases: client.CoordinationV1(), Recorder: completed.EventRecorder, Host: host, Elected: election.LeaderElect, ConfigNamespace: p.configNamespace,
		Duration: election.LeaseDuration.Duration, RenewDeadline: election.RenewDeadline.Duration, RetryPeriod: election.RetryPeriod.Duration,
		Fence: p.fence,
	}
	run := write
	if p.driver.traits.SecondLease {
		run = func(ctx context.Context) error { return handover.Run(ctx, options, write) }
	}
	go func() {
		w.running.Lock()
		defer w.running.Unlock()
		if err := run(ctx); err != nil && ctx.Err() == nil {
			// OwnedResource the main lease without serving would keep another replica from trying.
			klog.ErrorS(err, "The Service controller cannot run")
			klog.FlushAndExit(klog.ExitFlushTimeout, 1)
		}
	}()
}

// wait returns once they have ended, or after the limit.
func (w *writers) wait(limit time.Duration) {
	ended := make(chan struct{})
	go func() {
		w.running.Lock()
		defer w.running.Unlock()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(limit):
	}
}
