package setting

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// MaxValueSize limits an annotation's value, in bytes.
const MaxValueSize = 16 << 10

// MaxKeys limits a Service's annotations, the ConfigMap's keys and a JSON object's fields, since every sync compares
// each unknown one with every known one.
const MaxKeys = 256

// Source is where a value came from.
type Source string

// The sources of values.
const (
	Builtin    Source = "default"
	ConfigMap  Source = "ConfigMap"
	Annotation Source = "annotation"
	// Derived values follow from several settings.
	CloudConfig Source = "cloud-config"
	Derived     Source = "derived"
)

// Value is the effective value of a setting.
type Value[T any] struct {
	V      T
	Source Source
	// Key and Text are the key and value as written.
	Key, Text string
	// Given is false when V is the built-in default. An empty annotation asks for that default.
	Given bool
	// Invalid values have been reported, and V is the built-in default. A misspelt key makes its setting invalid too.
	Invalid bool
	Change  Change
}

// Annotated reports whether the Service itself gives the value.
func (v Value[T]) Annotated() bool { return v.Given && v.Source == Annotation }

// Written returns the key and the value as they were written.
func (v Value[T]) Written() (key, text string) { return v.Key, v.Text }

// Effective is a value as `hawser check` prints it.
type Effective struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// Reader reads the settings of one Service and collects every finding.
type Reader struct {
	annotations map[string]string
	defaults    *Defaults
	nearMisses  []*nearMiss
	// Findings holds those so far. [Reader.Finish] returns all.
	Findings  []Finding
	Effective []Effective
}

// Reader starts reading a Service's annotations, and reports the keys that have no effect.
// defaults may be nil.
func (t *Table) Reader(annotations map[string]string, defaults *Defaults) *Reader {
	r := &Reader{annotations: annotations, defaults: defaults}
	if len(annotations) > MaxKeys {
		t.refuseTooMany(r)
	} else {
		t.classifyKeys(r)
	}
	return r
}

// Errorf reports a value that cannot be applied.
func (r *Reader) Errorf(key, value, format string, args ...any) {
	r.Findings = append(r.Findings, finding(Error, key, value, format, args...))
}

// Warnf reports a value that is ignored or reinterpreted.
func (r *Reader) Warnf(key, value, format string, args ...any) {
	r.Findings = append(r.Findings, finding(Warning, key, value, format, args...))
}

// Read returns the setting's effective value. The annotation overrides the ConfigMap, which overrides the built-in default.
func (s *Setting[T]) Read(r *Reader) Value[T] {
	base := r.defaults.text(s.Field)
	v := Value[T]{Source: Builtin, Key: s.Key, Text: s.Default}
	if base != "" {
		v = Value[T]{Source: ConfigMap, Key: s.Field, Text: base, Given: true}
	}
	v.V, _ = s.layer(base)
	for _, key := range s.keys() {
		text, ok := r.annotations[key]
		if !ok {
			continue
		}
		next := s.annotated(r, key, strings.TrimSpace(text), base)
		switch {
		case v.Source != Annotation || !v.Given && !v.Invalid || next.Invalid:
			v = next
		case next.Given && v.Given && !reflect.DeepEqual(next.V, v.V):
			r.Errorf(key, next.Text, "contradicts %s=%q; remove one of the two", v.Key, v.Text)
			v = s.invalid(v.Key, v.Text)
		}
	}
	var given string
	if v.Annotated() || v.Invalid {
		given = v.Key
	}
	if miss := r.reportNearMisses(s.declared, given); miss != nil {
		v = s.invalid(miss.key, miss.value)
	}
	if len(r.annotations) > MaxKeys && given == "" && s.Key != "" && s.SecuresAccess {
		// Typos are not searched for among so many keys, so the setting must not count as removed.
		v = s.invalid(s.Key, "")
	}
	if !v.Invalid && (v.Given || s.Default != "") {
		s.record(r, v, base)
	}
	v.Change = s.Change
	return v
}

func (s *Setting[T]) invalid(key, text string) Value[T] {
	builtin, _ := s.layer()
	return Value[T]{V: builtin, Source: Annotation, Key: key, Text: text, Invalid: true}
}

func (s *Setting[T]) annotated(r *Reader, key, text, base string) Value[T] {
	v := s.invalid(key, text)
	switch {
	case s.refusesEmpty() && isEmpty(text):
		r.Errorf(key, text, "is empty, as when a template's value is unset; use %s, or remove the key", s.typ.Values)
	case text == "":
		v.Invalid = false
	case len(text) > MaxValueSize:
		r.Errorf(key, text, "is %d bytes long; the limit is %d", len(text), MaxValueSize)
	default:
		value, findings := s.layer(base, text)
		r.Findings = append(r.Findings, under(key, findings)...)
		if !HasError(findings) {
			v.V, v.Given, v.Invalid = value, true, false
		}
	}
	return v
}

// isEmpty also holds for a list without items.
func isEmpty(text string) bool { return strings.Trim(text, "[]\",; \t\r\n") == "" }

// layer parses the texts over the built-in default, and returns the findings of the last one.
func (s *Setting[T]) layer(texts ...string) (value T, findings []Finding) {
	for _, text := range append([]string{s.Default}, texts...) {
		if text != "" {
			findings = s.typ.parse(text, &value)
		}
	}
	return value, findings
}

func (s *Setting[T]) record(r *Reader, v Value[T], base string) {
	e := Effective{Key: cmp.Or(s.Key, s.Field), Value: v.Text, Source: v.Source}
	if !v.Given {
		e.Value, e.Source = s.Default, Builtin
	} else if merged, ok := mergeObjects(s.Default, base, v.Text); ok {
		e.Value = merged
	}
	r.Effective = append(r.Effective, e)
}

// mergeObjects formats the merge of JSON objects, in which later ones win.
func mergeObjects(texts ...string) (string, bool) {
	merged := map[string]string{}
	for _, text := range slices.DeleteFunc(texts, func(text string) bool { return text == "" }) {
		members, err := jsonMembers(text)
		if err != nil {
			return "", false
		}
		for name, value := range members {
			if value != "" {
				merged[strings.ToLower(name)] = value
			}
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		pairs = append(pairs, name+"="+merged[name])
	}
	return strings.Join(pairs, " "), true
}
