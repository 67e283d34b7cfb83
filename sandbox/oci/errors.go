package oci

import (
	"cmp"
	"fmt"
	"net/http"

	"hawser.io/hawser/sandbox/calls"
)

// Error is a refusal by the cloud. Console and the set-up calls return it.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("%d %s: %s", e.Status, e.Code, e.Message) }

func refuse(status int, code, format string, args ...any) error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "InvalidParameter", format, args...)
}

func missing(name string) error {
	return refuse(http.StatusBadRequest, "MissingParameter", "%s must not be null.", name)
}

// check refuses a parameter unless ok.
func check(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return invalid(format, args...)
}

func conflict(code, format string, args ...any) error {
	return refuse(http.StatusConflict, code, format, args...)
}

func unauthenticated(reason string) error {
	return refuse(http.StatusUnauthorized, "NotAuthenticated",
		"The required information to complete authentication was not provided or was incorrect: %s.", reason)
}

// errNotFound is the same for what is missing and what is forbidden.
var errNotFound = &Error{http.StatusNotFound, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found."}

// relatedNotFound is errNotFound for an id in the body.
func relatedNotFound(id string) error {
	return refuse(http.StatusBadRequest, "RelatedResourceNotAuthorizedOrNotFound", "%s is not authorized or was not found.", id)
}

// Call is one request that reached the cloud.
type Call = calls.Call

// Fault is an error or a hang to inject into signed calls.
type Fault = calls.Fault

var faultCodes = map[int]string{
	http.StatusBadRequest: "InvalidParameter", http.StatusUnauthorized: "NotAuthenticated", http.StatusForbidden: "NotAuthorized",
	http.StatusConflict: "IncorrectState", http.StatusPreconditionFailed: "NoEtagMatch", http.StatusTooManyRequests: "TooManyRequests",
	http.StatusServiceUnavailable: "ServiceUnavailable",
}

func faultRefusal(f Fault, _ Call) error {
	status := cmp.Or(f.Status, http.StatusInternalServerError)
	standard := Error{Code: cmp.Or(faultCodes[status], "InternalServerError"), Message: http.StatusText(status)}
	if status == http.StatusNotFound {
		standard = *errNotFound
	}
	return &Error{Status: status, Code: cmp.Or(f.Code, standard.Code), Message: cmp.Or(f.Message, standard.Message)}
}
