package diff

import (
	"fmt"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Rename is the change that replaces the mark of that owner on an EIP.
func Rename(owner cloud.Owner, e model.EIP, name, reason string) Change {
	step := cloud.Step{Verb: cloud.Update, Resource: "EIP " + e.Address, Changes: cloud.Changes{{Field: "name", To: name}}, Reason: reason}
	return Change{step, RenameEIP{Owner: owner, EIP: e, Name: name}}
}

// AdoptEIP marks an EIP that the previous controller allocated. Other marks must wait for it, since only an unmarked
// load balancer or listener proves whose the EIP is.
func AdoptEIP(owner cloud.Owner, e model.EIP) Change {
	change := Rename(owner, e, owner.ShortMark(), mark.Adopted)
	change.ID = adoptEIPStep
	return change
}

func (d *differ) createEIP() {
	want := d.want.EIP
	if want == nil || want.Existing != nil || d.have.BoundEIP() != nil {
		return
	}
	bandwidth := fmt.Sprintf("%d Mbit/s", want.Request.Bandwidth.Size)
	if want.Request.Bandwidth.ShareType == model.SharedBandwidth {
		bandwidth = want.Request.Bandwidth.ID
	}
	d.add(cloud.Step{
		Verb: cloud.Create, Resource: "EIP", Billed: true,
		Changes: cloud.Changes{{Field: "type", To: want.Request.EIP.Type}, {Field: "bandwidth", To: bandwidth}},
		// No load balancer is created without its address.
		ID: createEIPStep, Barrier: d.have.Balancer() == nil,
	}, CreateEIP{EIPRequest: want.Request})
}

func (d *differ) bindEIP() {
	has, want := d.have.BoundEIP(), d.want.EIP
	if want == nil || want.Unbound || has != nil && (want.Existing == nil || want.Existing.ID == has.ID) {
		return
	}
	change := cloud.Change{Field: "EIP", To: newID}
	if want.Existing != nil {
		change.To = want.Existing.Address
	}
	if has != nil {
		change.From = has.Address
	}
	d.add(cloud.Step{
		Verb: cloud.Update, Resource: "public address", Changes: cloud.Changes{change}, Disruptive: has != nil,
		// An EIP has a fee of its own while it is unbound.
		Billed: want.Existing != nil,
		ID:     "bind EIP", Needs: []cloud.StepID{createEIPStep},
	}, BindEIP{EIP: want.Existing})
}
