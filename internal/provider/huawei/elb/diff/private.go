package diff

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// DetachIPv6Bandwidth makes the IPv6 address of the load balancer in use private, and records that in its description.
type DetachIPv6Bandwidth struct {
	write
	Description string
}

// Unbind is the change that takes an EIP off a load balancer.
func Unbind(e model.EIP, from *state.ObservedBalancer) Change {
	step := cloud.Step{Verb: cloud.Update, Resource: "public address", Changes: cloud.Changes{{Field: "EIP", From: e.Address}}, Disruptive: true, Billed: true}
	return Change{step, UnbindEIP{EIP: e, From: from}}
}

// unpublish puts its changes first, so that nothing holds them up.
func (d *differ) unpublish() {
	const reason = "the Service asks to be private"
	want, lb := d.want.Unpublish, d.have.Balancer()
	if want.IPv6 {
		step := cloud.Step{
			Verb: cloud.Update, Resource: "public address", Changes: cloud.Changes{{Field: "IPv6 bandwidth", From: lb.AddressV6}},
			Reason: reason, Disruptive: true, Billed: true, ID: "detach IPv6 bandwidth",
		}
		var detach DetachIPv6Bandwidth
		// The new note is shorter than the one that it replaces.
		detach.Description, _ = mark.BandwidthV6.Set(lb.Description, mark.BandwidthDigest(""))
		d.changes = slices.Insert(d.changes, 0, Change{step, detach})
	}
	if want.EIP != nil {
		change := Unbind(*want.EIP, lb)
		change.ID, change.Reason = "unbind EIP", reason
		d.changes = slices.Insert(d.changes, 0, change)
	}
}
