package setting

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FieldDoc describes one field of a JSON object.
type FieldDoc struct {
	Name, Values, Doc string
	rule              string
}

// Field is one field of a JSON object that is parsed into a T.
type Field[T any] struct {
	FieldDoc
	parse func(text string, into *T) []Finding
}

// FieldOf declares a field. at returns its place in the parsed value.
func FieldOf[T, V any](name string, typ Type[V], doc string, at func(*T) *V) Field[T] {
	return Field[T]{FieldDoc{name, typ.Values, doc, typ.rule}, func(text string, into *T) []Finding { return typ.parse(text, at(into)) }}
}

// Object accepts a JSON object. Names match in any letter case, numbers and booleans may be quoted,
// and an empty or null field counts as absent.
func Object[T any](fields ...Field[T]) Type[T] {
	t := Type[T]{Values: "a JSON object"}.WithPattern(`(?s)\{.*\}|null`)
	var names []string
	for _, f := range fields {
		t.fields = append(t.fields, f.FieldDoc)
		names = append(names, f.Name)
	}
	t.parse = func(text string, into *T) []Finding {
		members, err := jsonMembers(text)
		if err != nil {
			return invalid(text, "%v", err)
		}
		var findings []Finding
		for _, name := range slices.Sorted(maps.Keys(members)) {
			i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) })
			switch {
			case members[name] == "":
			case i < 0:
				findings = append(findings, unknownName("field", name, members, names))
			default:
				findings = append(findings, under(name, fields[i].parse(members[name], into))...)
			}
		}
		return findings
	}
	return t
}

// unknownName reports an unknown member of an object. It is an error if it looks like a typo of a member that the
// object lacks, since that would silently fall back to its default.
func unknownName(noun, name string, members map[string]string, known []string) Finding {
	meant, found := misspelt(name, known)
	for other, value := range members {
		found = found && (value == "" || !strings.EqualFold(other, meant))
	}
	if found {
		return finding(Error, name, members[name], "unknown %s; use %s instead, or remove it", noun, meant)
	}
	near, _ := Nearest(name, known)
	return finding(Warning, name, members[name], "unknown %s, ignored; the nearest known one is %s", noun, near)
}

// withoutUnknownFields returns text unchanged unless it is a JSON object.
func withoutUnknownFields(text string, fields []FieldDoc) string {
	members, err := jsonMembers(text)
	if err != nil || fields == nil {
		return text
	}
	written := len(members)
	maps.DeleteFunc(members, func(name, _ string) bool {
		return !slices.ContainsFunc(fields, func(f FieldDoc) bool { return strings.EqualFold(f.Name, name) })
	})
	if len(members) == written {
		return text
	}
	known, _ := json.Marshal(members)
	return string(known)
}

// Document accepts any JSON that fits T, and leaves validation to the cloud. values describes it.
func Document[T any](values string) Type[T] {
	return Type[T]{Values: values, parse: func(text string, into *T) []Finding {
		if err := decodeJSON(text, into, values); err != nil {
			return invalid(text, "%v", err)
		}
		return nil
	}}.WithPattern(`(?s)\{.*\}|null`)
}

func jsonMembers(text string) (map[string]string, error) {
	var raw map[string]json.RawMessage
	if err := decodeJSON(text, &raw, "an object, {...}"); err != nil {
		return nil, err
	}
	if len(raw) > MaxKeys {
		return nil, fmt.Errorf("has %d fields; the limit is %d", len(raw), MaxKeys)
	}
	members := make(map[string]string, len(raw))
	for name, value := range raw {
		members[name] = jsonText(value)
	}
	return members, nil
}

func jsonItems(text string) ([]string, error) {
	var raw []json.RawMessage
	if err := decodeJSON(text, &raw, "a list, [...]"); err != nil {
		return nil, err
	}
	items := make([]string, len(raw))
	for i, value := range raw {
		items[i] = jsonText(value)
	}
	return items, nil
}

// jsonText is a JSON value as it would be written in an annotation.
func jsonText(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return strings.TrimSpace(text)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil {
		return string(raw)
	}
	return compact.String()
}

func decodeJSON[T any](text string, into *T, shape string) error {
	err := json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:max(0, min(int(syntax.Offset), len(text))-1)]
		line, column := 1+strings.Count(before, "\n"), len(before)-strings.LastIndexByte(before, '\n')
		return fmt.Errorf("invalid JSON at line %d, column %d (%w); correct it there", line, column, syntax)
	}
	if err != nil {
		return fmt.Errorf("write the JSON as %s", shape)
	}
	return nil
}
