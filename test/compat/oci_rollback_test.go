package compat

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/sandbox/oci"
	"hawser.io/hawser/test/e2e/harness"
	"hawser.io/hawser/test/poll"
	"hawser.io/hawser/test/rig"
	"hawser.io/hawser/test/traffic"
)

const (
	ociCustomName = "hawser.io/load-balancer-name"
	ociHost       = "hawser.io/load-balancer-id"
)

// hawserOnlyScenarios are Services that use features which Oracle's controller lacks.
var hawserOnlyScenarios = []ociScenario{
	{name: "named", port: 80, nodePort: 30301, edits: edits(harness.Annotate(ociCustomName, "front door"))},
	{name: "named-for-a-while", port: 80, nodePort: 30302, edits: edits(harness.Annotate(ociCustomName, "back door"))},
	{name: "existing-lb", port: 80, nodePort: 30303, supply: supplyHost, edits: edits(harness.Annotate(ociHost, "${host.id}"))},
	{name: "affinity", port: 80, nodePort: 30304},
	{name: "probe", port: 80, nodePort: 30305, edits: edits(harness.Annotate("hawser.io/health-check-protocol", "TCP"))},
	{name: "backend-rules", port: 80, nodePort: 30306, edits: edits(harness.Annotate(ociCommon+"security-rule-management-mode", "SL-Backend"))},
	{name: "udp-in-lists", port: 53, nodePort: 30307, protocols: []traffic.Protocol{traffic.HTTP, traffic.UDP},
		edits: edits(ociNetworkType, harness.Annotate(ociCommon+"security-rule-management-mode", "SL-All"))},
	{name: "udp-in-groups", port: 54, nodePort: 30308, protocols: []traffic.Protocol{traffic.HTTP, traffic.UDP}, supply: supplyNodeGroup,
		edits: edits(ociNetworkType, ociOwnGroup)},
}

func supplyHost(t *testing.T, cloud *oci.Cloud, n names) {
	body := n.expand(`{"compartmentId":"${compartment.id}","displayName":"host","shapeName":"100Mbps","subnetIds":["${subnet.id}"]}`)
	require.NoError(t, cloud.Console(http.MethodPost, "lb", "/loadBalancers", body, nil))
	n["host.id"] = cloud.State().Balancer("host").ID
}

// TestOCIPeerAfterHawsersOwnFeatures shows what a rollback does to each of them.
func TestOCIPeerAfterHawsersOwnFeatures(t *testing.T) {
	withPeer(t, oracles, func() {
		s := newOCIEnv(t, oracles.binary())
		s.useHawserOnlyFeatures()
		s.swapTo(s.incumbent)

		// With a renewal the certificate under the Secret's name has gone, so it uploads the renewed one again.
		secure := s.app("tls")
		s.awaitEnsured(secure)
		s.awaitCertificate(secure, s.certificates[1])
		require.Equal(t, ociSecretName, s.balancer(secure).Listeners["TCP-443"].TLS.Certificate)
		require.Len(t, s.balancer(secure).Certificates, 2, "Hawser's stays, unused")
		require.Contains(t, s.balancer(secure).Tags, ociMark)
		require.Equal(t, []string{rig.Finalizer}, s.service(secure).Finalizers)
		s.awaitStatus(secure, "the ipMode to go back", func(status corev1.ServiceStatus) bool {
			return *status.LoadBalancer.Ingress[0].IPMode == corev1.LoadBalancerIPModeVIP
		})
		require.True(t, meta.IsStatusConditionTrue(s.service(secure).Status.Conditions, "LoadBalancerReady"), "Hawser's conditions stay as they were")

		s.awaitEnsured(s.app("probe"))
		require.Equal(t, "HTTP", s.balancer(s.app("probe")).BackendSets["TCP-80"].HealthChecker.Protocol)
		s.event(s.app("affinity"), string(cloud.ReasonSyncFailed), "SessionAffinity")
		s.client(s.app("affinity").at.Addr()).Answer(traffic.HTTP, s.app("affinity").at)
		s.event(s.app("backend-rules"), string(cloud.ReasonSyncFailed), "SL-Backend")
		for _, name := range []string{"named-for-a-while", "udp-in-lists", "udp-in-groups"} {
			s.awaitEnsured(s.app(name))
		}
		for _, name := range []string{"probe", "backend-rules", "named-for-a-while", "udp-in-lists"} {
			s.requireServes(s.app(name))
		}
		// It removes the rules for UDP from NSGs, since it writes none.
		mixed := s.app("udp-in-groups")
		s.InternetClient(t).IsRefused(traffic.UDP, mixed.at)
		s.InternetClient(t).Answer(traffic.HTTP, mixed.at)
		s.requireTwins()

		s.remove(s.app("udp-in-lists"), s.app("udp-in-groups"))
		left := slices.DeleteFunc(listRules(s.OCI), func(rule string) bool { return !strings.Contains(rule, "app-udp-in-lists/") })
		require.Len(t, left, 3, "it deletes only rules for TCP")
		for _, rule := range left {
			require.Equal(t, "17", strings.Fields(rule)[1], rule)
		}

		// Hawser knows both balancers of a Service, and its objects on the host.
		s.swapTo(s.hawser)
		s.event(s.app("flexible"), string(cloud.ReasonUnproven), "is this Service's too")
		s.remove(s.apps...)
		require.Len(t, s.OCI.State().Balancers, 1)
		require.Empty(t, s.OCI.State().Balancer("host").Listeners)
	})
}

// useHawserOnlyFeatures leaves Hawser running. The balancers of "tls" and "flexible" are adopted ones.
func (s ociEnv) useHawserOnlyFeatures() {
	s.t.Helper()
	s.inherit(s.newApps(ociScenarioNamed("tls"), ociScenarioNamed("flexible")))
	s.renew()
	s.shareSecret()
	s.patch(s.app("flexible"), `[{"op":"add","path":"/metadata/annotations/hawser.io~1load-balancer-name","value":"side door"}]`)
	s.swapTo(s.hawser)
	s.launch(s.newApps(hawserOnlyScenarios...)...)
	s.patch(s.app("affinity"), `[{"op":"replace","path":"/spec/sessionAffinity","value":"ClientIP"}]`)
	s.patch(s.app("named-for-a-while"), `[{"op":"remove","path":"/metadata/annotations/hawser.io~1load-balancer-name"}]`)
	s.awaitCertificate(s.app("tls"), s.certificates[1])
	poll.Until(s.t, "the edits to reach the cloud", func() error {
		state := s.OCI.State()
		if state.Balancer("back door") != nil || state.Balancer("side door") == nil || len(s.balancer(s.app("tls")).Certificates) > 1 ||
			s.balancer(s.app("affinity")).BackendSets["TCP-80"].Policy != "IP_HASH" {
			return errors.New("one has not")
		}
		return nil
	})
	s.awaitReady(s.app("tls"))
}

// requireTwins checks the Services whose balancer Oracle's controller cannot find by its name.
func (s ociEnv) requireTwins() {
	s.t.Helper()
	for _, a := range []*app{s.app("flexible"), s.app("existing-lb")} {
		old := a.at
		s.awaitAddress(a)
		s.requireServes(a)
		s.client(old.Addr()).Answer(traffic.HTTP, old)
	}
	// Both controllers create with the Service's UID as the retry token, so OCI refuses a second load balancer for a day.
	s.event(s.app("named"), string(cloud.ReasonSyncFailed), "InvalidatedRetryToken")
	s.requireServes(s.app("named"))
}
