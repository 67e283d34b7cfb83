package chaos

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/calls"
	huaweisim "hawser.io/hawser/sandbox/huawei"
)

// These are histories that fresh seeds have found, cut down to the steps that matter.

func (w *world) createPlain(slot int, c class) *service {
	return w.create(slot, intent{class: c, shift: slot, ports: []port{w.newPort(webPort)}, mode: allRules})
}

func TestLostRuleLeaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.HuaweiCloud), nil)
		// This one keeps the cluster's group, which would otherwise go with all its rules.
		w.createPlain(0, dedicated)
		w.drain()
		s := w.createPlain(1, dedicated)
		w.inject(calls.Fault{Operation: "CreateSecurityGroupRule", LoseReply: true, Status: http.StatusGatewayTimeout})
		w.sync(s)
		require.NotZero(t, w.cloudState.ownedBy(s)["security rule"])
		w.heal()
		w.remove(s)
		w.drain()
		w.end()
	})
}

func TestARestoredServiceKeepsItsStatusWhileItsExistingLBIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onOCI, nil)
		old := w.createPlain(0, onExistingLB)
		w.rest()
		s, other := w.restore(old, true), w.createPlain(1, onExistingLB)
		w.sync(other)
		w.sync(s)
		require.Equal(t, old.addresses(), s.addresses())
		w.rest()
		w.end()
	})
}

func TestASweepFindsTheRulesOfABalancerThatWasDeletedInMidTransfer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onOCI, nil)
		provider := w.provider.(*oci)
		old := w.createPlain(0, lb)
		w.rest()
		s := w.restore(old, true)
		w.sync(s)
		time.Sleep(time.Minute)
		require.True(t, s.inherited)
		provider.deleteBalancer(s, *provider.state.Balancer(old.published().String()))
		s.tampered = true
		w.readCloud(s)
		w.rest()
		require.NotEmpty(t, w.cloudState.ownedBy(old))
		w.end()
	})
}

func TestAnOldHealthReportPassesNoNewBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onOCI, nil)
		w.provider.(*oci).Cloud.SetWorkTime(100*time.Millisecond, 100*time.Millisecond)
		s := w.createPlain(0, lb)
		w.rest()
		for i := range w.Nodes {
			w.Nodes[i].Excluded = cloud.ExcludedByLabel
		}
		w.provider.join("joined")
		w.sync(s)
		time.Sleep(300 * time.Millisecond)
		w.sync(s)
		time.Sleep(300 * time.Millisecond)
		// Only now does the new node answer.
		w.runPrograms()
		w.rest()
		w.end()
	})
}

func TestDriftSeenLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onOCI, nil)
		s, other := w.createPlain(0, nlb), w.createPlain(1, nlb)
		w.rest()
		w.Node("node-3").Excluded = cloud.ExcludedByLabel
		w.sync(s)
		time.Sleep(30 * time.Second)
		// The other's listing shows that the work request has ended, before its own Service has looked.
		other.notBefore = time.Now()
		w.sync(other)
		console := w.provider.(*oci)
		b := console.Cloud.ShallowState().Balancer(s.published().String())
		backend := b.BackendSets["TCP-80"].Backends[0].Name
		console.edit(*b, http.MethodPut, "/backendSets/TCP-80/backends/"+backend, `{"isDrain":true}`)
		s.tampered = true
		w.readCloud(s)
		w.rest()
		w.end()
	})
}

func TestALaggingListingHidesNoOpenListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.HuaweiCloud), nil)
		s := w.createPlain(0, dedicated)
		restrict := func(ranges ...string) {
			s.ranges = ranges
			w.apply(s)
			w.drain()
		}
		restrict(others, visitors)
		w.rest()
		w.lagLists(listLag)
		restrict()
		restrict(visitors)
		require.True(t, s.Verdict.Ready)
		w.end()
	})
}

func TestTheGroupGoesAfterAServiceThatCouldNotListIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.HuaweiCloud), nil)
		s := w.createPlain(0, dedicated)
		w.inject(calls.Fault{Operation: "CreateSecurityGroup", Status: http.StatusForbidden})
		w.sync(s)
		w.inject(calls.Fault{Operation: "ListSecurityGroups", Status: http.StatusForbidden})
		w.checkForDrift()
		w.remove(s)
		w.drain()
		w.createPlain(1, dedicated)
		w.rest()
		w.end()
	})
}

