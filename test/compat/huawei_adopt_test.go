package compat

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestAdoptsWhatTheIncumbentMade(t *testing.T) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			r, server := rig.New(t), traffic.NewCertificate(t, "shop.example")
			r.ClusterName = sc.clusterName()
			n := sc.prepare(t, r.Cloud, server)
			kept := stableResources(r.Cloud)
			s := inherit(t, r, sc, n, server)
			before, address := stableResources(r.Cloud), s.Address()
			require.Greater(t, len(before), len(kept))
			var twin string
			if sc.twins {
				twin = n["loadbalancer2.id"]
				for _, part := range []string{"loadbalancer2.id", "listener2.id", "pool2.id", "publicip2.id"} {
					kept[n[part]] = before[n[part]]
				}
			}

			plan := s.Settle()
			problems := rig.Messages(plan)
			require.Equal(t, before, stableResources(r.Cloud))
			require.Equal(t, []netip.Addr{address}, plan.Addresses)
			if sc.twins {
				require.Contains(t, problems, twin)
			} else {
				require.Empty(t, problems)
			}
			for _, port := range s.Spec.Ports {
				visitor, at := traffic.From(t, r.Cloud.Network(), clientAddressFor(s.Address())).Trusting(server), s.At(uint16(port.Port))
				if sc.name == "dnat" {
					visitor.Answer(sc.protocol, at)
				} else {
					visitor.Reaches(sc.protocol, at, "node-1", "node-2", "node-3")
				}
			}
			for _, call := range r.Cloud.Writes() {
				require.NotEqual(t, "DELETE", call.Method, call)
				for id := range kept {
					require.False(t, sc.twins && strings.Contains(call.Path+call.Body, id), "%s touches the twin", call)
				}
			}

			r.Cloud.ResetCalls()
			r.Restart()
			_, err := s.Repair()
			require.NoError(t, err)
			require.Empty(t, r.Writes(), "a second pass writes nothing")

			s.Delete()
			require.Equal(t, kept, stableResources(r.Cloud))
		})
	}
}

func TestDeletesWhatTheIncumbentMadeWithoutHavingAdoptedIt(t *testing.T) {
	for _, sc := range slices.DeleteFunc(slices.Clone(scenarios), func(sc scenario) bool { return sc.twins }) {
		t.Run(sc.name, func(t *testing.T) {
			r, server := rig.New(t), traffic.NewCertificate(t, "shop.example")
			n := sc.prepare(t, r.Cloud, server)
			supplied := stableResources(r.Cloud)
			inherit(t, r, sc, n, server).Delete()
			require.Equal(t, supplied, stableResources(r.Cloud))
		})
	}
}

// inherit loads a fixture into a rig.
func inherit(t *testing.T, r *rig.Rig, sc scenario, n names, server traffic.Certificate) *rig.Service {
	t.Helper()
	s := intoRig(r.Cluster, n, func() *corev1.Service { return sc.replay(t, r.Cloud, n) })
	for _, node := range r.Nodes {
		if at := netip.AddrPortFrom(node.InternalIPs[0], uint16(s.Spec.Ports[0].NodePort)); sc.tlsPods {
			r.Silence(at)
			serveTLS(t, r.Cloud.Network(), server, node.Name, at)
		}
	}
	return s
}
