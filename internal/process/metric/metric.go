// Package metric declares metrics for both the endpoint and the reference page. To bound the number of series, labels
// never identify a Node, a pod or a cloud resource.
package metric

import (
	"slices"
	"strings"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// Info describes a metric.
type Info struct {
	Name, Type, Help string
	Labels           []string
}

// declared is written only while packages are initialised.
var declared []Info

// Declared lists the metrics of all linked packages, by name.
func Declared() []Info {
	return slices.SortedFunc(slices.Values(declared), func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
}

type vector[S any] interface {
	metrics.Registerable
	WithLabelValues(values ...string) S
}

func declare[S any, V vector[S]](v V, info Info) V {
	declared = append(declared, info)
	legacyregistry.MustRegister(v)
	if len(info.Labels) == 0 {
		// Export a zero, or rate() would miss the first change.
		v.WithLabelValues()
	}
	return v
}

// Counter declares a counter.
func Counter(name, help string, labels ...string) *metrics.CounterVec {
	return declare(metrics.NewCounterVec(&metrics.CounterOpts{Name: name, Help: help}, labels), Info{name, "counter", help, labels})
}

// Gauge declares a gauge.
func Gauge(name, help string, labels ...string) *metrics.GaugeVec {
	return declare(metrics.NewGaugeVec(&metrics.GaugeOpts{Name: name, Help: help}, labels), Info{name, "gauge", help, labels})
}

// Seconds declares a histogram whose buckets double from the first bound.
func Seconds(name, help string, first float64, buckets int, labels ...string) *metrics.HistogramVec {
	options := &metrics.HistogramOpts{Name: name, Help: help, Buckets: metrics.ExponentialBuckets(first, 2, buckets)}
	return declare(metrics.NewHistogramVec(options, labels), Info{name, "histogram", help, labels})
}
