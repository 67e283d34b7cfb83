package setting

import (
	"fmt"
	"strconv"
)

// InternalKey is the annotation that asks for a private load balancer on every cloud.
const InternalKey = "hawser.io/internal"

// A controller that does not know [InternalKey] would obey the other setting, and make the Service public.
const contradictsInternal = `asks for a public address, and ` + InternalKey + ` for none; remove one of the two`

// RefuseBesideInternal reports a setting that asks for a public address, on a Service that has [InternalKey].
func RefuseBesideInternal(r *Reader, key, text string) { r.Errorf(key, text, contradictsInternal) }

// NotBesideInternal is [RefuseBesideInternal] for the admission policy. The annotation is refused if its value matches
// the regular expression.
func NotBesideInternal(key, public string) Rule {
	has := func(key, pattern string) string {
		return fmt.Sprintf("%q in %s && %s[%[1]q].trim().matches(%[4]q)", key, annotations, annotations, pattern)
	}
	return Rule{
		Expression: fmt.Sprintf("!(%s && %s)", has(InternalKey, `^(?i:true|on|yes|1)$`), has(key, public)),
		Message:    strconv.Quote(key + " " + contradictsInternal),
	}
}
