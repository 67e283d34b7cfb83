package spec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/setting"
)

// The cloud's published limits.
const (
	// MaxListeners is the default quota for one load balancer.
	MaxListeners = 50
	// MaxDNATRules is the limit for one NAT gateway.
	MaxDNATRules = 200
)

// checkPortCount is not part of [Parse]: the controller uses the account's real quota, which may be higher.
func (s *Spec) checkPortCount() (finding setting.Finding, exceeded bool) {
	limit, holder := MaxListeners, "a load balancer takes %d listeners by default"
	if s.Class.V == DNAT {
		limit, holder = MaxDNATRules, "a NAT gateway takes %d rules"
	}
	message := fmt.Sprintf("has %d ports, and "+holder+"; spread them over several Services", len(s.Ports), limit)
	return setting.Finding{Severity: setting.Error, Key: "spec.ports", Message: message}, len(s.Ports) > limit
}

// Check validates a Service offline, and returns its effective settings.
func Check(service *corev1.Service, defaults *setting.Defaults) ([]setting.Finding, []setting.Effective) {
	return Input{Service: service, Defaults: defaults}.Check()
}

// Check is the function [Check] for any input.
func (in Input) Check() ([]setting.Finding, []setting.Effective) {
	s := Parse(in)
	findings, effective := s.Findings, s.Effective
	if finding, exceeded := s.checkPortCount(); exceeded {
		return append(findings, finding), effective
	}
	if s.Class.V == DNAT {
		return findings, effective
	}
	for _, restricted := range s.Restricted {
		findings = append(findings, restricted.Finding)
	}
	if !s.Balancer.ID.Given && !s.Class.Invalid && s.Class.V != classic {
		ofKind, _ := s.CheckKind(s.Class.V)
		findings = append(findings, ofKind...)
	}
	for _, port := range s.Ports {
		text := string(port.Listener) + " listener, no health check"
		if p := port.Probe; p != nil {
			text = fmt.Sprintf("%s listener, %s%s probe every %d s (timeout %d s, %d to pass)", port.Listener, p.Type, p.Path, p.Delay, p.Timeout, p.Retries)
		}
		if s.EncryptsBackends(port) {
			text += ", TLS to the members"
		}
		if port.Stickiness.Type != "" {
			text += ", sticky by " + port.Stickiness.String()
		}
		effective = append(effective, setting.Effective{Key: "port " + targetOf(port), Value: text, Source: setting.Derived})
	}
	return findings, effective
}
