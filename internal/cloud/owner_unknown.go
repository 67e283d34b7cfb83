package cloud

import (
	"regexp"
	"strings"
)

// A later release may mark resources in another version, or for another kind of owner than a Service.
// After a rollback such a resource is someone else's: it is never adopted, changed or swept.

// unknownUID is no valid UID, so it matches no Service.
const unknownUID = "(unknown)"

var (
	anyMark = regexp.MustCompile(`(?:^|\s)hawser/v\d+\b|^hawser-v\d+-`)
	anyTag  = regexp.MustCompile(`^hawser-v\d+-`)
	// damagedMark is a Service's mark that a person has cut short, or has written on without a space.
	damagedMark = regexp.MustCompile(`(?:^|\s)` + markPrefix + `(?: cluster=\S*(?: uid=\S*)?)?(?: service=|\s*$)` +
		`|^` + shortMarkPrefix + `[0-9a-f]{8}-`)
)

// Unknown reports whether the owner's mark has a version or a kind that this release cannot read.
func (o Owner) Unknown() bool { return o.UID == unknownUID }

// OwnerOf is [ParseMark], and also gives an owner for a mark of an unknown version or kind.
// That owner is in no cluster, and is no Service.
func OwnerOf(text string) (Owner, bool) {
	if owner, ok := ParseMark(text); ok {
		return owner, true
	}
	if strings.Contains(text, "hawser") && anyMark.MatchString(text) && !damagedMark.MatchString(text) {
		return Owner{UID: unknownUID}, true
	}
	return Owner{}, false
}

// OwnerOfTagKey gives the unknown owner for the key of a tag that only a later release writes.
func OwnerOfTagKey(key string) (Owner, bool) {
	if key != TagService && key != TagCluster && anyTag.MatchString(key) {
		return Owner{UID: unknownUID}, true
	}
	return Owner{}, false
}
