package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/transport"
	"hawser.io/hawser/internal/provider/huawei/credentials"
)

// clockWindow is the clock skew that the gateway allows.
const clockWindow = 15 * time.Minute

// send signs each attempt with the current key and time.
func (c *Client) send(ctx context.Context, r call, project string, body []byte) (transport.Reply, error) {
	var permit *credentials.Permit
	var signed time.Time
	var underWay bool
	defer func() {
		// Return the permit after a panic too, or other calls would wait for it for ever.
		if underWay {
			permit.Report(r.fail(cloud.OutcomeUnknown, "the call did not end"))
		}
	}()
	return c.transport.Do(ctx, transport.Call{
		Service: string(r.service), Operation: r.op, Buffer: r.buffer,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := c.request(ctx, r, body)
			if err != nil {
				return nil, err
			}
			permit, err = c.keys.Permit(ctx)
			if err != nil {
				return nil, r.notSent("not sent:", err)
			}
			signed = c.clock.Now()
			if err := sign(request, body, project, permit.Key, signed); err != nil {
				permit.Report(err)
				return nil, fmt.Errorf("signing the request: %w", err)
			}
			underWay = true
			return request, nil
		},
		Refusal: func(reply transport.Reply) *cloud.Error {
			failure := refusal(r.service, reply, permit.Secrets()...)
			if failure.Kind == cloud.Unauthenticated {
				explainRefusal(failure, permit, signed, reply)
			}
			return failure
		},
		Outcome: func(reply transport.Reply, failure error) {
			underWay = false
			c.clock.Adjust(reply)
			permit.Report(failure)
		},
	})
}

// notSent reports that a prerequisite of the call failed.
func (r call) notSent(message string, cause error) *cloud.Error {
	failure := r.fail(cloud.OutcomeUnknown, "%s", message)
	failure.Err = cause
	// Other kinds, such as NotFound, would be mistaken for the result of this call.
	if inner, ok := errors.AsType[*cloud.Error](cause); ok && cloud.Is(inner, cloud.Unauthenticated, cloud.Forbidden, cloud.Throttled) {
		failure.Kind = inner.Kind
	}
	return failure
}

// keyErrors tells apart the gateway's errors that share the code APIGW.0301. The patterns are from "Common Errors Related to
// IAM Authentication Information" in the API Gateway guides, and from users' reports.
var keyErrors = []struct {
	words *regexp.Regexp
	err   error
	// advice is for a key from the cloud-config.
	advice string
}{
	{regexp.MustCompile(`ak not exist`), credentials.ErrUnknownKey, "no active key has this access-key"},
	{regexp.MustCompile(`reach the limit|is locked`), credentials.ErrLocked, "wrong signatures have locked the key for five minutes"},
	{regexp.MustCompile(`verify ak ?sk signature fail|(?i:security.?token)|decrypt token fail`), credentials.ErrWrongSecret,
		"correct the key before you try again, since more than five wrong signatures in a row lock it"},
}

func explainRefusal(failure *cloud.Error, permit *credentials.Permit, signed time.Time, reply transport.Reply) {
	// The header is rounded down to a second.
	if date, ok := reply.CloudTime(); ok && date.Sub(signed).Abs() >= clockWindow-time.Second {
		failure.Remedy = fmt.Sprintf("the clock is wrong, not the key: the call was dated %s away from the cloud's time, and the limit is %s; "+
			"set up time synchronisation on this machine", date.Sub(signed).Abs().Round(time.Minute), clockWindow)
		return
	}
	if !permit.Expires.IsZero() {
		failure.Remedy = fmt.Sprintf("the temporary key from auth-method = %s was refused and will be renewed; check project-id in the cloud-config",
			permit.Method)
		return
	}
	advice := "project-id must be a project of their account"
	// Do not match failure.Message: redacting a short secret may have broken the words.
	message := redact(parseError(reply.Body).Message)
	for _, known := range keyErrors {
		if known.words.MatchString(message) {
			failure.Err, advice = known.err, known.advice
			break
		}
	}
	failure.Remedy = "check access-key and secret-key: " + advice
	if permit.Token.Reveal() != "" {
		failure.Remedy = "check access-key, secret-key and security-token, and that they have not expired: " + advice
	}
}
