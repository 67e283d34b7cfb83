package spec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/config"
	"hawser.io/hawser/internal/setting"
)

// Spec is what a Service asks for. An invalid setting holds its default, so that backends are still updated and deletion still works.
type Spec struct {
	Kind         api.Kind
	Balancer     Balancer
	Address      Address
	Ports        []Port
	Listeners    Listeners
	Backends     Backends
	Access       Access
	Paused       bool
	PauseInvalid bool
	Transfer     setting.Transfer

	// RefusedPorts are not among Ports, and their errors are not among Findings.
	RefusedPorts []RefusedPort
	Findings     []setting.Finding
	Effective    []setting.Effective
}

type parser struct {
	*setting.Reader
	service *corev1.Service
	config  config.LoadBalancer
	spec    *Spec
}

// Parse reads a Service and reports all of its problems at once.
func Parse(service *corev1.Service, cfg config.LoadBalancer) *Spec { return ParseAs("", service, cfg) }

// ParseAs is Parse for an existing balancer, whose kind overrides the annotation.
func ParseAs(kind api.Kind, service *corev1.Service, cfg config.LoadBalancer) *Spec {
	p := &parser{Reader: Table.Reader(service.Annotations, nil), service: service, config: cfg, spec: &Spec{Kind: kind}}
	p.balancer()
	p.address()
	p.ports()
	p.listeners()
	p.backends()
	p.access()
	p.otherKind()
	p.control()
	p.spec.Findings, p.spec.Effective = p.Finish(), p.Effective
	return p.spec
}

// Handles reports whether a Service of type LoadBalancer is this provider's to serve.
func Handles(service *corev1.Service, cfg config.LoadBalancer) bool {
	return service.Spec.LoadBalancerClass == nil && !cfg.Disabled
}

// Check validates a Service offline, and returns its effective settings.
func Check(service *corev1.Service, cfg config.LoadBalancer) ([]setting.Finding, []setting.Effective) {
	s := Parse(service, cfg)
	derive := func(key, format string, args ...any) {
		s.Effective = append(s.Effective, setting.Effective{Key: key, Value: fmt.Sprintf(format, args...), Source: setting.Derived})
	}
	derive("security rules", "%s", s.Access.Mode)
	ports := s.Ports
	if s.TooManyListeners() != "" {
		// One error is enough; do not list every port.
		ports = nil
	}
	for _, port := range ports {
		listener := port.Listener
		if port.TLS && s.Listeners.Front.On() {
			listener += " over TLS"
		}
		derive("port "+port.String(), "%s listener, probed by %s", listener, DescribeProbe(s.Backends.ProbeOf(port)))
	}
	invalid := setting.HasError(s.Findings)
	for _, refused := range s.RefusedPorts {
		s.Findings = append(s.Findings, refused.Finding)
	}
	for _, port := range ports {
		s.Findings = append(s.Findings, port.Errors...)
	}
	refuse := func(key string, messages ...string) {
		for _, message := range nonEmpty(messages...) {
			s.Findings = append(s.Findings, setting.Finding{Severity: setting.Error, Key: key, Message: message})
		}
	}
	refuse("", s.CreateErrors()...)
	if invalid {
		return s.Findings, s.Effective
	}
	if _, why := s.Balancer.ShapeFrom(api.Shape{}); !s.Balancer.Existing.Given {
		refuse("", why)
	}
	refuse(setting.SourceRangesField, s.Access.Unenforced(), s.Access.AdmitsNobody(s.Address.IPv4, s.Address.IPv6), s.tooManyClientRules())
	return s.Findings, s.Effective
}

// CreateErrors returns the errors that prevent creating a balancer. They do not affect an existing one.
func (s *Spec) CreateErrors() (reasons []string) {
	kind := s.Balancer.Type
	if kind.Annotated() && !s.Balancer.Existing.Given && !strings.EqualFold(kind.Text, string(kind.V)) {
		reasons = append(reasons, fmt.Sprintf("%s=%q: the type cannot change later, so no balancer is created on a guess; use lb or nlb", kind.Key, kind.Text))
	}
	if !s.Balancer.Existing.Given {
		reasons = append(reasons, s.Address.outsideFamilies()...)
	}
	return append(reasons, nonEmpty(s.TooManyListeners(), s.TooManyHTTPRules(), s.Access.LacksMode, s.Access.LacksRanges)...)
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// DescribeProbe formats a health check.
func DescribeProbe(p api.HealthChecker) string {
	port := fmt.Sprint("port ", p.Port)
	if p.Port == 0 {
		port = "a node port"
	}
	return fmt.Sprintf("%s on %s every %d ms", strings.TrimSpace(p.Protocol+" "+p.Path), port, p.Interval)
}
