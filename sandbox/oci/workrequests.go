package oci

import (
	"regexp"
	"strings"
	"time"
)

// The states of a work request, beside Failed.
const (
	Accepted   = "ACCEPTED"
	InProgress = "IN_PROGRESS"
	Succeeded  = "SUCCEEDED"
)

// WorkRequest is a change to a load balancer that a signed call has asked for.
type WorkRequest struct {
	ID            string `api:"id"`
	Kind          Kind
	CompartmentID string    `api:"compartmentId"`
	BalancerID    string    `lb:"loadBalancerId"`
	Operation     string    `lb:"type"`
	State         string    `lb:"lifecycleState" nlb:"status"`
	Accepted      time.Time `api:"timeAccepted"`
	Started       time.Time `nlb:"timeStarted,omit"`
	Finished      time.Time `api:"timeFinished,omit"`
	// Errors has one entry if the request has failed.
	Errors []WorkError `lb:"errorDetails"`
}

// WorkError is why a work request failed.
type WorkError struct {
	Code    string    `lb:"errorCode" nlb:"code"`
	Message string    `api:"message"`
	Time    time.Time `nlb:"timestamp"`
}

func (w WorkRequest) key() string { return w.ID }

func (e WorkError) key() string { return e.Code }

func (c *Cloud) acceptWork(r *request, lb Balancer) string {
	w := WorkRequest{
		ID: c.newID(string(lb.Kind) + "workrequest"), Kind: lb.Kind, CompartmentID: lb.CompartmentID, BalancerID: lb.ID,
		Operation: r.route.operation, State: Accepted, Accepted: time.Now().UTC(),
	}
	c.work.put(w, 0)
	r.answer.Set("Opc-Work-Request-Id", w.ID)
	return w.ID
}

func (c *Cloud) beginWork(id string) {
	w := c.work.rows[id]
	w.State, w.Started = InProgress, time.Now().UTC()
	c.work.put(w, 0)
}

// endWork does nothing for a change from the console, which has no work request.
func (c *Cloud) endWork(id string, failure *WorkError) {
	w, ok := c.work.rows[id]
	if !ok {
		return
	}
	if w.State, w.Finished = Succeeded, time.Now().UTC(); failure != nil {
		w.State, w.Errors = Failed, []WorkError{{failure.Code, failure.Message, w.Finished}}
	}
	c.work.put(w, 0)
}

type workView struct {
	WorkRequest
	Message   string         `lb:"message"`
	Type      string         `nlb:"operationType"`
	Percent   int            `nlb:"percentComplete"`
	Resources []workResource `nlb:"resources"`
}

type workResource struct {
	Type   string `api:"entityType"`
	Action string `api:"actionType"`
	ID     string `api:"identifier"`
}

var (
	wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)
	irregular    = strings.NewReplacer("BackendSet", "Backendset", "NetworkSecurityGroups", "Nsgs")
)

func (w WorkRequest) view() workView {
	resource := workResource{Type: "NetworkLoadBalancer", Action: InProgress, ID: w.BalancerID}
	view := workView{
		WorkRequest: w, Message: w.Operation + " " + w.State,
		Type: strings.ToUpper(wordBoundary.ReplaceAllString(irregular.Replace(w.Operation), "${1}_$2")),
	}
	if !w.Finished.IsZero() {
		view.Percent, resource.Action = 100, "UPDATED"
		if verb, whole := strings.CutSuffix(view.Type, "_NETWORK_LOAD_BALANCER"); whole {
			resource.Action = verb + "D"
		}
	}
	view.Resources = []workResource{resource}
	return view
}

func (c *Cloud) needWork(r *request) (WorkRequest, error) {
	w := c.work.rows[r.params[0]]
	if w.Kind != r.kind() {
		return w, errNotFound
	}
	return w, nil
}

func (c *Cloud) getWork(r *request) (any, error) {
	w, err := c.needWork(r)
	return w.view(), err
}

func (c *Cloud) workViews(keep func(WorkRequest) bool) (views []workView) {
	for _, w := range c.work.rows {
		if keep(w) {
			views = append(views, w.view())
		}
	}
	return views
}

func (c *Cloud) listWorkOfBalancer(r *request) (any, error) {
	lb, err := c.needBalancer(r)
	if err != nil {
		return nil, err
	}
	return list(c, r, c.workViews(func(w WorkRequest) bool { return w.BalancerID == lb.ID }), nil)
}

func (c *Cloud) listWorkOfCompartment(r *request) (any, error) {
	by := filters[workView]{"compartmentId": func(w workView) string { return w.CompartmentID }}
	return list(c, r, c.workViews(func(w WorkRequest) bool { return w.Kind == NLB }), by, "compartmentId")
}

func (c *Cloud) listWorkErrors(r *request) (any, error) {
	w, err := c.needWork(r)
	if err != nil {
		return nil, err
	}
	return list(c, r, w.Errors, filters[WorkError]{"compartmentId": func(WorkError) string { return w.CompartmentID }}, "compartmentId")
}
