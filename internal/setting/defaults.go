package setting

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// MaxDocumentSize is the longest JSON document in the ConfigMap, in bytes.
const MaxDocumentSize = 64 << 10

// Defaults holds the checked values of the ConfigMap. The zero value is an empty ConfigMap.
type Defaults struct {
	// texts holds the values as written. obeyed holds them without unknown JSON fields, so that Services get no findings for those.
	texts, obeyed map[string]string
}

func newDefaults() *Defaults {
	return &Defaults{texts: map[string]string{}, obeyed: map[string]string{}}
}

func (d *Defaults) set(s *declared, text string) {
	d.texts[s.Field], d.obeyed[s.Field] = text, withoutUnknownFields(text, s.fields)
}

func (d *Defaults) text(field string) string {
	if d == nil {
		return ""
	}
	return d.obeyed[field]
}

// Effective lists the values that the ConfigMap sets.
func (d *Defaults) Effective() (values []Effective) {
	if d == nil {
		return nil
	}
	for _, field := range slices.Sorted(maps.Keys(d.texts)) {
		values = append(values, Effective{Key: field, Value: d.texts[field], Source: ConfigMap})
	}
	return values
}

// Equal reports whether two sets of defaults are the same. Either may be nil.
func (d *Defaults) Equal(other *Defaults) bool {
	if d == nil || other == nil {
		return d == other
	}
	return maps.Equal(d.texts, other.texts)
}

// ParseDefaults parses the ConfigMap, each key of which holds a JSON document. It returns nil defaults on any error:
// half of a configuration is worse than the last good one.
func (t *Table) ParseDefaults(data map[string]string) (*Defaults, []Finding) {
	if len(data) > MaxKeys {
		return nil, []Finding{finding(Error, "data", "", "has %d keys; the limit is %d", len(data), MaxKeys)}
	}
	d := newDefaults()
	var findings []Finding
	for _, document := range slices.Sorted(maps.Keys(data)) {
		findings = append(findings, t.parseDocument(d, document, data)...)
	}
	if HasError(findings) {
		return nil, findings
	}
	return d, findings
}

func (t *Table) parseDocument(d *Defaults, document string, data map[string]string) []Finding {
	text := strings.TrimPrefix(data[document], "\ufeff")
	fields := t.Fields()
	for _, ignored := range t.Ignored {
		fields = append(fields, ignored.Field)
	}
	switch {
	case strings.TrimSpace(text) == "":
		return nil
	case !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(strings.ToLower(f), strings.ToLower(document)+".") }):
		return []Finding{t.unknownDocument(document, data)}
	case len(text) > MaxDocumentSize:
		return []Finding{finding(Error, document, "", "is %d bytes long; the limit is %d", len(text), MaxDocumentSize)}
	}
	members, err := jsonMembers(text)
	if err != nil {
		return []Finding{finding(Error, document, "", "%v", err)}
	}
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(members)) {
		field, value := document+"."+name, members[name]
		ignored := slices.ContainsFunc(t.Ignored, func(i Ignored) bool { return strings.EqualFold(i.Field, field) })
		i := slices.IndexFunc(t.settings, func(s *declared) bool { return strings.EqualFold(s.Field, field) })
		switch {
		case value == "" && i >= 0 && t.settings[i].refusesEmpty():
			findings = append(findings, finding(Error, field, "",
				"is empty, as when a template's value is unset; use %s, or remove the field", t.settings[i].values))
		case value == "" || ignored:
		case i < 0:
			findings = append(findings, t.unknownField(document, name, members))
		default:
			findings = append(findings, under(field, t.settings[i].check(value))...)
			d.set(t.settings[i], value)
		}
	}
	return findings
}

func (t *Table) unknownDocument(document string, data map[string]string) Finding {
	if f, found := t.misplaced(document, document, data[document]); found {
		return f
	}
	var documents []string
	for _, field := range t.Fields() {
		known, _, _ := strings.Cut(field, ".")
		documents = append(documents, known)
	}
	f := unknownName("key", document, data, documents)
	f.Value = ""
	return f
}

func (t *Table) unknownField(document, name string, members map[string]string) Finding {
	if f, found := t.misplaced(document+"."+name, name, members[name]); found {
		return f
	}
	var names []string
	for _, field := range t.Fields() {
		if in, known, _ := strings.Cut(field, "."); strings.EqualFold(in, document) {
			names = append(names, known)
		}
	}
	if len(names) == 0 {
		return finding(Warning, document+"."+name, members[name], "unknown field, ignored")
	}
	return under(document, []Finding{unknownName("field", name, members, names)})[0]
}

func (t *Table) misplaced(key, name, value string) (f Finding, found bool) {
	for _, field := range t.Fields() {
		if document, known, _ := strings.Cut(field, "."); strings.EqualFold(known, name) {
			return finding(Error, key, value, "has no effect here; move it into the JSON document under the key %s", document), true
		}
	}
	return Finding{}, false
}

// Protective returns, by field, the non-default values of the settings with [Info.Protective].
func (t *Table) Protective(d *Defaults) map[string]string {
	values := map[string]string{}
	for _, s := range t.settings {
		text := d.text(s.Field)
		if s.Protective && text != "" && text != s.Default {
			values[s.Field] = text
		}
	}
	return values
}

// ProtectiveDefaults is the inverse of [Table.Protective].
func (t *Table) ProtectiveDefaults(values map[string]string) (*Defaults, error) {
	d := newDefaults()
	for _, s := range t.settings {
		text := values[s.Field]
		if !s.Protective || text == "" {
			continue
		}
		if HasError(s.check(text)) {
			return nil, fmt.Errorf("%s=%q is not valid", s.Field, text)
		}
		d.set(s, text)
	}
	return d, nil
}