func TestADNATRuleComesBackOnItsNewNodePortBesideATypo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.OTC), nil)
		s := w.createPlain(0, dnat)
		w.rest()
		s.mistake, s.ports = new(badValue(manageGroupKey, "perhaps")), []port{w.newPort(webPort)}
		w.apply(s)
		w.inject(calls.Fault{Status: http.StatusInternalServerError, Match: func(call calls.Call) bool {
			return !call.Write && !strings.Contains(call.Operation, "Dnat")
		}})
		w.sync(s)
		require.Empty(t, w.cloudState.frontendsOf(s), "the rule to the old node port waits for no look-up")
		w.rest()
		w.end()
	})
}

func TestASecurityRuleComesBackOnItsNewNodePortBesideATypo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.OTC), nil)
		s := w.createPlain(0, dnat)
		w.rest()
		s.mistake, s.ports = new(badValue(manageGroupKey, "perhaps")), []port{w.newPort(webPort)}
		w.apply(s)
		w.inject(calls.Fault{Operation: "CreateSecurityGroupRule", Status: http.StatusBadRequest})
		w.sync(s)
		require.Zero(t, w.cloudState.ownedBy(s)["security rule"], "the rule for the old node port waits for nothing")
		w.rest()
		require.NotZero(t, w.cloudState.ownedBy(s)["security rule"])
		w.end()
	})
}

func TestAServiceThatMisspellsItsExistingLBLeavesNothingThere(t *testing.T) {
	for _, mishap := range []string{"none", "a lost reply", "a restart"} {
		t.Run(mishap, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, onOCI, nil)
				s := w.createPlain(0, onExistingLB)
				if mishap == "a lost reply" {
					w.inject(calls.Fault{Operation: "CreateBackendSet", LoseReply: true})
				}
				w.sync(s)
				s.mistake = &mistake{misspelt, "hawser.io/load-balancer-id", "hawser.io/load-balancer-di"}
				w.apply(s)
				if mishap == "a restart" {
					w.restart()
				}
				w.remove(s)
				w.sync(s)
				w.end()
			})
		})
	}
}

func TestTLSStaysUntilTheRangesHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onOCI, nil)
		secure := func(slot int) *service {
			return w.create(slot, intent{class: lb, ports: []port{w.newPort(securePort)}, secret: 1, mode: allRules})
		}
		s, neighbour := secure(0), secure(1)
		w.rest()
		s.ranges, s.secret = []string{visitors}, 0
		w.apply(s)
		w.rest()
		w.remove(neighbour)
		w.rest()
		w.end()
	})
}

func TestADeletionOutwaitsALateWrite(t *testing.T) {
	for _, operation := range []string{"UpdateSecurityList", "CreateBackendSet"} {
		t.Run(operation, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, onOCI, nil)
				s := w.createPlain(0, onExistingLB)
				w.delayAt(func(call calls.Call) bool { return call.Operation == operation })
				w.sync(s)
				require.True(t, s.tampered, "the write is still under way")
				w.end()
			})
		})
	}
}

func TestAnInterruptedSweepLeavesNoEIP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.OTC), nil)
		old := serveRich(w, subject{class: shared})
		w.abandon(old)
		w.crashAt(func(call calls.Call) bool { return call.Operation == "DeletePublicip" }, false)
		w.runSweep(sweep{named: []*service{old}}, pace{}, nil)
		require.Equal(t, 1, w.cloudState.ownedBy(old)["EIP"])
		w.end()
	})
}

func TestASweepFindsALoneCertificateOnAnExistingLB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onOCI, nil)
		s := w.create(0, intent{class: onExistingLB, ports: []port{w.newPort(securePort)}, secret: 1})
		w.sync(s)
		time.Sleep(driftPeriod)
		require.Equal(t, tally{"certificate": 1}, w.cloudState.ownedBy(s))
		w.abandon(s)
		w.end()
	})
}

func TestADeletionOutwaitsALateSecurityRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, onHuawei(huaweisim.HuaweiCloud), nil)
		// This one keeps the cluster's group, which would otherwise go with all its rules.
		w.createPlain(0, dedicated)
		w.drain()
		s := w.createPlain(1, onExistingELB)
		w.delayAt(func(call calls.Call) bool { return call.Operation == "CreateSecurityGroupRule" })
		w.sync(s)
		w.remove(s)
		w.drain()
		time.Sleep(driftPeriod)
		w.end()
	})
}
