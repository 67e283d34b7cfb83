package elb

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
	"hawser.io/hawser/internal/provider/huawei/mirror"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// ownerOf reads the mark in a description, or else the one in tags, which survives an edited description.
func ownerOf(description string, tags []api.Tag) (cloud.Owner, bool) {
	if owner, ok := cloud.ParseMark(description); ok {
		return owner, true
	}
	var owner cloud.Owner
	for _, tag := range tags {
		switch tag.Key {
		case cloud.TagService:
			owner.UID = tag.Value
		case cloud.TagCluster:
			owner.Cluster = tag.Value
		}
	}
	return owner, owner.UID != ""
}

// ownerOfEIP reads the alias, or on a cloud without aliases the name of the EIP's own bandwidth.
func ownerOfEIP(e api.EIP) (cloud.Owner, bool) {
	if owner, ok := cloud.ParseMark(e.Alias); ok || e.ShareType != spec.OwnBandwidth {
		return owner, ok
	}
	return cloud.ParseMark(e.BandwidthName)
}

func marked(owner cloud.Owner, description string, tags []api.Tag) bool {
	o, ok := ownerOf(description, tags)
	return ok && o.UID == owner.UID
}

func tagsOf(owner cloud.Owner) []api.Tag {
	return []api.Tag{{Key: cloud.TagService, Value: owner.UID}, {Key: cloud.TagCluster, Value: owner.Cluster}}
}

// keysOf indexes an object by its owner and its parents.
func keysOf(description string, tags []api.Tag, parents ...api.Ref) []mirror.Key {
	var keys []mirror.Key
	if owner, ok := ownerOf(description, tags); ok {
		keys = append(keys, mirror.Owned(owner.UID))
	}
	for _, parent := range parents {
		if parent.ID != "" {
			keys = append(keys, mirror.Under(parent.ID))
		}
	}
	return keys
}
