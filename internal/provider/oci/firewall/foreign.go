package firewall

import (
	"context"
	"strings"
	"time"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/api"
	"hawser.io/hawser/internal/provider/oci/listing"
)

// OtherOwner names the Service, other than that with the UID, whose own NSG this is.
func (f *Firewall) OtherOwner(ctx context.Context, id, uid string) (string, error) {
	g, known := f.groups.One(id)
	if !known && f.refusals.standing(describing(id)) == nil {
		var err error
		g, err = listing.Read(ctx, f.unlisted.Of(id), time.Time{})
		if api.Hidden(err) {
			f.refusals.note(describing(id), err, 0)
		} else if err != nil {
			return "", err
		}
	}
	owner := cloud.Owner{UID: uidOf(g)}
	if owner.UID == "" || owner.UID == uid {
		return "", nil
	}
	if parts := strings.Split(g.Name, "/"); groupName.MatchString(g.Name) {
		owner.Namespace, owner.Name = parts[0], parts[1]
	}
	return owner.String(), nil
}

// describing is the key under which a refusal to show an NSG itself is remembered.
func describing(id string) string { return "describe " + id }

// ForeignGroup explains why a Service must not use another's NSG.
func ForeignGroup(id, owner string) string {
	return id + " is the own group of the Service " + owner + ", and changes and goes with it; name a group that no Service owns"
}
