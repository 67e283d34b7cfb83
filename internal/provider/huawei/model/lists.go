package model

import (
	"net/netip"
	"slices"
)

// Addr parses an address, or returns the zero Addr.
func Addr(text string) netip.Addr {
	a, _ := netip.ParseAddr(text)
	return a
}

// Find returns the first item that matches, or nil.
func Find[T any](items []T, match func(T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return &items[i]
	}
	return nil
}

// ByID returns the object with that id, or nil.
func ByID[T Object](objects []T, id string) *T {
	return Find(objects, func(o T) bool { return o.Key() == id })
}

// IDs returns the id of each object.
func IDs[T Object](objects []T) []string { return Texts(objects, T.Key) }

// Texts returns a text for each item.
func Texts[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// Distinct returns the texts sorted, and each only once.
func Distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// Without returns the items of all that are not in some, each once.
func Without[T comparable](all, some []T) (rest []T) {
	for _, item := range all {
		if !slices.Contains(some, item) && !slices.Contains(rest, item) {
			rest = append(rest, item)
		}
	}
	return rest
}

// WithoutTags returns all, without the tags whose key is in some.
func WithoutTags(all, some []Tag) []Tag {
	return slices.DeleteFunc(slices.Clone(all), func(t Tag) bool {
		return slices.ContainsFunc(some, func(other Tag) bool { return other.Key == t.Key })
	})
}
