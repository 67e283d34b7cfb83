// Package mark reads and writes the marks that name the owner of an ELB object or EIP, and the notes that follow them.
// Every later release must be able to read these formats.
package mark

import (
	"regexp"
	"strings"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Adopted is the reason of a step that gives an object its first mark.
const Adopted = "adopted from the previous controller"

// KeptNotice replaces the mark of a load balancer that the user asked to keep, so that it is not adopted again.
const KeptNotice = "Kept when the Service "

// Mark is what an object says about its owner.
type Mark struct {
	cloud.Owner
	Present bool
}

// Of reports whether the object is marked as that owner's.
func (m Mark) Of(owner cloud.Owner) bool { return m.Present && m.UID == owner.UID }

// read prefers a later release's mark, then the description, then the tags, which survive an edit of the description.
func read(description string, tags []model.Tag) Mark {
	var tagged cloud.Owner
	for _, tag := range tags {
		if later, ok := cloud.OwnerOfTagKey(tag.Key); ok {
			return Mark{later, true}
		}
		switch tag.Key {
		case cloud.TagService:
			tagged.UID = tag.Value
		case cloud.TagCluster:
			tagged.Cluster = tag.Value
		}
	}
	if m := parse(description); m.Present {
		return m
	}
	return Mark{tagged, tagged.UID != ""}
}

func parse(text string) Mark {
	owner, ok := cloud.OwnerOf(text)
	return Mark{owner, ok}
}

// readNamed is for objects without tags, whose name begins with the short mark instead.
func readNamed(description, name string) Mark {
	byName := parse(name)
	if m := parse(description); m.Present && !byName.Unknown() {
		return m
	}
	return byName
}

// OnBalancer reads the mark of a load balancer.
func OnBalancer(lb model.Balancer) Mark { return read(lb.Description, lb.Tags) }

// OnListener reads the mark of a listener.
func OnListener(l model.Listener) Mark { return read(l.Description, l.Tags) }

// OnPool reads the mark of a pool, which also covers its members and health check.
func OnPool(pool model.Pool) Mark { return read(pool.Description, nil) }

// OnIPGroup reads the mark of an IP group.
func OnIPGroup(g model.IPGroup) Mark { return readNamed(g.Description, g.Name) }

// OnCertificate reads the mark of a certificate.
func OnCertificate(c model.Certificate) Mark { return readNamed(c.Description, c.Name) }

// OnEIP reads the alias, or on a cloud without aliases the name of the EIP's own bandwidth.
func OnEIP(e model.EIP) Mark {
	inAlias := parseEIPName(e.Alias)
	if e.ShareType != model.OwnBandwidth {
		return inAlias
	}
	// A Service may give its bandwidth any name. So it overrides a mark in the alias only with a later release's mark
	// for the same Service.
	inBandwidth := parseEIPName(e.BandwidthName)
	if !inAlias.Present || inBandwidth.Unknown() && strings.Contains(e.BandwidthName, inAlias.UID) {
		return inBandwidth
	}
	return inAlias
}

// namespaceAndName is the name of a Service's bandwidth, and of an EIP that the Service has kept.
var namespaceAndName = regexp.MustCompile(`^[a-z0-9-]+_[a-z0-9-]*$`)

// parseEIPName does not mistake a namespace such as "hawser-v2" for a mark.
func parseEIPName(name string) Mark {
	m := parse(name)
	if m.Unknown() && namespaceAndName.MatchString(name) {
		return Mark{}
	}
	return m
}

// Tags returns the owner's mark as tags.
func Tags(owner cloud.Owner) []model.Tag {
	return []model.Tag{{Key: cloud.TagService, Value: owner.UID}, {Key: cloud.TagCluster, Value: owner.Cluster}}
}

// MemberName records a member's node or pod, as cloud-provider-huaweicloud does.
func MemberName(pool, backend string) string {
	return model.Truncate("member_"+pool+"_"+backend, model.MaxName)
}

// BackendOf returns the node or pod in a member's name, or else its address.
func BackendOf(pool model.Pool, m model.Member) string {
	if backend, ok := strings.CutPrefix(m.Name, "member_"+pool.Name+"_"); ok && backend != "" {
		return backend
	}
	return m.Address
}
