package oci_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

// Closing a port, renewing a certificate and following the backends wait for no unrelated problem.

const retriesKey = "health-check-retries"

func addInvalidSetting(s *rig.Service) *rig.Service {
	return s.Annotate(prefixOf(s)+retriesKey, "three")
}

// onOwnAndExisting runs a test on a balancer of the Service's own, and on one that Terraform made.
func onOwnAndExisting(t *testing.T, kind string, test func(*testing.T, *rig.OCI, *rig.Service)) {
	t.Helper()
	for _, existing := range []bool{false, true} {
		t.Run(fmt.Sprint(kind, " existing=", existing), func(t *testing.T) {
			r := rig.NewOCI(t)
			s := r.Service("web", typeKey, kind, modeKey, "SL-All")
			if existing {
				s.Annotate(existingLBKey, addExistingLB(r, kind, "terraform").ID)
			}
			test(t, r, s)
		})
	}
}

// listening lists the protocols and ports of the listeners, apart from that of [addExistingLB].
func listening(r *rig.OCI, s *rig.Service) (ports []string) {
	for name, l := range r.Balancer(s).Listeners {
		if name != "ssh" {
			ports = append(ports, fmt.Sprint(l.Protocol, ":", l.Port))
		}
	}
	return slices.Sorted(slices.Values(ports))
}

// syncUntil syncs a Service that has a failing step.
func syncUntil(t *testing.T, s *rig.Service, what string, done func() bool) {
	t.Helper()
	s.Unsettled = true
	poll.Until(t, what, func() error {
		_, err := s.Sync()
		if done() {
			return nil
		}
		return errors.Join(errors.New("not yet"), err)
	})
}

func TestRemovedPortStaysOpen(t *testing.T) {
	for _, kind := range []string{"lb", "nlb"} {
		onOwnAndExisting(t, kind, func(t *testing.T, r *rig.OCI, s *rig.Service) {
			s.AddPort(corev1.ProtocolTCP, 9000).Converge()
			sets := len(r.Balancer(s).BackendSets)
			s.Spec.Ports = s.Spec.Ports[:1]
			settlesUnready(t, addInvalidSetting(s).AddPort(corev1.ProtocolTCP, 81), retriesKey)
			require.Equal(t, []string{"TCP:80"}, listening(r, s))
			require.Len(t, r.Balancer(s).BackendSets, sets-1)
			r.InternetClient().IsRefused(traffic.HTTP, s.At(9000))
			s.Serves(allNodes...)
		})
	}
}

func TestARemovedProtocolClosesBesideABadValue(t *testing.T) {
	onOwnAndExisting(t, "nlb", func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.AddPort(corev1.ProtocolUDP, 80).AddPort(corev1.ProtocolTCP, 53)
		s.Spec.Ports[1].NodePort = s.Spec.Ports[0].NodePort
		s.Converge()
		s.Spec.Ports = slices.Delete(s.Spec.Ports, 1, 2)
		s.Spec.Ports[1].Protocol = corev1.ProtocolUDP
		settlesUnready(t, addInvalidSetting(s), retriesKey)
		require.Equal(t, []string{"TCP:80"}, listening(r, s))

		s.Unannotate(nlb + retriesKey).Converge()
		r.InternetClient().Reaches(traffic.UDP, s.At(53), allNodes...)
	})
}

func TestAHandMadeListenerLosesTheNodePortOfARemovedPort(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web").AddPort(corev1.ProtocolTCP, 9000)
	s.Converge()
	edit(r, r.Balancer(s), http.MethodPost, "/listeners", `{"name":"extra","port":81,"protocol":"TCP","defaultBackendSetName":"TCP-9000"}`)
	s.Spec.Ports, r.Kept = s.Spec.Ports[:1], 1
	repair(s)
	require.Empty(t, backendsOf(r, s, "TCP-9000"))
}

func TestRenewalHeld(t *testing.T) {
	const ruleSet = `{"team":{"items":[{"action":"ADD_HTTP_REQUEST_HEADER","header":"X-Team","value":"blue"}]}}`
	for name, problem := range map[string]func(*rig.OCI, *rig.Service){
		"a bad value":         func(_ *rig.OCI, s *rig.Service) { addInvalidSetting(s) },
		"a refused edit":      func(_ *rig.OCI, s *rig.Service) { s.Annotate(lb+"internal", "true") },
		"a refused type":      func(_ *rig.OCI, s *rig.Service) { s.Annotate(typeKey, "nlb") },
		"a bad list of ports": func(_ *rig.OCI, s *rig.Service) { s.Annotate(sslPortsKey, "https") },
		"a Secret not issued": func(_ *rig.OCI, s *rig.Service) { s.Annotate(backSecretKey, "later") },
		"a rule set that fails": func(r *rig.OCI, s *rig.Service) {
			r.Cloud.Inject(sim.Fault{Operation: "CreateRuleSet", Status: http.StatusBadRequest})
			s.Annotate(oracle+"oci-load-balancer-rule-sets", ruleSet)
		},
		"a backend set that fails": func(r *rig.OCI, s *rig.Service) {
			r.Cloud.Inject(sim.Fault{Operation: "UpdateBackendSet", Status: http.StatusBadRequest})
			s.Annotate(oracle+"loadbalancer-policy", "IP_HASH")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, s, _ := shopWithTLS(t)
			s.Converge()
			old := r.Balancer(s).Listeners["TCP-443"].TLS.Certificate
			problem(r, s)
			require.Contains(t, r.Provider.Secrets(s.Service), "shop/site")
			renewed := traffic.NewCertificate(t, "shop.example")
			addSecret(r, "shop/site", renewed)
			syncUntil(t, s, "the renewal", func() bool { return r.Balancer(s).Listeners["TCP-443"].TLS.Certificate != old })
			r.InternetClient().Trusting(renewed).Reaches(traffic.HTTPS, s.At(443), allNodes...)
			require.False(t, s.Readiness().Ready)
		})
	}
}

