package oci_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	sslPortsKey    = lb + "ssl-ports"
	frontSecretKey = lb + "tls-secret"
	backSecretKey  = lb + "tls-backendset-secret"
	reservedKey    = oracle + "reserved-ips"
)

// settlesUnready syncs the Service, and expects a verdict that names the cause.
func settlesUnready(t *testing.T, s *rig.Service, cause string) {
	t.Helper()
	s.Settle()
	requireNotReady(t, s, cause)
}

func settlesReady(t *testing.T, s *rig.Service) {
	t.Helper()
	s.Settle()
	requireReady(t, s)
}

// shopWithTLS serves plain HTTP on port 80, and TLS on 443 and 9000.
func shopWithTLS(t *testing.T) (*rig.OCI, *rig.Service, traffic.Certificate) {
	t.Helper()
	r, server := rig.NewOCI(t), traffic.NewCertificate(t, "shop.example")
	addSecret(r, "shop/site", server)
	addSecret(r, "shop/inner", traffic.NewCertificate(t, "inner.example"))
	s := r.Service("web", sslPortsKey, "443,9000", frontSecretKey, "site")
	return r, s.AddPort(corev1.ProtocolTCP, 443).AddPort(corev1.ProtocolTCP, 9000), server
}

func TestTLSSlipPlainText(t *testing.T) {
	for name, c := range map[string]struct {
		mistake func(*rig.Service)
		key     string
	}{
		"the only port is wrong": {func(s *rig.Service) { s.Annotate(sslPortsKey, "433") }, sslPortsKey},
		"one port is wrong":      {func(s *rig.Service) { s.Annotate(sslPortsKey, "443,900") }, sslPortsKey},
		"two digits are swapped": {func(s *rig.Service) { s.Annotate(sslPortsKey, "434,9000") }, sslPortsKey},
		"the list is dropped":    {func(s *rig.Service) { s.Unannotate(sslPortsKey) }, sslPortsKey},
		"the list is empty":      {func(s *rig.Service) { s.Annotate(sslPortsKey, "") }, sslPortsKey},
		"the Secret is dropped":  {func(s *rig.Service) { s.Unannotate(frontSecretKey) }, frontSecretKey},
		"the Secret is empty":    {func(s *rig.Service) { s.Annotate(frontSecretKey, "") }, frontSecretKey},
		"only the options stay": {func(s *rig.Service) {
			s.Unannotate(sslPortsKey, frontSecretKey).Annotate(oracle+"oci-load-balancer-listener-ssl-config", `{"protocols":["TLSv1.3"]}`)
		}, frontSecretKey},
		"an NLB is asked for": {func(s *rig.Service) { s.Annotate(typeKey, "nlb") }, typeKey},
	} {
		t.Run("new: "+name, func(t *testing.T) {
			r, s, _ := shopWithTLS(t)
			c.mistake(s)
			settlesUnready(t, s, c.key)
			require.Empty(t, r.Writes())
		})
		t.Run("live: "+name, func(t *testing.T) {
			r, s, server := shopWithTLS(t)
			s.Converge()
			r.Writes()
			c.mistake(s)
			settlesUnready(t, s, c.key)
			require.Empty(t, r.Writes())
			r.InternetClient().Trusting(server).Reaches(traffic.HTTPS, s.At(443), allNodes...)
		})
	}
}

func TestALivePortKeepsTLSWhileTheListNamesAPortThatIsNotThere(t *testing.T) {
	r, s, server := shopWithTLS(t)
	s.Converge()
	settlesUnready(t, s.Annotate(sslPortsKey, "443,1234"), "port 9000")
	r.InternetClient().Trusting(server).Reaches(traffic.HTTPS, s.At(9000), allNodes...)

	s.Annotate(sslPortsKey, "443").Converge()
	r.InternetClient().Reaches(traffic.HTTP, s.At(9000), allNodes...)
}

func TestASparePortInTheListOfTLSPortsIsFine(t *testing.T) {
	r, s, server := shopWithTLS(t)
	s.Annotate(sslPortsKey, "443,8443,9000").Converge()
	r.InternetClient().Trusting(server).Reaches(traffic.HTTPS, s.At(443), allNodes...)
	s.Serves(allNodes...)
}

func TestTheSecretForBackendsDoesNotStandInForTheOneForClients(t *testing.T) {
	r, s, _ := shopWithTLS(t)
	s.Annotate(backSecretKey, "inner").Converge()
	settlesUnready(t, s.Unannotate(frontSecretKey), frontSecretKey)
	require.NotNil(t, r.Balancer(s).Listeners["TCP-443"].TLS)
}

func TestATypoLeavesTLSToBackendsOn(t *testing.T) {
	r, s, _ := shopWithTLS(t)
	s.Unannotate(frontSecretKey).Annotate(backSecretKey, "inner").Converge()
	r.Writes()
	settlesUnready(t, s.Annotate(sslPortsKey, "443,1234"), "port 9000")
	settlesUnready(t, s.Annotate(sslPortsKey, "443,9000").Unannotate(backSecretKey), backSecretKey)
	require.Empty(t, r.Writes())
}

