package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/config"
	"hawser.io/hawser/internal/provider/huawei/credentials"
	"hawser.io/hawser/internal/transport"
)

// clockWindow is how far from the gateway's time the date of a signature may be.
const clockWindow = 15 * time.Minute

// Rotate signs all further calls with other credentials.
func (c *Client) Rotate(to config.Credentials) { c.keys.Rotate(to) }

// send signs each attempt afresh, with the key and the time of that moment.
func (c *Client) send(ctx context.Context, r call, project string, body []byte) (transport.Reply, error) {
	var permit *credentials.Permit
	var signed time.Time
	var underWay bool
	defer func() {
		// After a panic the permit must still go back, or other calls would wait for it for ever.
		if underWay {
			permit.Report(r.fail(cloud.Unclear, "the call did not end"))
		}
	}()
	return c.transport.Do(ctx, transport.Call{
		Service: string(r.service), Operation: r.op,
		Request: func(ctx context.Context) (*http.Request, error) {
			request, err := c.request(ctx, r, body)
			if err != nil {
				return nil, err
			}
			if permit, err = c.keys.Permit(ctx); err != nil {
				return nil, r.notSent("not sent:", err)
			}
			signed = c.clock.Now()
			if err := sign(request, body, project, permit.Key, signed); err != nil {
				permit.Report(err)
				return nil, fmt.Errorf("signing the request: %w", err)
			}
			underWay = true
			describe(request, nil)
			return request, nil
		},
		Refusal: func(reply transport.Reply) *cloud.Error {
			failure := refusal(r.service, reply, permit.Secrets()...)
			if failure.Kind == cloud.Unauthenticated {
				failure.Remedy = whyRefused(permit, signed, reply)
			}
			return failure
		},
		Outcome: func(reply transport.Reply, failure error) {
			underWay = false
			c.clock.Hear(reply)
			permit.Report(failure)
		},
	})
}

// notSent reports that something which the call depends on has failed.
func (r call) notSent(message string, cause error) *cloud.Error {
	failure := r.fail(cloud.Unclear, "%s", message)
	failure.Err = cause
	// Any other kind would be read as a statement about the call's own resource or route.
	if inner, ok := errors.AsType[*cloud.Error](cause); ok && cloud.Is(inner, cloud.Unauthenticated, cloud.Forbidden, cloud.Throttled) {
		failure.Kind = inner.Kind
	}
	return failure
}

func whyRefused(permit *credentials.Permit, signed time.Time, reply transport.Reply) string {
	// The header is rounded down to a second.
	if date, ok := reply.CloudTime(); ok && date.Sub(signed).Abs() >= clockWindow-time.Second {
		return fmt.Sprintf("the clock is wrong, not the key: the call was dated %s away from the cloud's time, and the limit is %s; "+
			"set up time synchronisation on this machine", date.Sub(signed).Abs().Round(time.Minute), clockWindow)
	}
	switch {
	case !permit.Expires.IsZero():
		return fmt.Sprintf("the temporary key from auth-method = %s was refused and will be renewed; check project-id in the cloud-config", permit.Method)
	case permit.Token.Reveal() != "":
		return "check access-key, secret-key and security-token; a temporary key must be replaced before it expires"
	}
	return "check access-key and secret-key, and that project-id is a project of their account"
}
