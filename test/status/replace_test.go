package status

import (
	"context"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/controller/orphans"
	ocisim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/fakecluster/fakeview"
	"hawser.io/hawser/test/rig"
)

// These tests do what the condition of a restored Service tells the operator to do.

var advisedID = regexp.MustCompile("`hawser orphans --delete --id ([^`]+)`")

// deleteAsAdvised runs the command in the condition of the Service web, with a provider that remembers nothing.
func (f *fixture) deleteAsAdvised() orphans.Orphan {
	f.t.Helper()
	f.requireNotReady("web", cloud.ReasonPredecessor, "hawser orphans --delete --id")
	id := advisedID.FindStringSubmatch(f.condition("web").Message)[1]
	ctx, cancel := context.WithCancel(klog.NewContext(f.t.Context(), klog.Logger{}))
	defer cancel()
	v, err := fakeview.Start(ctx, f.options(ctx))
	require.NoError(f.t, err)
	sweep := &orphans.Sweep{View: v, Servers: f.Inventory, Rules: orphans.Rules{MinAge: time.Hour, IDs: []string{id}}}
	found, err := sweep.Find(ctx, time.Now())
	require.NoError(f.t, err)
	require.Len(f.t, found, 1, "the command knows %s", id)
	sweep.Delete(ctx, &found[0])
	return found[0]
}

func (f *fixture) addressOf(name string) string {
	return f.get(name).Status.LoadBalancer.Ingress[0].IP
}

// requireReplaced restores the Service web, follows the advice, and checks that nothing of the earlier Service is left.
func (f *fixture) requireReplaced(withStatus bool, change func(*corev1.Service)) {
	f.t.Helper()
	resources := len(f.Simulator.Leftovers())
	s := restored(f.orphan("web"), withStatus)
	change(s)
	f.put(s)
	f.start()
	f.pass(time.Minute)
	deleted := f.deleteAsAdvised()
	require.Empty(f.t, deleted.Error)
	f.pass(3 * time.Minute)
	f.requireReady("web")
	require.Len(f.t, f.Simulator.Leftovers(), resources)
}

func withAndWithoutStatus(t *testing.T, test func(t *testing.T, withStatus bool)) {
	for _, withStatus := range []bool{true, false} {
		t.Run(fmt.Sprint("status=", withStatus), func(t *testing.T) { test(t, withStatus) })
	}
}

func TestARestoredServiceGetsANewLoadBalancerAsAdvised(t *testing.T) {
	withAndWithoutStatus(t, func(t *testing.T, withStatus bool) {
		onEveryCloud(t, func(_ *testing.T, f *fixture) {
			f.serve("web", f.public...)
			f.requireReplaced(withStatus, func(*corev1.Service) {})
		})
	})
}

func TestARestoredServiceKeepsItsAddressAsAdvised(t *testing.T) {
	withAndWithoutStatus(t, func(t *testing.T, withStatus bool) {
		onEveryCloud(t, func(t *testing.T, f *fixture) {
			s := f.Service("web", f.public...)
			if c, isOCI := f.Simulator.(*ocisim.Cloud); isOCI {
				ip, err := c.AddReservedIP(c.CompartmentID())
				require.NoError(t, err)
				s.Spec.LoadBalancerIP = ip.Address.String()
			}
			f.create(s)
			f.pass(2 * time.Minute)
			address := f.addressOf("web")
			f.requireReplaced(withStatus, func(s *corev1.Service) { s.Spec.LoadBalancerIP = address })
			require.Equal(t, address, f.addressOf("web"))
		})
	})
}

func TestARestoredServiceOutsideTheConfiguredCompartmentIsReplacedAsAdvised(t *testing.T) {
	for name, annotate := range map[string]func(*testing.T, *ocisim.Cloud) []string{
		"its own": func(_ *testing.T, c *ocisim.Cloud) []string {
			return []string{"oci.oraclecloud.com/compartment-id", c.AddCompartment(), "oci.oraclecloud.com/load-balancer-type", "nlb",
				"oci.oraclecloud.com/security-rule-management-mode", "SL-All"}
		},
		"an existing one": func(t *testing.T, c *ocisim.Cloud) []string {
			body := fmt.Sprintf(`{"compartmentId":%q,"displayName":"host","shapeName":"100Mbps","subnetIds":[%q]}`, c.AddCompartment(), c.BalancerSubnet().ID)
			require.NoError(t, c.Console("POST", "lb", "/loadBalancers", body, nil))
			return []string{"hawser.io/load-balancer-id", c.State().Balancer("host").ID}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutStatus(t, func(t *testing.T, withStatus bool) {
				onOCI(t, func(t *testing.T, f *fixture, r *rig.OCI) {
					f.create(f.Service("web", annotate(t, r.Cloud)...))
					f.pass(3 * time.Minute)
					f.requireReplaced(withStatus, func(*corev1.Service) {})
				})
			})
		})
	}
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
		f.requireNotReady("web", cloud.ReasonPredecessor, "an earlier Service shop/earlier")
	})
}
