package huawei_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	sim "hawser.io/hawser/sandbox/huawei"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

func TestAWrongIDReplacesNoListener(t *testing.T) {
	r := rig.New(t)
	server, _ := addCertificate(r, "shop.example")
	s := r.Service("web")
	s.Converge()
	s.Annotate("elb.protocol-port", "https:80")
	refused(r, s.Annotate("elb.cert-id", "typo"), `name the certificate "typo"`)
	refused(r, s.Annotate("elb.cert-id", server, "elb.tls-certificate-ids", "typo"), `name the certificate "typo"`)
	refused(r, s.Unannotate("elb.tls-certificate-ids").Annotate("elb.client-ca-cert-id", server), "none of type client")
	refused(r, s.Unannotate("elb.client-ca-cert-id").Annotate("elb.acl-id", "typo", "elb.acl-status", "on", "elb.acl-type", "white"), `no IP group "typo"`)
	refused(r, s.Unannotate("elb.cert-id").Annotate("hawser.io/tls-secret", "[]"), "is empty")
	refused(r, s.Unannotate("hawser.io/tls-secret"), "need a certificate")
	s.Serves(allNodes...)
}

func TestAListenerIsNotReplacedBeforeItsFlavorIsThere(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.l4-flavor-id", flavorID(r, "L4_flavor.elb.s1.small"))
	s.Converge()
	remove := r.Cloud.Inject(sim.Fault{Operation: "UpdateLoadBalancer", Status: http.StatusBadRequest})
	_, err := s.Annotate("elb.protocol-port", "http:80").Sync()
	require.Error(t, err)
	s.Serves(allNodes...)
	remove()
	s.Converge()
}

func TestAListenerLeftBehindByABadEditStillFollows(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.protocol-port", "http:80")
	s.Converge()
	s.Spec.Ports[0].Port, s.Spec.LoadBalancerSourceRanges = 81, []string{officeRange}
	r.AddNode(sim.ServerSpec{Name: "node-4"})
	require.Contains(t, rig.Messages(s.Settle()), "the Service has no TCP port 80")
	from(r, office).Reaches(traffic.HTTP, s.At(80), "node-1", "node-2", "node-3", "node-4")
	r.InternetClient().IsRefused(traffic.HTTP, s.At(80))
}

func TestUnreadableSettingsKeepThePoolsShape(t *testing.T) {
	r := rig.New(t)
	onHost := r.Service("on-host", "hws-hostNetwork", "true", "elb.health-check-flag", "off").AddPod("a", "node-2", r.Node("node-2").InternalIPs[0].String())
	onHost.Converge()
	refused(r, onHost.Annotate("hws-hostNetwork", "ture"), "use true or false")

	r.SetDefaults(`{"backends":"pod-hosts","max-backends":2}`)
	hosts, capped := r.Service("hosts").AddPod("b", "node-1", "172.16.0.1"), r.Service("capped", "hawser.io/backends", "all-nodes")
	hosts.Converge()
	capped.Converge()
	r.Defaults = nil
	r.Restart()
	refused(r, hosts)
	refused(r, capped)
	hosts.Endpoints[0].Node = "node-3"
	hosts.Converge()
	hosts.Serves("node-3")
}

func TestAProbeLeavesAHealthPortThatIsGoneEvenBesideABadSetting(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web").AddPod("a", "node-1", "172.16.0.1")
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, 32000
	s.Converge()
	s.Spec.ExternalTrafficPolicy, s.Spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyCluster, 0
	s.Annotate("elb.lb-algorithm", "FASTEST").Settle()
	s.Serves(allNodes...)
}

func TestSettingsThatWouldLeaveNothingToServe(t *testing.T) {
	r := rig.New(t)
	probeOnly := r.Service("probe-only")
	probeOnly.Spec.Ports[0].Name = "cce-healthz"
	refused(r, probeOnly, "is only probed, and gets no listener")

	s := podMembers(r.Service("pods", "elb.enable-cross-vpc", "true")).AddPod("a", "node-1", "172.16.0.1")
	s.Converge()
	refused(r, s.Annotate("elb.backend.ip-version", "ipv6"), "the Service has no endpoints of that family")
}

func TestABadSettingDoesNotCostThePublicAddress(t *testing.T) {
	r := rig.New(t)
	s := r.Service("web", "elb.eip-auto-create-option", rig.PublicIP)
	s.Converge()
	address, eip := s.Address(), s.Balancer().EIP.ID
	s.Annotate("elb.lb-algorithm", "fastest")
	require.NoError(t, r.Cloud.UnbindEIP(eip))
	_, err := s.Repair()
	require.NoError(t, err)
	require.Equal(t, address, s.Address())
	s.Serves(allNodes...)

	require.NoError(t, r.Cloud.UnbindEIP(eip))
	require.NoError(t, r.Cloud.BindEIP(eip, r.Nodes[0].ProviderID))
	_, err = s.Repair()
	require.NoError(t, err)
	require.Equal(t, address, s.Address(), "the private address does not take its place")
	require.NoError(t, r.Cloud.UnbindEIP(eip))
	s.Unannotate("elb.lb-algorithm")
	_, err = s.Repair()
	require.NoError(t, err)
}

func TestABadSettingPublishesNoPrivateAddressForAPublicService(t *testing.T) {
	r := rig.New(t)
	remove := r.Cloud.Inject(sim.Fault{Operation: "UpdatePublicip", Status: http.StatusBadRequest})
	s := r.Service("web", "elb.class", "shared", "elb.eip-auto-create-option", rig.PublicIP)
	_, err := s.Sync()
	require.Error(t, err)
	refused(r, s.Annotate("elb.lb-algorithm", "fastest"), "fastest")
	require.Empty(t, s.Status.LoadBalancer.Ingress)
	remove()
	s.Unannotate("elb.lb-algorithm").Converge()
}
