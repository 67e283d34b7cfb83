package view

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"hawser.io/hawser/internal/cloud"
)

// NoteNodes remembers the Nodes in the store. anyLeft reports whether one of them has since been deleted,
// taken over by another machine, or labelled as outside the cloud.
// A plan that has waited for the cloud must not write to a server on behalf of such a Node.
func NoteNodes(store cache.Store) (anyLeft func() bool) {
	noted := store.List()
	hasLeft := func(obj any) bool {
		// The store of an informer returns no error.
		current, exists, _ := store.Get(obj)
		if !exists {
			return true
		}
		before, now := cloud.NodeOf(obj.(*corev1.Node)), cloud.NodeOf(current.(*corev1.Node))
		return before.SystemUUID != now.SystemUUID || before.Unmanaged() != now.Unmanaged()
	}
	return func() bool { return slices.ContainsFunc(noted, hasLeft) }
}
