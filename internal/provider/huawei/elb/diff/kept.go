package diff

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// The writes to what a deleted Service has kept. Each is made only if the resource still has the name or description
// that was planned with.
type (
	// RenameKeptEIP gives a kept EIP a mark, or another reservation.
	RenameKeptEIP struct {
		write
		EIP  model.EIP
		Name string
	}
	// DescribeKeptBalancer does the same for a kept load balancer.
	DescribeKeptBalancer struct {
		write
		Balancer    model.Balancer
		Description string
	}
)

// TakenBack is the reason of a step that marks a kept resource.
const TakenBack = "it was kept for this Service"

// RenameKept is the change that renames a kept EIP.
func RenameKept(e model.EIP, name, reason string) Change {
	step := cloud.Step{Verb: cloud.Update, Resource: "EIP " + e.Address, Changes: cloud.Changes{{Field: "name", To: name}}, Reason: reason}
	return Change{step, RenameKeptEIP{EIP: e, Name: name}}
}

// DescribeKept is the change that replaces the description of a kept load balancer.
func DescribeKept(lb model.Balancer, description, reason string) Change {
	changes := cloud.Changes{{Field: "description", To: description}}
	step := cloud.Step{Verb: cloud.Update, Resource: "load balancer " + lb.ID, Changes: changes, Reason: reason, Barrier: true}
	return Change{step, DescribeKeptBalancer{Balancer: lb, Description: description}}
}

func (d *differ) markKeptEIP() {
	if e := d.want.MarkEIP; e != nil {
		change := RenameKept(*e, d.want.Owner.ShortMark(), TakenBack)
		change.ID = "mark kept EIP"
		d.changes = append(d.changes, change)
	}
}
