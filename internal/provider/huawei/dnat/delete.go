package dnat

import (
	"context"
	"fmt"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/api"
)

// deleteOwned is the only way to delete a rule. It reads the rule first, because its mark may have changed since the plan was made.
func (p *project) deleteOwned(ctx context.Context, owner cloud.Owner, planned api.DNATRule) error {
	latest, exists, err := p.rules.Reread(ctx, planned.ID)
	if err != nil || !exists {
		return err
	}
	holder, marked := ownerOf(latest.Description)
	// A rule of cloud-provider-huaweicloud is claimed by its description, among other things.
	stillClaimed := latest.Description == planned.Description && slices.ContainsFunc(p.claimed(owner.UID), func(r api.DNATRule) bool { return r.ID == latest.ID })
	if marked && holder.UID == owner.UID || stillClaimed {
		return p.delete(ctx, latest)
	}
	return fmt.Errorf("DNAT rule %s no longer has the mark of the Service %s, and is left alone", latest.ID, owner)
}
