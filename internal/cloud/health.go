package cloud

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HealthReadTimeout bounds a read that is made only for the members' health.
const HealthReadTimeout = 5 * time.Second

// PortHealth counts the members of one port by the result of the cloud's health check.
type PortHealth struct {
	Port Port
	// Members leaves out the members that are meant to fail, such as nodes without a pod under externalTrafficPolicy: Local.
	Members int
	// Healthy members pass the health check, and Failing ones fail it. The cloud has no result for the rest.
	Healthy, Failing int
	// Unchecked is set if the port has members but no health check, so that their health is never known.
	Unchecked bool
}

// Count adds a member. One that neither passes nor fails has no result yet.
func (h *PortHealth) Count(passes, fails bool) {
	h.Members++
	switch {
	case passes:
		h.Healthy++
	case fails:
		h.Failing++
	}
}

// LacksHealthyMember reports whether the port has members with a health check, of which none passes.
func (h PortHealth) LacksHealthyMember() bool { return h.Members > 0 && !h.Unchecked && h.Healthy == 0 }

func (h PortHealth) String() string {
	port := fmt.Sprintf("%s:%d", h.Port.Protocol, h.Port.Number)
	switch pending := h.Members - h.Healthy - h.Failing; {
	case h.Members == 0:
		return port + " has no members"
	case h.Unchecked:
		return port + " has no health check"
	case pending > 0:
		return fmt.Sprintf("%s has %d of %d members healthy (%d not yet checked)", port, h.Healthy, h.Members, pending)
	}
	return fmt.Sprintf("%s has %d of %d members healthy", port, h.Healthy, h.Members)
}

// Health is the LoadBalancerHealthy condition.
type Health struct {
	Status  metav1.ConditionStatus
	Reason  Reason
	Message string
}

// portState orders ports from the worst to the best.
type portState int

const (
	portDown portState = iota
	portPending
	portUnchecked
	portHealthy
)

func (h PortHealth) state(before Prior) portState {
	switch {
	case h.Healthy > 0:
		return portHealthy
	case h.Unchecked:
		return portUnchecked
	case before == PriorDown:
		return portDown
	case before == PriorStarting, h.Members > 0 && h.Failing == 0:
		return portPending
	}
	return portDown
}

// Prior is what went before. It decides whether a port without a healthy member is down, or only not yet checked.
type Prior int

const (
	// PriorNone leaves it to the members: the port is down if it has none, or one that fails.
	PriorNone Prior = iota
	// PriorStarting follows a creation or an edit. No port is down yet, since some clouds show a new member as failing.
	PriorStarting
	// PriorDown follows a false condition, which new members end only by passing.
	PriorDown
)

// JudgeHealth derives the condition from the worst of at least one port.
func JudgeHealth(ports []PortHealth, before Prior) Health {
	// The worst come first, since a long list is cut short.
	ports = slices.SortedStableFunc(slices.Values(ports), func(a, b PortHealth) int { return int(a.state(before) - b.state(before)) })
	counts := make([]string, len(ports))
	for i, port := range ports {
		counts[i] = port.String()
	}
	health := Health{Status: metav1.ConditionUnknown}
	advice := ""
	switch ports[0].state(before) {
	case portDown:
		health.Status, health.Reason, advice = metav1.ConditionFalse, ReasonNoHealthyMembers, "Run hawser doctor for the cause."
	case portPending:
		health.Reason, advice = ReasonHealthPending, "New members take a few probes to pass."
	case portUnchecked:
		health.Reason, advice = ReasonNoHealthCheck, "Without one, the cloud cannot tell whether members answer."
	case portHealthy:
		health.Status, health.Reason = metav1.ConditionTrue, ReasonHealthy
	}
	health.Message = strings.TrimSpace(Summarize(counts) + ". " + advice)
	return health
}
