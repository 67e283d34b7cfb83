package lb

import (
	"maps"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloudapi/mirror"
)

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func containsID[T mirror.Object](objects []T, id string) bool {
	return slices.ContainsFunc(objects, func(object T) bool { return object.Key() == id })
}

func anyValue[T any](m map[string]T, test func(T) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m)), test)
}

func joined(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ", ") }

// without copies items, which may belong to a cached object.
func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

func except[T comparable](items, others []T) []T {
	return without(items, func(item T) bool { return slices.Contains(others, item) })
}
