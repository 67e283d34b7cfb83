package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
)

// WorkRequest tracks an asynchronous [Write].
type WorkRequest struct {
	ID          string `json:"id"`
	Compartment string `json:"compartmentId"`

	State      string      `json:"lifecycleState"`
	BalancerID string      `json:"loadBalancerId"`
	Message    string      `json:"message"`
	Errors     []workError `json:"errorDetails"`

	Status    string         `json:"status"`
	Resources []workResource `json:"resources"`
}

type workError struct {
	// An LB gives ErrorCode, and an NLB Code.
	ErrorCode string `json:"errorCode"`
	Code      string `json:"code"`
	Message   string `json:"message"`
}

type workResource struct {
	Type string `json:"entityType"`
	ID   string `json:"identifier"`
}

// Key returns the OCID.
func (w WorkRequest) Key() string { return w.ID }

// Succeeded reports whether the change has been made.
func (w WorkRequest) Succeeded() bool { return cmp.Or(w.State, w.Status) == "SUCCEEDED" }

// Ended reports whether the work succeeded, failed or was cancelled.
func (w WorkRequest) Ended() bool {
	return w.Succeeded() || slices.Contains([]string{Failed, "CANCELED"}, cmp.Or(w.State, w.Status))
}

// Balancer returns the balancer's OCID, if known yet.
func (w WorkRequest) Balancer() string {
	for _, r := range w.Resources {
		if strings.EqualFold(r.Type, NLB.name()) {
			return r.ID
		}
	}
	return w.BalancerID
}

// WorkRequest reads a work request.
func (c *Client) WorkRequest(ctx context.Context, kind Kind, id string) (WorkRequest, error) {
	return one[WorkRequest](ctx, c, service(kind).get("GetWorkRequest", ByKind(kind, "loadBalancerWorkRequests", "workRequests"), id), nil)
}

// WorkRequests lists an LB's work requests. Nothing else shows that an LB is busy.
func (c *Client) WorkRequests(ctx context.Context, id string) ([]WorkRequest, error) {
	return list[WorkRequest](ctx, c, LB.at(http.MethodGet, "ListWorkRequests", id, "workRequests"))
}

// Failure explains why a work request failed.
func (c *Client) Failure(ctx context.Context, kind Kind, w WorkRequest) *cloud.Error {
	if kind == NLB {
		// The failure is reported even if its reason cannot be read.
		w.Errors, _ = list[workError](ctx, c, service(kind).get("ListWorkRequestErrors", "workRequests", w.ID, "errors").in(w.Compartment))
	}
	cause := workError{Message: cmp.Or(w.Message, "the cloud gives no reason")}
	if len(w.Errors) > 0 {
		cause = w.Errors[0]
	}
	failure := failureOf(0, cmp.Or(cause.ErrorCode, cause.Code), cause.Message)
	failure.Op, failure.RequestID = "the cloud accepted it, and then failed", w.ID
	return failure
}

// SetHealth names a set's backends that are not known to be healthy.
type SetHealth struct {
	Warning  []string `json:"warningStateBackendNames"`
	Critical []string `json:"criticalStateBackendNames"`
	Unknown  []string `json:"unknownStateBackendNames"`
}

// Passes reports whether the backend is known to be healthy.
func (h SetHealth) Passes(b Backend) bool { return !h.Fails(b) && !slices.Contains(h.Unknown, b.Name) }

// Fails reports whether the backend is known to be unhealthy.
func (h SetHealth) Fails(b Backend) bool {
	return slices.Contains(h.Critical, b.Name) || slices.Contains(h.Warning, b.Name)
}

// SetHealth reads the health of one backend set.
func (c *Client) SetHealth(ctx context.Context, id, set string) (SetHealth, error) {
	r := KindOf(id).at(http.MethodGet, "GetBackendSetHealth", id, SetChild.collection(), set, "health")
	health, _, err := read[SetHealth](ctx, c, r, nil)
	return health, err
}

// Health sums up the backend sets of a balancer.
type Health struct {
	LB  string `json:"loadBalancerId"`
	NLB string `json:"networkLoadBalancerId"`
	// Status is OK, WARNING, CRITICAL or UNKNOWN.
	Status string `json:"status"`
}

// ListHealth lists the health of a compartment's balancers of one kind.
func (c *Client) ListHealth(ctx context.Context, kind Kind, compartment string) ([]Health, error) {
	r := service(kind).get("ListLoadBalancerHealths", "loadBalancerHealths")
	if kind == NLB {
		r = kind.at(http.MethodGet, "ListNetworkLoadBalancerHealths", "health")
	}
	return list[Health](ctx, c, r.in(compartment))
}
