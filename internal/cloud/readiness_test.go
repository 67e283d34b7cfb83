package cloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJudge(t *testing.T) {
	members := &Plan{Steps: []Step{{Verb: Add, Resource: "members", Backends: true}}}
	firstMember := &Plan{Steps: []Step{{Verb: Add, Resource: "members", Backends: true, PortDown: true}}}
	listener := &Plan{Steps: []Step{{Verb: Update, Resource: "listener"}}}
	waiting := &Plan{Waiting: &Pending{What: "a work request"}}
	outage, forbidden := &Error{Kind: OutcomeUnknown, Op: "elb"}, &Error{Kind: Forbidden, Op: "elb"}
	for name, c := range map[string]struct {
		plan *Plan
		err  error
		// edited and unedited are the reasons for a Service that was and was not edited since it was last ready.
		edited, unedited Reason
	}{
		"nothing to do":                  {&Plan{}, nil, ReasonEnsured, ReasonEnsured},
		"a warning":                      {&Plan{Problems: []Problem{Warning(ReasonIgnoredSetting, "x")}}, nil, ReasonEnsured, ReasonEnsured},
		"a blocker":                      {&Plan{Problems: []Problem{Blocker(ReasonImmutableSetting, "x")}}, nil, ReasonImmutableSetting, ReasonImmutableSetting},
		"no plan":                        {nil, outage, ReasonSyncFailed, ReasonEnsured},
		"a setting differs":              {listener, nil, ReasonEnsuring, ReasonEnsuring},
		"a setting differs in an outage": {listener, outage, ReasonSyncFailed, ReasonSyncFailed},
		"members differ":                 {members, nil, ReasonEnsuring, ReasonEnsured},
		"members differ in an outage":    {members, outage, ReasonUpdateFailed, ReasonEnsured},
		"members are refused":            {members, forbidden, ReasonPermission, ReasonPermission},
		"a port has no member":           {firstMember, outage, ReasonUpdateFailed, ReasonUpdateFailed},
		"the cloud is at work":           {waiting, waiting.Waiting, ReasonEnsuring, ReasonEnsured},
		"paused":                         {PausedPlan(), nil, ReasonPaused, ReasonEnsured},
	} {
		for applied, want := range map[bool]Reason{false: c.edited, true: c.unedited} {
			got := Judge(c.plan, c.err, applied)
			assert.Equal(t, want, got.Reason, "%s, applied %t", name, applied)
			assert.Equal(t, want == ReasonEnsured, got.Ready, "%s, applied %t", name, applied)
		}
	}
}
