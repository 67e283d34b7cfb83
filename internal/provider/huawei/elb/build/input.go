package build

import (
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloud/backends"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
	"hawser.io/hawser/internal/provider/huawei/spec"
)

// input is the read-only input of a build.
type input struct {
	snapshot *cloud.Snapshot
	spec     *spec.Spec
	have     *state.Observed
	can      model.Capabilities
	machines backends.Machines
	// lb is the load balancer in use, or the zero value.
	lb state.ObservedBalancer
	// kind is that of the load balancer in use, or else the one that the Service asks for.
	kind spec.Class
}

func newInput(s observe.Service, have *state.Observed, can model.Capabilities) input {
	in := input{snapshot: s.Snapshot, spec: s.Spec, have: have, can: can, machines: backends.MachinesOf(s.Snapshot), kind: s.Spec.Class.V}
	if lb := have.Balancer(); lb != nil {
		in.lb, in.kind = *lb, spec.Shared
		if lb.Dedicated {
			in.kind = spec.Dedicated
		}
	}
	return in
}

func (in *input) isNew() bool { return in.lb.ID == "" }

func (in *input) dedicated() bool { return in.kind == spec.Dedicated }

func (in *input) published(address string) bool {
	return slices.Contains(in.snapshot.Published(), model.Addr(address))
}
