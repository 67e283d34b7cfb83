package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/cloudapi/transport"
)

// The codes that callers act on.
const (
	// StaleEtag says that the object has changed since it was read.
	StaleEtag = "NoEtagMatch"
	// SpentToken says that a create with this retry token has happened, and cannot be replayed.
	SpentToken = "InvalidatedRetryToken"
	// HiddenReference says that something which the request names does not exist or may not be used.
	HiddenReference = "RelatedResourceNotAuthorizedOrNotFound"
)

// HasCode reports whether err is the cloud's refusal with that code.
func HasCode(err error, code string) bool {
	failure, ok := errors.AsType[*cloud.Error](err)
	return ok && failure.Code == code
}

// Hidden reports whether the cloud has said that something does not exist or may not be seen. It uses the same
// words for both, so no error of this package is of the kind [cloud.NotFound].
func Hidden(err error) bool { return cloud.Is(err, cloud.Forbidden) }

func (c *Client) refusal(reply transport.Reply) *cloud.Error {
	var body struct{ Code, Message string }
	if json.Unmarshal(reply.Body, &body) != nil {
		body.Message = string(reply.Body)
	}
	failure := failureOf(reply.Status, body.Code, body.Message)
	if failure.Kind == cloud.Unauthenticated {
		failure.Remedy = c.Signer.Refused()
	}
	return failure
}

var (
	// A refusal may quote the request, and so a session token.
	sessionToken = regexp.MustCompile(`ST\$\S+`)
	fixedShape   = regexp.MustCompile(`lb-\d+mbps`)
	limitWords   = regexp.MustCompile(`(?i)\b(limit|quota)s?\b.*\bexceed|\bexceed.*\b(limit|quota)`)
)

// failureOf explains a refusal, or with the status 0 the failure of a work request.
func failureOf(status int, code, message string) *cloud.Error {
	failure := &cloud.Error{Code: cloudconfig.Redact(code), Message: cloudconfig.Redact(sessionToken.ReplaceAllString(message, "[redacted]"))}
	switch {
	case status == http.StatusUnauthorized:
		failure.Kind = cloud.Unauthenticated
	case status == http.StatusTooManyRequests:
		failure.Kind, failure.Remedy = cloud.Throttled, "the tenancy's rate limit is used up, perhaps by other clients too"
	case code == "LimitExceeded", code == "QuotaExceeded", status == 0 && limitWords.MatchString(message):
		failure.Kind, failure.Remedy = cloud.QuotaExceeded, "free some of these resources, or ask Oracle to raise the limit"
		if fixedShape.MatchString(message) {
			failure.Remedy = "the tenancy has no room for this fixed shape; set service.beta.kubernetes.io/oci-load-balancer-shape to flexible, " +
				"with -shape-flex-min and -shape-flex-max, or ask Oracle to raise the limit"
		}
	case code == "NotAuthorizedOrNotFound", status == http.StatusForbidden:
		failure.Kind, failure.Remedy = cloud.Forbidden, "either it does not exist, or the IAM policy does not allow this call in its compartment"
	case code == HiddenReference:
		failure.Kind, failure.Remedy = cloud.Invalid, "check the OCIDs in the annotations and the cloud-config, and that the IAM policy lets the controller use them"
	case status == http.StatusConflict, status == http.StatusPreconditionFailed:
		failure.Kind = cloud.Conflict
	case status == 0, status/100 == 4 && status != http.StatusNotFound && status != http.StatusRequestTimeout:
		// Any other 404 may come from a proxy or a wrong endpoint, and stays unclear.
		failure.Kind = cloud.Invalid
	}
	return failure
}
