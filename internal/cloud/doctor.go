package cloud

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// Diagnoser runs a provider's checks for `hawser doctor`. It writes nothing.
type Diagnoser interface {
	// Account checks endpoints, clock, credentials and rights. usable is false if further calls would only repeat the failure.
	Account(ctx context.Context) (checks []Check, usable bool)
	// Path reads the cloud resources between a client and the Service's backends.
	Path(ctx context.Context, snapshot *Snapshot) (Path, error)
}

// Verdict is the outcome of a [Check].
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	// Warned deserves a look, but stops no traffic.
	Warned Verdict = "warning"
	Failed Verdict = "failed"
	// Affected is broken as a consequence of another check that failed.
	Affected Verdict = "affected"
	Skipped  Verdict = "skipped"
)

// Check is one finding of `hawser doctor`. Its JSON form is part of that command's output.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"status"`
	Detail  string  `json:"detail,omitempty"`
	// Fix is empty if Detail includes the remedy.
	Fix    string  `json:"fix,omitempty"`
	Checks []Check `json:"checks,omitempty"`
}

// Of returns a check with this verdict.
func (v Verdict) Of(name, format string, args ...any) Check {
	return Check{Name: name, Verdict: v, Detail: fmt.Sprintf(format, args...)}
}

// FixedBy adds the remedy.
func (c Check) FixedBy(format string, args ...any) Check {
	c.Fix = fmt.Sprintf(format, args...)
	return c
}

// Quota is a quota of the cloud account, and its use by anyone.
type Quota struct {
	Resource    string
	Used, Limit int
}

// Path is the route of a Service's traffic through the cloud.
type Path struct {
	// Frontend is what clients connect to, such as "dedicated load balancer <id>", if it exists.
	Frontend string
	Ports    []PortPath
}

// PortPath is the path of one port's traffic, in the cloud's own terms.
type PortPath struct {
	Port corev1.ServicePort
	// Listener and Probe are empty if the port has no listener.
	Listener, Probe string
	Access          Check
	Members         []Member
	// ToPods is set if members use the pods' port rather than the node port.
	ToPods   bool
	Firewall Check
}

// Member is a backend of a load balancer.
type Member struct {
	// Name is its Node or pod, if known.
	Name    string
	At      netip.AddrPort
	Failing bool
}
