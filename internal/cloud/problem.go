package cloud

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/setting"
)

// Reason is the reason of an event or of a condition.
type Reason string

// Reasons that the stock Service controller uses too.
const (
	ReasonEnsuring     Reason = "EnsuringLoadBalancer"
	ReasonEnsured      Reason = "EnsuredLoadBalancer"
	ReasonUpdated      Reason = "UpdatedLoadBalancer"
	ReasonDeleting     Reason = "DeletingLoadBalancer"
	ReasonDeleted      Reason = "DeletedLoadBalancer"
	ReasonSyncFailed   Reason = "SyncLoadBalancerFailed"
	ReasonUpdateFailed Reason = "UpdateLoadBalancerFailed"
	ReasonDeleteFailed Reason = "DeleteLoadBalancerFailed"
	ReasonNoBackends   Reason = "UnAvailableLoadBalancer"
)

// Hawser's own reasons.
const (
	ReasonInvalidSetting   Reason = "InvalidSetting"
	ReasonIgnoredSetting   Reason = "IgnoredSetting"
	ReasonImmutableSetting Reason = "ImmutableSetting"
	ReasonInvalidDefaults  Reason = "InvalidDefaults"
	ReasonUnusable         Reason = "UnusableResource"
	ReasonPortConflict     Reason = "PortConflict"
	ReasonBackendSkipped   Reason = "BackendSkipped"
	ReasonQuota            Reason = "QuotaExceeded"
	ReasonResourceKept     Reason = "ResourceKept"
	ReasonReserved         Reason = "AddressReserved"
	ReasonDriftRepaired    Reason = "DriftRepaired"
	ReasonPaused           Reason = "Paused"
	ReasonUnproven         Reason = "OwnershipUnproven"
	ReasonAdoptionChanged  Reason = "AdoptionChangedSetting"
	ReasonGateTimedOut     Reason = "ReadinessGateTimedOut"
	ReasonUnenforced       Reason = "SourceRangesUnenforced"
	ReasonWeakTLS          Reason = "WeakTLSPolicy"
	ReasonPermission       Reason = "PermissionMissing"
	ReasonPredecessor      Reason = "EarlierLoadBalancerExists"
	ReasonTransferred      Reason = "Transferred"
	ReasonTransferPending  Reason = "TransferPending"
	ReasonSecondWriter     Reason = "SecondWriter"

	// ReasonCertificateExpiring is also given once the certificate has expired.
	ReasonCertificateExpiring Reason = "CertificateExpiring"

	// These are reasons of the LoadBalancerHealthy condition.
	ReasonHealthy          Reason = "HealthyMembers"
	ReasonNoHealthyMembers Reason = "NoHealthyMembers"
	ReasonHealthPending    Reason = "HealthCheckPending"
	ReasonNoHealthCheck    Reason = "NoHealthCheck"
	ReasonHealthUnreadable Reason = "HealthUnreadable"

	// These three are about a Node.
	ReasonSecurityGroupFailed   Reason = "SecurityGroupFailed"
	ReasonSecurityGroupAttached Reason = "SecurityGroupAttached"
	ReasonSecurityGroupDetached Reason = "SecurityGroupDetached"
)

// Known reports whether Hawser gives this reason to the LoadBalancerReady condition.
func (r Reason) Known() bool {
	return slices.Contains([]Reason{
		ReasonEnsuring, ReasonEnsured, ReasonDeleting, ReasonSyncFailed, ReasonUpdateFailed, ReasonDeleteFailed, ReasonNoBackends,
		ReasonInvalidSetting, ReasonImmutableSetting, ReasonInvalidDefaults, ReasonUnusable, ReasonPortConflict, ReasonQuota,
		ReasonPaused, ReasonUnproven, ReasonUnenforced, ReasonPermission, ReasonPredecessor,
		ReasonTransferred, ReasonTransferPending, ReasonSecondWriter,
	}, r)
}

// Problem is something that the operator should know about a Service. Its message gives cause and remedy.
type Problem struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Blocking keeps the LoadBalancerReady condition false.
	Blocking bool `json:"blocking"`
	// Transient marks a warning that ends with its step, such as "this interrupts the port".
	Transient bool `json:"-"`
	// Port is set for a problem of one port's listener or backends.
	Port Port `json:"-"`
}

// On ties the problem to a port.
func (p Problem) On(port corev1.ServicePort) Problem {
	p.Port = PortOf(port)
	return p
}

// Warning is a problem that does not keep the Service from being ready.
func Warning(reason Reason, format string, args ...any) Problem {
	return Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Blocker is a problem that keeps the Service from being ready.
func Blocker(reason Reason, format string, args ...any) Problem {
	return Problem{Reason: reason, Message: fmt.Sprintf(format, args...), Blocking: true}
}

// RefuseEdit returns the problem KEY="VALUE": why for an edited setting, unless the setting may change in place.
func RefuseEdit[T any](v setting.Value[T], why string, args ...any) []Problem {
	if v.Change == setting.InPlace {
		return nil
	}
	return []Problem{Blocker(ReasonImmutableSetting, "%s=%q: %s", v.Key, v.Text, fmt.Sprintf(why, args...))}
}

// FindProblem returns the first problem that has one of the reasons.
func FindProblem(problems []Problem, reasons ...Reason) (Problem, bool) {
	i := slices.IndexFunc(problems, func(p Problem) bool { return slices.Contains(reasons, p.Reason) })
	if i < 0 {
		return Problem{}, false
	}
	return problems[i], true
}

// Failure turns an error into a blocking problem. It leaves out the request id, so that a repeated fault is one event.
func Failure(reason Reason, err error) Problem {
	switch {
	case Is(err, QuotaExceeded):
		reason = ReasonQuota
	case Is(err, Forbidden):
		reason = ReasonPermission
	}
	return Blocker(reason, "%s", Describe(err))
}

// ProblemsOf converts findings about settings to problems.
func ProblemsOf(findings []setting.Finding) []Problem {
	problems := make([]Problem, len(findings))
	for i, f := range findings {
		problems[i] = Warning(ReasonIgnoredSetting, "%s", f)
		if f.Severity == setting.Error {
			problems[i] = Blocker(ReasonInvalidSetting, "%s", f)
		}
	}
	return problems
}