func TestTheCertificateForBackendsIsRenewedBesideABadValue(t *testing.T) {
	r, s, _ := shopWithTLS(t)
	s.Annotate(backSecretKey, "inner").Converge()
	old := r.Balancer(s).BackendSets["TCP-443"].TLS.Certificate
	addSecret(r, "shop/inner", traffic.NewCertificate(t, "inner.example"))
	addInvalidSetting(s).Settle()
	require.NotEqual(t, old, r.Balancer(s).BackendSets["TCP-443"].TLS.Certificate)
	require.NotContains(t, r.Balancer(s).Certificates, old)
}

func TestBackendsFollowWhileACertificateIsRefused(t *testing.T) {
	r, s, _ := shopWithTLS(t)
	s.Converge()
	r.Cloud.Inject(sim.Fault{Operation: "CreateCertificate", Status: http.StatusBadRequest})
	s.Annotate(backSecretKey, "inner")
	r.AddNode(sim.InstanceSpec{Name: "node-4"})
	syncUntil(t, s, "the new backend", func() bool { return len(backendsOf(r, s, "TCP-443")) == 4 })
}

func TestACertificateThatFailsDoesNotKeepTheOtherFromBeingUploaded(t *testing.T) {
	r, s, _ := shopWithTLS(t)
	s.Converge()
	stopFault := r.Cloud.FailWork(sim.WorkFault{Operation: "CreateCertificate", Message: "no luck"})
	addSecret(r, "shop/site", traffic.NewCertificate(t, "shop.example"))
	r.Writes()
	require.ErrorContains(t, failure(t, s.Annotate(backSecretKey, "inner")), "no luck")
	require.Equal(t, []string{"CreateCertificate", "CreateCertificate"}, r.Writes())
	stopFault()
	syncUntilNoError(t, s)
	s.Converge()
}

func TestTheProbeFollowsTheTrafficPolicyBesideABadValue(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		makeLocal(s).AddPod("pod", "node-2", "172.16.0.2").Converge()
		s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyCluster, 0
		addInvalidSetting(s).Settle()
		require.Equal(t, rig.KubeProxyPort, r.Balancer(s).BackendSets["TCP-80"].HealthChecker.Port)
	})
}

func TestTwoNodePorts(t *testing.T) {
	onOwnAndExisting(t, "nlb", func(t *testing.T, r *rig.OCI, s *rig.Service) {
		serves := func(want ...string) {
			t.Helper()
			require.Equal(t, want, listening(r, s))
			for _, port := range s.Spec.Ports {
				protocol := traffic.HTTP
				if port.Protocol == corev1.ProtocolUDP {
					protocol = traffic.UDP
				}
				r.InternetClient().Reaches(protocol, s.At(80), allNodes...)
			}
			b := r.Balancer(s)
			require.Len(t, b.BackendSets, len(b.Listeners))
		}
		s.Converge()
		r.Writes()
		s.AddPort(corev1.ProtocolUDP, 80).Converge()
		serves("TCP:80", "UDP:80")
		require.NotContains(t, r.Writes(), "UpdateListener")
		for _, l := range r.Balancer(s).Listeners {
			i := slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return string(p.Protocol) == l.Protocol })
			if l.Port == 80 {
				require.EqualValues(t, s.Spec.Ports[i].NodePort, r.Balancer(s).BackendSets[l.BackendSet].Backends[0].Port)
			}
		}

		slices.Reverse(s.Spec.Ports)
		r.Restart()
		require.Empty(t, s.Plan().Steps, "the order of the ports does not matter")
		s.Spec.Ports[0].NodePort = s.Spec.Ports[1].NodePort
		s.Converge()
		serves("TCP:80", "UDP:80")

		s.Spec.Ports = s.Spec.Ports[:1]
		s.Converge()
		serves("UDP:80")

		// The listener keeps its name when its protocol changes, and the new listener needs another.
		s.Spec.Ports[0].Protocol = corev1.ProtocolTCP
		s.Converge()
		s.AddPort(corev1.ProtocolUDP, 80).Converge()
		serves("TCP:80", "UDP:80")
	})
}

