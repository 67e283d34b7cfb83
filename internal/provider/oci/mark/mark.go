// Package mark reads the owner of an OCI resource from its free-form tags, or from its description.
package mark

import (
	"regexp"

	"k8s.io/utils/lru"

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
	return Parse(tags[Tag])
}

// parsed holds an owner by the text of its mark. Plans meet the marks of all Services that share a list or a port, again and again.
var parsed = lru.New(10_000)

// Parse is [cloud.OwnerOf] with a cache.
func Parse(text string) (cloud.Owner, bool) {
	cached, _ := parsed.Get(text)
	if owner, known := cached.(cloud.Owner); known {
		return owner, true
	}
	owner, marked := cloud.OwnerOf(text)
	if marked {
		parsed.Add(text, owner)
	}
	return owner, marked
}
