package mark

import (
	"strings"

	"hawser.io/hawser/internal/cloud"
)

// Keep says what outlives a Service. It follows the mark of the load balancer, or on an existing one that of the
// listeners. The orphan sweep needs it, since the annotations are gone by then.
type Keep string

// What can be kept. The zero value keeps nothing.
const (
	KeepEIP Keep = "keep=eip"
	KeepAll Keep = "keep=all"
)

// KeepIn reads what a description asks to keep.
func KeepIn(description string) Keep {
	for word := range strings.FieldsSeq(description) {
		if keep := Keep(word); keep == KeepEIP || keep == KeepAll {
			return keep
		}
	}
	return ""
}

// Description is the description of a new object.
func Description(owner cloud.Owner, keep Keep) string {
	return strings.TrimSpace(owner.Mark() + " " + string(keep))
}

// Note is the key of a word after the mark of a load balancer or pool. Notes record what the cloud does not show, to detect edited
// settings.
type Note string

const (
	// EIP has the value [ByDefault] if the ConfigMap asked for the EIP, and not the Service.
	EIP Note = "eip="
	// TagKeys has a [TagDigest] for each key of elb.tags, to tell a removed tag from one that a person added.
	TagKeys Note = "tags="
	// BandwidthV6 has the [BandwidthDigest] of the IPv6 address.
	BandwidthV6 Note = "v6="
	// Owner has the value [Gone] once the owner has been deleted while other Services use the load balancer.
	Owner Note = "owner="
	// BackendTLS has the value [Asked] on a pool that speaks TLS because of a setting, and so stops when that is removed.
	BackendTLS Note = "tls="
)

// The fixed values of notes.
const (
	Asked     = "asked"
	ByDefault = "default"
	Gone      = "gone"
)

// In returns the note's value in a description, or nothing.
func (n Note) In(description string) string {
	for word := range strings.FieldsSeq(description) {
		if value, ok := strings.CutPrefix(word, string(n)); ok {
			return value
		}
	}
	return ""
}

// AddTo appends the note, unless it is there already or very long names leave it no room.
func (n Note) AddTo(description, value string) string {
	const maxDescription = 255
	longer := description + " " + string(n) + value
	if value == "" || n.In(description) != "" || len(longer) > maxDescription {
		return description
	}
	return longer
}

// Set replaces the note, or with an empty value removes it. It changes nothing if the new value has no room.
func (n Note) Set(description, value string) (changed string, fits bool) {
	changed = n.AddTo(strings.Replace(description, " "+string(n)+n.In(description), "", 1), value)
	if n.In(changed) != value {
		return description, false
	}
	return changed, true
}

// OwnerGone reports whether a load balancer's owner has left it to the Services that still use it.
func OwnerGone(description string) bool { return Owner.In(description) == Gone }

// BandwidthDigest stands for the id of a shared bandwidth, or for none.
func BandwidthDigest(id string) string {
	if id == "" {
		return "private"
	}
	return cloud.DigestOf(id)
}

// TagDigest stands for the key of a tag.
func TagDigest(key string) string { return cloud.DigestOf(key)[:4] }
