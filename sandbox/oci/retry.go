package oci

import (
	"crypto/sha256"
	"net/http"
	"strings"
	"time"
)

const (
	retryTokenLife    = 24 * time.Hour
	longestRetryToken = 64
)

type retryKey struct {
	route *route
	token string
}

// savedReply is the answer to a write that carried a retry token.
type savedReply struct {
	request [sha256.Size]byte
	issued  time.Time
	subject string
	header  http.Header
	body    []byte
}

// withRetryToken runs a write, or repeats the earlier answer if its retry token has been used. A write that was refused
// does not use up its token.
func (c *Cloud) withRetryToken(r *request, run func() ([]byte, error)) ([]byte, error) {
	key := retryKey{r.route, r.header.Get("Opc-Retry-Token")}
	if key.token == "" || !r.route.takesRetryToken() {
		return run()
	}
	if len(key.token) > longestRetryToken {
		return nil, invalid("opc-retry-token must have at most %d characters.", longestRetryToken)
	}
	sum := sha256.Sum256(append([]byte(strings.Join(r.params, "/")), r.body...))
	switch earlier, used := c.savedReplies[key]; {
	case !used || time.Since(earlier.issued) >= retryTokenLife:
	case earlier.request != sum:
		return nil, conflict("InvalidatedRetryToken", "The retry token was used for a different request.")
	case !c.exists(earlier.subject):
		return nil, conflict("InvalidatedRetryToken", "The retry token was used for %s, which has been deleted.", earlier.subject)
	default:
		r.answer, r.replayed = earlier.header, true
		return earlier.body, nil
	}
	body, err := run()
	if err == nil {
		c.savedReplies[key] = savedReply{request: sum, issued: time.Now(), subject: r.subject, header: r.answer, body: body}
	}
	return body, err
}

func (c *Cloud) exists(id string) bool {
	if lb, ok := c.balancers.rows[id]; ok {
		return lb.State != Deleted
	}
	_, ok := c.groups.rows[id]
	return ok
}
