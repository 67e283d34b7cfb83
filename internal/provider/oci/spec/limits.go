package spec

import (
	"fmt"

	"hawser.io/hawser/internal/provider/oci/api"
)

// The cloud's limits on security rules. A list has its limit in each direction, and a group for both together.
const (
	RulesPerList  = 200
	RulesPerGroup = 120
)

// MaxListeners is the cloud's limit on the listeners of a balancer, and on its backend sets.
func MaxListeners(kind api.Kind) int { return api.ByKind(kind, 16, 50) }

// TooManyListeners returns an error message if the ports do not fit on one balancer.
func (s *Spec) TooManyListeners() string {
	needed, most := len(s.Ports), MaxListeners(s.Kind)
	if s.Kind == api.NLB && s.Address.IPv4 && s.Address.IPv6 {
		needed *= 2
	}
	if needed <= most {
		return ""
	}
	return fmt.Sprintf("spec.ports: needs %d listeners, and a %s takes %d; move some ports to another Service", needed, s.Kind.Noun(), most)
}

// CandidatePorts returns the ports that have a listener, and the first few others. This keeps planning cheap for a Service with
// thousands of ports.
func (s *Spec) CandidatePorts(serves func(Port) bool) (ports []Port) {
	// Take twice the limit, since someone else's listeners may occupy some of these ports.
	left := 2 * MaxListeners(s.Kind)
	for _, port := range s.Ports {
		switch {
		case serves(port):
			ports = append(ports, port)
		case left > 0:
			ports, left = append(ports, port), left-1
		}
	}
	return ports
}

// TooManyHTTPRules returns an error message if the rule sets do not fit on an LB.
func (s *Spec) TooManyHTTPRules() string {
	const perSet, inAll = 20, 50
	total, largest := 0, 0
	for _, set := range s.Listeners.RuleSets {
		total, largest = total+len(set.Items), max(largest, len(set.Items))
	}
	if total <= inAll && largest <= perSet {
		return ""
	}
	return fmt.Sprintf("%s: has %d rules and %d in its largest set, and a load balancer takes %d and %d in a set; remove or move some",
		ruleSets.Key, total, largest, inAll, perSet)
}

func (s *Spec) tooManyClientRules() string {
	if !s.Access.AdmitsClients() || s.TooManyListeners() != "" {
		return ""
	}
	holder, limit := "security list", RulesPerList
	if s.Access.Mode == ModeNSG {
		holder, limit = "network security group", RulesPerGroup
	}
	ranges := 0
	for _, r := range s.Access.Ranges {
		// With PreferDualStack, IPv6 depends on the subnet.
		if r.Addr().Is4() && s.Address.IPv4 || r.Addr().Is6() && s.Address.IPv6 && !s.Address.PreferDualStack {
			ranges++
		}
	}
	if ranges*len(s.Ports) <= limit {
		return ""
	}
	return fmt.Sprintf("%d ranges on %d ports need %d rules, and a %s takes %d; merge some ranges", ranges, len(s.Ports), ranges*len(s.Ports), holder, limit)
}