func TestOneListenerForTCPAndUDPSplitsWhenTheirNodePortsPart(t *testing.T) {
	onOwnAndExisting(t, "nlb", func(t *testing.T, r *rig.OCI, s *rig.Service) {
		s.AddPort(corev1.ProtocolUDP, 80).Spec.Ports[1].NodePort = s.Spec.Ports[0].NodePort
		s.Converge()
		require.Equal(t, []string{"TCP_AND_UDP:80"}, listening(r, s))
		r.Writes()
		s.Spec.Ports[0].NodePort = 31999
		s.Converge()
		require.Equal(t, []string{"TCP:80", "UDP:80"}, listening(r, s))
		require.NotContains(t, r.Writes(), "UpdateBackendSet", "UDP keeps its backends")
		s.Serves(allNodes...)
		r.InternetClient().Reaches(traffic.UDP, s.At(80), allNodes...)
	})
}

func TestANewDualStackNLBGivesEachProtocolItsListener(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", typeKey, "nlb", modeKey, "SL-All").AddPort(corev1.ProtocolUDP, 80)
	dualStack(s).Converge()
	require.Equal(t, []string{"TCP-80", "TCP-80-IPv6", "UDP-80", "UDP-80-IPv6"}, names(r.Balancer(s).Listeners))
}

func TestAPortThatCannotBeServedStopsNoOther(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web").AddPort(corev1.ProtocolSCTP, 9).AddPort(corev1.ProtocolUDP, 53).AddPort(corev1.ProtocolTCP, 81)
	settlesUnready(t, s, "SCTP:9")
	require.Equal(t, []string{"TCP:80", "TCP:81"}, listening(r, s))

	require.Contains(t, s.Readiness().Message, "a load balancer carries no UDP")

	s.AddPort(corev1.ProtocolTCP, 82).Settle()
	r.InternetClient().Reaches(traffic.HTTP, s.At(82), allNodes...)

	s.Spec.AllocateLoadBalancerNodePorts, s.Spec.Ports[3].NodePort = new(false), 0
	plan := s.AddPort(corev1.ProtocolTCP, 83).Plan()
	require.Contains(t, rig.Messages(plan), "port TCP:81 needs a node port")
	require.Regexp(t, "delete listener TCP-81.*create listener TCP-83", fmt.Sprint(rig.Texts(plan.Steps)))
	s.Spec.Ports = slices.Delete(s.Spec.Ports, 3, 4)
	s.Settle()
}

func TestAProtocolThatAnotherHoldsIsNeitherTakenNorOpened(t *testing.T) {
	r := rig.NewOCI(t)
	existing := addExistingLB(r, "nlb", "terraform")
	s := r.Service("web", existingLBKey, existing.ID, modeKey, "SL-All")
	s.Spec.Ports[0].Port, s.Spec.Ports[0].Protocol = 22, corev1.ProtocolUDP
	s.Converge()
	s.AddPort(corev1.ProtocolTCP, 22).Spec.Ports[1].NodePort = s.Spec.Ports[0].NodePort
	settlesUnready(t, s, "port TCP:22 is held by the listener ssh")
	r.InternetClient().Reaches(traffic.UDP, s.At(22), allNodes...)

	s.Spec.Ports = s.Spec.Ports[1:]
	settlesUnready(t, s, "port TCP:22 is held by the listener ssh")
	require.Equal(t, []string{"ssh"}, names(r.Cloud.State().Balancer(existing.ID).Listeners))
	ingress, _ := rulesIn(r, "balancers")
	require.Empty(t, ingress)
}

func TestAFullBalancerDropsRemovedPortsFirstAndRefusesOnlyThePortTooMany(t *testing.T) {
	r := rig.NewOCI(t, func(o *sim.Options) { o.CarriesTraffic = func(string) bool { return false } })
	s := r.Service("web", existingLBKey, addExistingLB(r, "lb", "terraform").ID)
	for port := range int32(15) {
		s.AddPort(corev1.ProtocolTCP, 8000+port)
	}
	settlesUnready(t, s, "port TCP:8014 has no room")
	require.Len(t, listening(r, s), 15)
	s.Spec.Ports = s.Spec.Ports[1:]
	s.Converge()
	require.Contains(t, listening(r, s), "TCP:8014")
}

func TestARemovedPortClosesWhileTheHealthOfBackendsCannotBeRead(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web").AddPort(corev1.ProtocolTCP, 9000)
	s.Converge()
	stopFault := r.Cloud.Inject(sim.Fault{Operation: "GetBackendSetHealth", Status: http.StatusBadRequest})
	r.Nodes, s.Spec.Ports = r.Nodes[:2], s.Spec.Ports[:1]
	require.Contains(t, fmt.Sprint(rig.Texts(s.Plan().Steps)), "delete listener TCP-9000")
	require.NotContains(t, fmt.Sprint(rig.Texts(s.Plan().Steps)), "update backend set", "the backend that leaves may be the only one that works")
	stopFault()
	s.Converge()
	require.Len(t, backendsOf(r, s, "TCP-80"), 2)
}
