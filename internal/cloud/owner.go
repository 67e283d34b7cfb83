package cloud

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

// Owner identifies the Service that a cloud resource belongs to. The UID alone decides ownership; the rest is for
// people and the orphan listing.
//
// An Owner is stored on the resource as a mark: a description or tag. Every later release must read these marks.
type Owner struct {
	Cluster   string
	UID       string
	Namespace string
	Name      string
	// Digest replaces Cluster in an owner read from a short mark.
	Digest string
}

const (
	markPrefix      = "hawser/v1"
	shortMarkPrefix = "hawser-v1-"

	// TagService is the tag key for the Service's UID.
	TagService = "hawser-v1-service"
	// TagCluster is the tag key for the cluster id.
	TagCluster = "hawser-v1-cluster"
)

// idPattern is a valid tag value on every supported cloud.
const idPattern = `[A-Za-z0-9_-]{1,43}`

var (
	validID          = regexp.MustCompile(`^` + idPattern + `$`)
	shortMarkPattern = regexp.MustCompile(`^` + shortMarkPrefix + `(` + idPattern + `)\.([0-9a-f]{12})(?:\s|$)`)
	// A user's note may come before or after the mark.
	markPattern = regexp.MustCompile(
		`(?:^|\s)` + markPrefix + ` cluster=(` + idPattern + `) uid=(` + idPattern + `) service=([a-z0-9-]+)/([a-z0-9-]+)(?:\s|$)`)
)

// CheckClusterID reports whether id fits in every mark.
func CheckClusterID(id string) error {
	if !validID.MatchString(id) {
		return fmt.Errorf("cluster id %q: use 1 to 43 letters, digits, '-' or '_'", id)
	}
	return nil
}

// Mark is the text for a description field, at most 255 characters.
func (o Owner) Mark() string {
	return fmt.Sprintf("%s cluster=%s uid=%s service=%s/%s", markPrefix, o.Cluster, o.UID, o.Namespace, o.Name)
}

// ShortMark is the text for a field of 64 characters that takes no spaces.
func (o Owner) ShortMark() string { return shortMarkPrefix + o.UID + "." + DigestOf(o.Cluster) }

// DigestOf hashes a cluster id to fit in a short mark.
func DigestOf(cluster string) string {
	sum := sha256.Sum256([]byte(cluster))
	return hex.EncodeToString(sum[:6])
}

// String completes "the Service ...".
func (o Owner) String() string {
	if o.Unknown() {
		return "or other owner that a later release of Hawser has marked it for"
	}
	if o.Name == "" {
		return "with UID " + o.UID
	}
	return o.Namespace + "/" + o.Name
}

// ParseMark reads either form of mark. The short one yields only a UID and a digest.
func ParseMark(text string) (Owner, bool) {
	if strings.HasPrefix(text, shortMarkPrefix) {
		if m := shortMarkPattern.FindStringSubmatch(text); m != nil {
			return Owner{UID: m[1], Digest: m[2]}, true
		}
	}
	if !strings.Contains(text, markPrefix) {
		return Owner{}, false
	}
	m := markPattern.FindStringSubmatch(text)
	if m == nil {
		return Owner{}, false
	}
	return Owner{Cluster: m[1], UID: m[2], Namespace: m[3], Name: m[4]}, true
}
