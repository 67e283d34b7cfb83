package oci

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// decode reads a request body. Null counts as absent, and an absent list or map stays nil.
func decode[T any](r *request) (T, error) {
	var value T
	err := r.route.dialect.decode(r.body, reflect.ValueOf(&value).Elem(), "body")
	return value, err
}

func (d dialect) decode(raw json.RawMessage, v reflect.Value, path string) error {
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(raw, v.Elem(), path)
	case isList(v.Type()):
		return d.decodeList(raw, v, path)
	case v.Kind() == reflect.Map:
		return d.decodeMap(raw, v, path)
	case isObject(v.Type()):
		return d.decodeObject(raw, v, path)
	}
	return parse(raw, v.Addr().Interface(), path)
}

// parse keeps the value out of its message, since that may be a private key.
func parse(raw json.RawMessage, into any, path string) error {
	return check(json.Unmarshal(raw, into) == nil, "%s has the wrong type or form.", path)
}

func (d dialect) decodeList(raw json.RawMessage, v reflect.Value, path string) error {
	var items []json.RawMessage
	err := parse(raw, &items, path)
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		err = cmp.Or(err, d.decode(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i)))
	}
	return err
}

func (d dialect) decodeMap(raw json.RawMessage, v reflect.Value, path string) error {
	var entries map[string]json.RawMessage
	err := parse(raw, &entries, path)
	v.Set(reflect.MakeMap(v.Type()))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry := reflect.New(v.Type().Elem()).Elem()
		err = cmp.Or(err, d.decode(entries[key], entry, path+"."+key))
		v.SetMapIndex(reflect.ValueOf(key), entry)
	}
	return err
}

func (d dialect) decodeObject(raw json.RawMessage, v reflect.Value, path string) error {
	var entries map[string]json.RawMessage
	if err := parse(raw, &entries, path); err != nil {
		return err
	}
	for _, f := range d.fields(v.Type()) {
		if f.readOnly {
			continue
		}
		entry, at, value := entries[f.name], path+"."+f.name, v.FieldByIndex(f.index)
		delete(entries, f.name)
		if entry == nil || string(entry) == "null" {
			if f.need {
				return missing(at)
			}
			if entry = f.preset; entry == nil {
				continue
			}
		}
		if err := d.decode(entry, value, at); err != nil {
			return err
		}
		if err := f.check(reflect.Indirect(value), at); err != nil {
			return err
		}
	}
	return check(len(entries) == 0, "%s has unknown fields: %v.", path, slices.Sorted(maps.Keys(entries)))
}

func (f field) check(v reflect.Value, path string) (err error) {
	switch {
	case f.high != 0 && v.CanInt():
		return check(f.low <= int(v.Int()) && int(v.Int()) <= f.high, "%s must be between %d and %d.", path, f.low, f.high)
	case f.high != 0:
		return check(f.low <= v.Len() && v.Len() <= f.high, "The size of %s must be between %d and %d.", path, f.low, f.high)
	case f.values != nil && v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			err = cmp.Or(err, f.check(item, path))
		}
	case f.values != nil:
		return oneOf(path, v.String(), f.values...)
	}
	return err
}

func oneOf(name, value string, values ...string) error {
	return check(slices.Contains(values, value), "%s is %q and must be one of %v.", name, value, values)
}
