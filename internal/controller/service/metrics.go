package service

import (
	"context"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/metric"
)

// These keep the names and buckets of the stock controller's metrics, for existing dashboards.
var (
	memberSyncs   = metric.Counter("service_controller_loadbalancer_sync_total", "Syncs that set out to change only a load balancer's members.")
	memberErrors  = metric.Counter("service_controller_nodesync_error_total", "Syncs that set out to change only members, and failed.")
	memberSeconds = metric.Seconds("service_controller_nodesync_latency_seconds", "Duration of syncs that set out to change only members.", 1, 15)
	updateSeconds = metric.Seconds("service_controller_update_loadbalancer_host_latency_seconds",
		"Duration of syncs that changed only members, and succeeded.", 1, 15)
)

var (
	syncs        = metric.Counter("hawser_syncs_total", "Syncs of a Service, drift checks included. The result is success, waiting or error.", "result")
	syncSeconds  = metric.Seconds("hawser_sync_duration_seconds", "Duration of one sync of one Service.", 0.01, 14)
	readySeconds = metric.Seconds("hawser_service_time_to_ready_seconds",
		"Time from the first sync of a Service without an address until LoadBalancerReady is true.", 0.5, 12)
	driftRepairs = metric.Counter("hawser_drift_repairs_total", "Syncs that put back something which was changed in the cloud.")
	services     = metric.Gauge("hawser_services", "Services that Hawser serves. The state is ready, not_ready, paused or deleting.", "state")
	unhealthy    = metric.Gauge("hawser_unhealthy_members", "Members of those Services that fail their health check, as of the last drift check.")
	quotaUsed    = metric.Gauge("hawser_quota_used", "Resources in the project that count against a quota, whoever made them.", "resource")
	quotaLimit   = metric.Gauge("hawser_quota_limit", "That quota. A resource without a limit has no series.", "resource")
	orphaned     = metric.Gauge("hawser_orphaned_resources", "Cloud resources of this cluster whose Service is gone, at the last search.", "kind")
)

func observeSync(began time.Time, err error) {
	result := "success"
	if cloud.IsPending(err) || interrupted(err) || isBackingOff(err) {
		result = "waiting"
	} else if err != nil {
		result = "error"
	}
	syncs.WithLabelValues(result).Inc()
	syncSeconds.WithLabelValues().Observe(time.Since(began).Seconds())
}

func observeMemberSync(r syncResult, began time.Time, err error) {
	if !r.backendsOnly || r.followUp || isBackingOff(err) {
		return
	}
	seconds := time.Since(began).Seconds()
	memberSyncs.WithLabelValues().Inc()
	memberSeconds.WithLabelValues().Observe(seconds)
	if err != nil {
		memberErrors.WithLabelValues().Inc()
	} else {
		updateSeconds.WithLabelValues().Observe(seconds)
	}
}

// gauges is one Service's share of the gauges.
type gauges struct {
	state     string
	unhealthy int
}

func (s *gauges) set(to gauges) {
	if s.state != to.state {
		if s.state != "" {
			services.WithLabelValues(s.state).Dec()
		}
		if to.state != "" {
			services.WithLabelValues(to.state).Inc()
		}
	}
	unhealthy.WithLabelValues().Add(float64(to.unhealthy - s.unhealthy))
	*s = to
}

// observeService takes a nil plan if planning failed.
func (t *tracked) observeService(plan *cloud.Plan, ready bool) {
	now := gauges{"not_ready", t.gauges.unhealthy}
	switch {
	case plan != nil && plan.Paused:
		now.state = "paused"
	case ready:
		now.state = "ready"
		if !t.pendingSince.IsZero() {
			readySeconds.WithLabelValues().Observe(time.Since(t.pendingSince).Seconds())
			t.pendingSince = time.Time{}
		}
	}
	if plan != nil && (len(plan.Health) > 0 || plan.Paused) {
		now.unhealthy = 0
		for _, port := range plan.Health {
			now.unhealthy += port.Failing
		}
	}
	t.gauges.set(now)
	t.series.setReady(t.service, ready)
}

func (c *controller) watchQuotas(ctx context.Context) {
	for tick := time.Tick(c.DriftPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		quotas := c.View.Balancers.Quotas(ctx)
		quotaUsed.Reset()
		quotaLimit.Reset()
		for _, q := range quotas {
			quotaUsed.WithLabelValues(q.Resource).Set(float64(q.Used))
			quotaLimit.WithLabelValues(q.Resource).Set(float64(q.Limit))
		}
	}
}
