// Package setting lets one declaration per setting drive parsing, cluster-wide defaults, validation
// and the reference page. It knows no cloud: each provider declares its own [Table].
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
)

// Info describes a setting.
type Info struct {
	// Key is the annotation. It is empty for a setting that only the ConfigMap has.
	Key     string
	Aliases []string
	// Field is the setting's place in the ConfigMap, as "document.field". It is empty without one.
	Field string
	// Default is parsed like any other value.
	Default string
	// Kinds names the kinds of load balancer that the setting applies to, for the reference page.
	Kinds  string
	Change Change
	// SecuresAccess marks a setting that restricts or encrypts access, so that leaving it empty is an error.
	// A template leaves a key empty when its value is unset by mistake.
	SecuresAccess bool
	// MayBeEmpty exempts a setting from that, because its empty value has a meaning.
	MayBeEmpty bool
	// Protective marks a ConfigMap value whose loss would release a resource or widen what Services may do.
	Protective bool
	// Group is the heading on the reference page.
	Group string
	Doc   string
}

func (i *Info) keys() []string {
	if i.Key == "" {
		return nil
	}
	return append([]string{i.Key}, i.Aliases...)
}

func (i *Info) refusesEmpty() bool { return i.SecuresAccess && !i.MayBeEmpty }

// declared is a setting with its type erased.
type declared struct {
	Info
	values, rule string
	fields       []FieldDoc
	check        func(text string) []Finding
}

// Ignored is a key that people use and that has no effect.
type Ignored struct {
	// Key is an annotation, or a prefix of annotations if it ends in "*". Field is as in [Info].
	Key, Field string
	// Why is shown in the finding and on the reference page.
	Why string
	// Use is the declared key to use instead. This key is an error unless the Service has that one too.
	Use string
	// Refused makes the key an error, because it asks for encryption, privacy or a certain address.
	Refused bool
	// AsksFor is like Refused, but for this one value only.
	AsksFor string
	// OtherCloud marks a key that Hawser reads on another cloud.
	OtherCloud bool
	// Silent is for keys that a controller wrote, which the user can do nothing about.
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
	// Synonyms maps a word that people write to the word that the declared keys use.
	Synonyms map[string]string
	Ignored  []Ignored

	settings []*declared
	known    []knownKey
}

// Setting is a declared setting whose values have type T.
type Setting[T any] struct {
	Info
	typ      Type[T]
	declared *declared
}

// Declare adds a setting to the table. It panics on a default that does not parse, which is a bug.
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
