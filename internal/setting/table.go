// Package setting derives parsing, cluster-wide defaults, validation and the reference page from one declaration per
// setting. Each provider declares its own [Table].
package setting

import "fmt"

// Change says what an edit to a setting does to an existing load balancer.
type Change int

const (
	// InPlace settings apply at once, and so does their removal.
	InPlace Change = iota
	// AtCreation settings are read when the load balancer is created. A later edit is refused.
	AtCreation
	// AddOnly settings can be switched on later, but not changed or taken back.
	AddOnly
	// Partly is for settings of which some edits apply at once, and others are refused. Their Doc says which.
	Partly
)

// Info describes a setting.
type Info struct {
	// Key is the annotation, if the setting has one.
	Key     string
	Aliases []string
	// Field is its place in the ConfigMap, if any, as "document.field".
	Field string
	// Default is parsed like any other value.
	Default string
	// Kinds names the kinds of load balancer that it applies to, for the reference page.
	Kinds  string
	Change Change
	// SecuresAccess marks a setting that restricts or encrypts access. An empty value is then an error, as it may come
	// from an unset template variable.
	SecuresAccess bool
	// MayBeEmpty allows an empty value despite SecuresAccess.
	MayBeEmpty bool
	// Protective marks a ConfigMap value whose loss would release a resource or widen what Services may do.
	Protective bool
	Group      string
	Doc        string
}

func (i *Info) keys() []string {
	if i.Key == "" {
		return nil
	}
	return append([]string{i.Key}, i.Aliases...)
}

func (i *Info) refusesEmpty() bool { return i.SecuresAccess && !i.MayBeEmpty }

type declared struct {
	Info
	values, rule string
	fields       []FieldDoc
	check        func(text string) []Finding
}

// Ignored is a known key that has no effect.
type Ignored struct {
	// Key is an annotation, or a prefix of annotations if it ends in "*". Field is as in [Info].
	Key, Field string
	Why        string
	// Use is the declared key to use instead. This key is an error unless the Service has that one too.
	Use string
	// Refused makes the key an error, because it asks for encryption, privacy or a certain address.
	Refused bool
	// AsksFor is like Refused, but for this one value only.
	AsksFor string
	// OtherCloud marks a key that Hawser reads on another cloud.
	OtherCloud bool
	// Silent suppresses the warning, for keys that a controller writes.
	Silent bool
}

// Table holds a provider's settings.
type Table struct {
	// Prefixes mark the provider's annotations. An unknown key with one of them is reported.
	Prefixes []string
	// VendorWords do the same under any prefix, as the first word of a key's name or domain.
	VendorWords []string
	// OtherTools holds the prefixes of the vendor's other controllers, whose keys are left alone.
	OtherTools []string
	// OtherCloud holds substrings of the keys of Hawser's other clouds.
	OtherCloud []string
	// GuardWords suggest that an unknown key asks for encryption, privacy or a certain address, which makes it an error.
	GuardWords []string
	// Synonyms maps common words to those in the declared keys.
	Synonyms map[string]string
	Ignored  []Ignored
	// Combinations are the admission rules that concern more than one key.
	Combinations []Rule

	settings []*declared
	known    []knownKey
}

// Setting is a declared setting whose values have type T.
type Setting[T any] struct {
	Info
	typ      Type[T]
	declared *declared
}

// Declare adds a setting to the table. It panics on an invalid default.
func Declare[T any](t *Table, typ Type[T], info Info) *Setting[T] {
	check := func(text string) []Finding { return typ.parse(text, new(T)) }
	if info.Default != "" && len(check(info.Default)) > 0 {
		panic(fmt.Sprintf("setting %s%s has the invalid default %q", info.Key, info.Field, info.Default))
	}
	d := &declared{Info: info, values: typ.Values, rule: typ.rule, fields: typ.fields, check: check}
	t.settings = append(t.settings, d)
	for _, key := range info.keys() {
		t.known = append(t.known, knownKey{t.spell(key), key, d})
	}
	return &Setting[T]{Info: info, typ: typ, declared: d}
}

// Keys lists every annotation that has an effect, aliases included.
func (t *Table) Keys() (keys []string) {
	for _, k := range t.known {
		keys = append(keys, k.key)
	}
	return keys
}

// Fields lists every ConfigMap field that has an effect.
func (t *Table) Fields() (fields []string) {
	for _, s := range t.settings {
		if s.Field != "" {
			fields = append(fields, s.Field)
		}
	}
	return fields
}
