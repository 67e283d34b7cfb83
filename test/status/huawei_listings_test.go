package status

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
)

func TestANewServiceWaitsOnlyForTheListingsThatItNeeds(t *testing.T) {
	for outage, fault := range outages {
		for _, operation := range []string{"ListCertificates", "ListIpGroups", "ListPublicips"} {
			t.Run(operation+" "+outage, func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
					f.stop()
					mend := breakCalls(r, fault, operation)
					f.start()
					for i := range 8 {
						createRichService(f, fmt.Sprint("rich-", i))
					}
					f.pass(time.Second)
					f.create(f.Service("plain"))
					f.pass(followTime)
					f.requireReady("plain")
					assert.Len(t, r.Cloud.State().LoadBalancers, 1)

					mend()
					f.pass(2 * driftPeriod)
					f.requireReady("rich-0")
				})
			})
		}
	}
}

func TestADeletionLeaksNothingThatAFailingListingHides(t *testing.T) {
	for outage, fault := range outages {
		for _, operation := range []string{"ListCertificates", "ListIpGroups", "ListPublicips", "ListSecurityGroups"} {
			t.Run(operation+" "+outage, func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
					createRichService(f, "rich")
					f.pass(driftPeriod)
					f.stop()
					mend := breakCalls(r, fault, operation)
					// Nothing in the Service then tells what it has.
					f.edit("rich", func(s *corev1.Service) {
						s.Spec.Type, s.Spec.LoadBalancerSourceRanges, s.Annotations = corev1.ServiceTypeClusterIP, nil, nil
					})
					f.start()
					f.pass(3 * driftPeriod)
					assert.NotEmpty(t, f.get("rich").Finalizers)

					mend()
					f.pass(3 * driftPeriod)
					assert.Empty(t, f.get("rich").Finalizers)
					assert.Empty(t, r.Cloud.Leftovers())
				})
			})
		}
	}
}

func TestALostCreateIsNotForgottenWhileItsKindCannotBeListed(t *testing.T) {
	onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
		f.create(f.Service("web"))
		f.pass(10 * time.Second)
		mend := breakCalls(r, sim.Fault{}, "ListIpGroups")
		r.Cloud.Inject(sim.Fault{Operation: "CreateIpGroup", LoseReply: true, Times: 1})
		f.restrict("web", "198.51.100.0/24")
		f.pass(driftPeriod)
		require.Len(t, r.Cloud.State().IPGroups, 1, "it is not doubled")

		f.restrict("web")
		f.pass(2 * driftPeriod)
		f.requireReady("web")
		f.edit("web", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
		f.pass(driftPeriod)
		mend()
		f.pass(3 * driftPeriod)
		assert.Empty(t, r.Cloud.Leftovers())
	})
}

func TestListingPanics(t *testing.T) {
	for _, operation := range []string{
		"ListLoadBalancers", "ListAllMembers", "ListCertificates", "ListSubnets", "ListSecurityGroups", "ShowPort", "ShowHealthMonitor",
	} {
		t.Run(operation, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				// The rig runs the simulator in the caller's goroutine.
				var struck atomic.Bool
				mend := r.Cloud.Inject(sim.Fault{Operation: operation, Match: func(sim.Call) bool {
					struck.Store(true)
					panic("an odd reply")
				}})
				createRichService(f, "web")
				f.pass(driftPeriod)
				f.restrict("web", "203.0.113.0/24")
				f.pass(driftPeriod)
				require.True(t, struck.Load())
				mend()
				f.pass(3 * driftPeriod)
				f.requireReady("web")
			})
		})
	}
}

func TestADeletionWaitsForTheRightToListWhatItsListenersUse(t *testing.T) {
	for _, operation := range []string{"ListCertificates", "ListIpGroups"} {
		t.Run(operation, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				createRichService(f, "rich")
				f.pass(driftPeriod)
				f.stop()
				allow := r.Cloud.Deny(operation)
				f.edit("rich", func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
				f.start()
				f.pass(driftPeriod)
				assert.NotEmpty(t, f.get("rich").Finalizers)

				allow()
				f.pass(longEnough)
				assert.Empty(t, f.get("rich").Finalizers)
				assert.Empty(t, r.Cloud.Leftovers())
			})
		})
	}
}

func TestADeletionClosesPortsWhileAttachmentsCannotBeListed(t *testing.T) {
	for outage, fault := range outages {
		for _, operation := range []string{"ListCertificates", "ListIpGroups"} {
			t.Run(operation+" "+outage, func(t *testing.T) {
				onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
					f.create(f.Service("web", f.public...))
					f.pass(10 * time.Second)
					f.stop()
					mend := breakCalls(r, fault, operation)
					f.beginDeletion("web")
					f.start()
					f.pass(10 * time.Second)
					assert.Empty(t, r.Cloud.Leftovers())
					assert.NotEmpty(t, f.get("web").Finalizers, "the listing may yet show something of the Service")

					mend()
					f.pass(2 * driftPeriod)
					assert.Empty(t, f.get("web").Finalizers)
				})
			})
		}
	}
}

func TestADNATServiceGoesWhileLoadBalancersCannotBeListed(t *testing.T) {
	for outage, fault := range outages {
		t.Run(outage, func(t *testing.T) {
			onHuawei(t, func(t *testing.T, f *fixture, r *rig.Rig) {
				createForwarded(f, r, addNATGateway(t, r), "web", 1)
				f.pass(10 * time.Second)
				f.stop()
				breakCalls(r, fault, "ListLoadBalancers")
				f.beginDeletion("web-0")
				f.start()
				f.pass(10 * time.Second)
				assert.Empty(t, r.Cloud.Leftovers())
				assert.Empty(t, f.get("web-0").Finalizers)
			})
		})
	}
}
