package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/test/rig"
)

func (f *fixture) addressOf(name string) string {
	return f.get(name).Status.LoadBalancer.Ingress[0].IP
}

// requireTakenBack restores the Service web, and checks that it has its address again, and nothing new.
func (f *fixture) requireTakenBack(withStatus bool) {
	f.t.Helper()
	resources, address := len(f.Simulator.Leftovers()), f.addressOf("web")
	f.put(restored(f.orphan("web"), withStatus))
	f.start()
	f.pass(4 * time.Minute)
	f.requireReady("web")
	require.Equal(f.t, address, f.addressOf("web"))
	require.Len(f.t, f.Simulator.Leftovers(), resources)
}

func withAndWithoutStatus(t *testing.T, test func(t *testing.T, withStatus bool)) {
	for _, withStatus := range []bool{true, false} {
		t.Run(fmt.Sprint("status=", withStatus), func(t *testing.T) { test(t, withStatus) })
	}
}

func TestARestoredServiceTakesItsLoadBalancerBack(t *testing.T) {
	withAndWithoutStatus(t, func(t *testing.T, withStatus bool) {
		onEveryCloud(t, func(_ *testing.T, f *fixture) {
			f.serve("web", f.public...)
			f.requireTakenBack(withStatus)
		})
	})
}

func TestARestoredServiceOutsideTheConfiguredCompartmentTakesItsBalancerBack(t *testing.T) {
	withAndWithoutStatus(t, func(t *testing.T, withStatus bool) {
		onOCI(t, func(_ *testing.T, f *fixture, r *rig.OCI) {
			f.create(f.Service("web", "oci.oraclecloud.com/compartment-id", r.Cloud.AddCompartment(), "oci.oraclecloud.com/load-balancer-type", "nlb",
				"oci.oraclecloud.com/security-rule-management-mode", "SL-All"))
			f.pass(3 * time.Minute)
			f.requireTakenBack(withStatus)
		})
	})
}

func TestARestoredServiceOnAnExistingBalancerInAnotherCompartmentIsToldHowToGoOn(t *testing.T) {
	withAndWithoutStatus(t, func(t *testing.T, withStatus bool) {
		onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
			c := r.Cloud
			body := fmt.Sprintf(`{"compartmentId":%q,"displayName":"host","shapeName":"100Mbps","subnetIds":[%q]}`, c.AddCompartment(), c.BalancerSubnet().ID)
			require.NoError(t, c.Console("POST", "lb", "/loadBalancers", body, nil))
			f.create(f.Service("web", "hawser.io/load-balancer-id", c.State().Balancer("host").ID))
			f.pass(3 * time.Minute)
			f.put(restored(f.orphan("web"), withStatus))
			f.start()
			f.pass(time.Minute)
			f.requireNotReady("web", cloud.ReasonPredecessor, "hawser adopt web -n shop --id ")
		})
	})
}

func TestAServiceRestoredUnderAnotherNameIsToldTheEarlierName(t *testing.T) {
	onEveryCloud(t, func(_ *testing.T, f *fixture) {
		f.create(f.Service("earlier", f.public...))
		f.pass(time.Minute)
		s := restored(f.orphan("earlier"), true)
		s.Name = "web"
		f.put(s)
		f.start()
		f.pass(time.Minute)
		f.requireNotReady("web", cloud.ReasonPredecessor, "belongs to the Service shop/earlier")
	})
}
