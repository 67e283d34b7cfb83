package cloudconfig

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unique"
)

const redacted = "[redacted]"

// Secret is a credential that no format verb, logger or encoder prints. Secrets can be compared with ==.
type Secret struct {
	// A handle is only a pointer, so nothing leaks when fmt bypasses Format for an unexported field.
	value unique.Handle[string]
}

// NewSecret wraps a credential.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{unique.Make(value)}
}

// Reveal returns the credential itself.
func (s Secret) Reveal() string {
	if s == (Secret{}) {
		return ""
	}
	return s.value.Value()
}

func (Secret) String() string { return redacted }

// Format hides the credential from every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the credential from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// NotShown replaces text that could be a credential.
const NotShown = "(not shown: it could hold a key)"

// keyLike finds a key that was pasted in the wrong place, a line that a backslash joined to the one
// before, or a password in a URL.
var keyLike = regexp.MustCompile(`[A-Za-z0-9]{18}|[=@]`)

// Quote shows text from the file in a message, unless it could be a credential.
func Quote(text string) string {
	if keyLike.MatchString(text) || len(text) > 100 {
		return NotShown
	}
	return strconv.Quote(text)
}
