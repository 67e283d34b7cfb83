package transport

import (
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"hawser.io/hawser/internal/cloud"
)

var (
	callCount = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "hawser_cloud_calls_total",
		Help: "Requests sent to the cloud, retries included. The result is ok or the kind of error.",
	}, []string{"service", "operation", "result"})
	callDuration = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name:    "hawser_cloud_call_duration_seconds",
		Help:    "Time from sending a request to the cloud to the end of its reply.",
		Buckets: metrics.ExponentialBuckets(0.01, 2, 12),
	}, []string{"service", "operation"})
)

func init() {
	legacyregistry.MustRegister(callCount, callDuration)
}

func observe(call Call, failure *cloud.Error, took time.Duration) (result string) {
	result = "ok"
	if failure != nil {
		result = failure.Kind.String()
	}
	callCount.WithLabelValues(call.Service, call.Operation, result).Inc()
	callDuration.WithLabelValues(call.Service, call.Operation).Observe(took.Seconds())
	return result
}
