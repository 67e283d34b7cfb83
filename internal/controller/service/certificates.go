package service

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/process/metric"
)

var certificateExpiry = metric.Gauge("hawser_service_certificate_expiry_timestamp_seconds",
	"When a certificate that the Service's load balancer serves expires, in Unix time. The certificate is a Secret, or else an id or name in the cloud.",
	"namespace", "service", "certificate")

// observeCertificates keeps the last known series while the plan says nothing of the listeners, so that an outage of the
// cloud's API does not end an alert.
func (t *tracked) observeCertificates(plan *cloud.Plan) {
	if plan == nil || plan.Paused || plan.Waiting != nil && len(plan.Certificates) == 0 {
		return
	}
	t.exportCertificates(plan.Certificates)
}

// exportCertificates replaces the Service's series.
func (t *tracked) exportCertificates(served []cloud.ServedCertificate) {
	for _, old := range t.certificates {
		if !slices.ContainsFunc(served, func(c cloud.ServedCertificate) bool { return c.Name == old.Name }) {
			certificateExpiry.DeleteLabelValues(t.service.Namespace, t.service.Name, old.Name)
		}
	}
	for _, c := range served {
		certificateExpiry.WithLabelValues(t.service.Namespace, t.service.Name, c.Name).Set(float64(c.NotAfter.Unix()))
	}
	t.certificates = served
}
