package oci

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// A dialect picks the fields of a type that one API knows. The two kinds of load balancer differ mostly in the names,
// defaults and ranges of their fields, so one type serves both and its tags hold the differences.
//
// A field is on the wire if it has a tag named after the dialect, or else one named api. The tag is the field's name,
// then any of:
//
//	need   a request must have it
//	ro     a request must not have it
//	wo     no answer has it
//	omit   an answer leaves out its zero value
//	=v     its default
//	a..b   the range of a number, or of the length of a text or list
//	A|B    the values of a text, or of the items of a list
type dialect string

const (
	plainDialect dialect = "api"
	groupDialect dialect = "nsg"
)

type field struct {
	index                           []int
	name                            string
	need, readOnly, writeOnly, omit bool
	preset                          json.RawMessage
	low, high                       int
	values                          []string
}

type layoutKey struct {
	dialect dialect
	of      reflect.Type
}

var layouts sync.Map

func (d dialect) fields(t reflect.Type) []field {
	if known, ok := layouts.Load(layoutKey{d, t}); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		tag, ok := f.Tag.Lookup(string(d))
		if !ok {
			tag, ok = f.Tag.Lookup(string(plainDialect))
		}
		if ok {
			fields = append(fields, parseField(f, tag))
		}
	}
	layouts.Store(layoutKey{d, t}, fields)
	return fields
}

func parseField(of reflect.StructField, tag string) field {
	name, rest, _ := strings.Cut(tag, ",")
	options := strings.Split(rest, ",")
	has := func(option string) bool { return slices.Contains(options, option) }
	f := field{index: of.Index, name: name, need: has("need"), readOnly: has("ro"), writeOnly: has("wo"), omit: has("omit")}
	for _, option := range options {
		preset, isPreset := strings.CutPrefix(option, "=")
		switch {
		case isPreset && of.Type.Kind() == reflect.String:
			f.preset = fmt.Appendf(nil, "%q", preset)
		case isPreset:
			f.preset = []byte(preset)
		case strings.Contains(option, ".."):
			if _, err := fmt.Sscanf(option, "%d..%d", &f.low, &f.high); err != nil {
				panic(fmt.Sprintf("the range of %s: %v", of.Name, err))
			}
		case strings.Contains(option, "|"):
			f.values = strings.Split(option, "|")
		}
	}
	return f
}

// isObject tells a type of this package from a time or an address, which are texts on the wire.
func isObject(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() && t.PkgPath() != "net/netip"
}

func isList(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8
}

// encode returns a value as the API's JSON. Empty lists and maps are never null.
func (d dialect) encode(value any) ([]byte, error) {
	return json.Marshal(d.plain(reflect.ValueOf(value)))
}

func (d dialect) plain(v reflect.Value) any {
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return d.plain(v.Elem())
	case isList(v.Type()):
		items := make([]any, v.Len())
		for i := range items {
			items[i] = d.plain(v.Index(i))
		}
		return items
	case v.Kind() == reflect.Map:
		entries := map[string]any{}
		for key, entry := range v.Seq2() {
			entries[key.String()] = d.plain(entry)
		}
		return entries
	case isObject(v.Type()):
		object := map[string]any{}
		for _, f := range d.fields(v.Type()) {
			if value := v.FieldByIndex(f.index); !f.writeOnly && (!f.omit || !value.IsZero()) {
				object[f.name] = d.plain(value)
			}
		}
		return object
	}
	return v.Interface()
}
