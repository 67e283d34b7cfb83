package release

import (
	"hawser.io/hawser/internal/provider/huawei/elb/diff"
	"hawser.io/hawser/internal/provider/huawei/elb/observe"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
)

// MakeWay plans the release of all that a Service has, as its deletion would, before it takes a kept load balancer.
func MakeWay(s observe.Service, have *state.Observed, draft *state.Draft) []diff.Change {
	snapshot := *s.Snapshot
	snapshot.Release = true
	s.Snapshot = &snapshot
	return All(s, have, draft)
}

// WhyNotReplaceable says why [MakeWay] could not finish, or is empty.
func WhyNotReplaceable(s observe.Service, have *state.Observed) string {
	p := &planner{Service: s, have: have}
	for i, lb := range have.Balancers {
		present := "the Service's present load balancer " + lb.ID + " cannot be deleted: "
		switch use := p.otherUse(&lb); {
		case !lb.Owned:
			return present + "it is not the Service's own"
		case i == 0 && s.Spec.Balancer.Retain:
		case use != "":
			return present + use
		case lb.DeletionProtection:
			return present + "it has deletion protection"
		}
	}
	if err := p.poolInTheWay(); err != nil {
		return err.Error()
	}
	return ""
}
