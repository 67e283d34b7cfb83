package huawei

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"hawser.io/hawser/sandbox/calls"
)

const maxBody = 1 << 20

// ServeHTTP is the API gateway. It picks the service by the host of the request.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := Call{Time: time.Now(), Service: c.serviceOf(r.Host), Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
	requestID := strings.ReplaceAll(uuid.NewString(), "-", "")
	body, err := c.serve(r, w.Header(), &call)
	var refusal *Error
	if errors.As(err, &refusal) {
		call.Status, call.Code = refusal.Status, refusal.Code
		body, err = json.Marshal(refusal.body(call, requestID))
	}
	if err != nil {
		call.Status = 0
	}
	c.gate.Record(call)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("X-Request-Id", requestID)
	w.Header().Set("Date", c.keys.date())
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(call.Status)
	_, _ = w.Write(body)
}

// serve answers a signed call and notes in call what happened.
func (c *Cloud) serve(r *http.Request, answer http.Header, call *Call) ([]byte, error) {
	req, err := c.admit(r, call)
	finish := func() {}
	if err == nil {
		finish, err = c.beginNATWrite(req)
	}
	err = cmp.Or(c.gate.Delay(r.Context()), err)
	finish()
	if err != nil {
		return nil, err
	}
	var body []byte
	err = c.gate.Pass(r.Context(), *call, func() (err error) {
		body, err = c.execute(req)
		if req.subjectToken != "" {
			answer.Set("X-Subject-Token", req.subjectToken)
		}
		call.Status, call.Applied = req.route.status, call.Write && err == nil
		if call.Applied {
			call.Reply = string(body)
		}
		return err
	})
	return body, err
}

// admit reads, routes and authenticates a request.
func (c *Cloud) admit(r *http.Request, call *Call) (*request, error) {
	call.Write = r.Method != http.MethodGet
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return nil, calls.ErrNoAnswer
	}
	if len(body) > maxBody {
		return nil, refuse(http.StatusRequestEntityTooLarge, "APIGW.0201", "The request body exceeds %d bytes.", maxBody)
	}
	call.Body = string(body)
	req, err := c.route(call.Service, r.Method, r.URL, body)
	if err != nil {
		return nil, err
	}
	call.Operation, call.Write = req.route.operation, req.route.writes()
	if req.header = r.Header; slices.Contains(loginOperations, call.Operation) {
		// The body holds a password or a token, so it is not logged.
		call.Body = ""
	} else if err := c.authenticate(r, body, call); err != nil {
		return nil, err
	}
	if project := r.Header.Get("X-Project-Id"); project != "" && project != c.opts.ProjectID {
		return nil, unauthorized("get token error, the project does not exist")
	}
	// kubernetes-sigs/cloud-provider-huaweicloud sends NAT no Content-Type.
	untypedNAT := call.Service == serviceNAT && r.Header.Get("Content-Type") == ""
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); len(body) > 0 && kind != "application/json" && !untypedNAT {
		return nil, refuse(http.StatusUnsupportedMediaType, inputCodes[call.Service], "Content-Type must be application/json.")
	}
	req.signed, req.key, req.denial = true, c.keyOf(call.AccessKey), c.authorize(call)
	return req, nil
}

// execute runs a handler under the cloud's lock. Handlers check everything before they change anything.
func (c *Cloud) execute(req *request) ([]byte, error) {
	if project, ok := req.params["p"]; ok && project != c.opts.ProjectID {
		return nil, refuse(http.StatusBadRequest, "Common.0018", "The project ID in the URL differs from the one of the credential.")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkKey(req); err != nil {
		return nil, err
	}
	if req.signed && strings.HasPrefix(req.route.operation, "List") {
		defer c.useLaggingStore()()
	}
	answer, err := req.route.handle(c, req)
	if err != nil {
		refusal := &Error{Status: http.StatusInternalServerError, Message: err.Error()}
		errors.As(err, &refusal)
		return nil, &Error{refusal.Status, cmp.Or(refusal.Code, inputCodes[req.route.service]), refusal.Message}
	}
	if req.route.writes() {
		c.propagateChanges()
	}
	if answer == nil {
		return nil, nil
	}
	return json.Marshal(answer)
}

// Console runs an API call as a person at the console would: unsigned, not logged and free of faults. Leftovers does
// not report what it creates. In path, {p} and {project_id} stand for the project. A body of type string or []byte is
// sent as it is and any other as JSON; the answer is decoded into out unless that is nil. A refusal is an *Error.
func (c *Cloud) Console(method, service, path string, body, out any) error {
	target, err := url.Parse(strings.NewReplacer("{p}", c.opts.ProjectID, "{project_id}", c.opts.ProjectID).Replace(path))
	if err != nil {
		return fmt.Errorf("console path: %w", err)
	}
	payload, err := calls.BodyOf(body)
	if err != nil {
		return fmt.Errorf("console body: %w", err)
	}
	req, err := c.route(service, method, target, payload)
	if err != nil {
		return err
	}
	answer, err := c.execute(req)
	if err != nil || out == nil || answer == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}
