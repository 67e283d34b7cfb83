package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

var sideListings = []string{
	"ListCertificates", "ListIpGroups", "ListPublicips", "ListFlavors", "ListAvailabilityZones", "ShowQuota", "ListQuotas",
	"ListNatGateways", "ListDnatRules", "ListSecurityGroups", "ListPorts", "ShowBandwidth",
}

func TestHungListing(t *testing.T) {
	for outage, fault := range outages {
		for _, operation := range sideListings {
			t.Run(operation+" "+outage, func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
					f.create(f.Service("plain"))
					f.create(f.Service("sized", "elb.autocreate",
						`{"type":"inner","available_zone":["`+r.Cloud.Zones()[0]+`"],"l4_flavor_name":"L4_flavor.elb.s1.small"}`))
					createRichService(f, "rich")
					f.pass(2 * driftPeriod)
					f.withdrawals()
					r.Cloud.ResetCalls()

					mend := breakCalls(r, fault, operation)
					f.pass(2*driftPeriod + time.Second)
					requireNodeFollowed(f, r, "node-1")
					f.stop()
					f.start()
					requireNodeFollowed(f, r, "node-2")

					f.pass(2 * driftPeriod)
					mend()
					f.pass(2 * driftPeriod)
					f.requireReady("plain")
					f.requireReady("sized")
					f.requireReady("rich")
					assert.Zero(t, f.withdrawals())
					assert.Equal(t, []string{"DeleteMember"}, slices.Compact(r.Writes()))
				})
			})
		}
	}
}

func TestDNATRulesMoveWithoutOtherListings(t *testing.T) {
	for outage, fault := range outages {
		for _, profile := range []sim.Profile{sim.HuaweiCloud, sim.OTC} {
			t.Run(outage+" on "+string(profile), func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
					createForwarded(f, r, addNATGateway(t, r), "web", 12)
					f.pass(driftPeriod)
					defer breakCalls(r, fault, "ListLoadBalancers", "ListPublicips", "ListSecurityGroups", "ShowPort", "ListNatGateways")()
					f.pass(2*driftPeriod + time.Second)
					requireNodeFollowed(f, r, forwardedNode(r))

					f.stop()
					f.start()
					requireNodeFollowed(f, r, forwardedNode(r))
				}, func(o *sim.Options) { o.Profile = profile })
			})
		}
	}
}

func TestMembersFollowWhileEverySideListingIsOutOfOrder(t *testing.T) {
	for outage, fault := range outages {
		t.Run(outage, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				for i := range 12 {
					f.create(f.Service(fmt.Sprint("web-", i), "elb.eip-auto-create-option", rig.PublicIP))
				}
				f.pass(2 * driftPeriod)
				f.withdrawals()
				defer breakCalls(r, fault, sideListings...)()
				f.pass(2*driftPeriod + time.Second)
				requireNodeFollowed(f, r, "node-1")
				f.stop()
				f.start()
				requireNodeFollowed(f, r, "node-2")
				assert.Zero(t, f.withdrawals())
			}, rig.ClosedSecurityGroup)
		})
	}
}
