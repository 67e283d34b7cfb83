package elb

import (
	"regexp"
	"slices"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// ownerOf reads the mark in a description, or else the one in tags, which survives an edited description.
// The mark of a later release counts before any other.
func ownerOf(description string, tags []model.Tag) (cloud.Owner, bool) {
	var tagged cloud.Owner
	for _, tag := range tags {
		if later, ok := cloud.OwnerOfTagKey(tag.Key); ok {
			return later, true
		}
		switch tag.Key {
		case cloud.TagService:
			tagged.UID = tag.Value
		case cloud.TagCluster:
			tagged.Cluster = tag.Value
		}
	}
	if owner, ok := cloud.OwnerOf(description); ok {
		return owner, true
	}
	return tagged, tagged.UID != ""
}

func ownerOfBalancer(lb model.Balancer) (cloud.Owner, bool) { return ownerOf(lb.Description, lb.Tags) }

func ownerOfListener(l model.Listener) (cloud.Owner, bool) { return ownerOf(l.Description, l.Tags) }

func ownerOfPool(pool model.Pool) (cloud.Owner, bool) { return ownerOf(pool.Description, nil) }

func ownerOfGroup(g model.IPGroup) (cloud.Owner, bool) { return ownerOfNamed(g.Description, g.Name) }

func ownerOfCertificate(c model.Certificate) (cloud.Owner, bool) {
	return ownerOfNamed(c.Description, c.Name)
}

// ownerOfEIP reads the alias, or on a cloud without aliases the name of the EIP's own bandwidth.
func ownerOfEIP(e model.EIP) (cloud.Owner, bool) {
	owner, marked := ownerOfEIPName(e.Alias)
	if e.ShareType != model.OwnBandwidth {
		return owner, marked
	}
	// A Service may give its bandwidth any name, so beside an alias only a later mark for the same Service counts.
	second, ok := ownerOfEIPName(e.BandwidthName)
	if !marked || second.Unknown() && strings.Contains(e.BandwidthName, owner.UID) {
		return second, ok
	}
	return owner, true
}

// namespaceAndName is the name of a Service's bandwidth, and of an EIP that it has kept.
var namespaceAndName = regexp.MustCompile(`^[a-z0-9-]+_[a-z0-9-]*$`)

// ownerOfEIPName does not mistake a namespace that begins like a mark for one.
func ownerOfEIPName(name string) (cloud.Owner, bool) {
	owner, ok := cloud.OwnerOf(name)
	if owner.Unknown() && namespaceAndName.MatchString(name) {
		return cloud.Owner{}, false
	}
	return owner, ok
}

// ownerOfNamed is ownerOf for objects without tags, whose name begins with the short mark instead.
func ownerOfNamed(description, name string) (cloud.Owner, bool) {
	byName, named := cloud.OwnerOf(name)
	if owner, ok := cloud.OwnerOf(description); ok && !byName.Unknown() {
		return owner, true
	}
	return byName, named
}

// ofLaterRelease reports whether an object has a mark that this release cannot read.
func ofLaterRelease[T any](object T, ownerOf func(T) (cloud.Owner, bool)) bool {
	owner, _ := ownerOf(object)
	return owner.Unknown()
}

func keysOfNamed(description, name string) []mirror.Key {
	owner, _ := ownerOfNamed(description, name)
	return ownerKeys(owner)
}

// ownerKeys indexes an object by the UID and the name of its Service, where its mark has them.
func ownerKeys(owner cloud.Owner) (keys []mirror.Key) {
	if owner.UID != "" && !owner.Unknown() {
		keys = append(keys, mirror.Owned(owner.UID))
	}
	if owner.Name != "" {
		keys = append(keys, serviceKey(owner))
	}
	return keys
}

// These notes follow the mark of a load balancer, or on another's that of the listeners. They tell the
// deletion of an orphan what its Service asked to keep, and every later release must read them.
const (
	keepEIPNote = "keep=eip"
	keepAllNote = "keep=all"
)

// These notes follow the mark of a load balancer. They record what the cloud does not show, so that an edit
// of the Service can be told from none.
const (
	// eipNote has the value byDefault if the ConfigMap asked for the EIP, and not the Service.
	eipNote, byDefault = "eip=", "default"
	// tagsNote stands for the keys of elb.tags, which tells a removed tag from one that a person added.
	tagsNote = "tags="
	// bandwidthV6Note stands for the shared bandwidth that the IPv6 address was given, or for none.
	bandwidthV6Note = "v6="
	// ownerNote has the value gone once the owner has been deleted while others use the load balancer.
	ownerNote, gone = "owner=", "gone"

	maxDescription = 255
)

// noted returns the value of a note, or nothing.
func noted(description, key string) string {
	for word := range strings.FieldsSeq(description) {
		if value, ok := strings.CutPrefix(word, key); ok {
			return value
		}
	}
	return ""
}

// withNote adds a note that has a value, unless the longest of names leave it no room.
func withNote(description, key, value string) string {
	if value == "" || noted(description, key) != "" || len(description+" "+key+value) > maxDescription {
		return description
	}
	return description + " " + key + value
}

// bandwidthDigest is the value of bandwidthV6Note.
func bandwidthDigest(id string) string {
	if id == "" {
		return "private"
	}
	return cloud.DigestOf(id)
}

func noteOf(description string) string {
	for word := range strings.FieldsSeq(description) {
		if word == keepEIPNote || word == keepAllNote {
			return word
		}
	}
	return ""
}

// description returns what a description should say, and whether has says it. withWishes adds what is to be kept.
func (p *planner) description(has string, withWishes bool) (want string, fits bool) {
	var note string
	switch {
	case !withWishes:
	case p.spec.Balancer.Retain:
		note = keepAllNote
	case p.spec.Address.KeepEIP || slices.ContainsFunc(p.have.eips, p.pins):
		note = keepEIPNote
	}
	owner, _ := cloud.ParseMark(has)
	want = strings.TrimSpace(p.snapshot.Owner.Mark() + " " + note)
	fits = owner == p.snapshot.Owner && noteOf(has) == note && noted(has, ownerNote) == ""
	want = withNote(want, bandwidthV6Note, noted(has, bandwidthV6Note))
	want = withNote(want, tagsNote, noted(has, tagsNote))
	if a := p.spec.Address; a.Create.Annotated() || a.EIPID.Given {
		return want, fits && noted(has, eipNote) == ""
	}
	return withNote(want, eipNote, noted(has, eipNote)), fits
}

// tagDigest is one item of tagsNote.
func tagDigest(key string) string {
	const length = 4
	return cloud.DigestOf(key)[:length]
}

func marked(owner cloud.Owner, description string, tags []model.Tag) bool {
	o, ok := ownerOf(description, tags)
	return ok && o.UID == owner.UID
}

func tagsOf(owner cloud.Owner) []model.Tag {
	return []model.Tag{{Key: cloud.TagService, Value: owner.UID}, {Key: cloud.TagCluster, Value: owner.Cluster}}
}

// keysOf indexes an object by its owner and its parents.
func keysOf(description string, tags []model.Tag, parents ...model.Ref) []mirror.Key {
	owner, _ := ownerOf(description, tags)
	keys := ownerKeys(owner)
	for _, parent := range parents {
		if parent.ID != "" {
			keys = append(keys, mirror.Under(parent.ID))
		}
	}
	return keys
}
