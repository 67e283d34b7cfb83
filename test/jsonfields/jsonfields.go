// Package jsonfields compares the JSON that Go types stand for, to check wire structs against the models of a cloud's SDK.
package jsonfields

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// AssertSubset checks that each field of a value is in one of the others, under the same name and with the same JSON type.
func AssertSubset(t *testing.T, value any, others ...any) {
	t.Helper()
	own, theirs := fields{}, fields{}
	own.add("", reflect.TypeOf(value))
	for _, other := range others {
		theirs.add("", reflect.TypeOf(other))
	}
	assert.Greater(t, len(own), 1, "%T has no fields", value)
	for _, path := range slices.Sorted(maps.Keys(own)) {
		if want := theirs.at(path); want != anything && (own[path] != anything || want == absent) {
			assert.Equal(t, want, own[path], "%T: %s", value, path)
		}
	}
}

// jsonType tells whole numbers from others, since Go's decoder does.
type jsonType string

const (
	absent   jsonType = "absent"
	anything jsonType = "anything"
)

// fields holds types by their paths, such as ".listeners{}.ports[]".
type fields map[string]jsonType

func (f fields) at(path string) jsonType {
	if found, ok := f[path]; ok {
		return found
	}
	if i := strings.LastIndexAny(path, ".[{"); i >= 0 && f.at(path[:i]) == anything {
		return anything
	}
	return absent
}

func (f fields) add(path string, t reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		f.add(path, t.Elem())
	case kind == reflect.Interface, t == reflect.TypeFor[json.RawMessage]():
		f[path] = anything
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		f[path] = "string"
	case kind == reflect.Slice, kind == reflect.Array:
		f[path] = "array"
		f.add(path+"[]", t.Elem())
	case kind == reflect.Map:
		f[path] = "object"
		f.add(path+"{}", t.Elem())
	case kind == reflect.Struct:
		f[path] = "object"
		f.addMembers(path, t)
	case kind == reflect.Int32, kind == reflect.Int64:
		f[path] = "int"
	default:
		f[path] = jsonType(kind.String())
	}
}

func (f fields) addMembers(path string, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous, field.Name == "value":
			// The enumerations of Huawei's SDK, and the optional fields of that provider, wrap a bare value.
			f.add(path, field.Type)
		case name != "" && name != "-":
			f.add(path+"."+name, field.Type)
		}
	}
}
