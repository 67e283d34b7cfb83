// Package mark reads the owner of an OCI resource from its free-form tags.
package mark

import (
	"regexp"

	"hawser.io/hawser/internal/cloud"
)

// Tag holds the owner's mark. A resource takes only ten tags, so the whole mark is in one.
const Tag = "hawser-v1"

var anyTag = regexp.MustCompile(`^hawser-v\d+(-|$)`)

// IsLaterTag reports whether only a later release of Hawser writes a tag with that key.
func IsLaterTag(key string) bool {
	return key != Tag && key != cloud.TagService && key != cloud.TagCluster && anyTag.MatchString(key)
}

// OwnerOf reports whether the tags name an owner. A later release's tag wins over a mark that this one can read.
func OwnerOf(tags map[string]string) (cloud.Owner, bool) {
	for key := range tags {
		if IsLaterTag(key) {
			return cloud.UnknownOwner(), true
		}
	}
	return cloud.OwnerOf(tags[Tag])
}
