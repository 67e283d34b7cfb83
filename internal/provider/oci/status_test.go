package oci_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/oci/spec"
	"hawser.io/hawser/internal/setting"
	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func dualStack(s *rig.Service) *rig.Service {
	s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
	s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	return s
}

func TestDeadAddress(t *testing.T) {
	for name, beside := range map[string]func(*rig.Service){
		"alone":              func(*rig.Service) {},
		"beside a bad value": func(s *rig.Service) { addInvalidSetting(s) },
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				before := dualStack(s).Converge().Addresses
				ipv6 := r.Balancer(s).IPv6Address
				require.Contains(t, before, ipv6)
				s.Spec.IPFamilies, s.Spec.IPFamilyPolicy = s.Spec.IPFamilies[:1], nil
				beside(s)
				s.Settle()
				require.NotContains(t, s.Snapshot().Published(), ipv6)
				require.Len(t, s.Snapshot().Published(), len(before)-1)
				s.Serves(allNodes...)

				require.ElementsMatch(t, before, dualStack(s.Unannotate(prefixOf(s)+retriesKey)).Converge().Addresses)
				traffic.From(t, r.Cloud.Network(), "2001:db8::7").Reaches(traffic.HTTP, netip.AddrPortFrom(ipv6, 80), allNodes...)
			})
		})
	}
}

func TestAnAddressIsPublishedOnlyOnceItHasAListener(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", typeKey, "nlb", modeKey, "SL-All")
	before := s.Converge().Addresses
	r.Cloud.FailWork(sim.WorkFault{Operation: "CreateListener", Message: "no luck"})
	s.Unsettled = true
	require.ErrorContains(t, failure(t, dualStack(s)), "no luck")
	require.Equal(t, before, s.Snapshot().Published())
}

func TestRefusedEditReady(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		subnetKey := lb + "subnet1"
		if prefixOf(s) == nlb {
			subnetKey = nlb + "subnet"
		}
		s.Converge()
		for key, value := range map[string]string{
			subnetKey:                 addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{}).ID,
			prefixOf(s) + "internal":  "true",
			oracle + "compartment-id": r.Cloud.AddCompartment(),
			reservedKey:               "198.51.100.1",
		} {
			settlesUnready(t, s.Annotate(key, value), key)
			s.Serves(allNodes...)
			settlesReady(t, s.Unannotate(key))
		}
	})
}

func TestAnEditToASecretThatIsNotSharedIsNotReady(t *testing.T) {
	_, s, _ := shopWithTLS(t)
	s.Converge()
	settlesUnready(t, s.Annotate(frontSecretKey, "certificates/site"), "does not share it")
}

func TestANameThatCannotBeGivenIsNotReady(t *testing.T) {
	const nameKey = "hawser.io/load-balancer-name"
	r := rig.NewOCI(t)
	other, s := r.Service("other"), r.Service("web")
	s.Converge()
	settlesUnready(t, s.Annotate(nameKey, string(other.UID)), "the Service shop/other")
	require.Equal(t, string(s.UID), r.Balancer(s).Name)
	other.Converge()

	edit(r, r.Balancer(s), "PUT", "", `{"freeformTags":{"0":"","1":"","2":"","3":"","4":"","5":"","6":"","7":"","8":"","9":""}}`)
	repair(s)
	settlesUnready(t, s.Annotate(nameKey, "Shop front"), "remove one of its tags")
}

func TestFieldDroppedSilently(t *testing.T) {
	r := rig.NewOCI(t)
	own, attached := r.Service("web"), r.Service("guest", existingLBKey, addExistingLB(r, "lb", "terraform").ID)
	own.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	makeLocal(own).Converge()
	attached.Converge()
	for key, value := range map[string]string{
		oracle + "initial-freeform-tags-override": `{"team":"shop"}`,
		oracle + "initial-defined-tags-override":  `{"ops":{"team":"shop"}}`,
		lb + "shape-flex-max":                     "400",
		lb + "subnet2":                            addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{}).ID,
	} {
		for _, s := range []*rig.Service{own, attached} {
			require.Contains(t, rig.Messages(s.Annotate(key, value).Settle()), key, s.Name)
			settlesReady(t, s)
			s.Unannotate(key)
		}
	}
	require.Contains(t, rig.Messages(own.Annotate("hawser.io/max-backends", "2").Settle()), "max-backends")
	require.Contains(t, rig.Messages(own.Annotate(oracle+"loadbalancer-policy", "ROUND_ROBIN").Settle()), "spec.sessionAffinity")
}

func TestAServiceStaysReadyWhileBackendsFollowUnlessNoneCanAnswer(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		ready := func() bool { return cloud.Judge(s.Plan(), nil, true).Ready }
		s.Converge()
		r.AddNode(sim.InstanceSpec{Name: "node-4"})
		require.True(t, ready())
		s.Spec.Ports[0].NodePort = 31000
		require.False(t, ready(), "every backend has a node port that is gone")
		makeLocal(s).AddPod("pod", "node-4", "172.16.0.4").Converge()

		r.AddNode(sim.InstanceSpec{Name: "node-5"})
		require.True(t, ready())
		s.Endpoints[0].Node = "node-5"
		require.False(t, ready(), "the only pod is on a node that is no backend yet")
		s.Converge()
	})
}

// requireCheckFails expects `hawser check` to give an error that names the cause.
func requireCheckFails(t *testing.T, r *rig.OCI, s *rig.Service, cause string) {
	t.Helper()
	findings, _ := spec.Check(s.Service, r.Config.LoadBalancer)
	require.True(t, setting.HasError(findings))
	require.Contains(t, fmt.Sprint(findings), cause)
}

func TestAnAddressOfAFamilyThatTheServiceLacksCreatesNothing(t *testing.T) {
	for key, family := range map[string]corev1.IPFamily{
		reservedKey: corev1.IPv6Protocol, nlb + "assigned-private-ipv4": corev1.IPv6Protocol, nlb + "assigned-ipv6": corev1.IPv4Protocol,
	} {
		t.Run(key, func(t *testing.T) {
			r := rig.NewOCI(t)
			address := map[corev1.IPFamily]string{corev1.IPv6Protocol: "10.0.0.9", corev1.IPv4Protocol: "2001:db8:c1::9"}[family]
			s := r.Service("web", typeKey, "nlb", modeKey, "SL-All", key, address)
			s.Spec.IPFamilies = []corev1.IPFamily{family}
			requireCheckFails(t, r, s, "spec.ipFamilies")
			settlesUnready(t, s, "spec.ipFamilies")
			require.Empty(t, r.Writes())
		})
	}
}

func TestRangesOfAnotherFamilyAdmitNobodyAndAreNotReady(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.Converge()
		settlesUnready(t, restrict(s, "2001:db8::/32"), "no client can connect")
		outsider(r).IsRefused(traffic.HTTP, s.At(80))
		requireCheckFails(t, r, s, "no client can connect")
		dualStack(s).Converge()
	})
}

func TestTheLastDeadAddressLeavesTheStatus(t *testing.T) {
	for name, kill := range map[string]func(*rig.Service){
		"the only port is refused":      func(s *rig.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolSCTP },
		"it changes beside a bad value": func(s *rig.Service) { addInvalidSetting(s).Spec.Ports[0].Port = 81 },
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				s.Converge()
				before := s.DeepCopy()
				kill(s)
				s.Settle()
				require.Empty(t, s.Status.LoadBalancer.Ingress)

				r.Restart()
				s.Annotations, s.Spec = before.Annotations, before.Spec
				s.Converge()
				s.Serves(allNodes...)
			})
		})
	}
}
