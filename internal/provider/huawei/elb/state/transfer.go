package state

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Kind is a kind of object that carries a mark.
type Kind string

// The kinds, as steps name them.
const (
	KindBalancer    Kind = "load balancer"
	KindListener    Kind = "listener"
	KindPool        Kind = "pool"
	KindEIP         Kind = "EIP"
	KindIPGroup     Kind = "IP group"
	KindCertificate Kind = "certificate"
)

// Move is an object that still has to get its new owner's mark.
type Move struct {
	Kind Kind
	// Label names the object in the step.
	ID, Label string
	From, To  cloud.Owner
	// Description is the new one. Name is set for the kinds whose name holds a mark.
	Description, Name string
	// Decides is set on the write that transfers the load balancer. Consent is the note to= that it rests on, if any.
	Decides bool
	Consent string
	// First is set if nothing else may be written before it.
	First  bool
	Reason string
}

// Candidate is what a Service could be given by another: a load balancer, listeners on an existing one, or a free EIP.
type Candidate struct {
	// Summary describes the object whose mark decides.
	Summary cloud.OwnedResource
	Kind    Kind
	// Balancer is the zero value for an EIP.
	Balancer model.Balancer
	Pools    []ObservedPool
	Members  []cloud.Link
}

// Grant is a candidate that the Service may have.
type Grant struct {
	Candidate
	Reason string
}

// Transfer returns the notes on the load balancer, or on an existing one those on the owner's listeners.
func (lb *ObservedBalancer) Transfer() (t cloud.Transfer) {
	if lb.Owned {
		return cloud.ParseTransfer(lb.Description)
	}
	return TransferOn(lb.OwnListeners)
}

// TransferOn merges the notes of listeners, which get them one by one.
func TransferOn(listeners []model.Listener) (t cloud.Transfer) {
	for _, l := range slices.Backward(listeners) {
		notes := cloud.ParseTransfer(l.Description)
		if notes.From != "" {
			t.From = notes.From
		}
		if notes.To != "" {
			t.To = notes.To
		}
	}
	return t
}

// Transfer returns the notes of the load balancer in use.
func (o *Observed) Transfer() cloud.Transfer {
	if lb := o.Balancer(); lb != nil {
		return lb.Transfer()
	}
	return cloud.Transfer{}
}

// Replaced returns the load balancers that the owner had before it was given the one in use.
func (o *Observed) Replaced() []ObservedBalancer {
	if o.Transfer().From == "" {
		return nil
	}
	return o.Balancers[1:]
}

// Moving reports whether the pool may still have members of its former owner.
func (p *ObservedPool) Moving() bool { return mark.FormerOwner(p.Description) != "" }

// WithConsent returns the descriptions that carry the notes of a transfer, by id, each with that note to=.
// Consent waits for the marks of an earlier transfer.
func (o *Observed) WithConsent(to string) map[string]string {
	descriptions := map[string]string{}
	if len(o.Moves) > 0 {
		to = ""
	}
	add := func(id, description string) {
		descriptions[id] = mark.WithTransfer(description, cloud.Transfer{To: to, From: mark.FormerOwner(description)})
	}
	if lb := o.Balancer(); lb != nil && lb.Owned {
		add(lb.ID, lb.Description)
		return descriptions
	}
	for _, l := range o.Listeners() {
		add(l.ID, l.Description)
	}
	return descriptions
}
