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
	// StaleEtag means that the object changed after it was read.
	StaleEtag = "NoEtagMatch"
	// SpentToken means that the retry token was used and cannot be replayed.
	SpentToken = "InvalidatedRetryToken"
	// HiddenReference means that a referenced resource is missing or forbidden.
	HiddenReference = "RelatedResourceNotAuthorizedOrNotFound"
)

// HasCode reports whether err has that OCI error code.
func HasCode(err error, code string) bool {
	failure, ok := errors.AsType[*cloud.Error](err)
	return ok && failure.Code == code
}

// Hidden reports whether OCI answered "not authorized or not found". It does not tell the two apart, so this package never
// returns [cloud.NotFound].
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
	// An error may echo the request, including its session token.
	sessionToken = regexp.MustCompile(`ST\$\S+`)
	fixedShape   = regexp.MustCompile(`lb-\d+mbps`)
	shapeWords   = regexp.MustCompile(`(?i)\d+mbps|shape`)
	limitWords   = regexp.MustCompile(`(?i)\b(limit|quota)s?\b.*\bexceed|\bexceed.*\b(limit|quota)`)
)

// failureOf classifies an error reply. Status 0 stands for a failed work request.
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
		failure.Kind = cloud.Invalid
		failure.Remedy = "check the OCIDs in the annotations and the cloud-config, and that the IAM policy lets the controller use them"
	case status == http.StatusConflict, status == http.StatusPreconditionFailed:
		failure.Kind = cloud.Conflict
	case status == 0, status/100 == 4 && status != http.StatusNotFound && status != http.StatusRequestTimeout:
		// Any other 404 may come from a proxy or a wrong endpoint, so its outcome stays unknown.
		failure.Kind = cloud.Invalid
	}
	return failure
}

// RefusesShape reports whether the cloud refused a fixed shape. Some tenancies have a limit of zero for it, and others lack it.
func RefusesShape(err error) bool {
	failure, ok := errors.AsType[*cloud.Error](err)
	return ok && cloud.Is(failure, cloud.QuotaExceeded, cloud.Invalid) && shapeWords.MatchString(failure.Message)
}
