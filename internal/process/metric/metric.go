// Package metric declares Hawser's metrics. One declaration drives both the endpoint and the reference page.
// Labels never hold the name or id of a Service, Node or cloud resource, so the number of series is bounded.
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

// Declared lists the metrics of all packages that are linked in, by name.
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
		// A series that begins at its first change hides that change from rate().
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
