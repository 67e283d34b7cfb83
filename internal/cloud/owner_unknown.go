package cloud

import (
	"regexp"
	"strings"

	"k8s.io/utils/lru"
)

// A later release may mark resources in another version, or for another kind of owner than a Service.
// After a rollback such a resource is someone else's: it is never adopted, changed or swept.

// unknownUID matches no Service.
const unknownUID = "(unknown)"

var (
	anyMark = regexp.MustCompile(`(?:^|\s)hawser/v\d+\b|^hawser-v\d+-`)
	anyTag  = regexp.MustCompile(`^hawser-v\d+-`)
	// serviceMark matches the start of a Service's mark, even if a person has truncated it or appended text without a space.
	serviceMark = regexp.MustCompile(`(?:^|\s)` + markPrefix + `(?: cluster=\S*(?: uid=\S*)?)?(?: service=|\s*$)` +
		`|^` + shortMarkPrefix + `[0-9a-f]{8}-`)
)

// Unknown reports whether o is [UnknownOwner].
func (o Owner) Unknown() bool { return o.UID == unknownUID }

// UnknownOwner is the owner of a resource whose mark this release cannot read.
func UnknownOwner() Owner { return Owner{UID: unknownUID} }

// recentMarks holds a readMark by its text. One plan reads the same few marks dozens of times, and the patterns are slow.
var recentMarks = lru.New(256)

type readMark struct {
	owner   Owner
	present bool
}

// OwnerOf is like [ParseMark], but returns [UnknownOwner] if the text has any mark that this release cannot read.
func OwnerOf(text string) (Owner, bool) {
	if !strings.Contains(text, "hawser") {
		return Owner{}, false
	}
	if cached, ok := recentMarks.Get(text); ok {
		mark := cached.(readMark)
		return mark.owner, mark.present
	}
	owner, present := readOwner(text)
	recentMarks.Add(text, readMark{owner, present})
	return owner, present
}

func readOwner(text string) (Owner, bool) {
	owner, ok := ParseMark(text)
	marks := len(anyMark.FindAllStringIndex(text, -1))
	if ok && marks == 1 || marks <= len(serviceMark.FindAllStringIndex(text, -1)) {
		return owner, ok
	}
	return UnknownOwner(), true
}

// OwnerOfTagKey returns [UnknownOwner] for a tag key that only a later release writes.
func OwnerOfTagKey(key string) (Owner, bool) {
	if key != TagService && key != TagCluster && anyTag.MatchString(key) {
		return UnknownOwner(), true
	}
	return Owner{}, false
}
