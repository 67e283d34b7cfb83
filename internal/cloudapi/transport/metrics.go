package transport

import (
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/metric"
)

var (
	callCount = metric.Counter("hawser_cloud_calls_total",
		"Requests sent to the cloud, retries included. "+
			"The result is ok, throttled, unclear, not_found, not_offered, unauthenticated, forbidden, quota, conflict or invalid.",
		"service", "operation", "result")
	callDuration = metric.Seconds("hawser_cloud_call_duration_seconds",
		"Time from sending a request to the cloud to the end of its reply.", 0.01, 12, "service", "operation")
	callRate = metric.Gauge("hawser_cloud_rate_limit",
		"Calls a second that Hawser allows itself. It is below --cloud-api-qps after the cloud has throttled a call.", "service")
	callDelay = metric.Counter("hawser_cloud_rate_limit_wait_seconds_total", "Time for which that limit held calls back, summed over the calls.", "service")
)

func observe(call Call, failure *cloud.Error, took time.Duration) (result string) {
	result = "ok"
	if failure != nil {
		result = failure.Kind.String()
	}
	callCount.WithLabelValues(call.Service, call.Operation, result).Inc()
	callDuration.WithLabelValues(call.Service, call.Operation).Observe(took.Seconds())
	return result
}
