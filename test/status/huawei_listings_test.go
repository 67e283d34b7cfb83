package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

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
