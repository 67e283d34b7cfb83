package config

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
	"hawser.io/hawser/internal/setting"
)

// value is what a key or an environment variable holds.
type value struct {
	// place says where the value was written.
	place string
	// text is trimmed, and empty for a block or a list.
	text string
	// node is nil for a variable, and for a key that is absent or null.
	node      *yaml.Node
	inherited bool
}

func newValue(place string, node *yaml.Node) value {
	node = resolve(node)
	if node.Tag == "!!null" {
		return value{place: place}
	}
	return value{place: place, text: strings.TrimSpace(node.Value), node: node}
}

func environment(name string) value {
	return value{place: "the environment variable " + name, text: strings.TrimSpace(os.Getenv(name))}
}

func (s *source) get(path string) value {
	if v, ok := s.values[path]; ok {
		return v
	}
	return value{place: path}
}

func (v value) nested() bool { return v.node != nil && len(v.node.Content) > 0 }

func (v value) filled() bool { return v.text != "" || v.nested() }

func (v value) items() (items []value) {
	if v.node == nil || v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	for _, item := range v.node.Content {
		items = append(items, newValue(v.place, item))
	}
	return items
}

// verbatim keeps the spaces around the text.
func (v value) verbatim() string {
	if v.node == nil {
		return v.text
	}
	return v.node.Value
}

func (v value) or(other value) value {
	if !v.filled() && other.filled() {
		return other
	}
	return v
}

// newest picks between a key and its old spelling.
func (s *source) newest(path, oldPath string) value {
	v, old := s.get(path), s.get(oldPath)
	if v.filled() && old.filled() && v.text != old.text {
		s.Warn("%s is ignored: %s replaces it", old.place, path)
	}
	return v.or(old)
}

var ocidShape = regexp.MustCompile(`^ocid(?:1\.|v1:)([a-z0-9]+)[.:][A-Za-z0-9._:-]{1,230}$`)

// shown quotes the value for a message, or hides it if it could be a credential.
func (v value) shown() string {
	switch {
	case v.nested():
		return "(a block or list)"
	case ocidShape.MatchString(v.text):
		return strconv.Quote(v.text)
	}
	return cloudconfig.Quote(v.text)
}

func (s *source) invalid(v value, want string) { s.Invalid(v.place, v.shown(), want) }

func (s *source) require(v value, want string) value {
	if !v.filled() {
		s.Missing(v.place, want)
	}
	return v
}

func isOCID(text string, kinds ...string) bool {
	parts := ocidShape.FindStringSubmatch(text)
	return parts != nil && slices.Contains(kinds, parts[1])
}

func (s *source) ocid(v value, kinds ...string) string {
	if v.filled() && !isOCID(v.text, kinds...) {
		s.invalid(v, "an OCID that starts with ocid1."+kinds[0]+".")
		return ""
	}
	return v.text
}

func typed[T any](s *source, v value, typ setting.Type[T], absent T) T {
	if !v.filled() {
		return absent
	}
	parsed, ok := typ.Parse(v.text)
	if !ok || v.nested() {
		s.invalid(v, typ.Values)
		return absent
	}
	return parsed
}

func (s *source) boolean(v value) bool {
	// These two are booleans in YAML 1.1, which Oracle's controller reads.
	if strings.EqualFold(v.text, "y") || strings.EqualFold(v.text, "n") {
		return strings.EqualFold(v.text, "y")
	}
	return typed(s, v, setting.Bool, false)
}

// url returns a URL without a trailing slash, or "". As in the SDK, a bare host means HTTPS.
func (s *source) url(v value, schemes ...string) string {
	if !v.filled() {
		return ""
	}
	text := v.text
	if !strings.Contains(text, "://") && !slices.Contains(schemes, "http") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		s.invalid(v, "a URL that starts with "+strings.Join(schemes, ":// or ")+"://")
		return ""
	}
	if u.Scheme == "https" {
		u.Host = cloudconfig.WithoutDefaultPort(u.Host)
	}
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/")
}