func selectorKeyOf(s *rig.Service) string {
	if prefixOf(s) == nlb {
		return nlb + "node-label-selector"
	}
	return oracle + "node-label-selector"
}

func TestSelectorTypoEmpties(t *testing.T) {
	for _, typo := range []string{"pool=egde", "pool in ("} {
		t.Run(typo, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
				key := selectorKeyOf(s)
				r.Node("node-2").Labels = map[string]string{"pool": "edge"}
				r.Node("node-3").Labels = map[string]string{"pool": "edge"}
				s.Annotate(key, "pool=edge").Converge()
				settlesUnready(t, s.Annotate(key, typo), key)
				s.Serves("node-2", "node-3")

				// Another Service may get the old node port, and another instance the address of the Node.
				r.Nodes, s.Spec.Ports[0].NodePort = r.Nodes[:2], 31999
				settlesUnready(t, s, key)
				backends := r.Balancer(s).BackendSets["TCP-80"].Backends
				require.Len(t, backends, 1)
				require.Equal(t, 31999, backends[0].Port)
				s.Serves("node-2")
			})
		})
	}
}

func TestABadLimitOnBackendsKeepsTheirNumberAndReplacesTheDead(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web")
	s.Converge()
	r.Nodes = r.Nodes[1:]
	r.AddNode(sim.InstanceSpec{Name: "node-4"})
	settlesUnready(t, s.Annotate("hawser.io/max-backends", "many"), "max-backends")
	s.Serves("node-2", "node-3", "node-4")
}

func TestAKeyOfTheOtherKindThatRestrictsCreatesNothing(t *testing.T) {
	r := rig.NewOCI(t)
	group, subnet := addNodeGroup(r, "edge"), addSubnet(r, "10.0.8.0/24", sim.SubnetSpec{}).ID
	for _, c := range [][3]string{
		{"lb", nlb + "internal", "ture"},
		{"lb", nlb + "oci-network-security-groups", group},
		{"lb", nlb + "security-list-management-mode", "None"},
		{"lb", nlb + "subnet", subnet},
		{"nlb", oracle + "oci-network-security-groups", group},
		{"nlb", oracle + "node-label-selector", "pool=edge"},
		{"nlb", lb + "subnet1", subnet},
		{"nlb", backSecretKey, "inner"},
	} {
		settlesUnready(t, r.Service("web", typeKey, c[0], c[1], c[2]), c[1])
		require.Empty(t, r.Writes(), c)
	}
}

func TestATypoInTheTypeCreatesNothingAndSparesALiveLB(t *testing.T) {
	r := rig.NewOCI(t)
	s := r.Service("web", typeKey, "nbl")
	settlesUnready(t, s, typeKey)
	require.Empty(t, r.Writes())
	s.Annotate(typeKey, "lb").Converge()
	settlesReady(t, s.Annotate(typeKey, "classic"))
}

func TestTheAnnotationForReservedIPsIsObeyed(t *testing.T) {
	onBothKinds(t, func(t *testing.T, r *rig.OCI, s *rig.Service) {
		ip, err := r.Cloud.AddReservedIP("")
		require.NoError(t, err)
		for _, text := range []string{ip.ID, ip.Address.String() + ",2001:db8::1", "198.51.100.1"} {
			require.Contains(t, rig.Messages(s.Annotate(reservedKey, text).Plan()), reservedKey)
			require.Empty(t, s.Plan().Steps, text)
		}
		s.Annotate(reservedKey, ip.Address.String())
		s.Spec.LoadBalancerIP = "198.51.100.1"
		settlesUnready(t, s, "contradicts spec.loadBalancerIP")
		s.Spec.LoadBalancerIP = ""
		r.Configure("existingResourceNamespaces: [infra]")
		settlesUnready(t, s, reservedKey+`="`+ip.Address.String()+`": namespace shop may not name`)
		require.Empty(t, r.Writes())

		r.Configure()
		s.Converge()
		require.Equal(t, ip.Address, s.Address())
		s.Serves(allNodes...)
		settlesUnready(t, s.Annotate(reservedKey, "198.51.100.1"), reservedKey+`="198.51.100.1": the balancer has`)
	})
}

func TestAReservedIPIsNotTakenFromAServiceWhoseBalancerIsRebuilt(t *testing.T) {
	r := rig.NewOCI(t)
	ip, err := r.Cloud.AddReservedIP("")
	require.NoError(t, err)
	s := r.Service("web", reservedKey, ip.Address.String())
	s.Converge()
	edit(r, r.Balancer(s), http.MethodDelete, "", "")
	competitor := r.Service("rival", reservedKey, ip.Address.String())
	poll.Until(t, "the cloud to free the address", func() error {
		if state := r.Cloud.State().PublicIPs[0].State; state != sim.Available {
			return fmt.Errorf("it is %s", state)
		}
		return nil
	})
	require.Contains(t, rig.Messages(competitor.Plan()), "the Service shop/web")
	require.Empty(t, competitor.Plan().Steps)
	repair(s)
	require.Equal(t, ip.Address, s.Address())
	competitor.Delete()
}
