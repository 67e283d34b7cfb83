package spec

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/setting"
)

// Port is what one listener serves. On an NLB, TCP and UDP share a listener if they have the same port and node port.
type Port struct {
	// ServicePort is the first of Entries.
	corev1.ServicePort
	Entries []corev1.ServicePort
	// Transport is TCP, UDP or Both. Listener is the same, or on an LB may be HTTP or GRPC.
	Transport, Listener string
	TLS                 bool
	// Errors affect only this port, and are not in the Spec's Findings.
	Errors []setting.Finding
}

func portOf(entry corev1.ServicePort) Port {
	return Port{ServicePort: entry, Entries: []corev1.ServicePort{entry}, Transport: string(entry.Protocol), Listener: string(entry.Protocol)}
}

func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Transport, p.Port) }

// Split returns a port for each protocol.
func (p Port) Split() []Port {
	if p.Transport != Both {
		return []Port{p}
	}
	return []Port{portOf(p.Entries[0]), portOf(p.Entries[1])}
}

// RefusedPort is a port that cannot be served. The other ports still are.
type RefusedPort struct {
	Port    corev1.ServicePort
	Finding setting.Finding
}

func (p *parser) ports() {
	s, allocates := p.spec, ptr.Deref(p.service.Spec.AllocateLoadBalancerNodePorts, true)
	positions := map[[2]int32]int{}
	for _, entry := range p.service.Spec.Ports {
		entry.Protocol = cmp.Or(entry.Protocol, corev1.ProtocolTCP)
		port := portOf(entry)
		refuse := func(key, value, format string, args ...any) {
			finding := setting.Finding{Severity: setting.Error, Key: key, Value: value, Message: fmt.Sprintf(format, args...)}
			s.RefusedPorts = append(s.RefusedPorts, RefusedPort{entry, finding})
		}
		numbers := [2]int32{entry.Port, entry.NodePort}
		i, shared := positions[numbers]
		switch {
		case port.Transport != TCP && port.Transport != UDP:
			refuse("spec.ports", port.String(), "the cloud carries only TCP and UDP; remove the port")
		case port.Transport == UDP && s.Kind == api.LB:
			refuse("spec.ports", port.String(), "a load balancer carries no UDP; remove the port, or create the Service with %s: nlb", kindOf.Key)
		case entry.NodePort == 0 && !allocates:
			refuse("spec.allocateLoadBalancerNodePorts", "false", "port %s needs a node port, since the backends are nodes; remove this, or give it one", port)
		case !shared:
			positions[numbers] = len(s.Ports)
			s.Ports = append(s.Ports, port)
		default:
			s.Ports[i].Entries = append(s.Ports[i].Entries, entry)
			s.Ports[i].Transport, s.Ports[i].Listener = Both, Both
		}
	}
	if more := len(s.RefusedPorts) - 1; more >= MaxListeners(s.Kind) {
		s.RefusedPorts = s.RefusedPorts[:1]
		s.RefusedPorts[0].Finding.Message += fmt.Sprintf(". %d more ports cannot be served either", more)
	}
}

// refusePerPort reports a setting that some ports cannot apply. why returns a port's error message, or "". If no port can apply
// it, the error concerns the whole Service.
func refusePerPort[T any](p *parser, v setting.Value[T], why func(Port) string) {
	ports := p.spec.Ports
	someFit := slices.ContainsFunc(ports, func(port Port) bool { return why(port) == "" })
	for i := range ports {
		message := why(ports[i])
		switch {
		case message == "":
		case someFit:
			ports[i].Errors = append(ports[i].Errors, setting.Finding{Severity: setting.Error, Key: v.Key, Value: v.Text, Message: message})
		default:
			p.Errorf(v.Key, v.Text, "%s", message)
			if len(ports) > MaxListeners(p.spec.Kind) {
				return
			}
		}
	}
}
