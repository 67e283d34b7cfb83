package service

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/view"
	"hawser.io/hawser/internal/process/metric"
)

var (
	serviceReady   = metric.Gauge("hawser_service_ready", "1 while the Service's LoadBalancerReady is true, and otherwise 0.", "namespace", "service")
	serviceMembers = metric.Gauge("hawser_service_members",
		"Members of a Service's port. Under externalTrafficPolicy: Local, nodes without a pod do not count.", "namespace", "service", "protocol", "port")
	serviceHealthy = metric.Gauge("hawser_service_healthy_members",
		"Those that pass the cloud's health check. A port without a health check has no series.", "namespace", "service", "protocol", "port")
)

// series remembers which series name a Service, so that they go with it.
// A Service that was deleted removes only those, and none of a later Service of its name.
type series struct {
	name     key
	hasReady bool
	ports    []cloud.Port
}

func (s *series) setReady(service *corev1.Service, ready bool) {
	s.name, s.hasReady = view.NameOf(service), true
	value := 0.
	if ready {
		value = 1
	}
	serviceReady.WithLabelValues(s.name.Namespace, s.name.Name).Set(value)
}

// setMembers also removes the series of all other ports.
func (s *series) setMembers(service *corev1.Service, ports []cloud.PortHealth) {
	s.name = view.NameOf(service)
	var current []cloud.Port
	for _, port := range ports {
		current = append(current, port.Port)
		labels := s.labels(port.Port)
		serviceMembers.WithLabelValues(labels...).Set(float64(port.Members))
		if port.Unchecked {
			serviceHealthy.DeleteLabelValues(labels...)
		} else {
			serviceHealthy.WithLabelValues(labels...).Set(float64(port.Healthy))
		}
	}
	s.keepPorts(current)
}

func (s *series) keepPorts(ports []cloud.Port) {
	for _, port := range s.ports {
		if !slices.Contains(ports, port) {
			serviceMembers.DeleteLabelValues(s.labels(port)...)
			serviceHealthy.DeleteLabelValues(s.labels(port)...)
		}
	}
	s.ports = ports
}

func (s *series) labels(port cloud.Port) []string {
	return []string{s.name.Namespace, s.name.Name, string(port.Protocol), strconv.Itoa(int(port.Number))}
}

func (s *series) remove() {
	s.keepPorts(nil)
	if s.hasReady {
		serviceReady.DeleteLabelValues(s.name.Namespace, s.name.Name)
		s.hasReady = false
	}
}

// setState sets the Service's share of the gauges. The series that name it go unless it is served.
func (t *tracked) setState(to gauges) {
	t.gauges.set(to)
	if to.state == "" || to.state == "deleting" {
		t.series.remove()
		t.exportCertificates(nil)
	}
}
