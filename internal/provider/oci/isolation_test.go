package oci_test

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/sandbox/calls"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// A problem with one port, one read or one work request holds up nothing else.

const probePortKey = "hawser.io/health-check-port"

func TestAProbeThatUDPCannotPassStopsOnlyThatPort(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", typeKey, "nlb", modeKey, "SL-All", probePortKey, "node-port").AddPort(corev1.ProtocolUDP, 53)
	settlesUnready(t, s, "node port of UDP:53")
	require.Equal(t, []string{"TCP:80"}, listening(r, s))
	s.Unannotate(probePortKey).Converge()

	s.Annotate(probePortKey, "node-port").AddPort(corev1.ProtocolTCP, 81)
	r.AddNode(sim.InstanceSpec{Name: "node-4"})
	settlesUnready(t, s, "node port of UDP:53")
	nodes := append(slices.Clone(allNodes), "node-4")
	r.InternetClient().Reaches(traffic.HTTP, s.At(81), nodes...)
	r.InternetClient().Reaches(traffic.UDP, s.At(53), nodes...)
	require.Equal(t, rig.KubeProxyPort, r.Balancer(s).BackendSets["UDP-53"].HealthChecker.Port)
}

func TestAPlainPortBesideGRPCStopsOnlyThatPort(t *testing.T) {
	t.Run("a new Service", func(t *testing.T) {
		r, s, _ := shopWithTLS(t)
		settlesUnready(t, s.Annotate(lb+"backend-protocol", "GRPC"), "port 80 needs TLS")
		require.Equal(t, []string{"GRPC:443", "GRPC:9000"}, listening(r, s))
		require.Empty(t, admittedTo(r, 80))
	})
	t.Run("a running Service", func(t *testing.T) {
		r, s, _ := shopWithTLS(t)
		restrict(s, visitors).Converge()
		restrict(s, visitors, partners)
		settlesUnready(t, s.Annotate(lb+"backend-protocol", "GRPC"), "port 80 needs TLS")
		require.Equal(t, []string{"GRPC:443", "GRPC:9000", "TCP:80"}, listening(r, s))
		s.Serves(allNodes...)
		outsider(r).IsRefused(traffic.HTTP, s.At(80))
		require.Equal(t, []string{partners, visitors}, admittedTo(r, 443))

		settlesUnready(t, s.Annotate(sslPortsKey, "80,443"), "port 9000 needs TLS")
		require.NotNil(t, r.Balancer(s).Listeners["TCP-9000"].TLS)
	})
}

func TestAFailedReadHoldsUpNoClosingOrNarrowing(t *testing.T) {
	for _, operation := range []string{"GetSubnet", "ListInstances"} {
		for _, status := range []int{http.StatusNotFound, http.StatusInternalServerError} {
			t.Run(operation+" "+http.StatusText(status), func(t *testing.T) {
				inBothPlaces(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
					s.AddPort(corev1.ProtocolTCP, 81).Converge()
					stopFault := r.Cloud.Inject(calls.Fault{Operation: operation, Status: status})
					r.Restart()
					s.Spec.Ports = s.Spec.Ports[:1]
					syncUntil(t, restrict(s, visitors), "the port to close", func() bool { return len(listening(r, s)) == 1 })
					require.Equal(t, []string{visitors}, admittedTo(r, 80))
					require.False(t, s.Verdict.Ready)
					s.Serves(allNodes...)
					stopFault()
					r.Restart()
					s.Converge()
				})
			})
		}
	}
}

func TestNarrowingDoesNotWaitForAWorkRequest(t *testing.T) {
	for _, place := range []string{"in the list", "in its group"} {
		t.Run(place, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig.NewVirtualOCI(t)
				s := restrict(r.Service("web"), visitors, partners)
				enforcements[place](r, s)
				for !s.Verdict.Ready {
					// The errors only say to wait.
					_, _ = s.Sync()
					time.Sleep(time.Second)
				}
				r.Cloud.SetWorkTime(time.Hour, time.Hour)
				_, _ = s.AddPort(corev1.ProtocolTCP, 81).Sync()
				require.True(t, r.Cloud.Busy())

				_, err := restrict(s, visitors, "192.0.2.0/24").Sync()
				require.True(t, isPending(err), err)
				require.Equal(t, []string{visitors}, admittedTo(r, 80))
				require.False(t, s.Verdict.Ready)
			})
		})
	}
}

func TestAFrozenServiceLeavesAGroupThatItNoLongerNames(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		key := map[string]string{lb: groupsKey, nlb: nlb + "oci-network-security-groups"}[prefixOf(s)]
		staff, wide, other := addNodeGroup(r, "staff"), addNodeGroup(r, "wide"), addNodeGroup(r, "other")
		inOwnGroup(r, s).Annotate(key, staff+","+wide).Converge()
		before := r.Balancer(s).NSGIDs

		addInvalidSetting(s).Annotate(key, staff+","+other).Settle()
		require.ElementsMatch(t, before, r.Balancer(s).NSGIDs, "the new group may be meant to replace the old one")
		s.Annotate(key, staff).Settle()
		require.ElementsMatch(t, slices.DeleteFunc(before, func(id string) bool { return id == wide }), r.Balancer(s).NSGIDs)
		s.Serves(allNodes...)
	})
}
