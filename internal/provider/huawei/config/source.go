package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/gcfg.v1/types"

	"hawser.io/hawser/internal/cloudapi/cloudconfig"
)

type value string

func (v value) String() string { return strings.TrimSpace(string(v)) }

// UnmarshalText keeps gcfg from scanning the value as a single word.
func (v *value) UnmarshalText(text []byte) error {
	*v = value(text)
	return nil
}

func (v value) list() []string { return cloudconfig.SplitList(string(v)) }

// source is a decoded INI or JSON file. Its methods validate values and collect the errors.
type source struct {
	ini
	// places says where each value was written.
	places map[*value]string
	cloudconfig.Notes
}

func newSource() *source {
	s := &source{places: map[*value]string{}}
	for section, keys := range reflect.ValueOf(&s.ini).Elem().Fields() {
		for key, field := range keys.Fields() {
			s.setPlace(field, fmt.Sprintf("[%s] %s", section.Tag.Get("gcfg"), key.Tag.Get("gcfg")))
		}
	}
	return s
}

// setPlace skips a key that may be repeated, which has no single place.
func (s *source) setPlace(field reflect.Value, place string) {
	if v, single := field.Addr().Interface().(*value); single {
		s.places[v] = place
	}
}

func decodeFile(data []byte) (*source, error) {
	text, err := cloudconfig.Text(data)
	if err != nil {
		return nil, err
	}
	s := newSource()
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return s, s.readJSON(text)
	}
	return s, s.readINI(text)
}

func (s *source) place(v *value) string { return s.places[v] }

func (s *source) refuse(v *value, fault string) {
	s.Refuse("%s %s", s.place(v), fault)
}

func (s *source) invalid(v *value, want string) {
	if strings.HasPrefix(v.String(), "=") {
		s.refuse(v, `has a value that starts with "=": write one "=" after the key, not two`)
		return
	}
	s.Invalid(s.place(v), cloudconfig.Quote(v.String()), want)
}

func (s *source) require(v *value, want string) {
	if v.String() == "" {
		s.Missing(s.place(v), want)
	}
}

var (
	idShape = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	// wordShape matches what is safe in a header.
	wordShape = regexp.MustCompile(`^[!#-&(-<>-~][!#-&(-~]*$`)
)

func (s *source) matching(v *value, shape *regexp.Regexp, want string) string {
	if v.String() != "" && !shape.MatchString(v.String()) {
		s.invalid(v, want)
		return ""
	}
	return v.String()
}

// choice defaults to the first option.
func (s *source) choice(v *value, options ...string) string {
	i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, v.String()) })
	if i < 0 && v.String() != "" {
		s.invalid(v, "one of "+strings.Join(slices.DeleteFunc(slices.Clone(options), func(o string) bool { return o == "" }), ", "))
	}
	return options[max(i, 0)]
}

func (s *source) boolean(v *value) bool {
	on, err := types.ParseBool(v.String())
	if err != nil && v.String() != "" {
		s.invalid(v, "true or false")
	}
	return on
}

// either returns whichever of two synonymous keys is set. Different values are an error.
func (s *source) either(first, second *value) *value {
	if second.String() == "" {
		return first
	}
	if first.String() == "" {
		return second
	}
	if !strings.EqualFold(first.String(), second.String()) {
		s.refuse(first, fmt.Sprintf("is %s, but %s is %s: make them agree, or remove one",
			cloudconfig.Quote(first.String()), s.place(second), cloudconfig.Quote(second.String())))
	}
	return first
}
