package state

import "hawser.io/hawser/internal/provider/huawei/model"

// Edits holds the changes to a load balancer and an EIP that exist already. Build works them out, since whether a
// difference is to be undone depends on the owner's history.
type Edits struct {
	Flavors []FlavorEdit
	// AddZones and AddBackendSubnets leave the present ones.
	AddZones          []string
	AddBackendSubnets []string
	Tags              TagEdit

	// EIP is the owner's EIP, or nil for the one that the plan allocates.
	EIP       *model.EIP
	Bandwidth BandwidthEdit
	EIPTags   TagEdit
}

// FlavorEdit replaces the flavor of one layer.
type FlavorEdit struct {
	// Layer is L4 or L7. From and To are names, or ids if the flavors cannot be listed.
	Layer, From, To string
	Want            Flavors
	// Larger is set if the new flavor is known to carry more than the old one.
	Larger bool
}

// BandwidthEdit changes an EIP's own bandwidth. A zero field stays as it is.
type BandwidthEdit struct {
	Size                      int
	ChargeMode, OldChargeMode string
}

// TagEdit changes some tags, and leaves all others.
type TagEdit struct{ Set, Remove []model.Tag }

// Empty reports whether no tag changes.
func (e TagEdit) Empty() bool { return len(e.Set)+len(e.Remove) == 0 }
