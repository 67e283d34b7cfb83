package cloudconfig

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// privateKey matches a PEM key, even a truncated one. A cloud that refuses a certificate may echo its key.
var privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)

// Redact makes a cloud's text fit for an event: one short line without private keys or these secrets.
func Redact(text string, secrets ...Secret) string {
	const most = 500
	text = privateKey.ReplaceAllLiteralString(text, redacted)
	for _, secret := range secrets {
		if plain := secret.Reveal(); plain != "" {
			// A reply may repeat the request's JSON or form. Encoding a string cannot fail.
			encoded, _ := json.Marshal(plain)
			text = strings.NewReplacer(string(encoded[1:len(encoded)-1]), redacted, url.QueryEscape(plain), redacted, plain, redacted).Replace(text)
		}
	}
	if len(text) > most {
		text = text[:most] + "..."
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Join(words, " ")
}
