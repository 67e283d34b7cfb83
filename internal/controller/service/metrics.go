package service

import (
	"sync"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// These keep the names and buckets of the stock controller's metrics, for existing dashboards.
const subsystem = "service_controller"

var (
	syncs = metrics.NewCounter(&metrics.CounterOpts{
		Subsystem: subsystem, Name: "loadbalancer_sync_total", Help: "Syncs that set out to change only a load balancer's members.",
	})
	memberErrors = metrics.NewCounter(&metrics.CounterOpts{
		Subsystem: subsystem, Name: "nodesync_error_total", Help: "Those of them that failed.",
	})
	memberSeconds = metrics.NewHistogram(&metrics.HistogramOpts{
		Subsystem: subsystem, Name: "nodesync_latency_seconds", Help: "Duration of syncs that set out to change only members.",
		Buckets: metrics.ExponentialBuckets(1, 2, 15),
	})
	updateSeconds = metrics.NewHistogram(&metrics.HistogramOpts{
		Subsystem: subsystem, Name: "update_loadbalancer_host_latency_seconds", Help: "Duration of those of them that succeeded.",
		Buckets: metrics.ExponentialBuckets(1, 2, 15),
	})

	orphaned = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "hawser_orphaned_resources", Help: "Cloud resources of this cluster whose Service is gone, at the last search.",
	}, []string{"kind"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(syncs, memberErrors, memberSeconds, updateSeconds, orphaned) })
)

func observeSync(p pass, began time.Time, err error) {
	if !p.backendsOnly {
		return
	}
	seconds := time.Since(began).Seconds()
	syncs.Inc()
	memberSeconds.Observe(seconds)
	if err != nil {
		memberErrors.Inc()
	} else {
		updateSeconds.Observe(seconds)
	}
}
